"""Importing an export as one batch. A dry run is the same run into a sink that keeps nothing."""

from collections import Counter, defaultdict
from contextlib import nullcontext
from datetime import datetime
from typing import Literal, NamedTuple

import msgspec

from memhouse_engine.base import faults
from memhouse_engine.base.grouping import groups
from memhouse_engine.base.problems import SourceError
from memhouse_engine.base.text import plural
from memhouse_engine.editors.kit.capture import DOCUMENT_LIMIT
from memhouse_engine.errors import HouseError
from memhouse_engine.house import archive, deletion, schema
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow, session_rows
from memhouse_engine.imports.batches import Batch, Size, batch_for, sole_writer
from memhouse_engine.imports.copies import UNDATED, Copier, EarlierImports, NullSink
from memhouse_engine.imports.export import Conversation, Export, OnProgress, quiet
from memhouse_engine.ingest import blocks
from memhouse_engine.ingest.failures import quota_explained
from memhouse_engine.ingest.mask import Masker
from memhouse_engine.ingest.sink import Sink
from memhouse_engine.ship.exclusions import Exclusions

Kind = Literal["new", "newer", "differs"]

GROUP = 400
GROUP_BYTES = 24 << 20
UNIQUE_ID_LENGTH = 32
"""An id of this length names one session, whichever editor a program files it under."""


class Report(msgspec.Struct, kw_only=True):
    """Counts only. Each conversation found is in one of the six counts from `new` to `left_out`."""

    format: str
    found: dict[str, int]
    ignored: list[str]
    new: int = 0
    already: int = 0
    changed: int = 0
    empty: int = 0
    duplicate: int = 0
    left_out: int = 0
    """Forgotten, excluded, too large or unreadable; `skipped` says which."""
    older: int = 0
    """Those of `already` that the house has a newer copy of."""
    shipped: int = 0
    """Those of `already` that the house has in full, from their editor's store."""
    newer: int = 0
    """Those of `changed` with a later time. The others have the same time and other content."""
    adds: Size = msgspec.field(default_factory=Size)
    masked: int = 0
    skipped: dict[str, int] = msgspec.field(default_factory=Counter)
    batch: str | None = None
    """The batch that was written."""
    finishes: str | None = None
    """The stopped batch that a write takes up again."""


class Change(NamedTuple):
    kind: Kind
    ref: str
    title: str
    ended: datetime
    parts: int


class Result(NamedTuple):
    report: Report
    changes: list[Change]
    batch: Batch | None
    """The one that was written."""


def run(
    house: House,
    export: Export,
    *,
    write: bool = False,
    update: bool = False,
    batch_id: str | None = None,
    on_progress: OnProgress = quiet,
) -> Result:
    """Keys are stable, so a stopped batch is finished by writing all of it again."""
    with sole_writer(house) if write else nullcontext(), quota_explained(house):
        batch, stopped = batch_for(house, export, batch_id)
        work = _Run(house, export, batch, write, update)
        work.report.finishes = batch.id if stopped else None
        with work.sink:
            for group in groups(export.conversations(on_progress), GROUP, size=_size, room=GROUP_BYTES):
                work.take(group)
            work.sink.flush()
        work.report.skipped = dict(Counter(export.skipped) + Counter(work.report.skipped))
        if not (write and (work.written or stopped)):
            return Result(work.report, work.changes, None)
        work.finish()
        return Result(work.report, work.changes, batch)


class _BatchSink(Sink):
    """Saves the batch before any row that its record does not account for, so that an undo finds them all."""

    def __init__(self, house: House, batch: Batch) -> None:
        super().__init__(house)
        self.batch = batch
        self._announced: set[str] = set()

    def before_sending(self) -> None:
        if self._announced != self.batch.unfinished:
            self.batch.save(self.house)
            self._announced = self.batch.unfinished


