"""`audit` and `import` of a server's config with many users, and `audit` of our own output."""

import json
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import PROVISION, Run, cost, in_turn, profile, python
from benchmarks.rows import Row, memory

_USERS_IN_AN_ACCOUNT = 100
_API = "from provision.audit import load_setup; assert load_setup(sys.argv[1:]).audit().users"


def config(users: int, path: Path) -> Path:
    """As people write them: teams in accounts, a subtree for each user, and a leak through `_INBOX`."""
    lines = ["accounts {", '  MARKET { exports: [{stream: "prices.>"}] }']
    for first in range(0, users, _USERS_IN_AN_ACCOUNT):
        lines += [
            f"  TEAM{first} {{",
            '    imports: [{stream: {account: MARKET, subject: "prices.>"}}]',
            "    users: [",
        ]
        for number in range(first, min(users, first + _USERS_IN_AN_ACCOUNT)):
            publish = json.dumps([f"app{number}.>"])
            subscribe = json.dumps(["prices.>", f"app{number ^ 1}.events.>", "_INBOX.>"])
            rights = f"{{publish: {publish}, subscribe: {subscribe}}}"
            lines.append(f'      {{user: app{number}, password: "made-up-{number}", permissions: {rights}}}')
        lines += ["    ]", "  }"]
    path.write_text("\n".join([*lines, "}", ""]), encoding="utf-8")
    return path


def measure(run: Run) -> Iterator[Row]:
    medium, large = (config(users, run.scratch() / "nats.conf") for users in (run.medium, run.large))
    what = f"{run.large:,} users"
    check, audit, smaller = in_turn(
        run.rounds(2),
        [PROVISION, "check", run.policy("tenants", run.large)],
        [PROVISION, "audit", large],
        [PROVISION, "audit", medium],
        codes=(0, 1),
    )
    yield Row(f"`audit`, {what}", audit.seconds, f"{run.medium:,}", smaller.seconds, at_most=11)
    row = Row(f"`audit`, {what}", audit.seconds, "`check` of as many `tenants`", check.seconds, at_most=5)
    yield row.explained(partial(profile, "audit", medium))
    yield memory(f"`audit`, {what}", audit.peak)
    drafted = run.scratch() / "draft.yaml"
    drafted.write_bytes(subprocess.run([PROVISION, "import", large], capture_output=True, check=True).stdout)
    draft, smaller, proof = in_turn(
        1, [PROVISION, "import", large], [PROVISION, "import", medium], [PROVISION, "check", drafted]
    )
    yield Row(f"`import`, {what}", draft.seconds, f"{run.medium:,}", smaller.seconds, at_most=11)
    row = Row(f"`import`, {what}", draft.seconds, "`check` of as many `tenants`", check.seconds, at_most=5)
    yield row.explained(partial(profile, "import", medium))
    yield Row(f"`import`, {what}", draft.seconds, "`check` of its draft", proof.seconds)
    yield memory(f"`import`, {what}", draft.peak)
    yield Row(f"Python API: `audit`, {run.medium:,} users", cost(python(_API, medium)).seconds)
    cost([PROVISION, "render", run.policy("roles", run.small), "--out", out := run.scratch()])
    yield Row(f"`audit` of our output, {run.small:,} `roles`", cost([PROVISION, "audit", out]).seconds)
