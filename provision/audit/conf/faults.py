"""Names the cause of a syntax error without quoting the text, which may hold a password."""

import re

from lark import UnexpectedInput, UnexpectedToken

from provision.audit.conf.grammar import KEY
from provision.audit.conf.values import Text
from provision.diagnostics import Diagnostic

_QUOTE_IT = "put double quotes round the value"
_ODD_CHARACTER = re.compile(r"[^\r\n#]{0,200}?([\u00a0\u2000-\u200f\u2018\u2019\u201c\u201d\u202f\u3000\ufeff])")
_CAUSES = (
    (r'"(?:[^"\\]|\\.)*+\Z|\'[^\']*+\Z', "a quote that is never closed", "close it"),
    (
        r'"(?:[^"\\]|\\[tnr"\\]|\\x[0-9a-fA-F]{2})*+\\',
        "an unknown escape",
        "double the backslash, or use single quotes",
    ),
    (r'"[^"\n]*+\n', "a quote that is not closed on its line", "close it"),
    (r"-|\.|\d+[.-]", "a value that starts like a number or a date, and is neither", _QUOTE_IT),
    (r"(?i)include\s", "an include with no file name, or with more behind it", 'write include "./other.conf"'),
    (r",", "a comma with no value before it", "remove it, or add the value"),
    (r"[:=]", "a `:` or `=` with no key before it", "remove it, or add the key"),
    (r"[}\]][ \t]*+[^\s,;}\]#]", "nothing parts this bracket from what follows", "add a comma or a new line behind it"),
    (r"[}\]]", "a closing bracket that does not fit", "add the missing value, or match the bracket that is open"),
    (r"[{\[]", "an opening bracket where a key must stand", "add the key"),
)


def syntax_fault(error: UnexpectedInput, source: Text) -> Diagnostic:
    text, offset = source.text, error.pos_in_stream or 0
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        at = source.at(len(text.rstrip()))
        return Diagnostic(at, "syntax error: the file ends, and a bracket is never closed", "add the missing } or ]")
    expected = getattr(error, "allowed", None) or getattr(error, "expected", ())
    # A token that starts with a key fails as a whole, though the fault is in its value.
    if "SHALLOW_ENTRIES" in expected and (key := re.compile(KEY).match(text, offset)):
        if key.end() == len(text) or re.search(r"[:=][ \t]*[\r\n]\s*\Z", key[0]):
            return Diagnostic(
                source.at(offset), "syntax error: this key has no value on its line", "add one, or remove the key"
            )
        offset = key.end()
    if odd := _ODD_CHARACTER.match(text, offset):
        cause = f"syntax error: a character that only looks like a space or a quote (U+{ord(odd[1]):04X})"
        return Diagnostic(source.at(odd.start(1)), cause, "type it again, as a plain space or a straight quote")
    for pattern, cause, fix in _CAUSES:
        if re.compile(pattern).match(text, offset):
            return Diagnostic(source.at(offset), f"syntax error: {cause}", fix)
    fix = f"add a comma or a new line behind it, and a space before any `{{`; if it holds a space, {_QUOTE_IT}"
    return Diagnostic(source.at(offset), "syntax error: this value does not end where it should", fix)
