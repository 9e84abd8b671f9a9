"""Seeded random set-ups: for each user, action and subject, the audit says what a real server does.

A message counts under each name that it has on its way. So a user can publish a subject if a message of its own is
sent or heard under it, and can subscribe to one if it hears a message that was sent or heard under it.
"""

import json
import os
import random
from contextlib import ExitStack, contextmanager, suppress
from itertools import product

import pytest

from provision.audit import load_setup
from provision.diagnostics import Unreachable
from tests.audit.wire import running, user, write

SEEDS = range(int(os.environ.get("AUDIT_SEEDS", "12")))
SUBJECTS = [".".join(tokens) for length in (1, 2, 3) for tokens in product("abz", repeat=length)]
PATTERNS = [".".join(t) for n in (1, 2, 3) for t in product("abz*>", repeat=n) if ">" not in t[:-1]]
NAMED = [pattern for pattern in PATTERNS if "z" not in pattern]
QUEUES = ("", "q", "r")


def random_rights(chance, queues):
    def some(most):
        picked = chance.choices(NAMED, [3 if len(each) < 5 else 1 for each in NAMED], k=chance.randint(0, most))
        return json.dumps([f"{each} q" if queues and chance.random() < 0.15 else each for each in picked])

    return chance.choice([some(3), f"{{ deny: {some(2)} }}", *[f"{{ allow: {some(3)}, deny: {some(2)} }}"] * 3])


def random_permissions(chance):
    parts = [f"publish: {random_rights(chance, False)}", f"subscribe: {random_rights(chance, True)}"]
    return ", ".join(
        chance.sample(parts, chance.choice([2, 2, 2, 1, 0])) + ["allow_responses: true"] * (chance.random() < 0.15)
    )


def random_renaming(chance):
    """Both sides have as many tokens, so that the subjects that are tried stay among themselves."""
    source = chance.choice([each for each in NAMED if "." in each and each[0] in "ab"]).split(".")
    numbers = iter(chance.sample(range(1, source.count("*") + 1), source.count("*")))
    target = [f"${next(numbers)}" if t == "*" else t if t == ">" else chance.choice("ab") for t in source]
    return ".".join(source), ".".join(target)


def random_config(chance):
    accounts = "ABC"[: chance.randint(1, 3)]
    exports, imports = {name: [] for name in accounts}, {name: [] for name in accounts}
    for _ in range(chance.randint(1, 4) if len(accounts) > 1 else 0):
        (exporter, importer), kind = chance.sample(accounts, 2), chance.choice(["stream", "service"])
        subject, local = random_renaming(chance)
        exports[exporter].append(f'{{ {kind}: "{subject}" }}')
        renamed = f', to: "{local}"' if chance.random() < 0.7 else ""
        imports[importer].append(f'{{ {kind}: {{ account: {exporter}, subject: "{subject}" }}{renamed} }}')
    blocks = []
    for name in accounts:
        users = [user(f"{name}{n}", random_permissions(chance) if chance.random() < 0.8 else None) for n in range(3)]
        users.append(user(f"{name}-probe", 'publish: ">", subscribe: ">"'))
        lines = [
            f"{key}: [{', '.join(each)}]"
            for key, each in (("users", users), ("exports", exports[name]), ("imports", imports[name]))
        ]
        if chance.random() < 0.5:
            lines.append(f"default_permissions: {{ {random_permissions(chance)} }}")
        if chance.random() < 0.4:
            lines.append('mappings: {{ "{}": "{}" }}'.format(*random_renaming(chance)))
        blocks.append(f"{name} {{\n" + "\n".join(lines) + "\n}")
    return "accounts {\n" + "\n".join(blocks) + "\n}\n", accounts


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
