"""Values already known to be secrets, found again where no context gives them away."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from memhouse_engine.secrets.encodings import NUMBER, spellings, standing_alone
from memhouse_engine.secrets.eraser import Eraser
from memhouse_engine.secrets.heuristics import Texture, has_stock_word, texture
from memhouse_engine.secrets.names import words_of
from memhouse_engine.secrets.redactions import Redactions
from memhouse_engine.secrets.rule import Secret, compiled, linear, preceding, starts_word

Values = Mapping[str, str]
"""Secret values, each with the kind of its mask."""

MAX_LENGTH = 512

_WORD_GOES_ON = compiled("[A-Za-z0-9]")
_IN_A_NAME_BEFORE = compiled(r"(?:/|\w[-_.])\Z")
_IN_A_NAME_AFTER = compiled(r"/|[-_.]\w")
_RECORD_FIELD = compiled(
    r'(?<!\\)"(?:\w*(?:_id|Id|ID|[uU]uid)|id|cwd|\w*[bB]ranch|model|type|role|version|slug)": ?"\Z'
)
"""The editor's own fields, without which a session would lose its identity."""


def is_distinctive(value: str) -> bool:
    """Return whether a secret is unlikely to stand anywhere as something else, as an ordinary word would."""
    if not 6 <= len(value) <= MAX_LENGTH:
        return False
    match texture(value):
        case Texture.DIGITS:
            return len(value) >= 10
        case Texture.WORDS:
            is_long_word = value.isalpha() and len(value) >= 16
            return (is_long_word or len(words_of(value)) >= 3) and not has_stock_word(value)
    return True


@dataclass(frozen=True, repr=False)
class KnownSecrets(Eraser):
    redactions: Redactions = field(default_factory=Redactions)
    values: Values = field(default_factory=dict)

    @classmethod
    def of(cls, values: Values) -> "KnownSecrets":
        return cls(texts=frozenset(values), values=dict(values))

    def find(self, data: bytes) -> list[Secret]:
        found: list[Secret] = []
        for start, end, value in self.occurrences(data):
            if _stands_alone(data, start, end, value):
                fitted = standing_alone(data, Secret(start, end, self.values[value]))
                found += (secret for secret in fitted if secret.kind != NUMBER)
        return found

    def occurrences(self, data: bytes) -> Iterator[tuple[int, int, str]]:
        """Yield the span of each spelling of a value, and the value."""
        for match in self._pattern.finditer(data) if self.values else ():
            yield match.start(), match.end(), self._by_spelling[match[0]]

    @cached_property
    def _by_spelling(self) -> dict[bytes, str]:
        return {spelling: value for value in self.values for spelling in spellings(value)}

    @cached_property
    def _pattern(self) -> Any:
        longest_first = sorted(self._by_spelling, key=len, reverse=True)
        return linear(b"|".join(map(re.escape, longest_first)))


def _stands_alone(data: bytes, start: int, end: int, value: str) -> bool:
    """A random value counts anywhere in a text. A chosen one may also be part of a path or a name."""
    before = preceding(data, start, 48)
    if _RECORD_FIELD.search(before):
        return False
    if len(value) >= 12 and texture(value) is Texture.RANDOM:
        return True
    is_whole_word = starts_word(data, start) and not _WORD_GOES_ON.match(data, end)
    return is_whole_word and not (_IN_A_NAME_BEFORE.search(before) or _IN_A_NAME_AFTER.match(data, end))
