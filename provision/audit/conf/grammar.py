"""The syntax of a nats-server config file, after the server's own conf/lex.go.

What a character means depends on whether a key or a list item may come next, which Lark's contextual lexer knows. Time
goes by the token, so tokens are large: a key comes with the start of its value, entries with little nesting are one
token, and each token takes the separator, blanks and comments behind it.
"""

_COMMENT = r"(?:#|\/\/)[^\r\n]*+"
_GAP = rf"(?:\s++|{_COMMENT})*+"
_END = rf"[ \t]*+(?:{_COMMENT})?+(?:[,;\r\n]{_GAP}|(?=[}}\]])|\Z)"
_ESCAPE = r"\\(?:[tnr\x22\\]|x[0-9a-fA-F]{2})"
_QUOTED = r"\x22[^\x22]*+\x22|'[^']*+'"
_FORMS = (
    rf"\x22((?:[^\x22\\]++|{_ESCAPE})*+)\x22",
    r"'([^']*+)'",
    r"\(((?s:.*?)\n)\)(?=\r?\n|\Z)",
    r"(-?\d++(?:[kKmMgGtTpPeE][bBiI]*+)?+(?![^\s,;}])|-\d++(?!\.)|-?\d++\.\d++(?!\.))",
    r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ|-?\d++\.\d++\.[\d.:-]*+)",
    rf"(?![\x22(\[{{.-]|\d++[.-])((?:[^ \t\r\n;,\]}}'\\]++|{_ESCAPE})++)('?)",
)
# The last group that matched says which form a scalar has.
DOUBLE_QUOTED, SINGLE_QUOTED, BLOCK, NUMBER, DATE_OR_ADDRESS, BARE, BARE_END = range(1, 8)

SCALAR = rf"(?>{'|'.join(_FORMS)}){_END}"
KEY = rf"(?!(?i:include)\s)(?:({_QUOTED})|\/?+([^\s:=\x22'{{}}\]][^\s:=]*+))\s*+(?:[:=]\s*+)?+"
INCLUDE = rf"(?i:include)[ \t]++(?:({_QUOTED})|([^\s;}}'\x22\[{{(\\\d-][^ \t\r\n;}}']*+)'?)"
OPEN = rf"[\[{{]{_GAP}"
CLOSE = rf"[\]}}]{_END}"
EMPTY = rf";{_GAP}"


def _shallow_entry(depth: int) -> str:
    inner = rf"|\{{{_GAP}(?>(?:{_shallow_entry(depth - 1)})*)\}}{_END}" if depth else ""
    return rf"{KEY}(?>{SCALAR}|{EMPTY}|\[{_GAP}(?>(?:{SCALAR})*)\]{_END}{inner})"


def _entries(rule: str) -> str:
    """Each place has rules of its own, so that the lexer is offered only the tokens that can stand there."""
    return f"""{rule}: -> nothing
    | {rule} SHALLOW_ENTRIES -> shallow_entries
    | {rule} INCLUDE -> include
    | {rule} map_entry_start entries _CLOSE_MAP -> entry_end
    | {rule} list_entry_start items _CLOSE_LIST -> entry_end"""


GRAMMAR = rf"""
start: _BLANK? top

{_entries("top")}
    | top _OPEN_BLOCK block _CLOSE_BLOCK -> nothing
    | top STRAY -> stray

{_entries("block")}
    | block _OPEN_BLOCK block _CLOSE_BLOCK -> nothing

{_entries("entries")}

items: -> nothing
    | items SCALAR -> scalar_item
    | items map_item_start entries _CLOSE_MAP -> item_end
    | items list_item_start items _CLOSE_LIST -> item_end

map_entry_start: KEY_AND_MAP
list_entry_start: KEY_AND_LIST
map_item_start: OPEN_MAP
list_item_start: OPEN_LIST

_BLANK.9: /(?:\s|{_COMMENT}){_GAP}/
_CLOSE_MAP.8: /\}}{_END}/
SHALLOW_ENTRIES.7: /(?:{_shallow_entry(2)}){{1,16}}/
KEY_AND_MAP.6: /{KEY}\{{{_GAP}/
KEY_AND_LIST.5: /{KEY}\[{_GAP}/
INCLUDE: /{INCLUDE}{_END}/
SCALAR: /{SCALAR}/
OPEN_MAP: /\{{{_GAP}/
OPEN_LIST: /\[{_GAP}/
_CLOSE_LIST: /\]{_END}/
_OPEN_BLOCK: /[{{]{_GAP}/
_CLOSE_BLOCK: /\}}{_GAP}/
STRAY: /[}}]{_GAP}/
"""
