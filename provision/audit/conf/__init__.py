"""Reads a nats-server config file into values that remember their places."""

from provision.audit.conf.reader import read_config
from provision.audit.conf.values import Value, spellings

__all__ = ["Value", "read_config", "spellings"]
