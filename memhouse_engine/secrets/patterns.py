"""The user's own patterns and allowed values, from `secrets.conf` in the home."""

import hashlib
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import re2

from memhouse_engine.base.files import write_private
from memhouse_engine.base.text import one_line
from memhouse_engine.errors import MemhouseError
from memhouse_engine.secrets.encodings import NUMBER, standing_alone, unescaped
from memhouse_engine.secrets.rule import Secret, compiled, linear

FILE = "secrets.conf"
KIND = "custom"
_HASHED = "sha256:"
_SYNTAX = "Each line is `mask REGEX`, `allow VALUE` or a `# comment`."
_QUOTED = re.compile(r"""r?(["'])((?:(?!\1).)*)\1(?:\s+#.*)?""")
_COMMENT = re.compile(r"(?<!\\)\s+#+(?:\s|$)")
_AMBIGUOUS = {
    r"(^|(?<!\\)\s)#": "its # may start a comment, which needs a space after it",
    r"^[=:]\s": "a rule has no = or : after its first word",
    r"^/.*/[a-z]*$": "a pattern is written without slashes around it",
    r"^[“”„‘’`]": "its quotation mark is not a straight one",
}
_ORDINARY = (
    b'{"type":"user","sessionId":"3f2b8c1e-7a4d-4e9b-b6c5-0d1e2f3a4b5c","timestamp":"2026-01-02T03:04:05.678Z",'
    b'"message":{"role":"assistant","content":[{"type":"text","text":"Run the tests again."}]}}'
)
"""A pattern that matches in this record would damage every transcript."""
_ESCAPE = compiled(r'(?<!\\)\\++[nrt"/]')
_MEANINGS = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b'"': b'"', b"/": b"/"}
_ONE_PIECE = compiled(r'(?:[^"\\\r\n]|\\++(?:u[0-9a-fA-F]{4}|[^nrtu"\\\s]))+')
_ANCHOR = re.compile(
    r"\\Q.*?(?:\\E|$)|\\[pP]\{[^}]*\}|\\[^Az]|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^]\\])*\]"
    r"|(?P<start>\^|\\A)|(?P<end>\$|\\z)"
)
"""The first alternatives skip the places where `^` and `$` are no anchors."""
_MULTILINE = re.compile(r"\(\?[isU]*m")
_VALUE_EDGES = {"start": r"[^\w.-]", "end": r"[^\w-]"}
_LINE_EDGES = {"start": '"', "end": r'["\r]'}
_EDGE = "edge__"


@dataclass(frozen=True)
class Patterns:
    masks: tuple[str, ...] = ()
    allowed: frozenset[str] = frozenset()
    """The hashes of the values that are never secrets."""

    @classmethod
    def load(cls, home: Path) -> "Patterns":
        path = home / FILE
        masks = []
        allowed = set()
        for number, line in enumerate(_read(path).split("\n"), 1):
            try:
                match line.strip().split(maxsplit=1):
                    case []:
                        pass
                    case [word, *_] if word.startswith("#"):
                        pass
                    case ["mask", pattern]:
                        masks.append(_checked(_argument(pattern)))
                    case ["allow", typed]:
                        value = _argument(typed)
                        allowed.add(value if value.startswith(_HASHED) else _hashed(value))
                    case _:
                        raise ValueError("this is not a rule")
            except ValueError as error:
                remedy = f"{_SYNTAX} Nothing is shipped until it is put right."
                raise MemhouseError(f"{path}, line {number}: {error}.", remedy) from None
        return cls(tuple(masks), frozenset(allowed))

    def allows(self, value: bytes) -> bool:
        return bool(self.allowed) and _hashed(unescaped(value)) in self.allowed

    def find(self, data: bytes) -> Iterator[Secret]:
        """Match in the text without JSON's escapes. If a pattern has a group, that is the secret."""
        if not self.masks:
            return
        text = _ESCAPE.sub(lambda escape: _MEANINGS[escape[0][-1:]], data)
        matches = [match for pattern in self.masks for match in _matches(_compiled(pattern), text)]
        offsets = _RawOffsets(data if matches else b"")
        for start, end, is_anchored in matches:
            # A loose pattern, such as one that ends in `\S+`, runs on past the end of a JSON string.
            if piece := _ONE_PIECE.match(data, offsets.of(start), offsets.of(end)):
                fitted = standing_alone(data, Secret(*piece.span(), KIND))
                # To `^\d{6}$`, every count of tokens would be a whole value.
                yield from (secret for secret in fitted if not (is_anchored and secret.kind == NUMBER))