class _Run:
    def __init__(self, house: House, export: Export, batch: Batch, write: bool, update: bool) -> None:
        self.house = house
        self.batch = batch
        self.update = update
        self.report = Report(
            format=export.format,
            found=dict(export.found),
            ignored=export.ignored,
            duplicate=export.duplicates,
        )
        self.changes: list[Change] = []
        self.written: dict[str, Size] = {}
        self.sink = _BatchSink(house, batch) if write else NullSink(house)
        self.copier = Copier(house, Masker.of(house.settings, export.passwords), export.format, batch.id)
        self.exclusions = Exclusions.of(house.settings)
        self.blocked = blocks.in_force(house).sessions
        self.inherited = set(batch.unfinished)

    def take(self, group: list[Conversation]) -> None:
        self.copier.masker = self.copier.masker.current(self.house)
        shipped = self._shipped(group)
        held = self._held(group)
        due = [each for each in group if self._is_due(each, shipped, held.get(each.ref))]
        rows: list[SessionRow] = []
        wanted = {each.ref: each.host for each in due if self.update or each.ref not in held}
        self.batch.unfinished = self.inherited | wanted.keys()
        self.batch.hosts.update(wanted.values())
        for conversation in due:
            rows += self._copy(conversation, held.get(conversation.ref), conversation.ref in wanted)
        self.sink.add_sessions(rows)
        self.sink.start_sending()  # The batch's record accounts for one group's rows at a time.

    def finish(self) -> None:
        house = self.house
        batch = self.batch
        blocked = blocks.in_force(house).sessions.keys() - self.blocked.keys()
        deletion.erase(house, blocked & self.written.keys())
        stored = _read_back(house, batch.id)
        if wrong := [
            ref for ref, size in self.written.items() if ref not in blocked and stored.get(ref) != size
        ]:
            cause = f"{plural(len(wrong), 'conversation')} of {batch.id} did not read back as written."
            raise HouseError(cause, f"Run the same command again, or `{batch.undo_command}`.")
        batch.state = "applied"
        batch.unfinished = self.inherited - stored.keys()
        batch.size = Size()
        for size in stored.values():
            batch.size.add(size)
        batch.save(house)
        house.record("import", batch=batch.id, format=batch.format, sessions=batch.size.sessions)
        self.report.batch = batch.id

    def _is_due(self, conversation: Conversation, shipped: set[str], held: EarlierImports | None) -> bool:
        """Return whether it is new or changed. If not, it is counted."""
        report = self.report
        updated = conversation.updated or UNDATED
        if conversation.ref in self.blocked:
            self._leave_out("A conversation that was forgotten.")
        elif self.exclusions.cover(conversation.folder):
            self._leave_out("A session in a folder that MEMHOUSE_EXCLUDE names.")
        elif len(max(conversation.versions, key=len)) > DOCUMENT_LIMIT:
            self._leave_out(f"A conversation of over {DOCUMENT_LIMIT >> 20} MB.")
        elif conversation.ref in shipped:
            report.already += 1
            report.shipped += 1
        elif held and updated < held.updated:
            report.already += 1
            report.older += 1
        elif held and updated == held.updated and self.copier.reads_as(conversation, held):
            report.already += 1
        else:
            return True
        return False

    def _copy(
        self, conversation: Conversation, held: EarlierImports | None, wanted: bool
    ) -> list[SessionRow]:
        report = self.report
        ref = conversation.ref
        try:
            copy = self.copier.write(self.sink if wanted else NullSink(self.house), conversation, held)
        except SourceError as error:
            # Only for its traceback, since the reader may be what is wrong.
            faults.own_fault(error, self.house.settings.home, f"importing {ref}")
            self._leave_out("A conversation that is not laid out as expected.")
            self.inherited.add(ref)  # Some of its rows may be written, and an undo must find them.
            return []
        for skipped in copy.skipped if wanted else ():
            report.skipped[skipped.reason] += skipped.count
        if not copy.rows:
            report.empty += 1
            return []
        newer = bool(held and (conversation.updated or UNDATED) > held.updated)
        report.new += not held
        report.changed += bool(held)
        report.newer += newer
        own = next(row for row in copy.rows if row.ref == ref)
        kind: Kind = "newer" if newer else "differs" if held else "new"
        self.changes.append(Change(kind, ref, own.title, own.ended, copy.size.parts))
        if not wanted:
            return []
        self.written[ref] = copy.size
        report.adds.add(copy.size)
        report.masked += copy.masked
        return copy.rows

    def _leave_out(self, reason: str) -> None:
        self.report.left_out += 1
        self.report.skipped[reason] += 1

    def _shipped(self, group: list[Conversation]) -> set[str]:
        """Look by native id, since a shipped subagent, or a session whose id was taken, has a longer ref."""
        sql = (
            f"SELECT DISTINCT editor, native_id FROM {self.house.table(schema.SESSIONS)}"
            " WHERE batch = '' AND native_id IN {ids:Array(String)}"
        )
        known = set(self.house.client.rows(tuple[str, str], sql, {"ids": [each.id for each in group]}))
        unique = {id for _, id in known if len(id) >= UNIQUE_ID_LENGTH}
        return {each.ref for each in group if each.id in unique or (each.editor, each.id) in known}

    def _held(self, group: list[Conversation]) -> dict[str, EarlierImports]:
        where = "source IN {refs:Array(String)} AND batch NOT IN ('', {batch:String})"
        params: dict[str, object] = {"refs": [each.ref for each in group], "batch": self.batch.id}
        rows: dict[str, list[SessionRow]] = defaultdict(list)
        for row in sorted(session_rows(self.house, where, params), key=lambda row: row.written):
            rows[row.source].append(row)
        shown = {row.ref: row for family in rows.values() for row in family if row.ref == row.source}
        archived = {(a.source, a.batch): a for a in archive.generations(self.house, where, params)}
        return {
            ref: EarlierImports(own, rows[ref], archived.get((ref, own.batch))) for ref, own in shown.items()
        }


def _size(conversation: Conversation) -> int:
    return sum(map(len, conversation.versions))


def _read_back(house: House, batch: str) -> dict[str, Size]:
    """Count the rows that the house has for each conversation of a batch."""
    live = (
        f"SELECT source, live, upto FROM {house.table(schema.SESSIONS)} FINAL"
        " ARRAY JOIN segments AS live, part_ends AS upto WHERE batch = {batch:String}"
    )
    sql = (
        "SELECT source, countIf(seq < upto AND kind != ''), countIf(seq < upto AND kind = 'tool_call')"
        f" FROM (SELECT segment, seq, kind FROM {house.table(schema.PARTS)} FINAL) AS p"
        f" RIGHT JOIN ({live}) AS s ON segment = live GROUP BY source"
    )
    rows = house.client.rows(tuple[str, int, int], sql, {"batch": batch})
    return {ref: Size(1, parts, calls) for ref, parts, calls in rows}
