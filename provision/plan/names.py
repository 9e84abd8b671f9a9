"""The reserved subjects and fixed names of the layout. docs/architecture.md shows how they fit together."""

import re

# In a stream's account, all that is to be stored arrives under this. A subject with a literal `*` keeps the prefix in
# the stream, and its two tokens then keep it from every filter that names a first or second token.
DOOR = "_IN._"
COPY = "_COPY"  # In a stream's account: all that was stored is republished under this.
DELIVER = "_DELIVER"  # Consumers push here.
LANE = "_OUT"  # In a service's account: a publish is mapped to `_OUT._n.<subject>`, which picks its imports.
CHECKPOINT = "_VIA"  # A second hop, where mappings take out the part of a lane that is not granted.
SINK = "_SINK._"  # Nothing listens here.
ASKED = "_ASK._"  # In a responder's account: requests arrive under this, clear of its own lanes.
API = "_API"  # Dapr's JetStream API prefix.
INBOX = "_INBOX.>"
ANSWERS = "_R_.>"  # The server's one-time reply subjects for requests that crossed an account boundary.

DAPR_DURABLE = "dapr"  # The durable name and queue group that every sidecar believes in.
DAPR_REDELIVERY_DELAY = 3  # Seconds. The component's `ackWait`: Dapr uses it to put off a message that failed.
NOTICE = "notice"  # The subject under which a directory stream keeps its one message.
RELAY_STREAM = "inbox"
EMPTY_STREAM = "_empty"  # The source that lets a dead-letter stream do without a duplicate window.
_MAPPED = re.compile(rf"^(?:{LANE}\._\d+|{re.escape(SINK)})\.")


def stream_account(stream: str) -> str:
    return f"stream.{stream}"


def relay_account(service: str) -> str:
    return f"relay.{service}"


def directory_account(owner: str) -> str:
    return f"directory.{owner}"


def consumer_name(service: str, alias: str) -> str:
    return f"{service}_{alias}"


def as_published(subject: str) -> str:
    """The subject that a client wrote, given the mapped one that the server reports."""
    return _MAPPED.sub("", subject)
