"""Kubernetes resources. Only `kubernetes_secret` sees a credential; all else may be committed."""

from base64 import b64encode
from collections.abc import Iterator

from provision.manifests.dapr import VARIABLES, component, own_resources, sidecar_variables
from provision.manifests.target import Target
from provision.plan import Plan, Service
from provision.templating import render

CONFIGURATION = "nats-sidecar"
CA = "nats-ca"  # The ConfigMap, and its volume.
CA_FOLDER, CA_FILE = "/etc/nats-ca", "ca.pem"
CREDS_FILE = "nats.creds"
LABELS = {"app.kubernetes.io/managed-by": "nats-provision"}
# Dapr has no setting for an authority, but Go reads this one. SSL_CERT_DIR would make the injector drop runAsNonRoot.
TRUST_VARIABLE = "SSL_CERT_FILE"


def kubernetes_files(plan: Plan, target: Target) -> Iterator[tuple[str, str]]:
    """`kubernetes/` is for `kubectl apply -k`; `kubernetes/pods/` is a kustomize component for the users' workloads."""
    yield "kubernetes/kustomization.yaml", render("kubernetes/kustomization.yaml", labels=LABELS)
    yield "kubernetes/resources.yaml", kubernetes_resources(plan, target)
    pods = ((s.name, secret_name(s), pod_annotations(s, target)) for s in plan.services.values())
    patches = render("kubernetes/pods.yaml", pods=pods, ca=target.ca and CA, creds_file=CREDS_FILE)
    yield "kubernetes/pods/kustomization.yaml", patches


def kubernetes_resources(plan: Plan, target: Target) -> str:
    """Every resource but the Secrets, as one YAML stream."""
    documents = []
    if target.ca:
        documents.append(render("kubernetes/ca.yaml", name=CA, file=CA_FILE, target=target))
    if services := [service for service in plan.services.values() if service.sidecar]:
        # Without scopes, the Component would stop every other sidecar of the namespace, which cannot log in.
        documents.append(component(target, target.namespace, scopes=[service.name for service in services]).text)
        documents.append(render("kubernetes/configuration.yaml", name=CONFIGURATION, target=target))
        documents += [each.text for service in services for _, each in own_resources(service, target.namespace)]
    return "---\n".join(documents)


def kubernetes_secret(service: Service, target: Target, jwt: str, seed: str, creds: str) -> str:
    """One service's Secret, as a YAML document. `creds` is the text of its creds file."""
    values = {CREDS_FILE: creds}
    if service.sidecar:
        values |= sidecar_variables(service, jwt, seed, replicas=target.replicas) | _trust(target)
    data = {key: b64encode(value.encode()).decode() for key, value in values.items()}
    return render("kubernetes/secret.yaml", name=secret_name(service), target=target, labels=LABELS, data=data)


def secret_name(service: Service) -> str:
    return f"{service.name}-nats"


def pod_annotations(service: Service, target: Target) -> dict[str, str]:
    """Empty for a service with no sidecar. The application adds its own `dapr.io/app-port`."""
    if not service.sidecar:
        return {}
    secret = secret_name(service)
    annotations = {
        "dapr.io/enabled": "true",
        "dapr.io/app-id": service.name,
        "dapr.io/config": CONFIGURATION,
        "dapr.io/disable-builtin-k8s-secret-store": "true",
        "dapr.io/env-from-secret": ",".join(f"{key}={secret}:{key}" for key in (*VARIABLES.values(), *_trust(target))),
    }
    return annotations | ({"dapr.io/volume-mounts": f"{CA}:{CA_FOLDER}"} if target.ca else {})


def _trust(target: Target) -> dict[str, str]:
    """It travels in the Secret, which leaves the annotation `dapr.io/env` to the application."""
    return {TRUST_VARIABLE: f"{CA_FOLDER}/{CA_FILE}"} if target.ca else {}
