"""Deploys with Pulumi. `component` is for Python programs, and `stack` opens what is deployed."""
