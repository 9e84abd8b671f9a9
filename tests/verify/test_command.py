"""`provision verify`, as a user runs it."""

import csv
import json

import pytest
from junitparser import JUnitXml

from tests.support.cli import CASES, POLICIES, provision
from tests.support.programs import require
from tests.support.random_policy import write_policy

MARKETDATA = POLICIES / "marketdata.yaml"
HEADER = "service\taction\tsubject\texpected\n"


def verified(*arguments, program="nats-server"):
    result = provision("verify", *arguments, "--server", require(program), "--format", "json")
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr
    return {check["name"]: check["attempts"] for check in json.loads(result.stdout)["checks"]}


@pytest.mark.parametrize(
    ("policy", "program"),
    [
        ("virtufin", "nats-server"),
        ("virtufin-naming", "nats-server"),
        ("marketdata", "nats-server"),
        ("virtufin", "nats-server-2.14"),
        ("marketdata", "nats-server-2.14"),
    ],
)
def test_every_case_agrees_on_the_server(policy, program):
    checks = verified(POLICIES / f"{policy}.yaml", "--cases", CASES, program=program)
    with CASES.open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["policy"] == policy]
    columns = ("service", "action", "subject", "expected")
    assert {tuple(map(each.get, columns)) for each in checks["cases"]} == {tuple(map(r.get, columns)) for r in rows}
    refusals = [each for attempts in checks.values() for each in attempts if each["expected"] == "deny"]
    assert len(refusals) > 100 and all(each["control"] for each in refusals)


def test_a_real_sidecar_delivers_for_every_subscription():
    require("daprd")
    policy = POLICIES / "virtufin.yaml"
    delivered = verified(policy, "--dapr")["sidecars"]
    assert len(delivered) == policy.read_text().count("route: ")
    assert all("delivered it to /" in each["saw"] for each in delivered)


def test_a_caller_has_its_gateways_access_by_the_gateways_credentials(tmp_path):
    cases = tmp_path / "cases.tsv"
    rows = ["risk-engine\tpublish\tact.exchange.x\tallow", "risk-engine\tsubscribe\thyp.B.exchange.x\tdeny"]
    cases.write_text(HEADER + "\n".join(rows))
    checks = verified(POLICIES / "gateways" / "split.yaml", "--cases", cases)
    assert {(each["action"], each["through"]) for each in checks["cases"]} == {
        ("publish", "virtufin-api-prod"),
        ("subscribe", "virtufin-api-prod"),
        ("subscribe", None),
    }
    assert any(each["service"] == "virtufin-api-prod" for each in checks["consumers"])
    assert any(each["saw"].startswith("it made") for each in checks["L6"])


def test_services_with_no_grant_log_in_and_can_do_nothing(tmp_path):
    channels = {
        "news": {"subjects": ["news.>"], "publishers": ["desk"], "subscribers": ["desk"]},
        "empty": {"subjects": ["void.>"], "publishers": [], "subscribers": []},
    }
    services = {"desk": {}, "bare": {}, "listed": {"roles": []}, "sidecar": {"dapr": {}}}
    checks = verified(write_policy(tmp_path, {"version": 1, "name": "p", "channels": channels, "services": services}))
    assert {(each["service"], each["action"], each["subject"]) for each in checks["L7"]} == {
        (service, action, subject)
        for service in ("bare", "listed", "sidecar")
        for action in ("publish", "subscribe")
        for subject in ("news.x", "void.x")
    }


def test_the_smallest_policy_passes(tmp_path):
    assert len(verified(write_policy(tmp_path, "{version: 1, name: p, services: {one: {}}}"))["L7"]) == 2


def test_a_wrong_case_fails_with_its_line_in_each_format(tmp_path):
    cases = tmp_path / "cases.tsv"
    tick = "marketdata.v1.ops.market_tick.acme.desk1.EUR"
    cases.write_text(f"{HEADER}acme-desk1\tsubscribe\t{tick}\tdeny\nacme-desk2\tsubscribe\t{tick}\tallow\n")
    require("nats-server")
    text = provision("verify", MARKETDATA, "--cases", cases)
    assert text.returncode == 1
    assert f"{cases}:2:1: expected that acme-desk1 cannot subscribe {tick}: it heard marketdata-service" in text.stdout
    assert f"{cases}:3:1: expected that acme-desk2 can subscribe {tick}: the server refused" in text.stdout
    assert "ok    guard desks-never-write" in text.stdout and "2 of " in text.stdout.splitlines()[-1]
    (suite,) = JUnitXml.fromstring(
        provision("verify", MARKETDATA, "--cases", cases, "--format", "junit").stdout.encode()
    )
    assert [case.classname for case in suite if not case.is_passed] == ["marketdata.cases"] * 2


def test_an_old_server_is_refused_by_name():
    result = provision("verify", MARKETDATA, "--server", require("nats-server-2.12"))
    assert (result.returncode, result.stdout) == (3, "")
    assert "nats-server 2.12" in result.stderr and "too old" in result.stderr


def test_a_policy_that_fails_check_is_not_deployed():
    result = provision("verify", POLICIES / "gateways" / "shared.yaml")
    assert result.returncode == 1 and "fails `check`" in result.stderr
