"""`audit`, `import`, `can` and `who`, as a user runs them."""

import json
from pathlib import Path

from tests.audit.wire import write
from tests.support.cli import ROOT, provision

SHOP = Path(__file__).parent / "configs" / "shop.conf"


def test_a_leak_is_exit_1_in_every_format():
    text, as_json, as_sarif = (provision("audit", SHOP, "--format", each) for each in ("text", "json", "sarif"))
    assert (text.returncode, as_json.returncode, as_sarif.returncode) == (1, 1, 1)
    assert "hunter2" not in text.stdout + as_json.stdout + as_sarif.stdout
    (leak,) = json.loads(as_json.stdout)["leaks"]
    assert (leak["rule"], leak["at"]["line"], leak["subject"]) == ("wider-subscription", 15, "orders.x.x")
    assert all(command in text.stdout for command in leak["reproduce"])
    result = json.loads(as_sarif.stdout)["runs"][0]["results"][0]
    assert (result["level"], result["locations"][0]["physicalLocation"]["region"]["startLine"]) == ("error", 15)


def test_warnings_alone_are_exit_0_and_a_broken_rule_is_not(tmp_path):
    config = write(tmp_path, SHOP.read_text().replace('["orders.*"]', '{ allow: "orders.*", deny: "orders.*.>" }'))
    assert provision("audit", config).returncode == 0
    rules = write(tmp_path, "invariants: {private: {everyone_but: billing, never: {subscribe: orders.new}}}", "r.yaml")
    done = provision("audit", config, "--rules", rules)
    assert done.returncode == 1
    assert "dashboard can subscribe orders.new" in done.stdout


def test_bad_input_is_exit_2(tmp_path):
    for path, said in (
        (tmp_path, "no NATS set-up"),
        (tmp_path / "missing.conf", "cannot be read"),
        (write(tmp_path, "", "empty"), "sets nothing"),
    ):
        done = provision("audit", path)
        assert (done.returncode, done.stdout) == (2, "")
        assert said in done.stderr


def test_can_and_who_take_a_config():
    done = provision("can", SHOP, "dashboard", "subscribe", "orders.vip.42")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "allow")
    assert "shop.conf:15:" in done.stdout
    assert provision("can", SHOP, "dashboard", "publish", "orders.new").returncode == 1
    holders = json.loads(provision("who", SHOP, "subscribe", "_INBOX_checkout.a", "--format", "json").stdout)
    assert [holder["service"] for holder in holders["services"]] == ["checkout"]


def test_the_manuals_example_is_what_the_commands_print(tmp_path):
    blocks = [block.partition("\n")[2] for block in (ROOT / "docs" / "audit.md").read_text().split("```")[1::2]]
    write(tmp_path, blocks[0], "nats.conf")
    write(tmp_path, next(block for block in blocks if block.startswith("invariants:")), "rules.yaml")
    assert (
        blocks[1].removeprefix("$ provision audit nats.conf\n") == provision("audit", "nats.conf", cwd=tmp_path).stdout
    )
    assert "FAILS " in provision("audit", "nats.conf", "--rules", "rules.yaml", cwd=tmp_path).stdout
    write(tmp_path, provision("import", "nats.conf", cwd=tmp_path).stdout, "policy.yaml")
    assert provision("check", "policy.yaml", cwd=tmp_path).returncode == 0
