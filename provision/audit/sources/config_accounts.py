"""The exports, imports and mappings of an account in a config file."""

import re
from collections.abc import Iterator

from provision.audit import renames
from provision.audit.conf import Value, spellings
from provision.audit.setup import Export, Import, Remark
from provision.plan import Kind, Mapping

_EXPORT = spellings(
    *("stream", "service", "accounts", "account_token_position"),
    ignored="response response_type threshold response_threshold response_max_time response_time latency allow_trace",
)
_IMPORT = spellings("stream", "service", "prefix", "to", ignored="share allow_trace")
_IMPORTED = spellings("account", "subject")
_DESTINATION = spellings("destination dest", "weight", "cluster")


def read_export(value: Value, account: str) -> Export | None:
    fields = value.fields("an export", _EXPORT)
    if not (kind := _kind(value, fields)):
        return None
    position = fields["account_token_position"].data if "account_token_position" in fields else 0
    if not isinstance(position, int) or position < 0:
        raise fields["account_token_position"].error("this must be a whole number", "count the tokens from 1")
    importers = fields["accounts"].items("`accounts`") if "accounts" in fields else []
    return Export(
        kind=kind,
        subject=_subject(fields[kind], account),
        at=value.at,
        importers=tuple(each.text("the name of an account") for each in importers),
        account_position=position,
    )


def read_import(value: Value, account: str) -> Import | None:
    fields = value.fields("an import", _IMPORT)
    if not (kind := _kind(value, fields)):
        return None
    imported = fields[kind].fields(f"`{kind}`", _IMPORTED)
    if len(imported) < 2:
        raise fields[kind].error("an import needs an account and a subject", 'write { account: A, subject: "a.>" }')
    exporter = imported["account"].text("the name of an account")
    local = subject = _subject(imported["subject"], account, exporter)
    if kind == "stream" and "prefix" in fields and (prefix := fields["prefix"].text("`prefix`")):
        local = f"{renames.plain(prefix, account, exporter).removesuffix('.')}.{subject}"
    elif "to" in fields and fields["to"].data != "":
        local = _subject(fields["to"], account, exporter)
    if not renames.is_import(subject, local):
        raise value.error("the two names of this import do not fit", "give both the same wildcards")
    return Import(kind=kind, account=exporter, subject=subject, local=local, at=value.at)


def read_mappings(value: Value, account: str, remarks: list[Remark]) -> Iterator[Mapping]:
    for source, entry in value.entries("`mappings`").items():
        if isinstance(entry.data, str):
            destinations = [renames.Destination(entry.data)]
        else:
            destinations = [_destination(each) for each in (entry.data if isinstance(entry.data, list) else [entry])]
        if not renames.is_mapping(source, destinations):
            raise entry.error("this mapping is not valid", "end both sides in `>` or neither, and write `*` as $1, $2")
        yield from renames.mappings(source, destinations, account, entry.at, remarks)


def _destination(value: Value) -> renames.Destination:
    fields = value.fields("a destination", _DESTINATION)
    weight = re.fullmatch(r"\+?0*([0-9]{1,3})%?", str(fields["weight"].data)) if "weight" in fields else None
    if not weight or "destination" not in fields:
        raise value.error("a destination needs a subject and a weight", 'write { destination: "a.b", weight: 100% }')
    cluster = fields["cluster"].text("`cluster`") if "cluster" in fields else ""
    return renames.Destination(fields["destination"].text("a subject"), int(weight[1]), cluster)


def _kind(value: Value, fields: dict[str, Value]) -> Kind | None:
    """The server passes over an entry that is of neither kind."""
    if "stream" in fields and "service" in fields:
        raise value.error("this has both `stream` and `service`", "make two entries of it")
    return "stream" if "stream" in fields else "service" if "service" in fields else None


def _subject(value: Value, account: str, exporter: str = "") -> str:
    subject = renames.plain(value.text("a subject"), account, exporter)
    if not renames.is_subject(subject):
        raise value.error("this is not a valid subject", "remove spaces and stray dots, and keep `>` last")
    return subject
