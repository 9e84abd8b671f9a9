"""The `permissions` of a config file, as the server's opts.go reads them."""

from provision.audit.conf import Value, spellings
from provision.audit.renames import is_subject
from provision.audit.setup import Entry, Permissions, Rights

_PERMISSIONS = spellings("publish pub import", "subscribe sub export", "allow_responses publish_allow_responses")
_LISTS = spellings("allow", "deny")


class PermissionReader:
    """What a variable holds is read once, however many users refer to it."""

    def __init__(self) -> None:
        self._permissions: dict[int, Permissions] = {}
        self._lists: dict[tuple[int, bool], tuple[Entry, ...]] = {}

    def read(self, value: Value) -> Permissions:
        if id(value.data) not in self._permissions:
            fields = value.fields("`permissions`", _PERMISSIONS)
            responds = "allow_responses" in fields and fields["allow_responses"].data is not False
            publish = self._rights(fields.get("publish"), queues=False)
            subscribe = self._rights(fields.get("subscribe"), queues=True)
            self._permissions[id(value.data)] = Permissions(publish, subscribe, responds, value.at)
        return self._permissions[id(value.data)]

    def _rights(self, value: Value | None, *, queues: bool) -> Rights:
        if value is None:
            return Rights()
        lists = value.fields("a permission", _LISTS) if isinstance(value.data, dict) else {"allow": value}
        allow = self._entries(lists["allow"], queues) if "allow" in lists else ()
        deny = self._entries(lists["deny"], queues) if "deny" in lists else ()
        emptied = None if allow else lists.get("allow") if lists else value
        return Rights(allow, deny, emptied.at if emptied else None)

    def _entries(self, value: Value, queues: bool) -> tuple[Entry, ...]:
        if not isinstance(value.data, list):
            return (_entry(value, queues),)
        if (id(value.data), queues) not in self._lists:
            self._lists[id(value.data), queues] = tuple([_entry(item, queues) for item in value.data])
        return self._lists[id(value.data), queues]


def _entry(value: Value, queues: bool) -> Entry:
    text = value.text("a subject")
    if is_subject(text):
        return Entry(text, value.at)
    words = text.split()
    if queues and len(words) == 2 and all(map(is_subject, words)):
        return Entry(words[0], value.at, words[1])
    raise value.error(
        "this is not a valid subject",
        "remove spaces and stray dots, and keep `>` last; only `subscribe` takes a queue name behind a subject",
    )
