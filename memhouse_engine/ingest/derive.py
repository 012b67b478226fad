"""Running a reader over one source, and turning its transcripts into rows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from memhouse_engine.base.repositories import by_layout, is_known, project_name
from memhouse_engine.base.text import one_line
from memhouse_engine.editors.kit.capture import WRONG_SHAPE, Capture
from memhouse_engine.editors.kit.transcript import Facts, Transcript
from memhouse_engine.editors.kit.values import whole
from memhouse_engine.house.archive import Manifest
from memhouse_engine.house.rows import SessionRow, believable_until, to_millis, to_time
from memhouse_engine.ingest import lineage
from memhouse_engine.ingest.activity.rebuild import roll_back
from memhouse_engine.ingest.epochs import EpochWriter
from memhouse_engine.ingest.held_text import kept_title
from memhouse_engine.ingest.locations import Disk, Locations, Visit
from memhouse_engine.ingest.sink import Sink

SHORT_ID = 12


class Stamp(NamedTuple):
    """What every row of a source carries, so that a share's filter keeps a family together."""

    family: str
    project: str
    folder: str
    started: datetime
    repo: str

    @classmethod
    def of(cls, row: SessionRow) -> "Stamp":
        return cls(row.family, row.project, row.folder, row.started, row.repo)


class Restamp(Exception):
    """Rows were written or held under another stamp. Derive again from the start, with this one."""

    def __init__(self, stamp: Stamp) -> None:
        self.stamp = stamp


