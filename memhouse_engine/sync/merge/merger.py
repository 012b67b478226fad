"""Adding to a house what it lacks of a source. Nothing is overwritten, and an erasure on either side wins."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.house import deletion, retention, schema
from memhouse_engine.house.house import MUTED, House
from memhouse_engine.house.rows import SessionRow
from memhouse_engine.house.table import Table
from memhouse_engine.imports import batches
from memhouse_engine.ingest import enforcement, lineage
from memhouse_engine.ingest.activity.rebuild import rebuild
from memhouse_engine.ingest.archive_redaction import unit_row
from memhouse_engine.ingest.blocks import NO_ERASURES, Erasures, MetaRow
from memhouse_engine.ship.session_secrets import erase_mentions
from memhouse_engine.ship.shipper import HOSTS
from memhouse_engine.sync.merge import histories, late_secrets
from memhouse_engine.sync.merge.bookmarks import Bookmarks
from memhouse_engine.sync.merge.derivation import Copy, Derivation
from memhouse_engine.sync.merge.source import (
    Masked,
    OnProgress,
    SegmentKey,
    Source,
    UnitRow,
    current_rows,
    generations,
    line,
    read,
)

JOINED = "joined/"
"""The prefix of the meta entries that name the member's machines that have joined a team."""
CARRIED_META = (MUTED, HOSTS, JOINED, batches.KEY)
"""Besides these and the erasures, a member's meta is true only of the house that it was in."""
INSERT_BYTES = 16 << 20
_MERGED_BY_HAND = (schema.SESSIONS, schema.SOURCES, schema.UNITS, schema.META)
_REPLACING = re.compile(r"ReplacingMergeTree(\((?P<version>\w+)\))? ORDER BY \(?(?P<key>[\w, ]+)")


class Preview(msgspec.Struct):
    """The source's sessions, a subagent counting as its parent."""

    new: int
    already: int
    forgotten: int
    """Blocked, and so left out."""
    expired: int
    """Older than the house's retention, and so left out."""
    to_erase: list[str]
    """In the house, though the source or the home says that they were forgotten."""


