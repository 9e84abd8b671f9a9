"""The examples and links of README.md and of every page under docs/."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from argparse import SUPPRESS
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import yaml
from markdown_it import MarkdownIt

from provision import load
from provision.cli import COMMANDS, build_parser
from provision.policy import records
from tests.support.cli import CASES, POLICIES, ROOT
from tests.support.programs import require
from tests.support.random_policy import write_policy

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
ENV = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
MAY_SAY_NO = ("can", "diff", "audit")


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def inlines(page):
    return [child for token in tokens(page) for child in token.children or ()]


def blocks(page, *languages):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info in languages]


def each(find):
    found = [(page, number, item) for page in PAGES for number, item in enumerate(find(page), start=1)]
    return pytest.mark.parametrize("text", [pytest.param(item, id=f"{page.name}-{n}") for page, n, item in found])


def pages_with(find):
    return pytest.mark.parametrize("page", [page for page in PAGES if find(page)], ids=lambda page: page.name)


def policies(page):
    return [text for text in blocks(page, "yaml") if re.search("^version: 1", text, re.MULTILINE)]


def command_lines(page):
    """Each with whether the page shows it failing."""
    scripts = [(text, "^ *") for text in blocks(page, "sh", "shell", "bash")]
    scripts += [(text, r"^\$ ") for text in blocks(page, "console")]
    return [
        (line, "FAIL" in text)
        for text, prompt in scripts
        for line in re.findall(f"{prompt}(provision .*)", text.replace("\\\n", " "), re.MULTILINE)
    ]


def parse(line):
    words = shlex.split(re.split(r" (?:>|\||&)", line)[0], comments=True)[1:]
    try:
        return build_parser(COMMANDS).parse_args(words)
    except SystemExit as ended:
        assert ended.code == 0, line  # As `--version` does.


def given_files(page):
    """A block is a file if the paragraph before it ends in "`NAME`:". One that has only rules is rules.yaml."""
    for number, token in enumerate(tokens(page)):
        if token.type == "fence":
            if named := re.search(r"`([\w-]+\.\w+)`:$", tokens(page)[number - 2].content):
                yield named[1], token.content
            elif token.content.startswith("invariants:"):
                yield "rules.yaml", token.content


@pytest.fixture
def workplace(project):
    """A new project that also has the examples of this repository, all committed on `main`."""
    shutil.copytree(POLICIES, project / "policies", dirs_exist_ok=True)
    shutil.copytree(CASES.parent, project / "tests" / "data")
    git = [require("git"), "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init", "-b", "main"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Start"]):
        subprocess.run([*git, *step], cwd=project, check=True, capture_output=True)
    return project


@each(policies)
def test_a_whole_policy_passes(tmp_path, text):
    load(write_policy(tmp_path, text)).require_passing()


@pages_with(lambda page: blocks(page, "yaml", "python"))
def test_yaml_and_python_are_well_formed(page):
    for text in blocks(page, "yaml"):
        list(yaml.safe_load_all(text))
    for text in blocks(page, "python"):
        compile(text, page.name, "exec")


@each(
    lambda page: [
        text for text in blocks(page, "python") if re.search(r"^import provision$|mark\.provision", text, re.M)
    ]
)
def test_self_contained_python_runs(workplace, text):
    (workplace / "test_example.py").write_text(text)
    runner = ["-m", "pytest"] if "def test_" in text else []
    done = subprocess.run([sys.executable, *runner, "test_example.py"], cwd=workplace, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pages_with(command_lines)
def test_commands_parse_and_those_that_need_no_stack_run(workplace, page):
    for name, text in given_files(page):
        (workplace / name).write_text(text)
    for line, shown_failing in command_lines(page):
        args = parse(line)
        if getattr(args, "stack", None):
            continue
        command = getattr(args, "command", None)
        options = {"cwd": workplace, "env": ENV, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(f"exec {line}", shell=True, **options) as process:
            if command == "dev":
                first = process.stdout.readline()
                process.send_signal(signal.SIGTERM)
                assert first.startswith("ready nats://127.0.0.1:"), process.stderr.read()
            said = "".join(process.communicate())
        assert process.returncode in ((0, 1) if command in MAY_SAY_NO else (int(shown_failing),)), f"{line}\n{said}"


@cache
def options_of(command):
    (commands,) = (action for action in build_parser([command])._actions if action.dest == "command")
    actions = commands.choices[command]._actions
    return {name for action in actions if action.default != SUPPRESS for name in action.option_strings if "--" in name}


@pages_with(inlines)
def test_commands_in_running_text_exist_with_their_options(page):
    for span in inlines(page):
        if span.type == "code_inline" and (found := re.match(r"provision ([a-z]+)", span.content)):
            assert found[1] in COMMANDS, span.content
            assert set(re.findall(r"--[a-z-]+", span.content)) <= {"--help", *options_of(found[1])}, span.content


def anchors(page):
    titles = [tokens(page)[n + 1].content for n, token in enumerate(tokens(page)) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pages_with(inlines)
def test_relative_links_resolve(page):
    broken = []
    for address in filter(None, (span.attrGet("href") or span.attrGet("src") for span in inlines(page))):
        link = urlsplit(address)
        target = page.parent / unquote(link.path) if link.path else page
        if not link.scheme and (not target.exists() or (link.fragment and link.fragment not in anchors(target))):
            broken.append(address)
    assert not broken


@pytest.mark.parametrize("command", COMMANDS)
def test_the_command_page_has_every_option(command):
    section = (ROOT / "docs" / "commands.md").read_text().partition(f"\n## {command}\n")[2].partition("\n## ")[0]
    assert f"provision {command}" in section
    assert options_of(command) - {"--format"} <= set(re.findall(r"--[a-z-]+", section))


def test_the_policy_page_has_every_key():
    spans = " ".join(s.content for s in inlines(ROOT / "docs" / "policy.md") if s.type == "code_inline")
    kinds = [kind for kind in vars(records).values() if isinstance(kind, type) and issubclass(kind, records.Record)]
    keys = {key for kind in kinds if kind is not records.Subscription for key in kind.__struct_encode_fields__}
    assert keys <= set(re.findall(r"\w+", spans))
