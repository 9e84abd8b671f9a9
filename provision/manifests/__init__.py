"""The Plan as files for Dapr and Kubernetes. Each function returns text, or a `Filling` for it, and writes nothing."""

from provision.manifests.dapr import PUBSUB, dapr_files, env_file, sidecar_variables
from provision.manifests.kubernetes import kubernetes_files, kubernetes_resources, kubernetes_secret, pod_annotations
from provision.manifests.target import Target

__all__ = [
    "PUBSUB",
    "Target",
    "dapr_files",
    "env_file",
    "kubernetes_files",
    "kubernetes_resources",
    "kubernetes_secret",
    "pod_annotations",
    "sidecar_variables",
]
