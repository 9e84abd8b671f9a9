import csv
import io
import json

import pytest
from junitparser import JUnitXml

from tests.support.cli import CASES, POLICIES
from tests.support.random_policy import write_policy
from tests.support.review import policy, run

ROWS = [
    ["service", "action", "subject", "expected", "why"],
    ["web", "publish", "orders.new", "allow", 'it takes "orders", all; of them'],
    ["web", "publish", "Orders.new", "deny", "subjects are\ncase-sensitive, même ici"],
    ["billing", "publish", "orders.new", "allow", ""],
]


def table(rows=ROWS, delimiter="\t", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **({"lineterminator": "\n"} | options)).writerows(rows)
    return text.getvalue()


@pytest.fixture
def judge(tmp_path):
    def judge(content, *options):
        (tmp_path / "cases.tsv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return run("can", write_policy(tmp_path, policy()), "--cases", tmp_path / "cases.tsv", *options)

    return judge


@pytest.mark.parametrize("name", ["virtufin", "virtufin-naming", "marketdata"])
def test_the_shipped_policies_agree_with_their_cases(name):
    result = run("can", POLICIES / f"{name}.yaml", "--cases", CASES, "--format", "json")
    rows = sum(line.startswith(f"{name}\t") for line in CASES.read_text().splitlines())
    assert (result.code, [case["agrees"] for case in json.loads(result.out)["cases"]]) == (0, [True] * rows)


SAVED = {
    "tabs": table(),
    "commas": table(delimiter=","),
    "semicolons-quoted-crlf": table(delimiter=";", quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "bom": table().encode("utf-8-sig"),
    "utf-16": table(lineterminator="\r\n").encode("utf-16"),
    "windows-1252": table().encode("cp1252"),
    "title-and-empty-rows": table([["Cases, by service", ""], [], *ROWS[:2], [""] * 5, ["# more"], *ROWS[2:]], ","),
    "letter-case-and-spaces": table([[f" {c.upper() if n in (1, 3) else c} " for n, c in enumerate(r)] for r in ROWS]),
    "columns-moved": table([row[::-1] for row in ROWS]),
    "header-repeated": table([*ROWS[:2], ROWS[0], *ROWS[2:]]),
    "other-policies": table(
        [[p, *row] for p, row in zip(["Policy", "shop", "", "Shop", "x"], [*ROWS, ["?"]], strict=True)]
    ),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_is_saved(judge, content):
    result = judge(content, "--format", "json")
    judged = [(each["case"]["subject"], each["agrees"]) for each in json.loads(result.out)["cases"]]
    assert (result.code, judged) == (1, [("orders.new", True), ("Orders.new", True), ("orders.new", False)])


def test_a_wrong_case_is_shown_with_its_line_in_text_and_junit(judge):
    lines = judge(table()).out.splitlines()
    assert lines[0].endswith("cases.tsv:5:1: expected allow, got deny: billing publish orders.new")
    assert lines[-1] == "2 of 3 cases agree"
    [suite] = JUnitXml.fromstring(judge(table(), "--format", "junit").out.encode())
    assert [(case.name, case.is_passed) for case in suite] == [
        ("web can publish orders.new", True),
        ("web cannot publish Orders.new", True),
        ("billing can publish orders.new", False),
    ]


def test_every_fault_comes_with_its_line(judge):
    rows = [["wbe", "publish", "a", "deny"], ["web", "read", "a", "maybe"], ["web", "publish", "a..b", "deny"], ["web"]]
    result = judge(table([ROWS[0], *rows]))
    assert (result.code, result.out) == (2, "")
    for expected in (
        ":2:1: there is no service 'wbe'\n  fix: write 'web'",
        ":3:1: 'read' is not an action",
        ":3:1: 'maybe' is not a verdict",
        ":4:1: the subject 'a..b' has an empty token",
        ":5:1: this row has no action, subject, expected",
    ):
        assert expected in result.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no header"),
        (b"PK\x03\x04\x00\x00\xff\xfe", "has no header"),
        ("service,action,topic,expected\n", ":1:1: the header lacks subject"),
        ("service,action,subject,expected,Expected\n", "two columns are named 'expected'"),
        (table(ROWS[:1]), "no row for the policy 'shop'"),
        ("policy,service,action,subject,expected\nshops,web,publish,a,deny\n", "its rows are for 'shops'"),
        ("policy,service,action,subject,expected\nshop.,web,publish,a,deny\n", ":2:1: 'shop.' only looks like"),
        (table(ROWS[:1]) + 'web\tpublish\ta\tdeny\t"open\nweb\tpublish\tb\tallow\n', ":2:1: this row cannot be read"),
    ],
)
def test_a_table_that_says_nothing_is_no_pass(judge, content, message):
    result = judge(content)
    assert result.code == 2
    assert message in result.err
