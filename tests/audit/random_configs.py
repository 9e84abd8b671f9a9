"""Seeded random configs over a few short subjects. No pattern names the token `z`."""

import json
from itertools import product

from tests.audit.wire import user

SUBJECTS = [".".join(tokens) for length in (1, 2, 3) for tokens in product("abz", repeat=length)]
PATTERNS = [".".join(t) for n in (1, 2, 3) for t in product("abz*>", repeat=n) if ">" not in t[:-1]]
NAMED = [pattern for pattern in PATTERNS if "z" not in pattern]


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


def random_config(chance, most_accounts=3, mappings=True):
    accounts = "ABC"[: chance.randint(1, most_accounts)]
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
        if mappings and chance.random() < 0.4:
            lines.append('mappings: {{ "{}": "{}" }}'.format(*random_renaming(chance)))
        blocks.append(f"{name} {{\n" + "\n".join(lines) + "\n}")
    return "accounts {\n" + "\n".join(blocks) + "\n}\n", accounts
