"""The rendered files, unedited, on a real API server that validates them with Dapr's own CRDs."""

import base64
import json

import pytest
import yaml

from provision.manifests import kubernetes_files, kubernetes_secret, pod_annotations
from provision.plan import Sidecar
from tests.support.dapr_plan import CA, CLUSTER, HOSTILE, SHOP, plan_of, service, subscription
from tests.support.kube import api_server

ROUTE = HOSTILE.replace("\x7f\x85", "")  # Kustomize refuses these two, however they are quoted.
KINDS = "components,subscriptions.v2alpha1.dapr.io,resiliencies,configurations"
PRUNE = ["--prune", "-l", "app.kubernetes.io/managed-by=nats-provision"]
PRUNE += ["--prune-allowlist=dapr.io/v2alpha1/Subscription", "--prune-allowlist=dapr.io/v1alpha1/Resiliency"]


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("kube")) as run:
        run("create", "namespace", CLUSTER.namespace)
        yield run


def write(plan, folder):
    for path, text in kubernetes_files(plan, CLUSTER):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder / "kubernetes"


def stored(kubectl, kinds):
    items = json.loads(kubectl("get", kinds, "-n", CLUSTER.namespace, "-o", "json").stdout)["items"]
    return {f"{item['kind']}/{item['metadata']['name']}": item for item in items}


def workload(kind, name):
    labels = {"app": name}
    pod = {"containers": [{"name": "app", "image": "app"}], "volumes": [{"name": "own", "emptyDir": {}}]}
    template = {"metadata": {"labels": labels, "annotations": {"dapr.io/app-port": "80"}}, "spec": pod}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def test_the_folder_applies_with_no_field_lost_and_a_second_time_changes_nothing(kubectl, tmp_path):
    folder = write(SHOP, tmp_path)
    kubectl("apply", "--validate=strict", "-k", folder)
    live = stored(kubectl, f"{KINDS},configmaps")
    documents = list(yaml.safe_load_all((folder / "resources.yaml").read_text()))
    assert len(documents) == 7
    for document in documents:
        kept = live[f"{document['kind']}/{document['metadata']['name']}"]
        assert kept.get("scopes") == document.get("scopes")
        assert document.get("spec", {}).items() <= kept.get("spec", {}).items()
    assert live["ConfigMap/nats-ca"]["data"] == {"ca.pem": CA}
    assert {line.split()[-1] for line in kubectl("apply", "-k", folder).stdout.splitlines()} == {"unchanged"}


def test_the_server_would_refuse_a_misspelt_field(kubectl, tmp_path):
    text = (write(SHOP, tmp_path) / "resources.yaml").read_text().replace("deadLetterTopic", "deadLetter")
    assert "unknown field" in kubectl("apply", "--validate=strict", "-f", "-", input=text, check=False).stderr


def test_pruning_removes_what_the_policy_dropped_and_hostile_text_stays_text(kubectl, tmp_path):
    kubectl("apply", "-k", write(SHOP, tmp_path))
    odd = service("no", Sidecar(subscriptions=(subscription("a", "*.>", ROUTE),)))
    kubectl("apply", "-k", write(plan_of(odd), tmp_path), *PRUNE)
    live = stored(kubectl, KINDS)
    assert set(live) == {"Component/pubsub", "Configuration/nats-sidecar", "Resiliency/no.pubsub", "Subscription/no.a"}
    assert live["Subscription/no.a"]["spec"]["routes"] == {"default": ROUTE}


def test_each_service_has_a_secret_of_its_own(kubectl):
    secrets = (kubernetes_secret(s, CLUSTER, f"{s.name} jwt", f"{s.name} seed", s.name) for s in SHOP.services.values())
    kubectl("apply", "--server-side", "-f", "-", input="---\n".join(secrets))
    live = stored(kubectl, "secrets")
    assert set(live) == {f"Secret/{name}-nats" for name in SHOP.services}
    assert base64.b64decode(live["Secret/billing-nats"]["data"]["NATS_SEED"]) == b"billing seed"


def test_the_pod_patches_add_to_the_users_own_workloads(kubectl, tmp_path):
    write(SHOP, tmp_path)
    kinds = {"billing": "Deployment", "edge": "StatefulSet", "plain": "Deployment", "billing-ui": "Deployment"}
    own = tmp_path / "apps"
    own.mkdir()
    (own / "apps.yaml").write_text(yaml.safe_dump_all(workload(kind, name) for name, kind in kinds.items()))
    overlay = {"namespace": CLUSTER.namespace, "resources": ["apps.yaml"], "components": ["../kubernetes/pods"]}
    (own / "kustomization.yaml").write_text(yaml.safe_dump(overlay))
    kubectl("apply", "--validate=strict", "-k", own)

    live = stored(kubectl, "deployments,statefulsets")
    pods = {name: live[f"{kind}/{name}"]["spec"]["template"] for name, kind in kinds.items()}
    assert [volume["name"] for volume in pods.pop("billing-ui")["spec"]["volumes"]] == ["own"]
    for name, pod in pods.items():
        assert pod["metadata"]["annotations"] == {"dapr.io/app-port": "80"} | pod_annotations(
            SHOP.services[name], CLUSTER
        )
        volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        assert set(volumes) == {"own", "nats-creds", "nats-ca"}
        assert volumes["nats-creds"]["secret"]["secretName"] == f"{name}-nats"
        assert pod["spec"]["automountServiceAccountToken"] is False
    selected = ["-n", CLUSTER.namespace, "-l", "nats-provision/sidecar"]
    restarted = kubectl("rollout", "restart", "deployments,statefulsets", *selected).stdout
    assert restarted.split() == ["deployment.apps/billing", "restarted", "statefulset.apps/edge", "restarted"]
