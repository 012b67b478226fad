"""The text around a trigger with JSON's escapes decoded, for rules that read a sentence or a command."""

from memhouse_engine.secrets.rule import compiled, for_text
from memhouse_engine.secrets.values import MAX_LENGTH, Value

_ESCAPE = for_text(r'\\(?<!\\\\)\\*+(?:u[0-9a-fA-F]{4}|[nrt"/])')
_DEEP_ESCAPE = for_text(r'\\\\(?<!\\\\\\)\\*+(?=u[0-9a-fA-F]{4}|[nrt"/])')
_CODE_POINT = for_text(r"\\u([0-9a-fA-F]{4})")
_MEANINGS = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "/": "/"}
_TOKEN_REST = compiled(rf"[\w+/=.-]{{0,{MAX_LENGTH}}}")

BARE = r"""[^\s"'`\\]+"""
"""A value without quotes. It has nothing that could end a JSON string."""
QUOTED = r"""(?:"(?![\s,:}\]])([^"\\\n\r\t]+)"|'([^'"\\\n\r\t]+)'|`([^`"\\\n\r\t]+)`)"""
"""A string literal, with a group for each kind of quote."""
LINE_START = r"\r?\n(?:[-+](?! )| {0,8}[0-9]{1,6}(?:→|\t))?[ \t]*"
"""A line end, and the line number, diff mark and indent that may follow it."""


class Excerpt:
    def __init__(self, data: bytes, at: int, *, before: int = 0, after: int = 600) -> None:
        self._data = data
        self._start = max(at - before, 0)
        self._end = min(at + after, len(data))
        while 0 < self._start < at and data[self._start - 1] == ord("\\"):
            self._start += 1
        self._raw = _text(data[self._start : self._end])
        self.text = _decoded(self._raw)
        self.at = len(_decoded(_text(data[self._start : at])))
        """The index of the trigger in `text`."""

    def value(self, start: int, end: int, *, quoted: bool = False) -> Value:
        """Return the literal value at this span of `text`. A token that is cut off is read to its end."""
        first = self._offset(start)
        last = self._offset(end)
        if last == self._end and (rest := _TOKEN_REST.match(self._data, last)):
            last = rest.end()
        return Value(first, self._data[first:last], quoted=quoted, literal=True)

    def _offset(self, index: int) -> int:
        for escape in _ESCAPE.finditer(self._raw):
            if escape.start() >= index:
                break
            index += len(escape[0]) - 1
        return self._start + len(self._raw[:index].encode(errors="surrogateescape"))


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _decoded(raw: str) -> str:
    if "\\" not in raw:
        return raw
    text = _DEEP_ESCAPE.sub(r"\\", raw)
    for letter, meaning in _MEANINGS.items():
        text = text.replace(f"\\{letter}", meaning)
    return _CODE_POINT.sub(lambda escape: chr(int(escape[1], 16)), text)