NO_PATTERNS = Patterns()


class _RawOffsets:
    """Turns an offset in the text without escapes into one in the bytes."""

    def __init__(self, data: bytes) -> None:
        self._places: list[int] = []
        self._dropped = [0]
        for escape in _ESCAPE.finditer(data):
            self._places.append(escape.start() - self._dropped[-1])
            self._dropped.append(self._dropped[-1] + len(escape[0]) - 1)

    def of(self, offset: int) -> int:
        return offset + self._dropped[bisect_left(self._places, offset)]


def allow(home: Path, value: str, note: str) -> None:
    """Add a value to the allowed ones. Only its hash is written, in case it is a secret after all."""
    path = home / FILE
    before = _read(path) or f"# {_SYNTAX}"
    write_private(path.resolve(), f"{before.rstrip()}\n# {one_line(note)}\nallow {_hashed(value)}\n")


def _argument(typed: str) -> str:
    """Take the quotes and the comment off what follows a rule's first word."""
    if quoted := _QUOTED.fullmatch(typed):
        return quoted[2]
    text = _COMMENT.split(typed)[0]
    for form, doubt in _AMBIGUOUS.items():
        if re.search(form, text):
            raise ValueError(f"{doubt}. If it belongs to the rule, put all after the first word in quotes")
    return text


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except (OSError, UnicodeError) as error:
        raise MemhouseError(f"{path} cannot be read: {error}.", "It must be a text file in UTF-8.") from None


def _hashed(value: str) -> str:
    return _HASHED + hashlib.sha256(value.encode(errors="replace")).hexdigest()


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    """A pattern is run over whole records, so each anchor is made to match at the edge of a value too."""
    edges = _LINE_EDGES if _MULTILINE.search(pattern) else _VALUE_EDGES

    def widened(token: re.Match[str]) -> str:
        side = token.lastgroup
        return f"(?P<{_EDGE}{token.start()}>{token[0]}|{edges[side]})" if side else token[0]

    linear(pattern.encode())  # So that an error quotes what the user wrote.
    return linear(_ANCHOR.sub(widened, pattern).encode(), groups=True)


def _matches(expression: Any, text: bytes) -> Iterator[tuple[int, int, bool]]:
    """Yield the span of each secret, less what its anchors matched, and whether it had any."""
    anchors = {group for name, group in expression.groupindex.items() if name.startswith(_EDGE.encode())}
    own = [group for group in range(1, expression.groups + 1) if group not in anchors]
    at = 0
    while at < len(text) and (match := expression.search(text, at)):
        edges = [match.span(group) for group in anchors if match.start(group) >= 0]
        last = max((group for group in own if match.start(group) >= 0), key=match.end, default=0)
        yield *_trimmed(match.span(last), edges), bool(edges)
        # One character may end this value and start the next.
        at = max(_trimmed(match.span(), edges)[1], at + 1)


def _trimmed(span: tuple[int, int], edges: list[tuple[int, int]]) -> tuple[int, int]:
    start, end = span
    for left, right in edges:
        if left == start:
            start = right
        elif right == end:
            end = left
    return start, end


def _checked(pattern: str) -> str:
    try:
        expression = _compiled(pattern)
    except re2.error as error:
        reason = re.sub(r"^b?['\"]|['\"]$", "", str(error))
        raise ValueError(f"the pattern is not valid in RE2's syntax ({one_line(reason)})") from None
    if expression.search(b"") or expression.search(_ORDINARY):
        raise ValueError("the pattern matches ordinary text, so it would damage every session")
    return pattern
