import json
import os
import shlex
import subprocess

import yaml

from provision.cli import COMMANDS, build_parser
from tests.support.cli import provision
from tests.support.programs import require


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def git(folder, *arguments):
    return subprocess.run([require("git"), *arguments], cwd=folder, capture_output=True, text=True, check=True).stdout


def test_the_policy_has_no_warning_even_with_the_dapr_line_of_its_comment(project):
    path = project / "policies" / "shop.yaml"
    provision("check", "--strict", path, check=True)
    (line,) = (line[1:].strip() for line in path.read_text().splitlines() if "dapr:" in line)
    path.write_text(path.read_text().replace("billing: {roles: [finance]}", f"billing: {{roles: [finance], {line}}}"))
    provision("render", path, "--out", project / "out" / "x", check=True)
    assert (project / "out" / "x" / "dapr" / "billing" / "subscriptions.yaml").exists()


def test_the_workflow(project):
    path = project / ".github" / "workflows" / "access.yml"
    subprocess.run([require("actionlint"), path], check=True)
    commands = [
        shlex.split(step.get("run", "")) for step in yaml.safe_load(path.read_text())["jobs"]["policy"]["steps"]
    ]
    ours = [words[1:] for words in commands if words[:1] == ["provision"]]
    assert [(project / build_parser(COMMANDS).parse_args(words).policy).exists() for words in ours] == [True, True]


def test_a_second_run_changes_nothing(project):
    before = contents(project)
    assert json.loads(provision("init", project, "--format", "json", check=True).stdout)["written"] == []
    assert contents(project) == before


def test_a_file_in_the_way_stops_it_before_any_write(tmp_path):
    (tmp_path / "stacks").mkdir()
    (tmp_path / "stacks" / "Pulumi.yaml").write_text("name: mine")
    (tmp_path / "tests").write_text("a file, where a folder is needed")
    (tmp_path / "policies").mkdir()
    (tmp_path / "policies" / "shop.yaml").symlink_to(tmp_path / "elsewhere")
    before = contents(tmp_path)
    result = provision("init", tmp_path)
    assert (result.returncode, result.stderr.count("is in the way")) == (2, 3)
    assert contents(tmp_path) == before


def test_git_sees_no_secret_whether_or_not_there_was_a_gitignore(project, tmp_path):
    old = tmp_path / "old"
    old.mkdir()
    (old / ".gitignore").write_text("node_modules/\n")
    provision("init", old, check=True)
    assert (old / ".gitignore").read_text() == "node_modules/\n"
    for root in (project, old):
        provision("render", "policies/shop.yaml", "--out", "out/shop", cwd=root, check=True)
        (root / "out" / ".pulumi" / "local.json").touch()
        git(root, "init")
        seen = set(git(root, "ls-files", "--others", "--exclude-standard").split())
        assert "stacks/Pulumi.yaml" in seen
        assert {path for path in seen if path.startswith("out/")} <= {"out/.gitignore"}
        assert not (root / "out" / ".pulumi").stat().st_mode & 0o077


def test_a_missing_program_is_named_with_its_source(project):
    bare = {"cwd": project, "env": os.environ | {"PATH": "", "HOME": str(project)}}
    said = provision("init", ".", **bare).stdout
    assert "nats-server: https://" in said
    assert "pulumi: https://" in said
    for program, *arguments in (
        ("nats-server", "verify", "policies/shop.yaml"),
        ("nats-server", "dev", "policies/shop.yaml", "--out", "out/dev"),
        ("pulumi", "status", "--stack", "local"),
        ("git", "diff", "main:policies/shop.yaml", "policies/shop.yaml"),
    ):
        result = provision(*arguments, **bare)
        assert result.returncode == 3
        assert result.stderr.startswith(f"{program} is not on PATH")
        assert "fix: install" in result.stderr
