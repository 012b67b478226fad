"""Deriving the sessions of copies that come as archived bytes alone, as a peer sends them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.problems import SourceError
from memhouse_engine.editors.kit.capture import Progress
from memhouse_engine.house import archive, schema
from memhouse_engine.house.archive import Archived, Entry
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow, session_rows
from memhouse_engine.imports.copies import emptied
from memhouse_engine.imports.readers import archived_reader
from memhouse_engine.ingest import enforcement, lineage
from memhouse_engine.ingest.activity.rebuild import roll_back
from memhouse_engine.ingest.blocks import REDACTED
from memhouse_engine.ingest.derive import SourceWriter
from memhouse_engine.ingest.failures import source_problem
from memhouse_engine.ingest.ingestion import Ingestion
from memhouse_engine.ingest.intake import Rewritten
from memhouse_engine.ingest.lineage import Lineage
from memhouse_engine.ingest.mask import Masker
from memhouse_engine.ingest.rederivation import GROUP, SMALL_SOURCE_BYTES, SourceReader
from memhouse_engine.ingest.sink import Sink
from memhouse_engine.sync.merge.bookmarks import Bookmarks
from memhouse_engine.sync.merge.histories import CopyKey


class Child(NamedTuple):
    ref: str
    native_id: str
    parent: str


class Notes(msgspec.Struct, array_like=True):
    """What the bytes of a copy do not tell."""

    gone: bool
    project: str | None
    has_epochs: bool
    """Older generations may hold parts or subagents that the newest lacks."""
    emptied: list[Child]
    """An imported conversation's branches that its last version no longer has."""
    lineage: Lineage
    """The receiver may lack the relatives that it came from."""


@dataclass
class Copy:
    """One source, as one host or batch has it, on its way into a house."""

    key: CopyKey
    arriving: list[Archived]
    """Oldest first."""
    archived: list[Archived]
    """The generations that the house has, newest first."""
    held: list[SessionRow]
    manifests: list[Archived]
    """Those to write, so that the house has both sides' generations."""
    rows: list[SessionRow] = field(default_factory=list)
    """Those that were derived."""
    is_forgotten: bool = False
    lost: str = ""
    """Why its bytes cannot be read back. It is then left out, to be sent again."""
    problem: str = ""
    """Why no reader could derive it."""

    @property
    def source(self) -> str:
        return self.key[0]

    @property
    def is_kept(self) -> bool:
        return not (self.is_forgotten or self.lost)


class _ParentLater(Exception):
    """The source is a subagent's, and its parent is yet to be derived."""


class _ParentForgotten(Exception):
    pass


