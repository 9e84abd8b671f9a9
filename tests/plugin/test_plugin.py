"""The `broker` fixture, in users' own pytest runs."""

import re

from tests.support.cli import CASES, POLICIES, ROOT
from tests.support.container import container_engine
from tests.support.programs import require

ISOLATED = """
    import pytest

    left_open = []

    @pytest.mark.parametrize("turn", range(4))
    def test_isolated(broker, turn):
        trader, risk = broker.client("trading-engine"), broker.client("risk-engine")
        orders = risk.subscribe("sc.LIVE.trading.>")
        ack = trader.jetstream().publish("sc.LIVE.trading.order.submitted", b"mine", headers={"Nats-Msg-Id": "one"})
        assert (ack.stream, ack.seq, bool(ack.duplicate)) == ("live", 1, False)
        assert orders.next_msg(10).data == b"mine"
        assert broker.creds("risk-engine").read_text() not in left_open
        left_open.append(broker.creds("risk-engine").read_text())
"""


def test_the_examples_in_the_docs_pass(project):
    require("daprd")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "testing.md").read_text(), re.DOTALL)
    project.makepyfile("\n".join(examples))
    (project.path / "policies").symlink_to(POLICIES)
    project.runpytest_subprocess().assert_outcomes(passed=sum(each.count("def test_") for each in examples))


def test_an_assertion_fails_when_it_is_wrong_and_says_why(project):
    project.makepyfile("""
        import pytest

        @pytest.mark.parametrize("assertion, who, subject", [
            ("cannot_subscribe", "research-strategy", "hyp.B.exchange.x"),
            ("cannot_subscribe", "strategy", "hyp.>"),
            ("cannot_publish", "live-strategy", "sc.LIVE.trading.order.submitted"),
            ("cannot_publish", "paper-trader", "sc.*.*"),
            ("can_subscribe", "live-strategy", "hyp.B.exchange.x"),
            ("can_publish", "paper-trader", "sc.*.trading.*"),
            ("cannot_publish", "prodution", "hyp.x"),
            ("cannot_publish", "production", "hyp..x"),
        ])
        def test_wrong(broker, assertion, who, subject):
            getattr(broker, f"assert_{assertion}")(who, subject)
    """)
    result = project.runpytest_subprocess()
    result.assert_outcomes(failed=8)
    result.stdout.fnmatch_lines([
        "E *expected that research-strategy cannot subscribe hyp.B.exchange.x: it heard backtest-engine*",
        "E *virtufin.yaml:*: channel 'hypothetical-market' covers*",
        "E *expected that research-strategy cannot subscribe hyp.x.exchange.x: it heard*",
        "E *expected that live-strategy cannot publish sc.LIVE.trading.order.submitted: stream live stored it",
        "E *expected that paper-trader cannot publish sc.x.*: stream scenarios stored it",
        "E *expected that live-strategy can subscribe hyp.B.exchange.x: the server refused*",
        "E *guard 'no-hyp-in-production' takes it away",
        "E *expected that paper-trader can publish sc.LIVE.trading.x: the server refused the publish",
        "E *fix: write 'production'*",
        "E *has an empty token",
    ])  # fmt: skip


def test_the_policy_comes_from_a_marker_then_the_command_line_then_the_ini_file(project):
    project.makepyfile(f"""
        import pytest

        def test_plain(broker):
            print("plain:", broker.policy.plan.name)

        @pytest.mark.provision({str(POLICIES / "marketdata.yaml")!r})
        def test_marked(broker):
            print("marked:", broker.policy.plan.name)
    """)
    project.runpytest_subprocess("-s").stdout.fnmatch_lines(["*plain: virtufin", "*marked: marketdata"])
    project.makefile(".yaml", tiny="{version: 1, name: tiny, services: {one: {}}}")
    result = project.runpytest_subprocess("-s", "--provision-policy=tiny.yaml")
    result.stdout.fnmatch_lines(["*plain: tiny", "*marked: marketdata"])


def test_what_is_missing_or_broken_is_said_without_a_traceback(pytester):
    pytester.makefile(
        ".yaml", broken="{version: 1, name: p, servcies: {}}", tiny="{version: 1, name: p, services: {a: {}}}"
    )
    pytester.makepyfile("""
        import pytest

        def test_unnamed(broker): ...

        @pytest.mark.provision("broken.yaml")
        def test_broken(broker): ...

        @pytest.mark.provision("tiny.yaml")
        def test_old(broker): ...
    """)
    result = pytester.runpytest_subprocess(f"--provision-server={require('nats-server-2.12')}")
    result.assert_outcomes(errors=3)
    result.stdout.fnmatch_lines(["*fix: set `provision_policy`*", "*broken.yaml:1:*", "*nats-server 2.12*too old*"])
    result.stdout.no_fnmatch_line("*pool.py*")


def test_tests_are_isolated_under_xdist(project):
    project.makepyfile(ISOLATED)
    project.runpytest_subprocess("-n", "2").assert_outcomes(passed=4)


def test_a_project_that_does_not_use_it_imports_nothing_more(pytester):
    pytester.makepyfile("""
        import sys

        def test_light():
            ours = {name for name in sys.modules if name.startswith("provision")}
            assert ours == {"provision", "provision.pytest_plugin"}
            assert not {"nats", "msgspec", "nacl", "testcontainers", "docker", "jinja2"} & sys.modules.keys()
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_the_allow_and_deny_cases_hold_in_a_container(project, monkeypatch):
    project.makepyfile(
        test_isolation=ISOLATED,
        test_cases=f"""
        import pytest
        from provision.cases import read_cases

        POLICIES = {str(POLICIES)!r}

        @pytest.mark.parametrize("name", [
            pytest.param(name, marks=pytest.mark.provision(f"{{POLICIES}}/{{name}}.yaml"))
            for name in ["virtufin", "virtufin-naming", "marketdata"]
        ])
        def test_cases(broker, name):
            cases = read_cases({str(CASES)!r}, broker.policy.questions).cases
            assert cases and broker.policy.plan.name == name
            for case in cases:
                assertion = getattr(broker, f"assert_{{'can' if case.allowed else 'cannot'}}_{{case.action}}")
                assertion(case.service, case.subject)
        """,
    )
    with container_engine() as (options, variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        project.runpytest_subprocess(*options).assert_outcomes(passed=7)
