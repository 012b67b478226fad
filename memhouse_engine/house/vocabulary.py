"""The tokens of a member's own text index, kept in memory by a process that searches many times.

To find a fragment the house scans the index's dictionary, where nine tokens in ten are hexadecimal. A
fragment with any other letter is in none of those. The rest are few enough to scan here, and then the house
only has to look up the tokens that are named to it.
"""

import re
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from memhouse_engine.errors import HouseError
from memhouse_engine.house import schema
from memhouse_engine.house.client import Client

MAX_BYTES = 48 << 20
"""A vocabulary of more bytes is not kept."""
FRAGMENT_BYTES = 120 << 10
"""The tokens for one fragment are one parameter, and a server takes none of over 128 KB."""
STATEMENT_BYTES = 480 << 10
"""All of a statement's tokens must leave room in the form that a gate takes."""
RETRY_SECONDS = 300
"""A vocabulary that could not be read, or had no room, is tried again after this long."""

_NOT_HEXADECIMAL = "[g-z]"


class Fragment(NamedTuple):
    """Lower-case letters and digits within a token, and whether they must be at its start or its end."""

    text: str
    at_start: bool = False
    at_end: bool = False


class _DataPart(NamedTuple):
    """The engine never changes a data part. Only a table that was emptied may use a name again."""

    name: str
    rows: int


class Vocabulary:
    """Safe to share between threads. It reads nothing until it is first asked."""

    def __init__(self, client: Client, database: str, member: str) -> None:
        self._client = client
        self._table = schema.qualified(database, member, schema.PARTS)
        self._dictionary = "mergeTreeTextIndex('{}', '{}', 'words')".format(
            *schema.place(database, member, schema.PARTS)
        )
        self._tokens: dict[frozenset[_DataPart], bytes] = {}
        """By the data parts that were read together. Each token stands between two newlines."""
        self._lock = threading.Lock()
        self._retry_at = 0.0

    def current(self) -> list[bytes] | None:
        """Return at least the tokens that the table has now, or None if they cannot be kept.

        Reading those of new data parts takes about as long as the house's scan of them would.
        """
        with self._lock:
            if time.monotonic() < self._retry_at:
                return None
            active = self._data_parts()
            self._tokens = {parts: tokens for parts, tokens in self._tokens.items() if parts & active}
            new = active.difference(*self._tokens)
            return list(self._tokens.values()) if not new or self._add(new) else None

    def _add(self, data_parts: frozenset[_DataPart]) -> bool:
        """Keep the tokens of some data parts, and return whether all of them were read."""
        try:
            tokens = self._read(data_parts)
        except HouseError:  # The dictionary is closed while a row policy hides some of the member's rows.
            if not self._tokens:  # Otherwise one read of everything, with no repeats, may have room.
                self._retry_at = time.monotonic() + RETRY_SECONDS
            self._tokens = {}
            return False
        # One that was merged away meanwhile has given nothing.
        still_there = data_parts & self._data_parts()
        self._tokens[still_there] = tokens
        return still_there == data_parts

    def _data_parts(self) -> frozenset[_DataPart]:
        listing = f"SELECT _part, count() FROM {self._table} GROUP BY _part"
        return frozenset(_DataPart(*row) for row in self._client.rows(tuple[str, int], listing))

    def _read(self, data_parts: Iterable[_DataPart]) -> bytes:
        sql = (
            f"SELECT DISTINCT token FROM {self._dictionary}"
            f" WHERE part_name IN {{names:Array(String)}} AND match(token, '{_NOT_HEXADECIMAL}')"
        )
        room = MAX_BYTES - sum(map(len, self._tokens.values()))
        tokens = bytearray(b"\n")
        for piece in self._client.stream(sql, "TabSeparated", {"names": [each.name for each in data_parts]}):
            tokens += piece
            if len(tokens) > room:
                raise HouseError("The vocabulary is too large to keep.")
        return bytes(tokens)


@dataclass
class Lookup:
    """The vocabulary as one statement uses it."""

    tokens: list[bytes] | None = None
    """As `Vocabulary.current` gave them."""
    _holding: dict[Fragment, bytes] = field(default_factory=dict)
    """By fragment, what was found for an earlier statement."""
    _named: int = 0
    """The bytes of tokens that it has given out."""

    def renewed(self) -> "Lookup":
        """Start on another statement, with the same tokens."""
        return Lookup(self.tokens, self._holding)

    def has(self, fragment: str) -> bool:
        """Return whether a token is known to hold a lower-case fragment."""
        return any(fragment.encode() in text for text in self.tokens or ())

    def tokens_holding(self, fragment: Fragment) -> str | None:
        """Get the tokens that hold a fragment, between spaces, or None if the house must scan."""
        if not re.search(_NOT_HEXADECIMAL, fragment.text) or self.tokens is None:
            return None
        if fragment not in self._holding:
            found = {fragment.text.encode()}  # So that there is always one to look up.
            size = len(fragment.text)
            for token in _lines_holding(self.tokens, fragment):
                if token not in found:
                    found.add(token)
                    size += len(token) + 1
                if size > FRAGMENT_BYTES:
                    return None
            self._holding[fragment] = b" ".join(sorted(found))
        tokens = self._holding[fragment]
        if self._named + len(tokens) > STATEMENT_BYTES:
            return None
        self._named += len(tokens)
        return tokens.decode(errors="replace")


def _lines_holding(texts: Iterable[bytes], fragment: Fragment) -> Iterator[bytes]:
    needle = b"\n" * fragment.at_start + fragment.text.encode() + b"\n" * fragment.at_end
    for text in texts:
        end = 0
        while (at := text.find(needle, end)) >= 0:
            end = text.index(b"\n", at + 1)
            yield text[text.rfind(b"\n", 0, at + 1) + 1 : end]