class Merge:
    """A source, set against a house as it is now. Close it after use."""

    def __init__(
        self,
        house: House,
        source: Source,
        erasures: Erasures = NO_ERASURES,
        derivation: Derivation | None = None,
        reaches: Callable[[str], bool] = lambda _: True,
    ) -> None:
        """`erasures` are applied along with those of the house and the source.

        A source that brings its archive and no sessions needs a `derivation`. Its masks apply only to the
        families that it `reaches`.
        """
        self.house = house
        self._derivation = derivation
        self._to_derive = list(derivation.notes) if derivation else []
        sql = f"SELECT key, value, written FROM {house.table(schema.META)} FINAL"
        held_meta = {entry.key: entry for entry in house.client.rows(MetaRow, sql)}
        saved_meta = list(read(source, schema.META, MetaRow))
        held_erasures = Erasures.of(held_meta.values())
        self._erasures = held_erasures | Erasures.of(saved_meta) | erasures
        self._meta = self._erasures.missing_from(held_erasures) + [
            won
            for entry in saved_meta
            if entry.key.startswith(CARRIED_META) and (won := _prevailing(entry, held_meta.get(entry.key)))
        ]
        self._late_secrets = late_secrets.find(house, source, reaches)
        self._source = Masked(source, self._erasures, self._late_secrets, house.settings)
        self._grown: set[int] = set()
        """The segments that lack rows."""

        everything = list(read(self._source, schema.SESSIONS, SessionRow))
        self._blocked = set(self._erasures.sessions)
        self._blocked |= {row.ref for row in everything if {row.family, row.source} & self._blocked}
        allowed = [row for row in everything if row.ref not in self._blocked]
        sql = f"SELECT DISTINCT family FROM {house.table(schema.SESSIONS)} FINAL"
        here = set(house.client.column(str, sql))
        to_erase = sorted(here & self._blocked)
        expired = retention.expired_among(house, allowed)
        self._blocked |= expired | {row.ref for row in allowed if row.family in expired}
        self._saved = [row for row in allowed if row.family not in expired]
        sources = {row.source for row in self._saved} | {key[0] for key in self._to_derive}
        self._held_by_copy = histories.held_rows(house, sources)
        self._held = {_key(row): row for rows in self._held_by_copy.values() for row in rows}
        families = {row.family for row in self._saved}
        self.preview = Preview(
            new=len(families - here),
            already=len(families & here),
            forgotten=len({row.family for row in everything} - families - expired),
            expired=len(expired),
            to_erase=to_erase,
        )

    def close(self) -> None:
        self._source.close()

    @cached_property
    def copies(self) -> list[Copy]:
        """The source's archive, set against the house's. `write` notes in each what became of it."""
        arriving = histories.by_copy(generations(self._source))
        keys = dict.fromkeys([*arriving, *self._to_derive])
        archived = histories.held_generations(self.house, {source for source, _, _ in keys})
        return [
            Copy(
                key,
                arriving[key],
                archived[key],
                self._held_by_copy[key],
                histories.merged_generations(arriving[key], archived[key]),
                is_forgotten=key[0] in self._blocked,
            )
            for key in keys
        ]

    def missing(self, on_progress: OnProgress = lambda *_: None) -> Iterator[tuple[Table, list[bytes]]]:
        """Yield the rows that the house lacks. Erasures come first and session rows last, as in a pass."""
        tables = self._source.tables
        steps = [*(table for table in tables if table.ends), schema.UNITS]
        yield schema.META, list(map(line, self._meta))
        on_progress(0, len(steps) + 1, "comparing")
        ids = self._segment_ids()
        for done, table in enumerate(steps, 1):
            on_progress(done, len(steps) + 1, table.suffix)
            for lines in self._source.chunks(table):
                yield table, self._units(lines) if table is schema.UNITS else self._rows(table, lines, ids)
        yield schema.SOURCES, self._manifests()
        for table in tables:
            if table not in _MERGED_BY_HAND and not table.ends:
                yield table, self._by_key(table)
        yield schema.SESSIONS, list(self._sessions(ids))

    def write(self, on_progress: OnProgress = lambda *_: None) -> dict[str, int]:
        """Insert what is missing, and count each table's new rows. The caller holds the pass lock."""
        house = self.house
        added = Counter[str]()
        if self._derivation:  # Before the manifests, since a peer takes a copy that has one as held.
            self._derivation.run(self.copies)
            deletion.erase(house, {copy.source for copy in self.copies if copy.is_forgotten})
            self._link([row for copy in self.copies for row in copy.rows])
        for table, rows in self.missing(on_progress):
            if table is schema.SESSIONS:
                self._rebuild_activity(rows)
            fmt = "RowBinary" if table is schema.UNITS else "JSONEachRow"
            replacing = table.engine.startswith("Replacing")
            for batch in groups(rows, len(rows), size=len, room=INSERT_BYTES):
                data = b"".join(batch)
                house.client.insert(house.table(table), list(table.columns), data, fmt, repeatable=replacing)
                added[table.suffix] += len(batch)
        self._link(self._saved)
        if self._late_secrets:
            with closing(Bookmarks(house.settings.home, house)) as bookmarks:
                bookmarks.clear()
        for family, known in self._late_secrets.items():
            erase_mentions(house, family, known)
        enforcement.apply(house)
        return dict(added)

    def _link(self, rows: list[SessionRow]) -> None:
        if rows:
            lineage.link(self.house, {row.family for row in rows})

    def _rebuild_activity(self, new_sessions: list[bytes]) -> None:
        """Make the derived rows of whatever has changed, before the session rows make them count."""
        changed = {key: row for key, row in self._held.items() if self._grown.intersection(row.segments)}
        for row in map(msgspec.json.Decoder(SessionRow).decode, new_sessions):
            changed[_key(row)] = row
        rebuild(self.house, changed.values())

    def _by_key(self, table: Table) -> list[bytes]:
        """Merge a table as its declaration says: a row is missing unless one as new has its key."""
        declared = _REPLACING.match(table.engine)
        key = declared["key"].split(", ") if declared else list(table.columns)
        version = declared["version"] if declared else None

        def key_of(row: dict[str, Any]) -> bytes:
            return msgspec.json.encode([row[column] for column in key])

        sql = f"SELECT {', '.join(table.columns)} FROM {current_rows(self.house, table)}"
        held = {key_of(row): row for row in self.house.client.rows(dict[str, Any], sql)}
        missing = []
        for row in read(self._source, table, dict[str, Any]):
            rival = held.get(key_of(row))
            is_new = rival is None or (version and row[version] > rival[version])
            if is_new and not self._is_erased(table, row):
                missing.append(line(row))
        return missing

    def _is_erased(self, table: Table, row: dict[str, Any]) -> bool:
        if table is schema.MARKS and row["kind"] == "search":
            return self._erasures.covers_search(row["name"], int(row["written"]))
        return any(row[column] in self._blocked for column in table.erased_by)

    def _segment_ids(self) -> dict[int, int]:
        """Choose the id under which each saved segment goes into the house."""
        clashing: set[int] = set()
        for row in self._saved:
            if held := self._held.get(_key(row)):
                clashing |= histories.clashes(row, held)
        for table in (schema.PARTS, schema.USAGE) if self._saved else ():
            if not self.house.client.column(int, f"SELECT 1 FROM {self.house.table(table)} LIMIT 1"):
                continue
            for places in map(_places, self._source.chunks(table)):
                digests = self._digests(table, places)
                clashing |= {
                    p.segment for p in places if digests.get((p.segment, p.seq), p.digest) != p.digest
                }
        return {
            s: histories.renamed(s, row) if s in clashing else s for row in self._saved for s in row.segments
        }

    def _digests(self, table: Table, places: Sequence[SegmentKey]) -> dict[tuple[int, int], int]:
        """Fetch the digests of the house's rows in and around these places, by segment and seq."""
        found: dict[tuple[int, int], int] = {}
        sql = (
            f"SELECT segment, seq, {'digest' if 'digest' in table.columns else '0'}"
            f" FROM {self.house.table(table)} FINAL WHERE segment IN {{segments:Array(UInt64)}}"
            " AND seq >= {first:UInt32} AND seq <= {last:UInt32}"
        )
        seqs = [place.seq for place in places]
        for segments in groups({place.segment for place in places}):
            params = {"segments": segments, "first": min(seqs), "last": max(seqs)}
            rows = self.house.client.rows(tuple[int, int, int], sql, params)
            found |= {(segment, seq): digest for segment, seq, digest in rows}
        return found

    def _rows(self, table: Table, lines: list[bytes], ids: dict[int, int]) -> list[bytes]:
        wanted = []
        for saved, place in zip(lines, _places(lines), strict=True):
            if (segment := ids.get(place.segment)) is not None:
                moved = segment != place.segment
                row = line(msgspec.json.decode(saved) | {"segment": segment}) if moved else saved
                wanted.append((SegmentKey(segment, place.seq), row))
        held = self._digests(table, [place for place, _ in wanted])
        missing = [(place, row) for place, row in wanted if (place.segment, place.seq) not in held]
        self._grown.update(place.segment for place, _ in missing)
        return [row for _, row in missing]

    def _units(self, lines: list[bytes]) -> list[bytes]:
        units = [u for u in map(msgspec.json.Decoder(UnitRow).decode, lines) if u.source not in self._blocked]
        held = histories.held_units(self.house, {unit.source for unit in units})
        return [unit_row(u.source, u.hash, u.data) for u in units if (u.source, u.hash) not in held]

    def _manifests(self) -> list[bytes]:
        return [generation.row() for copy in self.copies if copy.is_kept for generation in copy.manifests]

    def _sessions(self, ids: dict[int, int]) -> Iterator[bytes]:
        for saved in self._saved:
            row = msgspec.structs.replace(saved, segments=[ids[segment] for segment in saved.segments])
            held = self._held.get(_key(row))
            if (merged := histories.merged_session(row, held) if held else row) is not held:
                yield line(merged)


