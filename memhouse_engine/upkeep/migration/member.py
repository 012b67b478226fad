"""Migrating one member's tables.

A table's comment is its format, so the tables themselves say how far a migration got:

1. One table gets the new format, as a fence: older clients now refuse the house.
2. Staging tables are filled and verified. After a kill this starts over.
3. They are swapped in, the sessions first. After a kill this goes on.
4. The last table gets the new format, which opens the house. Shares are converted before that.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.parallel import in_parallel
from memhouse_engine.base.repositories import normalized_path
from memhouse_engine.errors import AccessDenied, DiskFull, MemhouseError
from memhouse_engine.house import archive, schema
from memhouse_engine.house.archive import Manifest
from memhouse_engine.house.house import House, check_format
from memhouse_engine.house.rows import session_rows
from memhouse_engine.house.table import DURABLE, Table
from memhouse_engine.imports.readers import archived_reader
from memhouse_engine.ingest import blocks, lineage, row_redaction
from memhouse_engine.ingest.activity.rebuild import rebuild
from memhouse_engine.ingest.locations import Disk, Locations
from memhouse_engine.ingest.rederivation import Rederivation, archived_sources
from memhouse_engine.ingest.sink import Sink
from memhouse_engine.secrets.eraser import Eraser
from memhouse_engine.upkeep.migration import format1, tables
from memhouse_engine.upkeep.migration.stored_output import withhold_stored
from memhouse_engine.upkeep.migration.tables import StagingHouse, TableCopy, spare

OnProgress = Callable[[float, str], object]
"""Takes how much is done, from 0 to 1, and the step under way."""

STATEMENT_SECONDS = 6 * 3600
SPACE_FACTOR = 2.5
"""Disk space needed for each byte that is copied: the copy, the derived tables, and room to merge them."""
SPARE_BYTES = 32 << 20

_REDERIVED = (schema.SESSIONS, schema.PARTS, schema.CALLS, schema.USAGE, schema.SOURCES)
"""Deriving writes to these, so they are copied even if their columns are unchanged."""
_FENCE = format1.VECTORS
_LAST = schema.EVENTS
_REBUILT = tuple(table for table in schema.TABLES if table.role == "derived")
"""Deriving fills these anew."""
_COPYING_SHARE = 0.3
"""The share of the time that copying takes."""
_COMPRESSION = 4
"""Roughly how many bytes of JSON a byte on disk holds. It only paces the progress."""


@dataclass
class MemberMigration:
    house: House
    """Its client may create and drop the member's tables."""
    create_table: Callable[[str, str, Table], str] = schema.create_table
    """Writes the statement for a database, member and table."""
    on_progress: OnProgress = lambda *_: None
    after_fence: Callable[[], object] = lambda: None
    before_swap: Callable[[], object] = lambda: None
    before_drop: Callable[[Table], object] = lambda _: None
    """Called once a table has been swapped, while its spare still has the old one's files."""

    def oldest_format(self) -> int:
        """Find the lowest format among the member's tables, and refuse any that is foreign or newer."""
        formats = self.house.formats()
        found = {place: formats.get(place, schema.FORMAT) for place in map(self._place, schema.TABLES)}
        for place, number in found.items():
            if number is None or number > schema.FORMAT:
                check_format(".".join(place), number)
        return min(filter(None, found.values()))

    def bytes_to_copy(self) -> int:
        sql = (
            "SELECT ifNull(sum(total_bytes), 0) FROM system.tables"
            " WHERE concat(database, '.', name) IN {names:Array(String)}"
        )
        names = [".".join(self._place(table)) for table in _REDERIVED]
        return self.house.client.column(int, sql, {"names": names})[0]

    def replace_tables(self) -> None:
        """Do steps 1 to 3. After a failure before the swap, the older version can use the house again."""
        if self._format(schema.SESSIONS) != schema.FORMAT:
            older = self.oldest_format()
            try:
                self._discard_staging()
                self._check_space()
                self._create(_FENCE)
                self._set_format(_FENCE, schema.FORMAT)
                self.after_fence()
                self._prepare(older)
                self.before_swap()
            except Exception:
                with suppress(MemhouseError):
                    self._discard_staging()
                    self._set_format(_FENCE, older)
                raise
        for table in schema.TABLES:
            if table is not _LAST:
                self._swap(table)
        self._drop(_FENCE)

    def finish(self) -> None:
        older = self.oldest_format()
        self._swap(_LAST)
        self.house.record("migrate", before=older, after=schema.FORMAT)

    def _check_space(self) -> None:
        needed = int(self.bytes_to_copy() * SPACE_FACTOR) + SPARE_BYTES
        free = free_bytes(self.house)
        if free is not None and free < needed:
            raise DiskFull(
                f"Migrating the house needs {needed >> 20:,} MB of disk space; {free >> 20:,} MB are free.",
                "Free some space, and run the command again. Nothing was lost.",
            )

    def _prepare(self, older: int) -> None:
        house = self.house
        copied = [table for table in schema.TABLES if self._stage(table, older)]
        written = [*map(spare, copied), *_REBUILT]
        copies = self._copy(copied)
        for table in written:
            tables.set_writer(house, table, f"MATERIALIZED '{schema.checked(house.member)}'")
        self._derive(StagingHouse(house.settings, house.client, house.member, copied=copied))
        for table in written:
            tables.set_writer(house, table)
        for copy in copies:
            copy.check_unchanged()

    def _stage(self, table: Table, older: int) -> bool:
        """Create what a table lacks, and return whether its rows have to be copied into a spare."""
        if table in _REBUILT:
            self._create(table)
            return False
        self._create(table, older)
        self._create(spare(table))
        is_changed = tables.layout(self.house, table) != tables.layout(self.house, spare(table))
        if table in _REDERIVED or is_changed:
            return True
        self._drop(spare(table))
        return False

    def _copy(self, copied: list[Table]) -> list[TableCopy]:
        total = max(self.bytes_to_copy() * _COMPRESSION, 1)
        done = 0

        def advance(size: int) -> None:
            nonlocal done
            done += size
            self.on_progress(_COPYING_SHARE * min(done / total, 1), f"copying {self.house.member}'s tables")

        advance(0)
        copies = [TableCopy(self.house, table, format1.conversion(self.house, table)) for table in copied]
        for copy in copies:
            copy.run(advance)
        return copies

    def _derive(self, staging: House) -> None:
        sources = archived_sources(staging)
        done = count(1)
        reporting = threading.Lock()

        def advance(*_: int) -> None:
            with reporting:
                step = f"reading {staging.member}'s sessions again"
                self.on_progress(_COPYING_SHARE + (1 - _COPYING_SHARE) * next(done) / len(sources), step)

        def derive(some: frozenset[str]) -> set[str]:
            rederivation = Rederivation(staging, archived_reader, mend=True, on_disk=True)
            rederivation.run(set(some), advance)
            return rederivation.changed

        withhold_stored(staging)
        # While one thread runs a reader, the other waits for the house or looks for secrets.
        changed = in_parallel(derive, _halves(staging, sources)).values()
        _derive_from_rows(staging)
        lineage.link(staging)
        _redact_again(staging, set().union(*changed))

    def _swap(self, table: Table) -> None:
        house = self.house
        formats = house.formats()
        has_spare = self._place(spare(table)) in formats
        if formats.get(self._place(table)) != schema.FORMAT:
            if has_spare:
                house.client.command(f"EXCHANGE TABLES {house.table(table)} AND {house.table(spare(table))}")
            else:
                self._create(table)
                house.client.command(f"ALTER TABLE {house.table(table)} MODIFY SETTING {DURABLE}")
                self._set_format(table, schema.FORMAT)
        if has_spare:
            self.before_drop(table)
            self._drop(spare(table))

    def _discard_staging(self) -> None:
        formats = self.house.formats()
        for table in (*map(spare, schema.TABLES), *_REBUILT):
            if self._place(table) in formats:
                self._drop(table)

    def _create(self, table: Table, number: int = schema.FORMAT) -> None:
        """Create a table, marked with this format, unless it is there."""
        statement = self.create_table(self.house.database, self.house.member, table)
        self.house.client.command(statement.replace(schema.comment(), schema.comment(number)))

    def _drop(self, table: Table) -> None:
        self.house.client.command(f"DROP TABLE IF EXISTS {self.house.table(table)} SYNC")

    def _set_format(self, table: Table, number: int) -> None:
        self.house.client.command(
            f"ALTER TABLE {self.house.table(table)} MODIFY COMMENT '{schema.comment(number)}'"
        )

    def _format(self, table: Table) -> int | None:
        return self.house.formats().get(self._place(table))

    def _place(self, table: Table) -> tuple[str, str]:
        return schema.place(self.house.database, self.house.member, table)


