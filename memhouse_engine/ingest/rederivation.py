"""Deriving archived sources again with today's readers, whichever host shipped them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from itertools import groupby
from typing import NamedTuple, Protocol

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.problems import Problem
from memhouse_engine.base.repositories import is_known
from memhouse_engine.editors import REGISTRY, editor
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.house import archive, deletion, schema
from memhouse_engine.house.archive import Archived, Checkout, Entry
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow, session_rows
from memhouse_engine.ingest.activity.rebuild import rebuild, roll_back
from memhouse_engine.ingest.blocks import FORGOTTEN
from memhouse_engine.ingest.derive import SourceWriter
from memhouse_engine.ingest.failures import source_problem, stops_the_work
from memhouse_engine.ingest.held_text import masked_later, with_masks
from memhouse_engine.ingest.ingestion import Ingestion
from memhouse_engine.ingest.locations import Disk
from memhouse_engine.ingest.mask import Masker
from memhouse_engine.ingest.sink import Sink

GROUP = 200
"""How many sources' manifests are fetched at once."""
SMALL_SOURCE_BYTES = 256 << 10
"""Up to this size, a group's bytes are fetched at once too."""

OnProgress = Callable[[int, int], object]
"""Takes how many sources are done, out of how many."""


class Report(msgspec.Struct):
    sources: int = 0
    sessions: int = 0
    """Those that now read differently, a subagent counting as its parent."""
    masked: int = 0
    """Secrets that today's masks hid. The archive and earlier epochs still have them."""
    problems: list[Problem] = []


class SourceReader(Protocol):
    """An editor, or the reader of a format of import."""

    @property
    def revision(self) -> int: ...
    @property
    def derive(self) -> Callable[[Capture], None]: ...


def editor_reader(archived: Archived) -> SourceReader | None:
    """Find the reader of a shipped source."""
    name = archived.manifest.editor
    return editor(name) if not archived.batch and name in REGISTRY else None


def archived_sources(house: House) -> set[str]:
    return set(house.client.column(str, f"SELECT DISTINCT source FROM {house.table(schema.SOURCES)}"))


class _Copy(NamedTuple):
    """A source as one host shipped it, or as one batch imported it."""

    source: str
    host: str
    batch: str

    @classmethod
    def of(cls, item: Archived | SessionRow) -> "_Copy":
        return cls(item.source, item.host, item.batch)


