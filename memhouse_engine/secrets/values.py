"""Reading a quoted or bare value out of raw bytes, so that a mask in its place leaves JSON valid."""

from dataclasses import dataclass

from memhouse_engine.secrets.encodings import unescaped
from memhouse_engine.secrets.rule import BLANK, LINE_END, MARK, compiled, preceding

MAX_LENGTH = 4096
JUDGED_BYTES = 160
"""A longer value is judged by its start."""


@dataclass
class Value:
    start: int
    raw: bytes
    quoted: bool = False
    literal: bool = False
    """It stands where a bare word is no variable: in a command, a URL or an environment file."""
    ends_line: bool = False
    in_code: bool = False
    """A bracket, a comma or an operator follows, as it would a variable."""

    @property
    def end(self) -> int:
        return self.start + len(self.raw)

    @property
    def text(self) -> str:
        return unescaped(self.raw[:JUDGED_BYTES])


# A value takes in an escape whole or not at all, and a double quote only where it cannot end a JSON string.
_ESCAPED = r"""\\++(?:u[0-9a-fA-F]{4}|[^nrtu"'`\s\\])"""
_INNER_QUOTE = r'\\*+"(?=[A-Za-z0-9])'
_QUOTED = compiled(
    r"(?:[bru@]|\$)?\\{0,15}(?:"
    rf'"(?![\s,:}}\]])((?>(?:[^"\\\r\n]++|{_ESCAPED}|\\{_INNER_QUOTE})+))\\*+"'
    rf"""|'((?>(?:[^'"\\\r\n]++|{_ESCAPED}|{_INNER_QUOTE})+))\\*+'"""
    rf"""|`((?>(?:[^`"\\\r\n]++|{_ESCAPED})+))`)"""
)
_BARE = compiled(rf"""(?>(?:[^\x00-\x20"'`\\]++|(?!\\++u00[01]){_ESCAPED})+)""")
_NEXT_FIELD = compiled(
    r"(?=[;&,|<\\])(?:(?:[;&,]|\\+u0026)(?:[A-Z]?[a-z]{2}|[A-Z]{3})[\w.-]{0,30}=(?!=|\Z)"
    r"|,[a-z]{2,30}:|&amp;|(?:&&|\|\|)[a-z]*\Z|</|<br)"
)
_JSON_KEY = compiled(r'"\s*:\s*\Z')
_ENDS_LINE = compiled(rf'{BLANK}{{0,8}}(?:{LINE_END}|\Z|\\*"[,}}\]]|\\*"\s*\Z| #)')
_IN_CODE = compiled(r"[)\]}]|[,;](?![A-Za-z])| (?:[-+*/|&?=<>{}]+ |or |and |if |as |in )")


def read(data: bytes, at: int, *, literal: bool = False) -> Value | None:
    """Read the quoted or bare value that starts here."""
    if match := _QUOTED.match(data, at, at + MAX_LENGTH):
        group = match.lastindex or 0
        return Value(match.start(group), match[group], quoted=True, literal=literal)
    match = _BARE.match(data, at, at + MAX_LENGTH)
    # After a key of JSON, a mask without quotes would break the document.
    if not match or _JSON_KEY.search(preceding(data, at, 48)):
        return None
    next_field = _NEXT_FIELD.search(match[0])
    raw = match[0][: next_field.start() if next_field else None].rstrip(b";,.)]}")
    if data.startswith(MARK.encode(), at) or not raw or raw.endswith(b"\\"):
        return None
    after = data[at + len(raw) : at + len(raw) + 64]
    ends_line = bool(_ENDS_LINE.match(after))
    return Value(at, raw, literal=literal, ends_line=ends_line, in_code=bool(_IN_CODE.match(after)))
