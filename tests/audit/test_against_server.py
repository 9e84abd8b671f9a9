"""Seeded random set-ups: for each user, action and subject, the audit says what a real server does.

A message counts under each name that it has on its way. So a user can publish a subject if a message of its own is
sent or heard under it, and can subscribe to one if it hears a message that was sent or heard under it.
"""

import os
import random
from contextlib import ExitStack, contextmanager, suppress
from itertools import product

import pytest

from provision.audit import load_setup
from provision.diagnostics import Unreachable
from tests.audit.random_configs import PATTERNS, SUBJECTS, random_config
from tests.audit.wire import running, write

# In 282, an allow keeps a part of what another allow's queue group is denied.
SEEDS = sorted({*range(int(os.environ.get("AUDIT_SEEDS", "25"))), 282})
QUEUES = ("", "q", "r")


@contextmanager
def random_server(seed, folder):
    """The server refuses some configs, for a cycle of imports or the same import twice."""
    chance = random.Random(seed)
    with ExitStack() as stack:
        while True:
            text, accounts = random_config(chance)
            with suppress(Unreachable):
                server = stack.enter_context(running(config := write(folder, text)))
                break
        yield server, config, accounts


def names_of_messages(server, accounts, senders):
    """For each sender and subject, the names that its message is sent and heard under; none if it is refused."""
    probes = [server.connect(f"{name}-probe").subscribe(">").settle() for name in accounts]
    names = {}
    for sender, subject in product(senders, SUBJECTS):
        client, refusals = senders[sender], len(senders[sender].errors)
        if len(client.publish(subject, f"{sender} {subject}").settle().errors) == refusals:
            names[f"{sender} {subject}"] = {subject}
    for probe in probes:
        for subject, message in probe.settle().heard:
            names[message].add(subject)
        probe.close()
    return names


@pytest.mark.parametrize("seed", SEEDS)
def test_every_answer_is_the_servers(seed, tmp_path):
    with random_server(seed, tmp_path) as (server, config, accounts):
        users, setup = [f"{name}{n}" for name in accounts for n in range(3)], load_setup([config])
        senders = {name: server.connect(name) for name in (*users, *(f"{each}-probe" for each in accounts))}
        names = names_of_messages(server, accounts, senders)
        wrong = []
        for name in users:
            listener = server.connect(name)
            for pattern, queue in product(PATTERNS, QUEUES):
                listener.subscribe(pattern, queue)
            admitted = {each for each in SUBJECTS if is_admitted(listener, each)}
            for account, subject in product(accounts, SUBJECTS):
                senders[f"{account}-probe"].publish(subject, f"{account}-probe {subject}")
            for account in accounts:
                senders[f"{account}-probe"].settle()
            heard = listener.settle().heard
            listener.close()
            real = {
                "publish": {each for message in names if message.startswith(f"{name} ") for each in names[message]},
                "subscribe": admitted | {each for subject, message in heard for each in (subject, message.split()[1])},
            }
            for action, subject in product(real, SUBJECTS):
                if setup.can(name, action, subject).allowed != (subject in real[action]):
                    wrong.append((name, action, subject, subject in real[action]))
    assert not wrong, f"{wrong}\n{config.read_text()}"


def is_admitted(listener, subject):
    """A subject that is mapped away never arrives, though a subscription to it is taken."""
    before = len(listener.settle().errors)
    for queue in QUEUES:
        listener.subscribe(subject, queue)
    return len(listener.settle().errors) - before < len(QUEUES)
