"""Keeping different sessions that have one id apart, while a moved or copied session stays one.

A session keeps the ref that the house has for its path. A source at a new path joins the session that it is
a copy of, on the disk or in the house. Any other is a namesake: it gets a birth, and so a ref of its own.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.editors.kit.extracts import digest
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow, session_rows
from memhouse_engine.ingest.blocks import OPENING_CHARACTERS, OPENING_PARTS, Block, part_hash, short_hash
from memhouse_engine.ingest.mask import Masker
from memhouse_engine.ship.checkpoints import Memos
from memhouse_engine.ship.outline import (
    Line,
    Outline,
    outline_of,
    same_format,
    same_session,
)
from memhouse_engine.ship.stores import Found, by_preference, suffixed

T = TypeVar("T")

PLAIN = ""
"""The birth of the session that has the ref with no suffix."""
UNIQUE_ID_LENGTH = 20
"""An id of this length was generated, and is not a name that an agent might give its next log too."""


class SourcePath(NamedTuple):
    """Where a session with no suffix was last seen. A lone source still there needs no second look."""

    ref: str
    path: str

    @classmethod
    def of(cls, found: Found) -> "SourcePath":
        return cls(found.plain_ref, str(found.source.path))


@dataclass
class Namesakes:
    house: House
    masker: Masker
    memos: Memos
    forgotten: Mapping[str, Block]

    def tell_apart(self, sources: Iterable[Found], settled: Collection[SourcePath]) -> None:
        """Set `assigned_birth` and `is_namesake` on the sources that need them."""
        by_ref: dict[str, list[Found]] = defaultdict(list)
        for found in sources:
            by_ref[found.plain_ref].append(found)
        doubtful = []
        for group in by_ref.values():
            if any(found.source.birth for found in group):
                _mark_later_births(group)
            elif len(group) > 1 or SourcePath.of(group[0]) not in settled:
                doubtful.append(group)
        for some in groups(doubtful, size=lambda group: len(group[0].source.id.encode())):
            held = self._held(group[0] for group in some)
            for group in some:
                self._settle(group, held[group[0].plain_ref])

    @cached_property
    def _blocks(self) -> dict[str, dict[str, Block]]:
        """The blocks by plain ref, and then by birth."""
        blocks: dict[str, dict[str, Block]] = defaultdict(dict)
        for ref, block in self.forgotten.items():
            plain_ref = ref.rpartition("~")[0] if block.birth else ref
            if suffixed(plain_ref, block.birth) == ref or not block.birth:
                blocks[plain_ref][block.birth] = block
        return blocks

    def _held(self, sources: Iterable[Found]) -> dict[str, list[SessionRow]]:
        """Fetch, by plain ref, the rows that any host has for these ids. Those with a suffix come first."""
        where = "native_id IN {ids:Array(String)} AND ref = source AND batch = ''"
        rows = session_rows(self.house, where, {"ids": [found.source.id for found in sources]})
        held = defaultdict(list)
        for row in sorted(rows, key=lambda row: row.birth == PLAIN):
            held[f"{row.editor}:{row.native_id}"].append(row)
        return held

    def _settle(self, group: list[Found], held: list[SessionRow]) -> None:
        here = [row for row in held if row.host == self.house.settings.host]
        blocks = self._blocks.get(group[0].plain_ref, {})
        if len(group) == 1 and not (here or blocks) and all(row.birth == PLAIN for row in held):
            _assign(group[0], PLAIN)  # Nearly every new session.
            return
        if any(row.birth and row.ref == group[0].plain_ref for row in held):
            return  # Its reader gives births, though not to these sources.
        placed: dict[str, Found] = {}
        strangers = []
        for found in by_preference(group):
            if row := next((row for row in here if row.path == str(found.source.path)), None):
                placed.setdefault(row.birth, _assign(found, row.birth))
            elif births := [birth for birth, block in blocks.items() if _is_where_it_was(found, block)]:
                placed.setdefault(births[0], _assign(found, births[0]))
            else:
                strangers.append(found)
        for found in strangers:
            birth = self._birth_of_copy(found, placed)
            if birth is None:
                birth = self._birth_of_stranger(found, placed, held)
            placed.setdefault(birth, _assign(found, birth))

    def _birth_of_copy(self, found: Found, placed: dict[str, Found]) -> str | None:
        return next((birth for birth, other in placed.items() if self._is_copy(found, other)), None)

    def _birth_of_stranger(self, found: Found, placed: Collection[str], held: list[SessionRow]) -> str:
        """SourcePath a source that is a copy of none on the disk."""
        blocks = self._blocks.get(found.plain_ref, {})
        if not (placed or held or blocks):
            return PLAIN
        outline = _or_else(lambda: outline_of(found), Outline())
        births = list(_possible_births(found, outline))
        for birth in births:
            if birth not in placed and birth in blocks and self._repeats(outline, blocks[birth]):
                return birth
        for row in held:
            if row.birth not in placed and self._continues(found, outline, row):
                return row.birth
        for birth, block in blocks.items():
            if (block.opening or birth == PLAIN) and self._repeats(outline, block):
                return birth
        taken = {*placed, *blocks, *(row.birth for row in held)}
        if PLAIN not in taken:
            return PLAIN
        return next((birth for birth in births if birth not in taken), births[-1])

    def _is_copy(self, found: Found, other: Found) -> bool:
        """Compare once, until `found` changes: whatever becomes of the other, it was shipped as it is."""
        pair = [found.source.id, str(found.source.path), str(other.source.path)]
        key = f"{found.editor}:copy:{digest(pair)}"
        if (known := self.memos.get(key)) and known[0] == found.signature:
            return known[1] == b"true"
        verdict = _or_else(lambda: same_session(found, other), None)
        if verdict is None:
            return True
        self.memos[key] = (found.signature, msgspec.json.encode(verdict))
        return verdict

    def _continues(self, found: Found, outline: Outline, row: SessionRow) -> bool:
        """Return whether a source is a held session that has moved.

        One early part in common, in any version, is enough, since readers and masks change.
        """
        if not (outline.opening and row.parts and same_format(found.source.path, Path(row.path))):
            return True
        sql = (
            f"SELECT substring(text, 1, {4 * OPENING_CHARACTERS}),"
            f" if(ts_estimated, NULL, toUnixTimestamp64Milli(ts)) FROM {self.house.table(schema.PARTS)}"
            f" WHERE segment IN {{segments:Array(UInt64)}} AND seq < {OPENING_PARTS}"
        )
        stored = self.house.client.rows(tuple[str, int | None], sql, {"segments": row.segments})
        self.masker = self.masker.current(self.house)  # The stored text may have been redacted.
        theirs = [self._comparable(Line(*fields)) for fields in stored]
        ours = [self._comparable(line) for line in outline.opening]
        return not theirs or any(one.is_like(other) for one in ours for other in theirs)

    def _repeats(self, outline: Outline, block: Block) -> bool:
        """Return whether a source starts as a forgotten session did. If that cannot be told, it stays out."""
        masker = self.masker.current(self.house)
        lines = outline.opening[: block.parts]
        same = sum(part_hash(masker.mask_text(line.text), line.ts) in block.opening for line in lines)
        return not (lines and block.opening) or 2 * same > len(lines)

    def _comparable(self, line: Line) -> Line:
        return Line(self.masker.mask_text(line.text)[:OPENING_CHARACTERS], line.ts)


def _is_where_it_was(found: Found, block: Block) -> bool:
    """Return whether its path shows that a source is the forgotten session, whatever it holds now."""
    may_be_reused = found.is_log and len(found.source.id) < UNIQUE_ID_LENGTH
    return not may_be_reused and short_hash(str(found.source.path)) in block.paths


def _assign(found: Found, birth: str) -> Found:
    found.assigned_birth = birth
    found.is_namesake = birth != PLAIN
    return found


def _mark_later_births(group: list[Found]) -> None:
    """Leave the plain ref to one of them, since several that are shipped at once would each take it."""
    first = min(found.birth for found in group)
    for found in group:
        found.is_namesake = found.birth != first


def _possible_births(found: Found, outline: Outline) -> Iterator[str]:
    """Return births that any host would work out alike, first the one that a move does not change."""
    yield digest(outline.digests[:1])
    yield digest([outline.digests[:1], found.source.streams[0].name])
    yield digest([outline.digests[:1], str(found.source.path)])


def _or_else(read: Callable[[], T], otherwise: T) -> T:
    """Read a source that may be broken. Shipping it says what is wrong, so nothing is said here."""
    with suppress(Exception):
        return read()
    return otherwise
