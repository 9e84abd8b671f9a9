"""YAML straight from the emitter. `yaml.dump` first builds a tree in Python, which takes several times as long."""

from functools import cache
from typing import Any

import yaml

_MAP = yaml.MappingStartEvent(None, None, True, flow_style=False), yaml.MappingEndEvent()
_LIST = yaml.SequenceStartEvent(None, None, True, flow_style=True), yaml.SequenceEndEvent()


def dump(document: dict[str, Any]) -> str:
    """Of mappings, lists of texts, and texts."""
    events: list[yaml.Event] = [yaml.StreamStartEvent(), yaml.DocumentStartEvent(explicit=False)]
    resolver = yaml.resolver.Resolver()

    @cache
    def scalar(text: str) -> yaml.Event:
        reads_as_text = resolver.resolve(yaml.ScalarNode, text, (True, False)) == resolver.DEFAULT_SCALAR_TAG
        return yaml.ScalarEvent(None, None, (reads_as_text, True), text)

    def add(value: Any) -> None:
        if isinstance(value, str):
            events.append(scalar(value))
        elif isinstance(value, list):
            events.extend((_LIST[0], *map(scalar, value), _LIST[1]))
        else:
            events.append(_MAP[0])
            for key, item in value.items():
                events.append(scalar(key))
                add(item)
            events.append(_MAP[1])

    add(document)
    events += yaml.DocumentEndEvent(explicit=False), yaml.StreamEndEvent()
    return str(yaml.emit(events, Dumper=yaml.CSafeDumper, width=118))
