"""Runs, enters, reads and changes a real broker."""

from provision.broker.cluster import Cluster
from provision.broker.connection import Endpoint, LoginRefused, connect
from provision.broker.desired import Desired
from provision.broker.reconcile import Outcome, apply, observe, rehearse
from provision.broker.sandbox import Broker, empty_server_config
from provision.broker.server import LocalServer
from provision.broker.survey import Difference
from provision.broker.vetting import Discard
from provision.ports import free_port
from provision.progress import Progress

__all__ = [
    "Broker",
    "Cluster",
    "Desired",
    "Difference",
    "Discard",
    "Endpoint",
    "LocalServer",
    "LoginRefused",
    "Outcome",
    "Progress",
    "apply",
    "connect",
    "empty_server_config",
    "free_port",
    "observe",
    "rehearse",
]
