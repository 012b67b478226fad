"""Shipping a load of sources. It may run in a process of its own."""

import time
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from pathlib import Path

import msgspec
from xxhash import xxh3_64_hexdigest

from memhouse_engine.base.problems import SourceError
from memhouse_engine.editors import editor
from memhouse_engine.editors.kit.capture import Progress
from memhouse_engine.errors import RequestTooLarge
from memhouse_engine.house import archive
from memhouse_engine.house.archive import Archived, Entry, Manifest
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow, session_rows
from memhouse_engine.ingest import lineage
from memhouse_engine.ingest.activity.rebuild import roll_back
from memhouse_engine.ingest.derive import SourceWriter, Stamp
from memhouse_engine.ingest.failures import source_problem, stops_the_work
from memhouse_engine.ingest.ingestion import Derived, Ingestion
from memhouse_engine.ingest.intake import Intake, Rewritten
from memhouse_engine.ingest.locations import Disk, Visit
from memhouse_engine.ingest.mask import Masker
from memhouse_engine.ingest.sink import Sink
from memhouse_engine.secrets.known import Values
from memhouse_engine.ship.checkpoints import Bookmark, Checkpoint
from memhouse_engine.ship.exclusions import Exclusions
from memhouse_engine.ship.jobs import Holdings, Job, Outcome
from memhouse_engine.ship.session_secrets import FamilySecrets, Shipped, locate, read_back
from memhouse_engine.ship.skips import skip_problem
from memhouse_engine.ship.tally import Reading, Tally, added_bytes, tallied
from memhouse_engine.ship.vanished_files import read_streams, vanished_files

SMALL_SOURCE = 128 << 10  # Deriving this much again is cheaper than keeping a bookmark for it.
PREFETCH_JOBS = 5
"""From this many sources on, as after a reader has improved, held rows are read for all at once."""
DORMANT_SECONDS = 7 * 86400
DORMANT_FACTOR = 64
"""A source that is first met a week after it ended will hardly grow, and may be this much larger."""


class _NotShipped(Exception):
    """The source is left out for a reason that is no failure."""


class _Expired(_NotShipped):
    """The house would erase the session at once, as older than it keeps."""

    def __init__(self, ended: float) -> None:
        self.ended = ended


class _PutOff(_NotShipped):
    """The source is a subagent's, and its parent is not in the house yet."""


class _Excluded(_NotShipped):
    """The session is in an excluded folder, which is the argument."""


class _ParentForgotten(_NotShipped):
    """The source is a subagent of a forgotten session, whose ref is the argument."""


@dataclass
class Load:
    """Sources that share their queries and their inserts."""

    house: House
    masker: Masker
    exclusions: Exclusions
    jobs: list[Job]

    def ship(self) -> list[Outcome]:
        """Nothing is done until this returns: only then are the rows known to be stored.

        If a proxy refuses a row for its size, the load is halved until only that row's source is left out.
        """
        try:
            return self._ship()
        except RequestTooLarge as refusal:
            if len(self.jobs) == 1:
                retried = SourceError("unreadable", refusal.cause, refusal.remedy)
                return [_Shipment(self, self.jobs[0]).failure(retried)]
        middle = len(self.jobs) // 2
        halves = (replace(self, jobs=jobs) for jobs in (self.jobs[:middle], self.jobs[middle:]))
        return [outcome for half in halves for outcome in half.ship()]

    def _ship(self) -> list[Outcome]:
        self.masker = self.masker.current(self.house)
        self.holdings = Holdings(self.house, self.jobs, self.masker.forgotten.blocks)
        self.disk = Disk()
        rows = [row for copies in self.holdings.rows.values() for row in copies]
        self.secrets = FamilySecrets(self.house, self.masker, {row.family for row in rows})
        with Sink(self.house) as self.sink:
            if len(self.jobs) >= PREFETCH_JOBS:
                self.sink.held.prefetch(rows)
            roll_back(self.sink, (row for row in rows if row.host == self.house.settings.host))
            outcomes = [_Shipment(self, job).run() for job in self.jobs]
            self.sink.flush()
        self.secrets.erase_earlier_mentions()
        return outcomes