def free_bytes(house: House) -> int | None:
    """Measure the free space on the house's disks. It is None if this login may not ask."""
    try:
        return house.client.column(int, "SELECT max(unreserved_space) FROM system.disks")[0]
    except AccessDenied:
        return None


def _halves(house: House, sources: set[str]) -> set[frozenset[str]]:
    """Split sources in two, and keep each family together."""
    sql = f"SELECT DISTINCT source FROM {house.table(schema.SESSIONS)} FINAL WHERE cityHash64(family) % 2"
    half = frozenset(house.client.column(str, sql)) & sources
    return {half, frozenset(sources - half)}


def _derive_from_rows(house: House) -> None:
    """Fill in the sessions that the archive could not give again, from their stored parts and calls."""
    rows = session_rows(house, "repository = ''", {})
    disk = Disk()
    with Sink(house) as sink:
        for row in rows:
            copy = {"source": row.source, "host": row.host, "batch": row.batch}
            where = " AND ".join(f"{column} = {{{column}:String}}" for column in copy)
            archived = archive.generations(house, where, dict(copy))
            manifest = archived[0].manifest if archived else Manifest(row.editor, "", row.root, "", 0, [])
            is_local = row.host == house.settings.host and not row.batch
            locations = Locations(manifest, row.folder, disk=disk if is_local else None)
            row.repository = locations.own(row.folder, "").identity
            row.entered = list(dict.fromkeys([row.repository, *filter(None, row.entered)]))
            folders = [normalized_path(row.repo), normalized_path(row.folder), *row.folders]
            row.folders = list(dict.fromkeys(filter(None, folders)))
            row.written += 1
            sink.add(schema.SESSIONS, msgspec.json.encode(row) + b"\n")
        sink.flush()
    rebuild(house, rows)


def _redact_again(house: House, changed: set[str]) -> None:
    """Today's reader may have joined a redacted text together from pieces."""
    eraser = Eraser(blocks.in_house(house).redactions)
    for families in groups(changed) if eraser.redactions.fingerprints else ():
        if not (found := row_redaction.survey(house, eraser, families)).is_clean:
            row_redaction.scrub(house, eraser, found)
