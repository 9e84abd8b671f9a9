"""The benchmark runs, and reports what it measured. No timing is asserted."""

import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import provision
from benchmarks import page, shapes
from benchmarks.__main__ import SECTIONS
from benchmarks.measure import cost, python
from benchmarks.nsc import Store
from benchmarks.rows import Row
from tests.support.programs import require


def test_a_quick_run_prints_its_tables_and_writes_no_docs():
    require("nats-server"), require("nats")
    before = (page.ROOT / page.PAGE).read_bytes()
    command = [sys.executable, "-m", "benchmarks", "--quick", "messages", "audit"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=page.ROOT, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "| Push delivery with acks |" in done.stdout
    assert "| `import`, 80 users |" in done.stdout
    assert (page.ROOT / page.PAGE).read_bytes() == before


@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_each_shape_passes_and_its_edit_widens_one_service(tmp_path, shape):
    old = provision.load(shapes.write(shapes.SHAPES[shape](40), tmp_path / "old.yaml")).require_passing()
    new = provision.load(shapes.write(shapes.with_one_change(shapes.SHAPES[shape](40)), tmp_path / "new.yaml"))
    assert len(old.plan.services) == 40
    assert sum(account != new.plan.accounts[name] for name, account in old.plan.accounts.items()) == 1


def test_nsc_makes_the_planned_account(tmp_path):
    require("nsc")
    plan = provision.load(shapes.EXAMPLE).plan
    assert Store(tmp_path, plan).seconds_each([plan.services["binance-connector"]]) > 0


def test_a_failed_command_is_no_figure():
    with pytest.raises(RuntimeError, match="out of order"):
        cost(python("sys.exit('out of order')"))


@pytest.mark.parametrize(
    ("row", "ending"),
    [
        (Row("a", 2, "b", 1, at_most=3), ("2.00x", "≤ 3x", "met")),
        (Row("a", 4, "b", 1, at_most=3), ("4.00x", "≤ 3x", "**missed**")),
        (Row("a", 1, "b", 100, at_least=150, speed_up=True), ("100x faster", "≥ 150x faster", "**missed**")),
        (Row("a", 96, "b", 100, "rate", at_least=0.95), ("0.96x", "≥ 0.95x", "met")),
        (Row("a", 6e8, unit="bytes", at_most=5e8), ("", "≤ 500 MB", "**missed**")),
        (Row("a", 1), ("", "", "")),
    ],
)
def test_a_figure_is_judged_by_its_target(row, ending):
    assert row.cells()[3:] == ending


def test_each_section_rewrites_its_own_figures_and_the_plot(tmp_path):
    for path in (page.PAGE, page.PLOT, page.RESULTS):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(page.ROOT / page.PAGE, tmp_path / page.PAGE)
    for name in SECTIONS:
        page.publish(name, page.Section("a box", 1, [Row(f"old {name}", 1, "b", 1, at_most=2)]), [*SECTIONS], tmp_path)
    missed = Row("new <&>", 3, "b", 1, at_most=2).explained(lambda: "all in one place")
    page.publish("check", page.Section("a box", 1, [missed]), [*SECTIONS], tmp_path)
    text = (tmp_path / page.PAGE).read_text()
    assert [name for name in SECTIONS if f"| old {name} |" not in text] == ["check"]
    assert f"{len(SECTIONS) - 1} of {len(SECTIONS)} targets are met" in text
    assert "- new <&>: all in one place." in text
    assert "new <&>" in "".join(ElementTree.parse(tmp_path / page.PLOT).getroot().itertext())