class Derivation:
    def __init__(
        self, house: House, masker: Masker, notes: Mapping[CopyKey, Notes], bookmarks: Bookmarks
    ) -> None:
        """The `notes` name the copies to derive. The house has their units already."""
        self.house = house
        self.notes = notes
        self._masker = masker
        self._bookmarks = bookmarks
        self._units: dict[str, bytes] = {}
        self._sink = Sink(house)
        self._waiting: set[str] = set()
        self._derived: dict[tuple[str, str], list[SessionRow]] = {}
        """By ref and batch."""

    def run(self, copies: Iterable[Copy]) -> None:
        """Write the copies' rows. One that cannot be read keeps its bytes."""
        due = [copy for copy in copies if copy.key in self.notes and not copy.is_forgotten]
        self._waiting = {copy.source for copy in due}
        with self._sink:
            while due:
                deferred = [copy for some in groups(due, GROUP) for copy in self._run_group(some)]
                if len(deferred) == len(due):
                    self._waiting = set()
                due = deferred
            self._sink.flush()

    def _run_group(self, copies: list[Copy]) -> list[Copy]:
        """Return those that have to wait for their parents."""
        self._sink.held.prefetch(row for copy in copies if copy.manifests for row in copy.held)
        roll_back(self._sink, (row for copy in copies for row in copy.held))
        newest = (generation for copy in copies for generation in copy.arriving[-1:])
        self._units = archive.read_small_sources(self.house, newest, SMALL_SOURCE_BYTES)
        return [copy for copy in copies if not self._attempt(copy)]

    def _attempt(self, copy: Copy) -> bool:
        try:
            rows = self._replay(copy)
        except _ParentLater:
            return False
        except _ParentForgotten:
            copy.is_forgotten = True
        except archive.UnitLost as lost:
            copy.lost = str(lost)
        except Exception as error:
            editor = copy.source.partition(":")[0]
            copy.problem = source_problem(error, editor, copy.source, self.house.settings.home).reason
        else:
            self._publish(copy, rows)
        self._waiting.discard(copy.source)
        return True

    def _replay(self, copy: Copy) -> dict[str, SessionRow]:
        """Derive the generations that are new here, so that a rewrite is an epoch as where it was made."""
        since = copy.archived[0].written if copy.archived else -1
        new = [each for each in copy.arriving if each.written > since and each.manifest.derived]
        rows = {row.ref: row for row in copy.held}
        for number, generation in enumerate(new if self.notes[copy.key].has_epochs else new[-1:]):
            if number:  # It is compared with the rows of the one before.
                self._sink.flush()
                self._sink.held.prefetch([])
            if number and generation.batch:
                rows = {ref: emptied(self._sink, row) for ref, row in rows.items()}
            rows = self._derive(copy, generation, rows)
        return rows

    def _derive(self, copy: Copy, generation: Archived, held: dict[str, SessionRow]) -> dict[str, SessionRow]:
        """Derive only the lines that a log has gained, if that is enough, or else all of it."""
        if not (reader := archived_reader(generation)):
            raise SourceError("unknown", "This version has no reader for it.")
        before = next(iter(copy.archived), None)
        if before and (progress := self._bookmarks.progress(before, held.values(), reader.revision)):
            with suppress(Rewritten):
                return self._ingest(copy, generation, held, reader, _appended(before, generation), progress)
        return self._ingest(copy, generation, held, reader, generation.manifest.entries, None)

    def _ingest(
        self,
        copy: Copy,
        generation: Archived,
        held: dict[str, SessionRow],
        reader: SourceReader,
        entries: list[Entry],
        progress: Progress | None,
    ) -> dict[str, SessionRow]:
        writer = SourceWriter(
            self._sink,
            generation.source,
            generation.host,
            msgspec.structs.replace(generation.manifest, checkouts=dict(generation.manifest.checkouts)),
            list(held.values()),
            reader.revision,
            generation.batch,
            self.notes[copy.key].project,
            forgotten=self._masker.forgotten.blocks,
            find_parent=partial(self._parent, generation),
            remask=_adds_masks(copy, generation),
        )
        companions = {entry.name: entry for entry in entries if entry.companion}

        def take(entry: Entry, chunks: Iterable[bytes]) -> None:
            fresh = Entry(entry.name, [], companion=entry.companion, masked=entry.masked)
            ingestion.intake.add(fresh, chunks)
            if fresh.masked > entry.masked:  # The text may lie across two units.
                enforcement.note_unclean(self.house, REDACTED)

        def fetch(name: str) -> bytes | None:
            if name not in companions:
                return None
            take(companions[name], self._read(copy.source, companions[name]))
            return ingestion.intake.open(name).read()

        with Ingestion(writer, reader.derive, self._masker) as ingestion:
            for entry in entries:
                take(entry, () if entry.companion else self._read(copy.source, entry))
            derived = ingestion.derive(fetch, progress)
        rows = held | {row.ref: row for row in derived.rows}
        self._bookmarks.keep(generation, rows.values(), reader.revision, derived.progress)
        return rows

    def _read(self, source: str, entry: Entry) -> Iterable[bytes]:
        if all(unit.hash in self._units for unit in entry.units):
            return [self._units[unit.hash] for unit in entry.units]
        return archive.read_entry(self.house, source, entry)

    def _parent(self, child: Archived, ref: str) -> SessionRow | None:
        if ref in self._masker.forgotten.blocks:
            raise _ParentForgotten
        if ref in self._waiting and ref != child.source:
            raise _ParentLater
        where = "ref = {ref:String} AND batch = {batch:String}"
        copies = self._derived.get((ref, child.batch))
        copies = copies or session_rows(self.house, where, {"ref": ref, "batch": child.batch})
        return max(copies, key=lambda row: row.host == child.host, default=None)

    def _publish(self, copy: Copy, rows: dict[str, SessionRow]) -> None:
        notes = self.notes[copy.key]
        if (own := rows.get(copy.source)) and own.batch:
            for child in (child for child in notes.emptied if child.ref not in rows):
                lost = msgspec.structs.replace(
                    own, **child._asdict(), segments=[], part_ends=[], usage_ends=[]
                )
                rows[child.ref] = emptied(self._sink, lost)
        lineage.unite(list(rows.values()), [notes.lineage])
        if any(self._masker.find(folder.encode()) for folder in notes.lineage.folders):
            enforcement.note_unclean(self.house, REDACTED)
        newest = max((each.written for each in (*copy.manifests, *copy.archived)), default=0)
        for row in rows.values():
            row.gone = notes.gone
            # Not this machine's time: among imports of one conversation, the latest is the one that shows.
            row.written = max(row.written, newest) + 1
            row.refold()
            self._derived.setdefault((row.ref, row.batch), []).append(row)
        lineage.hold_back(self._sink, rows.values(), copy.held)
        if copy.manifests and not copy.archived:
            # A session with no manifest is damage. This one's version is so low that the peer sends it again.
            self._sink.add(schema.SOURCES, msgspec.structs.replace(copy.manifests[0], written=1).row())
        self._sink.add(schema.SESSIONS, msgspec.json.Encoder().encode_lines(rows.values()))
        copy.rows = list(rows.values())


def _adds_masks(copy: Copy, generation: Archived) -> bool:
    """Check whether it masks more than one that arrives before it, whose text must then not stay current."""
    masks = [sum(entry.masked for entry in each.manifest.entries) for each in copy.arriving]
    index = copy.arriving.index(generation)
    return index > 0 and masks[index] > masks[index - 1]


def _appended(before: Archived, after: Archived) -> list[Entry]:
    """List a generation's entries, each log with only its new units, or raise `Rewritten`."""
    entries = {entry.name: entry for entry in after.manifest.entries}
    for old in (entry for entry in before.manifest.entries if entry.log):
        new = entries.get(old.name)
        if not new or new.units[: len(old.units)] != old.units:
            raise Rewritten
        entries[old.name] = msgspec.structs.replace(new, units=new.units[len(old.units) :])
    return list(entries.values())
