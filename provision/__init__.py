"""NATS access from one policy file: compile it, prove it, deploy it."""
