"""Every example in docs/review.md and docs/renaming.md works, and prints what the page says."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from sarif_pydantic import Sarif

from provision import Refused
from provision.broker import Discard
from tests.support.broker import as_sidecar, plan_at, started, store, synchronous, until
from tests.support.cli import CASES, POLICIES, ROOT
from tests.support.programs import require
from tests.support.review import commit_all, run


def blocks(language, page="review"):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL | re.MULTILINE
    )


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(POLICIES, tmp_path / "policies")
    shutil.copytree(CASES.parent, tmp_path / "tests" / "data")
    commit_all(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return tmp_path


@pytest.mark.parametrize(
    "block", blocks("console") + blocks("console", "renaming"), ids=lambda b: b.split("\n")[0][12:]
)
def test_a_command_prints_what_the_page_shows(checkout, block):
    command, _, shown = block.partition("\n")
    # A comment that is added to a policy moves its lines, and makes no page wrong.
    shown, out = (re.sub(r"\.yaml:\d+:\d+", ".yaml", text) for text in (shown, run(*shlex.split(command)[2:]).out))
    pattern = "(?:.*\n)+?".join(map(re.escape, re.split("^…\n", shown, flags=re.MULTILINE)))
    assert re.fullmatch(pattern, out), out


@synchronous
async def test_the_renaming_deploys_as_the_page_says():
    order, new = "sc.LIVE.trading.order.submitted", plan_at(POLICIES / "virtufin-naming.yaml")
    discard = yaml.safe_load(blocks("yaml", "renaming")[0])["config"]["discard"]
    async with started(plan_at(POLICIES / "virtufin.yaml")) as broker:
        await store(await broker.connect("live-strategy"), order, "live-strategy.lifecycle")
        with pytest.raises(Refused, match="the stream tier0 holds 1 message"):
            await broker.apply(new)
        await broker.apply(new, discard=Discard(discard))
        _, heard = await as_sidecar(broker, "live-executor")
        await until(lambda: order in heard)
        assert await store(await broker.connect("live-strategy"), "sys.live-strategy.lifecycle") == ["system"]


def test_the_python_example(checkout, capsys):
    [code] = blocks("python")
    exec(code, {})
    assert "('live-executor',) publish dlq.sc.LIVE.trading.order.submitted" in capsys.readouterr().out


def test_every_warning_and_note_is_listed():
    source = "".join(path.read_text() for path in (ROOT / "provision" / "advice").glob("*.py"))
    kinds = set(re.findall(r'(?:rule=|_warning\(|rs", )"([a-z]+-[a-z-]+)"', source))
    tables = (ROOT / "docs" / "review.md").read_text().partition("| Warning |")[2].partition("## can")[0]
    assert kinds == set(re.findall(r"`([a-z]+-[a-z-]+)`", tables))


def test_the_workflow(checkout):
    text = blocks("yaml")[0]
    subprocess.run([require("actionlint"), "-"], input=text, text=True, check=True)
    job, path = yaml.safe_load(text)["jobs"]["review"], checkout / "policies" / "virtufin.yaml"
    path.write_text(path.read_text().replace("subscribers: [strategy]", "subscribers: [strategy, dashboard]"))
    env = os.environ | job["env"] | {"BASE": "HEAD", "GITHUB_STEP_SUMMARY": "summary.md"}
    steps = [step["run"] for step in job["steps"] if step.get("run", "").startswith("provision")]
    assert [subprocess.run(["bash", "-ec", step], env=env).returncode for step in steps] == [0, 0, 1]
    assert Sarif.model_validate_json(Path("check.sarif").read_text()).runs
    assert "dashboard may now subscribe `hyp.*.exchange.>`" in Path("summary.md").read_text()
    assert "widens the access of 1 service" in Path("report.html").read_text()


def test_the_pre_commit_hook(checkout, monkeypatch):
    def pre_commit(*arguments):
        return subprocess.run([sys.executable, "-m", "pre_commit", *arguments], capture_output=True, text=True)

    monkeypatch.setenv("PRE_COMMIT_HOME", str(checkout / "cache"))
    assert pre_commit("validate-manifest", ROOT / ".pre-commit-hooks.yaml").returncode == 0
    Path(".pre-commit-config.yaml").write_text(blocks("yaml")[1])
    assert pre_commit("run", "--all-files").returncode == 0
    path = checkout / "policies" / "virtufin.yaml"
    path.write_text(path.read_text().replace("  no-hyp-in-production:\n    who: [production]", "  g:\n    who: [risk]"))
    assert "error: production-never-reads-hyp" in pre_commit("run", "--all-files").stdout