def _prevailing(saved: MetaRow, held: MetaRow | None) -> MetaRow | None:
    """Return the saved entry, if the house should take it. Usually the later one wins."""
    if held and saved.key.startswith(batches.KEY) and _is_undone(saved) != _is_undone(held):
        # A batch's rows are in the house after the merge if either side has them, so it can be undone again.
        later = held.written + timedelta(microseconds=1)
        return None if _is_undone(saved) else MetaRow(saved.key, _imported_again(saved.value), later)
    return saved if not held or saved.written > held.written else None


def _imported_again(saved: str) -> str:
    """Of two batches with one id, a sync keeps the later. Otherwise a peer's undo would erase it again."""
    batch = msgspec.json.decode(saved, type=batches.Batch)
    batch.started = max(datetime.now(UTC), batch.started + timedelta(seconds=1))
    return msgspec.json.encode(batch).decode()


def _is_undone(entry: MetaRow) -> bool:
    return msgspec.json.decode(entry.value, type=batches.Batch).state == "undone"


def _key(row: SessionRow) -> tuple[str, ...]:
    return row.ref, row.host, row.batch, row.source


def _places(lines: list[bytes]) -> list[SegmentKey]:
    return list(map(msgspec.json.Decoder(SegmentKey, strict=False).decode, lines))
