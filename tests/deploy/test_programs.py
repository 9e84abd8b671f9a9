"""Other ways in: `make up`, a Python program, and a state that an earlier release stored."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from pulumi import automation

from provision.broker import Endpoint, LocalServer
from provision.credentials import Login, jwt
from provision.deploy.config import read_ca, read_config
from provision.deploy.record import FORMAT, seal, unseal
from provision.deploy.scaffold import stack_files
from provision.diagnostics import BadInput, ProvisionError
from tests.support.broker import shop
from tests.support.cli import ROOT
from tests.support.cluster import PAGE, make_certificates
from tests.support.cluster_load import Clients
from tests.support.dapr import example
from tests.support.programs import require
from tests.support.pulumi import Project, offline_environment, opened

SAMPLE = Path(__file__).with_name("state-format-1.json")
SAMPLE_OPERATOR = "OCS5736FMYUI3EAEOBIU3RETACYSRHBST7EJ5KPKGT2MJ24ENQEHHQN7"


def test_make_up_and_down(tmp_path):
    require("nats-server")
    for name in ("policies", "stacks", "tools"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    config = tmp_path / "stacks" / "Pulumi.local.yaml"
    config.write_text(shipped := stack_files("")["Pulumi.local.yaml"])
    (tmp_path / ".venv" / "bin").mkdir(parents=True)  # In place of an install, which needs a registry.
    (tmp_path / ".venv" / "bin" / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (tmp_path / ".venv" / "bin" / "python").chmod(0o755)
    (tmp_path / ".venv" / ".installed").touch()
    environment = offline_environment(tmp_path / "home")
    del environment["PULUMI_CONFIG_PASSPHRASE"]

    def make(target):
        done = subprocess.run([require("make"), target], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def store_one():
        url = re.fullmatch(r"ready (nats://127\.0\.0\.1:\d+)", make("up").splitlines()[-1])[1]
        login = Login.from_creds((server.folder / "creds" / "live-executor.creds").read_text())
        with Clients(Endpoint((url,))) as clients:
            client = clients.connect("live-executor", login)
            return yaml.safe_load(clients.run(client.request("sc.LIVE.trading.order.filled", b"x", 10)).data)["seq"]

    with LocalServer(tmp_path / "out" / "local") as server:
        assert store_one() == 1
        make("down")
        assert not server.pid
        assert store_one() == 2
    assert config.read_text() == shipped


def test_the_example_stacks_are_what_a_new_project_gets_and_name_no_server():
    for path, text in stack_files("../policies/virtufin.yaml").items():
        assert re.sub(r"(?m)^encryptionsalt: .*\n", "", (ROOT / "stacks" / path).read_text()) == text
        assert not re.search(r"(?m)^ *nats:servers", text)


def test_the_manuals_python_program_through_the_automation_api(tmp_path, monkeypatch):
    require("nats-server")
    monkeypatch.chdir(tmp_path)
    Path("policy.yaml").write_text(yaml.safe_dump(shop()))
    Path("work").mkdir()

    def program():
        import pulumi

        exec(example(PAGE, "python"), scope := {})
        pulumi.export("resources", scope["nats"].kubernetes_resources)
        pulumi.export("secrets", scope["nats"].kubernetes_secrets)

    variables = offline_environment(tmp_path / "home") | {"PULUMI_BACKEND_URL": tmp_path.as_uri()}
    for key, value in variables.items():
        monkeypatch.setenv(key, value)
    options = automation.LocalWorkspaceOptions(work_dir=str(tmp_path / "work"))
    with LocalServer(tmp_path / "out" / "test") as server:
        outputs = automation.create_stack("test", project_name="shop", program=program, opts=options).up().outputs
        assert {name for name, output in outputs.items() if output.secret} == {"creds", "resources", "secrets"}
        with Clients(Endpoint((outputs["url"].value,))) as clients:
            assert clients.admits(Login.from_creds(outputs["creds"].value["till"]))
    assert outputs["secrets"].value == (server.folder / "creds" / "kubernetes.secrets.yaml").read_text()
    documents = yaml.safe_load_all(f"{outputs['resources'].value}---\n{outputs['secrets'].value}")
    kinds = sorted(each["kind"] for each in documents)
    assert kinds == ["Component", "Configuration", "Resiliency", "Secret", "Secret", "Secret", "Subscription"]


def test_the_first_format_of_the_state_opens(tmp_path, monkeypatch):
    """The sample has revocations, and its passphrase is that of every test. It must never be made again."""
    project = Project(tmp_path, shop(), "dev")
    project.pulumi("stack", "import", "--file", str(SAMPLE))
    stack = opened(project, monkeypatch)
    assert sorted(stack.release.plan.services) == ["audit", "billing", "till"]
    project.up()
    assert jwt.decode((project.out / "operator.jwt").read_text())["sub"] == SAMPLE_OPERATOR
    assert jwt.decode((project.out / "accounts" / "till.jwt").read_text())["nats"]["revocations"]


def test_a_later_format_is_refused():
    with pytest.raises(ProvisionError, match="from a later release"):
        unseal(seal({}) | {"format": FORMAT + 1.0}, dict)


def test_every_fault_of_the_settings_is_told_at_once():
    settings = {"policy": "p", "storage": "lots", "replicas": 9, "servers": ["tls://me:hunter2@host"], "namespace": "A"}
    with pytest.raises(BadInput) as raised:
        read_config("prod", settings | {"replica": 3}, ())
    assert len(raised.value.diagnostics) == 5
    assert "hunter2" not in str(raised.value)


def test_a_key_in_the_authoritys_file_goes_no_further(tmp_path):
    both, certificate = tmp_path / "both.pem", make_certificates(tmp_path).read_text()
    both.write_text((tmp_path / "ca-key.pem").read_text() + certificate)
    assert read_ca("prod", read_config("prod", {"policy": "p", "ca": str(both)}, ())) == certificate
