"""Seeded random policies on a real server, against the oracle."""

import os
import random
from contextlib import suppress

import pytest

import provision
from provision.layout.server_config import SERVER_CONFIG
from tests.support.broker import started, synchronous
from tests.support.enforcement import try_everything
from tests.support.random_policy import SERVICES, random_policy, varied_policy, write_policy

FIRST = int(os.environ.get("FIRST_SEED", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("RANDOM_POLICIES", 12)))


def passing_policy(generate, seed, folder):
    for spare in range(100):
        data = generate(seed + spare * 10**6)
        with suppress(provision.BadInput, provision.Refused):
            return data, provision.load(write_policy(folder, data)).require_passing().plan
    raise AssertionError("no policy compiles")


async def restart(broker, seed):
    """A server loads an account when it is first needed, and so in any order."""
    server, port = broker.server, int(broker.url.rpartition(":")[2])
    server.stop()
    server.start(server.folder / SERVER_CONFIG, port)
    for name in random.Random(seed).sample(SERVICES, len(SERVICES)):
        await broker.connect(name)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("generate", [random_policy, varied_policy])
@synchronous
async def test_the_server_agrees_with_the_oracle_and_nothing_comes_twice(generate, seed, tmp_path):
    data, plan = passing_policy(generate, seed, tmp_path)
    async with started(plan) as broker:
        if seed % 2:
            await restart(broker, seed)
        await try_everything(broker, data)
