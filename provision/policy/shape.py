"""Fits a document to the records. msgspec stops at the first misfit, so on one we go down to find them all."""

from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec

from provision.diagnostics import Diagnostic, nearest
from provision.policy.document import Place
from provision.policy.faults import Faults
from provision.policy.yaml_errors import NO_BREAK_SPACE

R = TypeVar("R")
_UNFIT = object()
YES_OR_NO = {"yes": True, "on": True, "no": False, "off": False}  # YAML 1.1 has them beside `true` and `false`.


def fit(place: Place, record: type[R], faults: Faults) -> R:
    """The document as a record, less the parts that are reported in `faults`. The record must need no key."""
    fitted: R = _fit(place.document.data, record, place, faults)
    return record() if fitted is _UNFIT else fitted


def _fit(value: Any, wanted: Any, place: Place, faults: Faults) -> Any:
    try:
        return msgspec.convert(value, wanted, strict=False)
    except msgspec.ValidationError:
        pass
    for choice in _choices(wanted):
        kind, arguments = get_origin(choice), get_args(choice)
        if kind is tuple and isinstance(value, list | None):
            items = [_fit(item, arguments[0], place / number, faults) for number, item in enumerate(value or ())]
            return tuple(item for item in items if item is not _UNFIT)
        if kind is dict and isinstance(value, dict | None):
            entries = {key: _fit(item, arguments[1], place / key, faults) for key, item in (value or {}).items()}
            return {key: item for key, item in entries.items() if item is not _UNFIT}
        if _is_record(choice) and isinstance(value, dict | None):
            return _fit_record(value or {}, choice, place, faults)
        if choice is str and value is None:
            return ""
        if choice is bool and isinstance(value, str) and value.lower() in YES_OR_NO:
            return YES_OR_NO[value.lower()]
        if choice is int and isinstance(value, str) and "_" in value:
            return _fit(value.replace("_", ""), wanted, place, faults)
    faults.append(_misfit(value, wanted, place))
    return _UNFIT


def _fit_record(value: dict[str, Any], record: Any, place: Place, faults: Faults) -> Any:
    fields = _fields(record)
    fitted = {}
    for key, item in value.items():
        if key not in fields:
            fix = nearest(key, fields, f"use one of: {', '.join(fields)}")
            faults.append(Diagnostic((place / key).key_span, f"{_name(place)} has no key {key!r}", fix))
        elif (item := _fit(item, fields[key].type, place / key, faults)) is not _UNFIT:
            fitted[fields[key].name] = item
    missing = [key for key, field in fields.items() if field.required and field.name not in fitted]
    faults.extend(place.fault(f"{_name(place)} lacks `{key}`", f"add `{key}`") for key in missing if key not in value)
    return _UNFIT if missing else record(**fitted)


@cache
def _fields(record: Any) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(record)}


@cache
def _choices(wanted: Any) -> list[Any]:
    if get_origin(wanted) is Annotated:
        return _choices(get_args(wanted)[0])
    if get_origin(wanted) in (Union, UnionType):
        return [choice for part in get_args(wanted) for choice in _choices(part) if choice is not msgspec.UnsetType]
    return [wanted]


def _is_record(choice: Any) -> bool:
    return isinstance(choice, type) and issubclass(choice, msgspec.Struct)


def _name(place: Place) -> str:
    keys = [step for step in place.path if isinstance(step, str)]
    return f"`{'.'.join(keys)}`" if keys else "the file"


def _misfit(value: Any, wanted: Any, place: Place) -> Diagnostic:
    expected = " or ".join(dict.fromkeys(map(_describe, _choices(wanted))))
    if isinstance(value, dict) and list(value.values()) == [None] and str in _choices(wanted):
        return place.fault("an unquoted `{` opens a mapping in YAML", f'put it in quotes: "{{{next(iter(value))}}}"')
    if isinstance(value, str) and ":\u00a0" in value:
        return place.fault(*NO_BREAK_SPACE)
    # A file that is all one text may be a key, given by mistake.
    found = {dict: "a mapping", list: "a list", type(None): "empty"}.get(type(value))
    found = found or (repr(value[:60]) if place.path else "plain text")
    return place.fault(f"{_name(place)} is {found}", f"write {expected}")


def _describe(choice: Any) -> str:
    if get_origin(choice) is Literal:
        return " or ".join(f"`{option}`" for option in get_args(choice))
    if _is_record(choice):
        return f"a mapping with the keys {', '.join(_fields(choice))}"
    names = {tuple: "a list", dict: "a mapping of names", bool: "`true` or `false`", int: "a whole number within range"}
    return names.get(get_origin(choice) or choice, "text")
