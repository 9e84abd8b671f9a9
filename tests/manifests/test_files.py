"""After a deliberate change, `UPDATE_GOLDEN=1 pytest tests/manifests` rewrites the expected files."""

import base64
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from provision import manifests
from provision.manifests import (
    env_file,
    kubernetes_files,
    kubernetes_resources,
    kubernetes_secret,
    pod_annotations,
    sidecar_variables,
)
from provision.plan import Sidecar
from tests.support.dapr_plan import CLUSTER, HOSTILE, SHOP, plan_of, service, subscription

GOLDEN = Path(__file__).parent / "golden"


def dapr_files(plan, target):
    return [(path, filling.text) for path, filling in manifests.dapr_files(plan, target)]


def secret_of(name):
    return yaml.safe_load(kubernetes_secret(SHOP.services[name], CLUSTER, "the.jwt", "SEED", "creds\n"))


@pytest.mark.parametrize("files", [dapr_files, kubernetes_files])
def test_output_is_the_golden_text(files):
    text = "".join(f"==> {path}\n{text}" for path, text in files(SHOP, CLUSTER))
    golden = GOLDEN / f"{files.__name__}.txt"
    if os.environ.get("UPDATE_GOLDEN"):
        golden.write_text(text)
    assert text == golden.read_text()


def test_every_service_has_the_same_component():
    components = [text for path, text in dapr_files(SHOP, CLUSTER) if path.endswith("/component.yaml")]
    assert len(components) == 3 and len(set(components)) == 1


def test_a_subscription_in_code_has_retries_and_no_manifest():
    coded = service("coded", Sidecar(subscriptions=(subscription("a", "a.>", None),)))
    assert set(dict(dapr_files(plan_of(coded), CLUSTER))) == {"dapr/coded/component.yaml", "dapr/coded/resiliency.yaml"}


@pytest.mark.parametrize("text", [HOSTILE, "no", "1e3", "*", ">", "null"])
def test_users_text_stays_text(text):
    plan = plan_of(service("no", Sidecar(subscriptions=(subscription("a", text, text, text),))))
    (document,) = yaml.safe_load_all(dict(dapr_files(plan, CLUSTER))["dapr/no/subscriptions.yaml"])
    assert document["scopes"] == ["no"]
    assert document["spec"] == {"pubsubname": "pubsub", "topic": text, "routes": {"default": text}} | {
        "deadLetterTopic": text
    }


def test_a_shell_reads_the_variables_back(tmp_path):
    variables = sidecar_variables(SHOP.services["billing"], "a.b-c_d", "$(exit 1) 'x'")
    (tmp_path / "vars").write_text(env_file(variables))
    shell = subprocess.run(["sh", "-c", "set -a; . ./vars; env"], cwd=tmp_path, capture_output=True, text=True)
    assert {f"{name}={value}" for name, value in variables.items()} <= set(shell.stdout.splitlines())


def test_only_a_gateway_asks_for_replicas_of_its_consumers():
    replicas = {name: base64.b64decode(secret_of(name)["data"]["NATS_REPLICAS"]) for name in ("edge", "billing")}
    assert replicas == {"edge": b"3", "billing": b""}


def test_each_variable_of_the_component_reaches_the_pod_from_its_own_secret():
    component = yaml.safe_load(dict(dapr_files(SHOP, CLUSTER))["dapr/billing/component.yaml"])
    wanted = {item["envRef"] for item in component["spec"]["metadata"] if "envRef" in item} | {"SSL_CERT_FILE"}
    secret = secret_of("billing")
    pairs = pod_annotations(SHOP.services["billing"], CLUSTER)["dapr.io/env-from-secret"].split(",")
    assert set(pairs) == {f"{name}={secret['metadata']['name']}:{name}" for name in wanted}
    assert wanted <= set(secret["data"])
    # Dapr looks a variable up in its allow list by the first place where the text occurs.
    assert not any(one != other and one in other for one in wanted for other in wanted)


def test_a_plain_client_gets_a_creds_file_and_no_sidecar():
    assert secret_of("plain")["data"] == {"nats.creds": base64.b64encode(b"creds\n").decode()}
    assert pod_annotations(SHOP.services["plain"], CLUSTER) == {}


def test_with_no_sidecars_there_is_no_component_for_empty_scopes_to_open():
    documents = yaml.safe_load_all(kubernetes_resources(plan_of(service("plain")), CLUSTER))
    assert [document["kind"] for document in documents] == ["ConfigMap"]
