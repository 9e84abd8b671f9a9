# `make up` deploys the example to a local server, and `make down` stops that server and keeps its data.
# `make test` runs every check, and `make bench` measures. Each sets up what it needs.

PYTHON ?= python3
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/nats-provision
PROGRAMS := $(CACHE)/bin
export PATH := $(CURDIR)/.venv/bin:$(PROGRAMS):$(PATH):$(CACHE)/kube/bin
export PULUMI_SKIP_UPDATE_CHECK := true
export PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION := true
MAKEFLAGS += --no-print-directory

.PHONY: up down test bench bytecode peers

.venv/.installed: pyproject.toml
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	.venv/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

# As an ordinary install does. Where Python may not write bytecode by itself, each command would start twice as slowly.
bytecode: .venv/.installed
	@.venv/bin/python -m compileall -q provision

peers:
	@tools/build "$(PROGRAMS)" nats-server pulumi pulumi-language-yaml daprd nsc nats

up: bytecode
	@tools/build "$(PROGRAMS)" nats-server pulumi pulumi-language-yaml
	@tools/up

down:
	@test ! -e out/local/server.pid || .venv/bin/python -m provision.deploy.down out/local

test: .venv/.installed-dev bytecode peers
	@tools/build "$(PROGRAMS)" nats-server-2.14 nats-server-2.12 actionlint
	@command -v kube-apiserver >/dev/null || ! command -v micromamba >/dev/null || \
		micromamba create --yes --quiet --prefix "$(CACHE)/kube" -c conda-forge kubernetes-server kubernetes-client etcd
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/pytest -n 3 -rs

bench: .venv/.installed-dev bytecode peers
	.venv/bin/python -m benchmarks
