"""The page, in a real Chromium that is offline."""

import hashlib
import random

import pytest
from playwright.sync_api import sync_playwright

import provision
from tests.support import random_policy as generate
from tests.support.cli import POLICIES
from tests.support.programs import require
from tests.support.random_policy import random_policy, write_policy
from tests.support.review import HOSTILE, fleet, policy, run

EXAMPLE = POLICIES / "virtufin.yaml"
ASK = """questions => questions.map(text => {
    const box = document.getElementById("question");
    box.value = text;
    box.dispatchEvent(new Event("input"));
    if (document.getElementById("fault").textContent) return null;
    return ["publish", "subscribe"].map(action => Object.fromEntries(
        [...document.querySelectorAll(`#${action} .service`)].map(e => [e.textContent, !!e.closest(".whole")])));
})"""


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require("chromium"))
        yield browser.new_context(offline=True, viewport={"width": 1240, "height": 900}).new_page()


@pytest.fixture
def report(tab, tmp_path):
    """Opens a policy's page, which must ask for nothing else and raise no error."""
    troubles = []
    listeners = {
        "console": lambda message: troubles.append(message.text),
        "pageerror": lambda error: troubles.append(error.message),
        "request": lambda request: request.is_navigation_request() or troubles.append(request.url),
    }

    def report(path, *options, codes=(0,)):
        assert run("report", path, "--out", tmp_path / "report.html", *options).code in codes
        tab.goto((tmp_path / "report.html").as_uri())
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not troubles


def assert_answers_as_who(page, loaded, questions):
    for question, shown in zip(questions, page.evaluate(ASK, questions), strict=True):
        try:
            expected = [{h.service: h.whole for h in loaded.who(a, question)} for a in ("publish", "subscribe")]
        except provision.BadInput:
            expected = None
        assert shown == expected, question


def test_the_example(report):
    page = report(EXAMPLE)
    assert page.inner_text("#hash") == hashlib.sha256(EXAMPLE.read_bytes()).hexdigest()
    assert page.locator(".proof.proved").count() == len(provision.load(EXAMPLE).proofs)
    assert "sc.LIVE.trading.>" in page.locator(".node.guarded .detail").all_text_contents()
    page.get_by_role("button", name="hypothetical-market").click()
    assert page.locator("#subscribe .service").all_inner_texts() == ["paper-trader", "research-strategy"]
    page.fill("#filter", "live-strat")
    hyp = page.locator("#matrix tbody tr:visible td").nth(1)
    assert hyp.locator(".mark").get_attribute("title") == "subscribe: none, as a guard takes it away"
    page.locator(".node.guarded", has_text="hypothetical-market").hover()
    lit = page.locator(".node:not(.dim) .title").all_text_contents()
    assert sorted(lit) == ["backtest-engine", "hypothetical-market", "paper-trader", "research-strategy"]


@pytest.mark.parametrize("name", ["virtufin", "marketdata", "gateways/split"])
def test_the_search_answers_as_who_does(report, name):
    loaded = provision.load(path := POLICIES / f"{name}.yaml")
    topics = [topic.split(".") for topic in list(loaded.policy.topics)[::2]]
    wider = [
        [*tokens[:n], wild, *tokens[n + 1 :] * (wild == "*")] for tokens in topics for n in (1, -2) for wild in "*>"
    ]
    odd = [">", "*", "*.*", "*.lifecycle", "$JS.>", "_INBOX.x", "a..b", "a.>.b", "a b", "a*", "a.$1", "{service}", "é"]
    assert_answers_as_who(report(path), loaded, [*{".".join(tokens) for tokens in topics + wider}, *odd])


def test_the_search_answers_as_who_does_on_random_policies(report, tmp_path):
    compared = 0
    for seed in range(12):
        try:
            loaded = provision.load(path := write_policy(tmp_path, random_policy(seed, invariants=1)))
        except provision.BadInput:
            continue
        rng, compared = random.Random(seed), compared + 1
        questions = [generate.pattern(rng, first=["*", "s1", "s3", *"aabbccq"]) for _ in range(40)]
        assert_answers_as_who(report(path, codes=(0, 1)), loaded, [*questions, "c.t1.>", "a.t2.b", ">"])
    assert compared > 8


def test_a_thousand_services_fit_on_a_few_screens(report, tmp_path):
    page = report(path := write_policy(tmp_path, fleet(1000)))
    assert page.locator("#matrix tbody tr").count() < 40
    assert page.locator(".node").count() < 50
    assert page.evaluate("document.body.scrollHeight") < 4500
    assert_answers_as_who(page, provision.load(path), ["tenant.t77.>", "svc-00500.infra.x", "tenant.>", "hyp.>"])
    page.fill("#filter", "svc-00500")
    assert page.locator("#matrix tbody tr:visible").count() == 1


def test_hundreds_of_channels_become_families(report, tmp_path):
    channels = {
        f"c{n}": {"subjects": [f"area{n % 40}.t{n}.>"], "publishers": [f"s{n}"], "subscribers": [f"s{n // 2}"]}
        for n in range(120)
    }
    page = report(write_policy(tmp_path, policy(channels=channels, services={f"s{n}": {} for n in range(120)})))
    assert page.locator("#matrix thead button").count() == 26
    assert page.locator("#matrix thead button").last.inner_text() == "the rest"
    assert page.locator(".node").count() <= 26 + 2 * 24


def test_a_failing_policy_gets_its_page_with_the_failures_first(report):
    page = report(POLICIES / "gateways" / "shared.yaml", "--against", EXAMPLE, codes=(1,))
    assert page.locator("section").first.get_attribute("id") == "proofs"
    assert "through the gateway virtufin-api" in page.locator(".proof.error").first.inner_text()
    assert "widens the access of 15 services" in page.inner_text("#changes .banner")


def test_a_policy_that_grants_nothing(report, tmp_path):
    page = report(write_policy(tmp_path, "{version: 1, name: empty, services: {}}"))
    assert page.evaluate(ASK, [">"]) == [[{}, {}]]


def test_hostile_text_stays_text(report, tmp_path):
    said, subject = {"description": HOSTILE}, "</script.<!--.<img/src=x.&lt;"
    data = policy(
        **said,
        channels={"c": {"subjects": [subject], "publishers": ["web"], **said}},
        services={"web": said},
        streams={"s": {"subjects": [subject], **said}},
        guards={"g": {"who": ["web"], "never": {"subscribe": [subject]}, **said}},
    )
    name = HOSTILE.replace("/", "").replace(":", "")
    old = write_policy(tmp_path, data | {"invariants": {"i": {"single_writer": ["a"], **said}}}, f"{name}0")
    page = report(write_policy(tmp_path, data, name), "--against", old)
    assert page.evaluate(ASK, [subject, "<img/src=x>"]) == [[{"web": True}, {}], None]
    assert (page.locator("img").count(), page.locator("script").count(), page.evaluate("window.hacked")) == (0, 2, None)
    assert "</script><img src=x onerror=window.hacked=1> \\x1b[2J\\u202e" in page.inner_text("header p")
    assert not {"\x1b", "\u202e"} & set(page.content())


def test_it_never_overwrites_the_policy(tmp_path):
    before = (path := write_policy(tmp_path, policy())).read_bytes()
    assert [run("report", path, "--out", out).code for out in (path, tmp_path)] == [2, 2]
    assert path.read_bytes() == before
