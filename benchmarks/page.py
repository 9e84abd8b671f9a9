"""Keeps the figures of each section, and writes them into docs/performance.md and its plot."""

import math
import os
import platform
import re
import shutil
import subprocess
from datetime import date
from pathlib import Path

import msgspec
import psutil
from jinja2 import Template

from benchmarks.rows import Row

ROOT = Path(__file__).parents[1]
RESULTS, PAGE, PLOT = "benchmarks/results.json", "docs/performance.md", "docs/images/performance.svg"
_HEADINGS = ("Work", "Measured", "Against", "Ratio", "Target", "Result")
_VERSIONED = {"nats-server": "--version", "nats": "--version", "pulumi": "version", "daprd": "--version"}
_DOUBLINGS = 4  # How far the plot reaches to each side of a target.


class Section(msgspec.Struct):
    machine: str
    seconds: float
    rows: list[Row]


def machine() -> str:
    """The hardware and the programs, and whether anything else is running."""
    cpu = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpu.read_text()) if cpu.exists() else None
    versions = [f"Python {platform.python_version()}"]
    for program in filter(shutil.which, _VERSIONED):
        environment = {**os.environ, "PULUMI_SKIP_UPDATE_CHECK": "true"}
        said = subprocess.run([program, _VERSIONED[program]], capture_output=True, text=True, env=environment).stdout
        versions += [f"{program} {number}" for number in re.findall(r"\d+\.\d+\.\d+", said)[:1]]
    busy = psutil.cpu_percent(1)
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}; {', '.join(versions)}; {date.today()}. "
        f"Other work took {busy:.0f}% of the processors at the start"
    )


def table(rows: list[Row]) -> str:
    """Markdown, without the columns that no row uses, and with the profile of each miss below."""
    columns = [column for column in zip(_HEADINGS, *(row.cells() for row in rows), strict=True) if any(column[1:])]
    head, *body = (f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))
    reasons = [f"- {row.work}: {row.why}." for row in rows if row.why]
    below = ["", "Where the time goes in the misses:", "", *dict.fromkeys(reasons)] if reasons else []
    return "\n".join([head, "|---" * len(columns) + "|", *body, *below])


def publish(name: str, section: Section, order: list[str], root: Path = ROOT) -> None:
    """Replaces one section's figures, and all that is drawn from the figures of every section."""
    stored = root / RESULTS
    known = msgspec.json.decode(stored.read_bytes(), type=dict[str, Section]) if stored.exists() else {}
    known[name] = section
    sections = {name: known[name] for name in order if name in known}
    text = (root / PAGE).read_text(encoding="utf-8")
    for marker, figures in ((name, table(section.rows)), ("summary", _summary(sections))):
        start, end = f"<!-- {marker} -->\n", f"<!-- /{marker} -->"
        text = f"{text[: text.index(start)]}{start}{figures}\n{text[text.index(end) :]}"
    (root / PAGE).write_text(text, encoding="utf-8")
    (root / PLOT).write_text(_plot(sections), encoding="utf-8")
    stored.write_bytes(msgspec.json.format(msgspec.json.encode(sections)) + b"\n")


def _summary(sections: dict[str, Section]) -> str:
    targets = [row for section in sections.values() for row in section.rows if row.margin]
    machines: dict[str, list[str]] = {}
    for name, section in sections.items():
        machines.setdefault(section.machine, []).append(f"`{name}`")
    minutes = sum(section.seconds for section in sections.values()) / 60
    met = sum(not row.missed for row in targets)
    lines = [f"{met} of {len(targets)} targets are met. The sections took {minutes:.0f} minutes, on:", ""]
    for each, names in machines.items():
        lines.append(f"- {each}." if len(machines) == 1 else f"- {each} ({', '.join(names)}).")
    return "\n".join(lines)


def _plot(sections: dict[str, Section]) -> str:
    bars = [
        (row, max(-_DOUBLINGS, min(_DOUBLINGS, math.log2(row.margin))))
        for section in sections.values()
        for row in section.rows
        if row.margin and row.peer
    ]
    source = Path(__file__).with_name("plot.svg.j2").read_text(encoding="utf-8")
    template = Template(source, autoescape=True, trim_blocks=True, keep_trailing_newline=True)
    return str(template.render(bars=bars, doublings=_DOUBLINGS))
