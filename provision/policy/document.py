"""One YAML file as plain dicts, lists and text, which remembers where each part stands."""

from typing import Any, NamedTuple

import yaml

from provision.diagnostics import BadInput, Diagnostic, Span
from provision.policy.faults import Faults
from provision.policy.yaml_errors import MOST_DEPTH, explain, too_deep
from provision.textfile import MOST_BYTES

MOST_ALIASED_NODES = 2_000_000
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_PLAIN_TAGS = frozenset(f"tag:yaml.org,2002:{kind}" for kind in ("str", "int", "float", "bool", "seq", "map"))


def too_large(at: Span, what_is: str) -> Diagnostic:
    fix = "share access through roles and `{name}`, or give each cluster a policy of its own"
    return Diagnostic(at, f"{what_is} larger than {MOST_BYTES >> 20} MiB", fix)


class Document:
    """Scalars stay text, so `no` and `1e3` are not turned into something else. Only an empty value is None."""

    def __init__(self, name: str, content: bytes, *, several: bool = False, aliased: int = 0) -> None:
        """With `several`, `data` is the list of the file's documents. `aliased` counts on from other files."""
        self.name, self._several = name, several
        self.faults = Faults()
        self._marks: dict[int, list[Any]] = {}  # By container: the start of each item, or of each key and value.
        self._key_numbers: dict[int, dict[str, int]] = {}
        self._sizes: dict[int, tuple[int, int]] = {}
        self.aliased = aliased
        self._kept: list[Any] = []  # Containers that were merged or replaced, so that their ids stay theirs.
        if len(content) > MOST_BYTES:
            raise BadInput(too_large(Span(name), "the file is"))
        try:
            self.data = self._build(yaml.CSafeLoader(content))
        except yaml.YAMLError as error:
            raise BadInput(*self.faults, explain(name, content, error)) from None

    def span(self, path: tuple[str | int, ...], *, of_key: bool) -> Span:
        """Where the path leads. A step that cannot be taken is passed over, as when one item stands for a list."""
        node, mark = self.data, None
        for step in path:
            marks = self._marks.get(id(node), [])
            if isinstance(node, dict) and step in node:
                if id(node) not in self._key_numbers:
                    self._key_numbers[id(node)] = {key: number for number, key in enumerate(node)}
                number, node = self._key_numbers[id(node)][str(step)], node[step]
                mark = marks[2 * number + (isinstance(node, str) and not of_key)]
            elif isinstance(node, list) and isinstance(step, int) and step < len(node):
                node, mark = node[step], marks[step]
        return self._at(mark) if mark else Span(self.name, 1, 1)

    def _at(self, mark: Any) -> Span:
        return Span(self.name, mark.line + 1, mark.column + 1)

    def _build(self, parser: Any) -> Any:
        items: list[Any] = []
        marks: list[Any] = []
        in_mapping = False
        stack: list[tuple[list[Any], list[Any], bool, str | None]] = []
        anchors: dict[str, Any] = {}
        scalar, mapping, sequence = yaml.ScalarEvent, yaml.MappingStartEvent, yaml.SequenceStartEvent
        for event in iter(parser.get_event, None):
            kind = type(event)
            if kind is scalar:
                value = event.value
                if event.tag:
                    self._check_tag(event)
                elif value in _NULLS and not (in_mapping and len(items) % 2 == 0):
                    value = self._empty(event)
                if event.anchor:
                    anchors[event.anchor] = value
                items.append(value)
                marks.append(event.start_mark)
            elif kind is mapping or kind is sequence:
                if event.tag:
                    self._check_tag(event)
                marks.append(event.start_mark)
                stack.append((items, marks, in_mapping, event.anchor))
                items, marks, in_mapping = [], [], kind is mapping
                if len(stack) > MOST_DEPTH:
                    raise BadInput(too_deep(self._at(event.start_mark)))
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                value = self._mapping(items, marks) if in_mapping else items
                self._marks[id(value)] = marks
                items, marks, in_mapping, anchor = stack.pop()
                items.append(value)
                if anchor:
                    anchors[anchor] = value
            elif kind is yaml.AliasEvent:
                items.append(self._aliased_value(event, anchors, len(stack)))
                marks.append(event.start_mark)
        if not self._several:
            return self._only_document(items, marks)
        self._marks[id(items)] = marks
        return items

    def _check_tag(self, event: Any) -> None:
        if event.tag not in _PLAIN_TAGS:
            cause = "an unquoted `!` starts a tag in YAML, and tags have no meaning here"
            self.faults.append(Diagnostic(self._at(event.start_mark), cause, "remove it, or put the value in quotes"))

    def _empty(self, event: Any) -> str | None:
        if event.style == ">" and not event.value:
            cause = "an unquoted `>` starts a block of text in YAML, so this value is empty"
            self.faults.append(Diagnostic(self._at(event.start_mark), cause, 'put it in quotes: ">"'))
        return event.value if event.style else None

    def _mapping(self, items: list[Any], marks: list[Any]) -> dict[str, Any]:
        try:
            mapping = dict(zip(items[::2], items[1::2], strict=True))
            if 2 * len(mapping) == len(items) and "<<" not in mapping and None not in mapping:
                return mapping
        except TypeError:  # A key that is a list or a mapping.
            pass
        self._kept.append(items)
        entries: dict[str, tuple[Any, Any, Any]] = {}
        for key, value, key_mark, value_mark in zip(items[::2], items[1::2], marks[::2], marks[1::2], strict=True):
            if not isinstance(key, str):
                self.faults.append(Diagnostic(self._at(key_mark), "this key is not plain text", "put it in quotes"))
            elif key in entries:
                cause = f"the key {key!r} is repeated; it is first on line {entries[key][1].line + 1}"
                self.faults.append(Diagnostic(self._at(key_mark), cause, "merge the two entries, or rename one"))
            else:
                entries[key] = value, key_mark, value_mark
        if "<<" in entries:
            self._merge(entries)
        marks[:] = [mark for _, *pair in entries.values() for mark in pair]
        return {key: value for key, (value, _, _) in entries.items()}

    def _merge(self, entries: dict[str, tuple[Any, Any, Any]]) -> None:
        merged, mark, _ = entries.pop("<<")
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                self.faults.append(Diagnostic(self._at(mark), "`<<` merges mappings only", "give it a mapping's alias"))
                continue
            marks = self._marks[id(source)]
            for number, (key, value) in enumerate(source.items()):
                entries.setdefault(key, (value, marks[2 * number], marks[2 * number + 1]))

    def _aliased_value(self, event: Any, anchors: dict[str, Any], depth: int) -> Any:
        at = self._at(event.start_mark)
        if event.anchor not in anchors:
            cause = f"YAML reads *{event.anchor} as an alias, and no finished entry above has that anchor"
            raise BadInput(Diagnostic(at, cause, f"define &{event.anchor} first; or, if it is text, put it in quotes"))
        size, height = self._measure(anchors[event.anchor])
        self.aliased += size
        if depth + height > MOST_DEPTH:
            raise BadInput(too_deep(self._at(event.start_mark)))
        if self.aliased > MOST_ALIASED_NODES:
            cause = f"aliases expand to more than {MOST_ALIASED_NODES:,} values"
            raise BadInput(Diagnostic(at, cause, "do not nest aliases; share access through roles"))
        return anchors[event.anchor]

    def _measure(self, value: Any) -> tuple[int, int]:
        """How many nodes the value expands to, and how deep."""
        if not isinstance(value, dict | list):
            return 1 + len(value or "") // 64, 0
        if id(value) not in self._sizes:
            parts = [self._measure(part) for part in (value.values() if isinstance(value, dict) else value)]
            self._sizes[id(value)] = 1 + sum(size for size, _ in parts), 1 + max((h for _, h in parts), default=0)
        return self._sizes[id(value)]

    def _only_document(self, documents: list[Any], marks: list[Any]) -> Any:
        filled = [(document, mark) for document, mark in zip(documents, marks, strict=True) if document is not None]
        if len(filled) > 1:
            cause = "a second YAML document starts here"
            raise BadInput(Diagnostic(self._at(filled[1][1]), cause, "remove the `---` above it, or use `include`"))
        return filled[0][0] if filled else None


class Place(NamedTuple):
    """A part of a document. It costs nothing until its line is asked for."""

    document: Document
    path: tuple[str | int, ...] = ()

    def __truediv__(self, step: str | int) -> "Place":
        return Place(self.document, (*self.path, step))

    @property
    def span(self) -> Span:
        return self.document.span(self.path, of_key=False)

    @property
    def key_span(self) -> Span:
        return self.document.span(self.path, of_key=True)

    def fault(self, cause: str, fix: str) -> Diagnostic:
        return Diagnostic(self.span, cause, fix)
