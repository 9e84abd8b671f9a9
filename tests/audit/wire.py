"""A real server on a config of the test's own, and a client small enough to know when nothing more will come."""

import json
import shlex
import socket
from contextlib import ExitStack, contextmanager

from provision.broker.server import LocalServer
from tests.support.programs import require

PASSWORD = "hunter2"


def user(name, permissions=None):
    written = "" if permissions is None else f", permissions: {{ {permissions} }}"
    return f"{{ user: {name}, password: {PASSWORD}{written} }}"


def one_account(*users, more=""):
    return "authorization {\n  users: [\n" + "".join(f"    {each}\n" for each in users) + f"  ]\n}}\n{more}\n"


def write(folder, text, name="server.conf"):
    (folder / name).write_text(text)
    return folder / name


class Client:
    def __init__(self, port, **login):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=30)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.lines = self.socket.makefile("rb")
        self.heard, self.errors, self.count = [], [], 0
        info = json.loads(self.lines.readline()[5:])
        if creds := login.pop("creds", None):
            login = {"jwt": creds.jwt, "sig": creds.answer(info["nonce"]).decode()}
        # In one write with the ping: a server that refuses the login with input unread resets the connection.
        self.settle(f"CONNECT {json.dumps({'verbose': False, 'headers': True, **login})}\r\n")

    def send(self, text):
        self.socket.sendall(f"{text}\r\n".encode())
        return self

    def subscribe(self, subject, queue=""):
        self.count += 1
        return self.send(f"SUB {subject} {queue} {self.count}")

    def publish(self, subject, body="", reply=""):
        return self.send(f"PUB {subject} {reply} {len(body.encode())}\r\n{body}")

    def read(self):
        """Whether it was the answer to a ping."""
        words = self.lines.readline().decode().split()
        assert words, f"the server closed the connection: {self.errors}"
        if words[0] in ("MSG", "HMSG"):
            body = self.lines.read(int(words[-1]) + 2)[int(words[-2]) if words[0] == "HMSG" else 0 : -2]
            self.heard.append((words[1], body.decode(errors="replace")))
        elif words[0] == "-ERR":
            self.errors.append(" ".join(words[1:]))
        return words[0] == "PONG"

    def settle(self, first=""):
        self.send(f"{first}PING")
        while not self.read():
            pass
        return self

    def request(self, subject, body=""):
        before, inbox = len(self.heard), f"_INBOX.test.{self.count}"
        self.subscribe(inbox).publish(subject, body if isinstance(body, str) else json.dumps(body), inbox)
        while len(self.heard) == before:
            self.read()
        answer = json.loads(self.heard.pop()[1])
        assert "error" not in answer
        return answer

    def close(self):
        self.lines.close()
        self.socket.close()


class Server:
    def __init__(self, url, stack):
        self.url, self.stack = url, stack

    def connect(self, name=None, **login):
        client = Client(int(self.url.rpartition(":")[2]), **({"user": name, "pass": PASSWORD} if name else login))
        self.stack.callback(client.close)
        return client

    def replay(self, commands):
        """Does what a leak's commands do. It gives the listening client, and every client that sent."""
        listener, senders = None, []
        for words in (shlex.split(each.removesuffix("&")) for each in commands if each.startswith("nats")):
            options = dict(word[2:].split("=", 1) for word in words if word.startswith("--"))
            _, verb, subject, *body = (word for word in words if not word.startswith("--"))
            client = self.connect(options.get("user"))
            if verb == "sub":
                listener = client.subscribe(subject, options.get("queue", "")).settle()
            elif verb == "pub":
                senders.append(client.publish(subject, *body, options.get("reply", "")).settle())
        return listener, senders


@contextmanager
def running(config):
    """With the config's data, if it has JetStream, beside it."""
    server = LocalServer(config.parent / f"{config.stem}-run", require("nats-server"))
    with ExitStack() as stack:
        stack.callback(server.stop, at_once=True)
        yield Server(server.start(config), stack)