class _Shipment:
    """One job of a load, from the files to its outcome."""

    def __init__(self, load: Load, job: Job) -> None:
        self.load = load
        self.job = job
        self.found = job.found
        self.reader = editor(job.found.editor)
        self.host = load.house.settings.host
        self.holdings = load.holdings
        self.ref = self.holdings.ref_for(job.found)
        self.held = [row for row in self.holdings.rows[self.ref] if row.host == self.host]
        self.last = self.holdings.archived.get(self.ref)
        self.vanished: dict[int, Entry] = {}

    def run(self) -> Outcome:
        key = self.found.key
        signature = self.found.signature
        if self.ref in self.holdings.forgotten:
            return Outcome(key, Checkpoint(signature, forgotten=self.ref))
        try:
            return self._ship()
        except _PutOff:
            return Outcome(key, None)
        except _ParentForgotten as parent:
            return Outcome(key, Checkpoint(signature, forgotten=str(parent)))
        except _Excluded as folder:
            return Outcome(key, Checkpoint(signature, excluded=str(folder)))
        except _Expired as expired:
            return Outcome(key, Checkpoint(signature, in_house=True, ended=expired.ended))
        except Exception as error:
            return self.failure(error)

    def failure(self, error: Exception) -> Outcome:
        problem = source_problem(
            error, self.reader.name, self.found.source.path, self.load.house.settings.home
        )
        checkpoint = Checkpoint(
            self.found.signature, [problem], failures=self.job.failures + 1, tally=self.job.tally
        )
        return Outcome(self.found.key, checkpoint, self.job.bookmark)

    def _ship(self) -> Outcome:
        self.vanished = vanished_files(self.load.house, self.found.source, self.last)
        bookmark = self.job.bookmark
        if bookmark and self._still_holds(bookmark):
            with suppress(Rewritten):
                return self._ingest(bookmark)
        return self._ingest(None)

    def _still_holds(self, bookmark: Bookmark) -> bool:
        if not self.last or bookmark.house != self._fingerprint(self.held, self.last):
            return False
        streams = {stream.name for stream in self.found.source.streams}
        logs = {entry.name for entry in self.last.manifest.entries if entry.log}
        # A log that has come back has no mark, and its lines were read from the archive already.
        return streams & logs <= bookmark.marks.keys() <= streams

    def _ingest(self, bookmark: Bookmark | None) -> Outcome:
        """Ship what follows the bookmark, or without one the whole source."""
        with Ingestion(self._writer(), self.reader.derive, self.load.masker, self.last) as ingestion:
            remembered = self._recall_secrets(ingestion, bookmark)
            appended = read_streams(self.load.house, ingestion, self.found.source, self.vanished, bookmark)
            keep_bytes = partial(ingestion.archive, appended, self.holdings.lost_units.get(self.ref, ()))
            try:
                derived = ingestion.derive(partial(self._companion, ingestion.intake), _resumable(bookmark))
            except (_NotShipped, Rewritten):
                raise
            except Exception as error:
                # The folder is not known, so with exclusions in force the bytes might be ones to keep home.
                if not self.load.exclusions.globs and not stops_the_work(error):
                    ingestion.writer.manifest.derived = False
                    keep_bytes()
                raise
            if not derived.rows:  # The writer had nothing to admit, but the bytes would still be archived.
                for facts in derived.progress.sessions.values():
                    self._admit_folder(str(facts.folder or ""))
            archived = keep_bytes()
            tally = self._tally(derived, added_bytes(ingestion.intake, archived, self.last))

        outcome = self._publish(derived, archived, tally)
        masker = ingestion.masker
        new = {value: kind for value, kind in masker.own.items() if value not in remembered}
        if derived.rows:
            family = derived.rows[0].family
            if self.held or family != self.ref or ingestion.wrote_unmasked:
                self.load.secrets.shipped.append(Shipped(self.ref, family, masker.values, new))
        # The progress of an earlier pass may hold a new secret, as in the title.
        can_resume = derived.progress.state and not masker.is_awaiting and not (bookmark and new)
        if can_resume and self._is_worth_a_bookmark(derived):
            now_held = {row.ref: row for row in (*self.held, *derived.rows)}
            fingerprint = self._fingerprint(list(now_held.values()), archived)
            outcome.bookmark = Bookmark(fingerprint, ingestion.intake.marks, derived.progress)
            outcome.bookmark.secrets = bookmark.secrets if bookmark else locate(self.found.source, new)
        return outcome

    def _recall_secrets(self, ingestion: Ingestion, bookmark: Bookmark | None) -> set[str]:
        """Teach the masker the secrets of what this pass will not read. Returns the source's own."""
        masker = ingestion.masker
        if self.held:
            masker.inherited.update(self.load.secrets.of_relatives(self.held[0].family, self.ref))
        else:
            ingestion.inherit = cache(self._secrets_of_parent)
        if bookmark:
            read_back(self.found.source, bookmark.secrets, masker)
        masker.update()
        for entry in self.last.manifest.entries if bookmark and self.last else ():
            if entry.companion and entry.masked:
                with suppress(SourceError):
                    self._companion(ingestion.intake, entry.name)
        return set(masker.own)

    def _secrets_of_parent(self, id: str) -> Values:
        parent = self._find_parent(f"{self.found.editor}:{id}")
        return self.load.secrets.of_relatives(parent.family, self.ref) if parent else {}

    def _is_worth_a_bookmark(self, derived: Derived) -> bool:
        lately = time.time() - DORMANT_SECONDS
        is_dormant = not self.held and all(row.ended.timestamp() < lately for row in derived.rows)
        return self.found.size > SMALL_SOURCE * (DORMANT_FACTOR if is_dormant else 1)

    def _writer(self) -> SourceWriter:
        found = self.found
        manifest = Manifest(
            editor=found.editor,
            id=found.source.id,
            root=str(found.root),
            path=str(found.root / self.vanished[0].name if 0 in self.vanished else found.source.path),
            modified=int(found.modified * 1000),
            entries=[],
            birth=found.birth,
            checkouts=dict(self.last.manifest.checkouts) if self.last else {},
        )
        return SourceWriter(
            self.load.sink,
            self.ref,
            self.host,
            manifest,
            self.held,
            self.reader.revision,
            forgotten=self.holdings.forgotten,
            find_parent=self._find_parent,
            admit=self._admit,
            admit_new=self._admit_age,
            admit_visit=self._admit_visit if self.load.exclusions.globs else None,
            mend=self.job.mend,
            disk=self.load.disk,
        )

    def _tally(self, derived: Derived, added: bytes) -> Tally:
        held = {row.ref: row.parts for row in self.held}
        gave_parts = any(row.parts != held.get(row.ref, 0) for row in derived.rows)
        reading = Reading(self.found.source.id, self.found.modified, derived.progress, added, gave_parts)
        return tallied(reading, self.job.tally)

    def _publish(self, derived: Derived, archived: Archived, tally: Tally) -> Outcome:
        """Add the session rows that differ from the house's, which makes the rest of their rows count."""
        vanished = {entry.name for entry in self.vanished.values()}
        problems = [
            skip_problem(self.reader.name, self.found.source, skipped, empty=not derived.rows)
            for skipped in derived.progress.skipped
            if skipped.stream not in vanished
        ]
        ended = max((row.ended.timestamp() for row in derived.rows), default=0)
        checkpoint = Checkpoint(
            self.found.signature, problems, in_house=bool(derived.rows), ended=ended, tally=tally
        )
        outcome = Outcome(self.found.key, checkpoint)
        before = {row.ref: row for row in self.held}
        changed = []
        lineage.hold_back(self.load.sink, derived.rows, self.held)
        for row in derived.rows:
            row.gone = False
            if row.ref == self.ref:  # The archive also counts the secrets in lines that were read earlier.
                row.masked = sum(entry.masked for entry in archived.manifest.entries)
            old = before.get(row.ref)
            if row == old:
                continue
            if not (old and _reads_the_same(old, row)):
                outcome.families.add(row.family)
            if row.unlinked or not (old and _has_the_same_lineage(old, row)):
                outcome.to_link.add(row.family)
            outcome.masked += max(row.masked - old.masked, 0) if old else row.masked
            changed.append(row)
        self.load.sink.add_sessions(changed)
        return outcome

    def _companion(self, intake: Intake, name: str) -> bytes | None:
        """Fetch it from the disk, or from the archive once the editor has cleaned it away."""
        if name not in intake.entries:
            fetch = self.found.source.companion
            try:
                data = fetch(name) if fetch else None
            except OSError as error:
                raise SourceError("unreadable", f"{Path(name).name}: {error.strerror}.") from error
            if data is None:
                return self._archived_companion(name)
            intake.add(Entry(name, [], is_file=(self.found.root / name).is_file(), companion=True), [data])
        return intake.open(name).read()

    def _archived_companion(self, name: str) -> bytes | None:
        for entry in self.last.manifest.entries if self.last else ():
            if entry.name == name:
                try:
                    return b"".join(archive.read_entry(self.load.house, self.ref, entry))
                except archive.UnitLost as lost:
                    raise SourceError("vanished", lost.cause) from lost
        return None

    def _find_parent(self, ref: str) -> SessionRow | None:
        if ref in self.holdings.forgotten:
            raise _ParentForgotten(ref)
        copies = session_rows(self.load.house, "ref = {ref:String} AND batch = ''", {"ref": ref})
        if not copies and self.job.may_wait:
            raise _PutOff
        return max(copies, key=lambda row: row.host == self.host, default=None)

    def _admit(self, stamp: Stamp) -> None:
        self._admit_folder(stamp.folder)
        self._admit_folder(stamp.repo)

    def _admit_visit(self, visit: Visit) -> None:
        if self.load.exclusions.cover_visit(visit):
            raise _Excluded(visit.folder)

    def _admit_age(self, ended: datetime) -> None:
        if ended.timestamp() < self.job.kept_since:
            raise _Expired(ended.timestamp())

    def _admit_folder(self, folder: str) -> None:
        if self.load.exclusions.cover(folder):
            raise _Excluded(folder)

    def _fingerprint(self, rows: list[SessionRow], archived: Archived | None) -> str:
        """Digest what a bookmark relies on."""
        sessions = sorted((row.ref, row.segments[-1], row.parts, row.responses) for row in rows)
        state = (self.reader.revision, sessions, archived.written if archived else None)
        return xxh3_64_hexdigest(msgspec.json.encode(state))


def _resumable(bookmark: Bookmark | None) -> Progress | None:
    """Copy a bookmark's progress, since the bookmark is kept if this attempt fails."""
    if bookmark is None:
        return None
    progress = deepcopy(bookmark.progress)
    # A stream with no mark is read whole, so what it skips is counted afresh.
    progress.skipped = [skipped for skipped in progress.skipped if skipped.stream in bookmark.marks]
    return progress


def _has_the_same_lineage(old: SessionRow, new: SessionRow) -> bool:
    """A session's first response may show it to be a fork, and a rewrite may change that response."""
    names = ("segments", "forked_from", "entered", "folders", "ancestors")
    has_first_response = bool(new.responses and not old.responses)
    return not has_first_response and all(getattr(old, name) == getattr(new, name) for name in names)


def _reads_the_same(old: SessionRow, new: SessionRow) -> bool:
    return all(
        getattr(old, name) == getattr(new, name) for name in ("segments", "parts", "responses", "title")
    )