@dataclass
class SourceWriter:
    """Writes one copy of one source. It is used once; `dataclasses.replace` gives a fresh one."""

    sink: Sink
    ref: str
    """The source's ref, which is that of its own session."""
    host: str
    manifest: Manifest
    held: Sequence[SessionRow]
    """The house's rows for this source, host and batch."""
    reader: int
    """The reader's revision."""
    batch: str = ""
    project: str | None = None
    """Overrides the project that the folder would give."""
    stamp: Stamp | None = None
    forgotten: Collection[str] = ()
    """The refs of sessions to write nothing of."""
    find_parent: Callable[[str], SessionRow | None] = lambda _: None
    admit: Callable[[Stamp], None] = lambda _: None
    """Called before the first row is written. It raises to keep the source out."""
    admit_new: Callable[[datetime], None] = lambda _: None
    """The same, with the time at which it ended, for a top-level session of which no row is written yet."""
    admit_visit: Callable[[Visit], None] | None = None
    """The same, with each folder that the session goes on to work in, before any row from there."""
    mend: bool = False
    """Look for rows that the house has lost, even where that costs more queries."""
    remask: bool = False
    """Apply today's masks to text that the house holds already. Otherwise that stays as it is."""
    disk: Disk | None = None
    """The source is this machine's, so its disk may be asked which repositories the paths lie in."""
    _writers: dict[str, EpochWriter] = field(default_factory=dict, init=False)
    _repository: str = field(default="", init=False)
    """The identity of the family's repository. It is found with the stamp."""
    _parent: SessionRow | None = field(default=None, init=False)
    """The row of a parent that is in another source."""
    _dropped: bool = field(default=False, init=False)
    """Rows were thrown away because the stamp was not known yet."""

    def write(self, derive: Callable[[Capture], None], capture: Capture) -> list[SessionRow]:
        """Derive, and write all but the session rows. Those are returned, to be added last."""
        roll_back(self.sink, self.held)
        resumed = capture.resumed
        capture.drain = lambda transcript: self._drain(capture, transcript)
        derive(capture)
        sessions = [
            capture.session(id)
            for id, facts in capture.progress.sessions.items()
            if facts.parts or facts.responses
        ]
        if not any(session.facts.parts for session in sessions):
            return []
        stamp = self._stamp(capture)
        own = self._held(self.ref)
        held_under_another = resumed and own is not None and Stamp.of(own) != stamp
        written_under_another = bool(self._writers) and self.stamp != stamp
        if held_under_another or written_under_another or self._dropped:
            raise Restamp(stamp)
        self.stamp = stamp
        self.admit(stamp)
        ended = max(session.facts.ended or self.manifest.modified for session in sessions)
        if stamp.family == self.ref and not (self.held or self._writers):
            self.admit_new(to_time(ended))
        # Subagents need their parent's row even if its transcript is gone. One that is held is left as it is.
        if capture.session() not in sessions and own is None:
            sessions.append(capture.session())
        rows = [self._finish(each) for each in sessions if self._ref(each.facts.id) not in self.forgotten]
        lineage.unite(rows, [self._parent] if self._parent else [])
        return rows

    def _drain(self, capture: Capture, transcript: Transcript) -> None:
        """Write a long session's rows early. This runs inside the reader."""
        try:
            self._write_early(capture, transcript)
        except WRONG_SHAPE as error:
            # The reader would take it for one odd record and carry on, without the rows in hand.
            raise RuntimeError(f"Writing rows failed with {error!r}") from error

    def _write_early(self, capture: Capture, transcript: Transcript) -> None:
        if not self.stamp:
            own = self._held(self.ref)
            self.stamp = Stamp.of(own) if own else self._stamp(capture)
            # The reader may name the folder only at its end, and until then nothing may be written.
            self._dropped = not self.stamp.folder
            self.admit(self.stamp)
        if self._dropped or self._ref(transcript.facts.id) in self.forgotten:
            transcript.parts.clear()
            transcript.usages.clear()
        else:
            self._writer(transcript.facts).take(transcript)

    def _stamp(self, capture: Capture) -> Stamp:
        own = capture.session().facts
        held = self._held(self.ref)
        if own.parent and (parent := self.find_parent(self._foreign_ref(own.parent))):
            self._parent = parent
            self._repository = parent.repository
            return Stamp.of(parent)
        if held and not own.parts:
            self._repository = held.repository
            return Stamp.of(held)
        everyone = [own, *capture.progress.sessions.values()]
        folder = whole(next((str(facts.folder) for facts in everyone if facts.folder), ""))
        recorded = next((facts.started for facts in everyone if facts.started), None)
        started = _first_believable(
            recorded,
            to_millis(held.started) if held else None,
            *(part.ts for part in capture.session().parts if recorded),
            self.manifest.modified,
        )
        origin = next((facts.origin for facts in everyone if facts.origin), "")
        checkout = self._locations(folder).own(folder, origin)
        is_settled = held and held.folder == folder and is_known(held.repository)
        self._repository = held.repository if held and is_settled else checkout.identity
        # The folder may be gone by now, and with it the evidence of which repository it was in.
        if held and held.folder == folder and not _is_unplaced_worktree(held):
            return Stamp(self.ref, held.project, folder, started, held.repo)
        project = project_name(checkout.main) if self.project is None else self.project
        return Stamp(self.ref, project, folder, started, checkout.main)

    def _locations(self, folder: str) -> Locations:
        return Locations(self.manifest, folder, disk=self.disk, admit=self.admit_visit)

    def _held(self, ref: str) -> SessionRow | None:
        return next((row for row in self.held if row.ref == ref), None)

    def _ref(self, id: str) -> str:
        """Give the ref of one of this source's sessions.

        A subagent's id may be unique only within its parent: if it is short, or if the parent's id collided.
        """
        if id == self.manifest.id:
            return self.ref
        collided = self.ref != self._foreign_ref(self.manifest.id)
        if collided or len(id) < SHORT_ID:
            return f"{self.ref}/{id}"
        return self._foreign_ref(id)

    def _foreign_ref(self, id: str) -> str:
        """Give the ref that another source's session with this id would have."""
        return f"{self.manifest.editor}:{id}"

    def _writer(self, facts: Facts) -> EpochWriter:
        if facts.id not in self._writers:
            self._writers[facts.id] = self._new_writer(facts)
        return self._writers[facts.id]

    def _new_writer(self, facts: Facts) -> EpochWriter:
        assert self.stamp
        ref = self._ref(facts.id)
        locations = self._locations(self.stamp.folder)
        if held := self._held(ref):
            # A deep copy, since the writer changes the row and the held one is compared with it later.
            row = msgspec.convert(msgspec.to_builtins(held) | self.stamp._asdict(), SessionRow)
            moved = Stamp.of(held) != self.stamp
            return EpochWriter(self.sink, row, locations, rewrite=moved, mend=self.mend, remask=self.remask)
        row = SessionRow(
            **self.stamp._asdict(),
            ref=ref,
            editor=self.manifest.editor,
            host=self.host,
            batch=self.batch,
            origin="import" if self.batch else "ship",
            native_id=facts.id,
            source=self.ref,
            ended=self.stamp.started,
        )
        return EpochWriter(self.sink, row, locations)

    def _finish(self, transcript: Transcript) -> SessionRow:
        facts = transcript.facts
        writer = self._writer(facts)
        row = writer.row
        parts_before = row.parts
        writer.finish(transcript)
        unchanged = to_millis(row.ended) if row.parts == parts_before else None
        latest = writer.latest if facts.ended else None
        ended = _first_believable(facts.ended or None, unchanged, latest, self.manifest.modified)
        row.ended = max(ended, row.started)
        row.ts_estimated = not facts.ended or facts.ended > believable_until()
        self._describe(row, facts)
        return row

    def _describe(self, row: SessionRow, facts: Facts) -> None:
        """Fill in what the reader and the manifest say about a session."""
        ref_of_parent = self._foreign_ref if facts.id == self.manifest.id else self._ref
        row.parent = ref_of_parent(facts.parent) if facts.parent else ""
        row.forked_from = self._foreign_ref(facts.forked_from) if facts.forked_from else ""
        title = one_line(str(facts.title or "")) or facts.prompt or facts.opening
        row.title = title if self.remask else kept_title(self.sink.house, row.title, title)
        row.branch = one_line(str(facts.branch or ""))
        others = (identity for identity in row.entered if identity != row.repository)
        row.entered = list(dict.fromkeys([self._repository, *others]))
        row.repository = self._repository
        row.automated = facts.automated
        row.turns = facts.turns
        row.models = list(facts.models)
        row.tools = list(facts.tools)
        row.root = self.manifest.root
        row.path = self.manifest.path
        row.birth = self.manifest.birth
        row.reader = self.reader


def _first_believable(*times: int | None) -> datetime:
    """Take the first of these times, in epoch milliseconds, that is known and is not in the future."""
    limit = believable_until()
    for time in times:
        if time is not None and time <= limit:
            return to_time(time)
    return datetime.now(UTC).replace(microsecond=0)


def _is_unplaced_worktree(row: SessionRow) -> bool:
    """Say whether it was stored as a project of its own by a version that did not know its layout."""
    return row.repo == row.folder and by_layout(row.folder) != row.folder
