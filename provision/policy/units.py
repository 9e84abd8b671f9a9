"""Durations and sizes as people write them."""

import re

from provision.subjects import Malformed

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_AMOUNT = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?"
_DURATION_PART = _AMOUNT + "(ms|s|m|h|d|w) ?"
_CENTURY = 100 * 365 * 86400


def parse_duration(text: str) -> float:
    """In seconds."""
    if not re.fullmatch(f"(?:{_DURATION_PART}){{1,6}}", text):
        raise Malformed("is not a duration", "write a number and a unit (ms, s, m, h, d, w), such as 90s or 1h30m")
    seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_DURATION_PART, text))
    if not 0.001 <= seconds <= _CENTURY:
        raise Malformed("is not between 1ms and 100 years", "write a duration in that range, or leave the key out")
    return seconds


def spell_duration(seconds: float) -> str:
    """In the largest unit up to days that divides it."""
    unit = next((unit for unit in ("d", "h", "m", "s") if seconds % _SECONDS[unit] == 0), "ms")
    return f"{round(seconds / _SECONDS[unit])}{unit}"


def parse_size(text: str) -> int:
    """In bytes. KB is 1000 and KiB is 1024."""
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?(?:([kmgt])(i?)b|b|)", text.lower())
    size = match and int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))
    if not size or size > 1 << 62:
        raise Malformed("is not a size", "write a number of bytes above zero, or one with a unit: 500MB, 10GiB")
    return size
