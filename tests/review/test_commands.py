"""`check`, `can` and `who`, and the formats that they share with `diff`."""

import json
import re
import sys
from html.parser import HTMLParser
from subprocess import check_output

import pytest
from junitparser import JUnitXml
from markdown_it import MarkdownIt
from sarif_pydantic import Sarif

from provision.formats.markdown import MOST_CHARACTERS
from tests.support.cli import POLICIES
from tests.support.random_policy import write_policy
from tests.support.review import HOSTILE, example, policy, run

EXAMPLE, SHARED = POLICIES / "virtufin.yaml", POLICIES / "gateways" / "shared.yaml"


@pytest.mark.parametrize(
    ("service", "code", "first", "cited"),
    [("research-strategy", 0, "allow", "holds the role strategy"), ("live-strategy", 1, "deny", "takes it away")],
)
def test_can_answers_first_and_then_cites(service, code, first, cited):
    question = ("can", EXAMPLE, service, "subscribe", "hyp.BACKTEST.exchange.binance.trade")
    result = run(*question)
    assert (result.code, result.out.splitlines()[0]) == (code, first)
    assert cited in result.out
    assert json.loads(run(*question, "--format", "json").out)["allowed"] is (first == "allow")


@pytest.mark.parametrize(
    "arguments",
    [[], ["alerting", "publish"], ["alerting", "--cases", "x"], ["--cases", "missing"], ["nobody", "publish", "a"]],
)
def test_can_refuses_half_a_question(arguments):
    result = run("can", EXAMPLE, *arguments)
    assert (result.code, result.out, "fix:" in result.err) == (2, "", True)


def test_who_lists_the_holders_and_their_parts():
    found = json.loads(run("who", EXAMPLE, "subscribe", "hyp.>", "--format", "json").out)["services"]
    assert [(each["service"], each["whole"]) for each in found] == [
        ("paper-trader", False),
        ("research-strategy", False),
    ]
    assert "paper-trader: only hyp.*.exchange.>" in run("who", EXAMPLE, "subscribe", "hyp.>").out
    assert run("who", EXAMPLE, "publish", "nothing.here").out == "no service can publish nothing.here\n"


def test_check_imports_nothing_heavy():
    script = "import sys; from provision.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    loaded = check_output([sys.executable, "-c", script, "check", EXAMPLE], text=True).splitlines()[-1].split()
    assert "provision.advice" in loaded
    assert not {"jinja2", "nats", "nacl", "rich", "pulumi", "lark", "xml", "subprocess", "asyncio"} & {*loaded}


def test_a_desk_granted_its_neighbours_ticks_breaks_the_invariant(tmp_path):
    data = example("marketdata")
    del data["guards"]["desks-read-their-own-stream"]
    ticks = "marketdata.v1.ops.market_tick.acme.desk2.>"
    data["channels"]["mistake"] = {"subjects": [ticks], "subscribers": ["acme-desk1"]}
    result = run("check", write_policy(tmp_path, data))
    assert result.code == 1
    assert f"error: desks-see-their-own-party: acme-desk1 can subscribe {ticks[:-1]}x" in result.out
    assert f"channel 'mistake' covers {ticks}" in result.out


def test_strict_fails_on_a_warning(tmp_path):
    path = write_policy(tmp_path, policy(roles=["writer", "reader", "idle"]))
    assert (run("check", path).code, run("check", path, "--strict").code) == (0, 1)
    [suite] = JUnitXml.fromstring(run("check", path, "--strict", "--format", "junit").out.encode())
    assert [case.name for case in suite if not case.is_passed] == ["no-warnings"]


def test_junit_has_a_case_for_each_proof():
    result, proofs = run("check", SHARED, "--format", "junit"), json.loads(run("check", SHARED, "--format", "json").out)
    [suite] = JUnitXml.fromstring(result.out.encode())
    assert [(c.name, c.is_passed) for c in suite] == [(p["name"], not p["failures"]) for p in proofs["proofs"]]
    assert (result.code, suite.failures) == (1, 6)