class Rederivation:
    """One run. The caller holds the pass lock, and afterwards erases redacted texts from what `changed`."""

    def __init__(
        self,
        house: House,
        find_reader: Callable[[Archived], SourceReader | None],
        *,
        mend: bool,
        on_disk: bool = False,
    ) -> None:
        """A run that mends leaves held text as it is. Any other applies today's masks.

        With `on_disk`, the repositories of this host's sources are looked up, and kept in their manifests.
        """
        self.house = house
        self.find_reader = find_reader
        self.mend = mend
        self.on_disk = on_disk
        self._disk = Disk()
        self._units: dict[str, bytes] = {}
        self._masked_later: dict[str, dict[str, str]] = {}
        self.sink = Sink(house)
        self.masker = Masker.of(house.settings)
        self.blocked = set(house.meta(FORGOTTEN))
        self.report = Report()
        self.changed: set[str] = set()
        """The families that now read differently."""

    def run(self, sources: set[str], on_progress: OnProgress = lambda *_: None) -> Report:
        house = self.house
        sources = sources - self.blocked
        # A subagent with a source of its own takes its parent's stamp, so parents go first.
        sql = f"SELECT source FROM {house.table(schema.SESSIONS)} FINAL WHERE ref = source AND parent != ''"
        subagents = sources.intersection(house.client.column(str, sql))
        with self.sink:
            for names in (sorted(sources - subagents), sorted(subagents)):
                for some in groups(names, GROUP):
                    self._rebuild(some, lambda done: on_progress(done, len(sources)))
        deletion.erase(house, house.meta(FORGOTTEN).keys() - self.blocked)
        self.report.sessions = len(self.changed)
        return self.report

    def _rebuild(self, sources: list[str], on_progress: Callable[[int], object]) -> None:
        self.masker = self.masker.current(self.house)
        where = "source IN {sources:Array(String)}"
        params: dict[str, object] = {"sources": sources}
        # Rows are read before manifests, so that they are never newer than the bytes that replace them.
        held: dict[_Copy, list[SessionRow]] = defaultdict(list)
        rows = session_rows(self.house, where, params)
        for row in rows:
            held[_Copy.of(row)].append(row)
        archived = sorted(archive.generations(self.house, where, params, latest=False), key=_Copy.of)
        self.sink.held.prefetch(rows)
        roll_back(self.sink, rows)
        self._masked_later = masked_later(self.house, rows if self.mend else ())
        newest = (next(history) for _, history in groupby(archived, _Copy.of))
        self._units = archive.read_small_sources(self.house, newest, SMALL_SOURCE_BYTES)
        for _, of_source in groupby(archived, lambda generation: generation.source):
            for copy, history in groupby(of_source, _Copy.of):
                self._rebuild_copy(list(history), held[copy])
            self.report.sources += 1
            on_progress(self.report.sources)
        self.sink.flush()
        if self.mend:  # The stored parts may hide more than the archive does.
            rebuild(self.house, with_masks(self.house, session_rows(self.house, where, params)))

    def _rebuild_copy(self, history: list[Archived], held: list[SessionRow]) -> None:
        """Take generations newest first. An older one serves sessions whose files the newer ones lack."""
        reader = self._reader(history[0])
        if reader is None:
            return
        rows: dict[str, SessionRow] = {}
        for generation in history:
            try:
                rows |= {row.ref: row for row in self._derive(reader, generation, held, rows.keys())}
            except Exception as error:
                if stops_the_work(error) and not isinstance(error, archive.UnitLost):
                    raise
                # Bytes that no reader could ever read are no failure, so long as others can be.
                if generation.manifest.derived or (generation is history[-1] and not rows):
                    self.report.problems.append(self._problem(generation, error))
                    break
                continue
            if all(row.ref in rows for row in held if row.parts):
                # What is left only stands for the parent of its subagents, and no reader would change it.
                stay = (msgspec.structs.replace(row, reader=reader.revision) for row in held)
                rows = {row.ref: row for row in stay} | rows
                break
        self._publish(rows.values(), held, history[0])

    def _reader(self, archived: Archived) -> SourceReader | None:
        """Find the reader of a source. If this version has none, that is reported."""
        manifest = archived.manifest
        if reader := self.find_reader(archived):
            return reader
        reason = "This version has no reader for it."
        remedy = "Run `memhouse-tui update`."
        self.report.problems.append(Problem(manifest.editor, manifest.path, "unknown", reason, remedy))
        return None

    def _derive(
        self, reader: SourceReader, archived: Archived, held: list[SessionRow], done: Collection[str]
    ) -> list[SessionRow]:
        """Derive one generation, less the sessions that a newer one has `done`."""
        checkouts = dict(archived.manifest.checkouts)
        on_disk = self.on_disk and not archived.batch and archived.host == self.house.settings.host
        if on_disk:
            archived.manifest.checkouts = {top: self._identified(each) for top, each in checkouts.items()}
        writer = SourceWriter(
            self.sink,
            archived.source,
            archived.host,
            archived.manifest,
            held,
            reader.revision,
            archived.batch,
            forgotten=self.blocked.union(done) if done else self.blocked,
            find_parent=lambda ref: self._parent(ref, archived),
            mend=self.mend,
            remask=not self.mend,
            disk=self._disk if on_disk else None,
        )
        with Ingestion(writer, reader.derive, self.masker) as ingestion:
            for value, kind in self._masked_later.get(archived.source, {}).items():
                ingestion.masker.learn(value, kind)
            for entry in archived.manifest.entries:
                fresh = Entry(entry.name, [], companion=entry.companion, masked=entry.masked)
                ingestion.intake.add(fresh, self._read(archived.source, entry))
            rows = ingestion.derive().rows
        if rows and (not archived.manifest.derived or archived.manifest.checkouts != checkouts):
            manifest = msgspec.structs.replace(archived.manifest, derived=True)
            readable = msgspec.structs.replace(archived, manifest=manifest, written=archived.written + 1)
            self.sink.add(schema.SOURCES, readable.row())
        return rows

    def _read(self, source: str, entry: Entry) -> Iterable[bytes]:
        if all(unit.hash in self._units for unit in entry.units):
            return [self._units[unit.hash] for unit in entry.units]
        return archive.read_entry(self.house, source, entry)

    def _identified(self, checkout: Checkout) -> Checkout:
        """Look up a checkout that was recorded where its disk could not be read."""
        if is_known(checkout.identity):
            return checkout
        identity = self._disk.checkout(checkout.main).identity
        return Checkout(identity, checkout.main) if is_known(identity) else checkout

    def _parent(self, ref: str, child: Archived) -> SessionRow | None:
        where = "ref = {ref:String} AND batch = {batch:String}"
        copies = session_rows(self.house, where, {"ref": ref, "batch": child.batch})
        return max(copies, key=lambda row: row.host == child.host, default=None)

    def _publish(self, rows: Iterable[SessionRow], held: list[SessionRow], newest: Archived) -> None:
        before = {row.ref: row for row in held}
        for row in rows:
            old = before.get(row.ref)
            row.gone = old.gone if old else any(other.gone for other in held)
            if row == old:
                continue
            if not old or row != msgspec.structs.replace(old, reader=row.reader):
                self.changed.add(row.family)
            self.report.masked += max(row.masked - old.masked, 0) if old else 0
            # The least that wins, so that a row which its own host is writing meanwhile wins over this one.
            row.written = (old or newest).written + 1
            self.sink.add(schema.SESSIONS, msgspec.json.encode(row) + b"\n")

    def _problem(self, archived: Archived, error: Exception) -> Problem:
        manifest = archived.manifest
        if isinstance(error, archive.UnitLost):
            return Problem(
                manifest.editor, manifest.path, "malformed", error.cause, error.remedy, failed=True
            )
        problem = source_problem(error, manifest.editor, manifest.path, self.house.settings.home)
        if problem.kind == "bug":
            return problem
        return msgspec.structs.replace(problem, remedy="What the house has of it is left as it is.")
