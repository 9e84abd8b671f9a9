# `make up` deploys the example to a local server, and `make down` stops that server and keeps its data.

PYTHON ?= python3
PROGRAMS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/nats-provision/bin
export PATH := $(CURDIR)/.venv/bin:$(PROGRAMS):$(PATH)
export PULUMI_SKIP_UPDATE_CHECK := true
export PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION := true
MAKEFLAGS += --no-print-directory

.PHONY: up down

.venv/.installed: pyproject.toml
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	.venv/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

up: .venv/.installed
	@tools/build "$(PROGRAMS)" nats-server pulumi pulumi-language-yaml
	@tools/up

down:
	@test ! -e out/local/server.pid || .venv/bin/python -m provision.deploy.down out/local