def test_sarif_lands_on_the_line(monkeypatch):
    monkeypatch.chdir(POLICIES.parent)
    [found] = Sarif.model_validate_json(run("check", SHARED, "--format", "sarif").out).runs
    result = next(result for result in found.results if result.rule_id == "production-never-reads-hyp")
    place = result.locations[0].physical_location
    assert (result.level.value, place.artifact_location.uri) == ("error", "policies/virtufin.yaml")
    assert EXAMPLE.read_text().splitlines()[place.region.start_line - 1] == "  production-never-reads-hyp:"
    assert all(found.tool.driver.rules[each.rule_index].id == each.rule_id for each in found.results)


def test_bad_input_lands_on_the_line_too(tmp_path):
    result = run(
        "check", write_policy(tmp_path, "version: 1\nname: a\nservices: {b: {roles: [c]}}"), "--format", "sarif"
    )
    [fault] = Sarif.model_validate_json(result.out).runs[0].results
    assert (result.code, fault.locations[0].physical_location.region.start_line) == (2, 3)


def test_long_output_is_cut_and_says_so(tmp_path):
    path = write_policy(tmp_path, policy(roles=["writer", "reader", *(f"idle{n}" for n in range(700))]))
    assert "and 695 more of the kind unused-role" in run("check", path).out
    assert run("check", path, "--verbose").out.count("unused-role") == 700
    page = run("check", path, "--format", "markdown").out
    assert len(page) < MOST_CHARACTERS + 200
    assert "700 warnings" in page
    assert "Cut short" in page


def test_failing_tests_are_cut_too(tmp_path):
    path = write_policy(tmp_path, policy(tests={"billing": {"can_publish": [f"orders.{n}" for n in range(300)]}}))
    short, whole = run("check", path), run("check", path, "--verbose")
    assert (short.code, short.out.count("error: tests:"), whole.out.count("error: tests:")) == (1, 10, 300)
    assert "and 290 more of the kind tests" in short.out
    assert "0 of 300 tests passed" in short.out


class Page(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.outside_code = [], ""
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_endtag(self, tag):
        self.lasttag = ""

    def handle_data(self, data):
        self.outside_code += data if self.lasttag != "code" else " "


@pytest.fixture
def hostile(tmp_path):
    """Hostile text in a file's name, in a description and in a subject, which fails a rule that is then removed."""
    subject = "www.example.invalid.@all.[a](b).<img/src=x.&amp;.~~a~~.|"
    data = policy(channels={"a _b_ c": {"subjects": [subject], "publishers": ["web"]}})
    rule = {"who": ["web"], "never": {"publish": [subject]}, "description": HOSTILE}
    name = HOSTILE.replace("/", "").replace(":", "")
    return write_policy(tmp_path, data | {"invariants": {"rule": rule}}, name), write_policy(tmp_path, data, f"{name}2")


def test_hostile_text_stays_text_in_a_terminal(hostile):
    for command in (["check", "-v", hostile[0]], ["diff", "-v", *hostile], ["who", hostile[0], "publish", ">"]):
        out = run(*command).out
        assert "\\x1b[2J\\u202e" in out
        assert out.replace("\n", "").isprintable()
        assert not re.search(r"^\s*(# forged|:*error:*forged)", out, re.MULTILINE)


def test_hostile_text_stays_text_in_markdown(hostile):
    for command in (["check", hostile[0]], ["diff", *hostile]):
        out = run(*command, "--format", "markdown").out
        page = Page(out)
        assert "onerror" in out
        assert set(page.tags) <= {"h2", "h3", "p", "ul", "li", "strong", "code"}
        assert not re.search(r"[@#<`]|www\.|://", page.outside_code)  # GitHub would make links of these.


def test_hostile_text_stays_text_in_xml_and_sarif(hostile):
    [suite] = JUnitXml.fromstring(run("check", hostile[0], "--format", "junit").out.encode())
    [failure] = [result for case in suite for result in case.result]
    assert "<img src=x onerror=window.hacked=1> \\x1b[2J" in failure.text
    [result, *_] = Sarif.model_validate_json(run("check", hostile[0], "--format", "sarif").out).runs[0].results
    assert "\\[a\\](b)" in result.message.text
    assert re.fullmatch(r"[\w%/:.~-]+", result.locations[0].physical_location.artifact_location.uri)
