"""A real daprd with what a pod's sidecar would get. Only the injector and the kubelet are played by the test."""

import base64
import json
import signal
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
import yaml

from provision.diagnostics import Unreachable
from provision.manifests import kubernetes_resources, kubernetes_secret, pod_annotations
from provision.sidecar import App, Daprd
from provision.sidecar.daprd import _Watcher
from tests.support.dapr import Platform, eventually, self_signed

POLICY = """
version: 1
name: shop
channels:
  orders: {subjects: [orders.>], publishers: [billing], subscribers: [billing, audit]}
streams:
  orders: {subjects: [orders.>]}
services:
  audit: {dapr: {subscriptions: {topic: orders.>, route: /audit}}}
  billing: {dapr: {subscriptions: {topic: orders.>, route: /billing}}}
"""


class Pod:
    def __init__(self, platform, folder):
        plan, target = platform.broker.plan, platform.target
        self.resources = folder / "resources"
        self.resources.mkdir()
        documents = {}
        for number, document in enumerate(yaml.safe_load_all(kubernetes_resources(plan, target))):
            documents[document["kind"]] = self.resources / f"{number}.yaml"
            documents[document["kind"]].write_text(yaml.safe_dump(document))
        self.configuration = documents["Configuration"]

        service, login = plan.services["billing"], platform.broker.login("billing")
        secret = yaml.safe_load(kubernetes_secret(service, target, login.jwt, login.seed, login.creds))["data"]
        annotations = pod_annotations(service, target)
        pairs = (pair.split("=billing-nats:") for pair in annotations["dapr.io/env-from-secret"].split(","))
        self.variables = {name: base64.b64decode(secret[key]).decode() for name, key in pairs}
        self.variables |= {"DAPR_ENV_KEYS": " ".join(self.variables), "NAMESPACE": "shop"}

        mount = annotations["dapr.io/volume-mounts"].removeprefix("nats-ca:")
        for name, text in yaml.safe_load(documents["ConfigMap"].read_text())["data"].items():
            (folder / name).write_text(text)
        self.variables["SSL_CERT_FILE"] = self.variables["SSL_CERT_FILE"].replace(mount, str(folder))

    def sidecar(self, *, configured=True, **options):
        configurations = [self.configuration] if configured else []
        return Daprd("billing", self.resources, self.variables, configurations=configurations, **options)


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    with Platform(folder, POLICY, tls=self_signed(folder)) as platform:
        yield platform


@pytest.fixture
def pod(deployed, tmp_path):
    return Pod(deployed, tmp_path)


def get(daprd, path):
    try:
        return urlopen(f"http://127.0.0.1:{daprd.http_port}/v1.0/{path}").read().decode()
    except HTTPError as error:
        return error.read().decode()


def test_among_a_namespaces_resources_a_sidecar_takes_its_own_and_trusts_the_private_authority(pod):
    with App() as app, pod.sidecar(app_port=app.port) as daprd:
        daprd.publish("orders.new", 1)
        assert app.wait_for(lambda event: event.data == 1).route == "/billing"
        metadata = get(daprd, "metadata")
    assert len(json.loads(metadata)["subscriptions"]) == 1
    assert pod.variables["NATS_SEED"] not in metadata + "".join(daprd.log)


def test_without_the_authority_the_server_is_not_trusted(pod):
    del pod.variables["SSL_CERT_FILE"]
    with pytest.raises(Unreachable, match="unknown authority"), pod.sidecar():
        pass


def test_a_sidecar_that_says_it_runs_after_its_component_failed_has_not_started(pod):
    """Dapr does so in about one start of twenty. To have it every time, a real log is played back with that line."""
    del pod.variables["SSL_CERT_FILE"]
    with pytest.raises(Unreachable), (daprd := pod.sidecar()):
        pass
    running = 'time="" level=info msg="dapr initialized. Status: Running. Init Elapsed 25ms"\n'
    log = [line for line in daprd.log if "level=fatal" not in line]
    watcher = _Watcher(SimpleNamespace(stdout=[*log, running]), [])
    watcher.join()
    assert "unknown authority" in watcher.fault


@pytest.mark.parametrize("configured", [False, True], ids=["control", "configured"])
def test_the_configuration_shuts_the_store_of_secrets(pod, tmp_path, configured):
    """A file stands in for the built-in store, under its name. Scopes are the runtime's work, not the store's."""
    (tmp_path / "secrets.json").write_text(json.dumps({"audit-nats": "their seed"}))
    metadata = [{"name": "secretsFile", "value": str(tmp_path / "secrets.json")}]
    spec = {"type": "secretstores.local.file", "version": "v1", "metadata": metadata}
    store = {"apiVersion": "dapr.io/v1alpha1", "kind": "Component", "metadata": {"name": "kubernetes"}, "spec": spec}
    (pod.resources / "store.yaml").write_text(yaml.safe_dump(store))
    with pod.sidecar(configured=configured) as daprd:
        answers = [get(daprd, f"secrets/kubernetes/{name}") for name in ("audit-nats", "bulk")]
    assert ["their seed" in answer for answer in answers] == [not configured] * 2


def test_a_new_service_in_the_components_scopes_reloads_only_a_sidecar_without_the_configuration(pod):
    with pod.sidecar(configured=True) as configured, pod.sidecar(configured=False) as control:
        (file,) = (path for path in pod.resources.iterdir() if "kind: Component" in path.read_text())
        file.write_text(file.read_text().replace("- audit\n", "- audit\n- newcomer\n"))

        def is_reloaded():
            # Dapr reloads some kinds of resource by sending itself SIGHUP, which can come first and ends this build.
            closed = any("Closing existing Component" in line for line in control.log)
            return closed or control.process.poll() == -signal.SIGHUP

        eventually(is_reloaded)
        configured.publish("orders.new")
        assert not any("Closing existing" in line or "Hot reloading enabled" in line for line in configured.log)
