"""The `nats` commands that show a leak. They name a variable wherever a secret is needed."""

import json
import re
import shlex

from provision.audit.setup import User

PAYLOAD = "leaked"
PAUSE = "sleep 1"
_VARIABLES = {"password": "PASSWORD", "token": "TOKEN", "nkey": "SEED_FILE", "creds": "CREDS_FILE"}
_NOT_IN_A_NAME = re.compile(r"[^A-Z0-9]+")


def _nats(user: User, command: str, subject: str, *rest: str) -> str:
    login = ""
    if user.creds and not user.anonymous_at:
        login = f" --creds={shlex.quote(user.creds)}"
    elif not user.anonymous_at:
        variable = f"{_VARIABLES[user.login]}_{_NOT_IN_A_NAME.sub('_', user.name.upper())[:40]}"
        login = f" --user={shlex.quote(user.login_name)}" if user.login == "password" else ""
        login += f' --{user.login}="${variable}"'
    # Behind `--`, no subject is taken for an option.
    options, words = [each for each in rest if each[:2] == "--"], [each for each in rest if each[:2] != "--"]
    guard = ["--"] if subject[0] in "-@" else []
    return f"nats{login} {command} {shlex.join([*options, *guard, subject, *words])}"


def subscribe(user: User, subject: str, queue: str | None = None) -> tuple[str, str]:
    """It waits in the background for one message."""
    options = [f"--queue={queue.replace('*', 'x').replace('>', 'x')}"] if queue else []
    return f"{_nats(user, 'sub', subject, '--count=1', *options)} &", PAUSE


def answer(user: User, subject: str) -> tuple[str, str]:
    return f"{_nats(user, 'reply', subject, '--count=1', PAYLOAD)} &", PAUSE


def publish(user: User, subject: str, body: object = PAYLOAD, reply: str | None = None) -> str:
    text = body if isinstance(body, str) else json.dumps(body, separators=(",", ":"))
    return _nats(user, "pub", subject, *([f"--reply={reply}"] if reply else []), text)


def note(text: str) -> str:
    return f"# {' '.join(text.split())}"
