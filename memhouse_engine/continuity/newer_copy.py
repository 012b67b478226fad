"""Finding a copy of a session that has messages which this machine's lacks."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from memhouse_engine.continuity import transcript_merge
from memhouse_engine.continuity.staged_files import Files, StagedFiles, archived_files
from memhouse_engine.continuity.transcript_merge import Standing
from memhouse_engine.editors.kit.layout import StoreProject
from memhouse_engine.house import archive, schema
from memhouse_engine.house.house import House
from memhouse_engine.house.segments import live_rows
from memhouse_engine.query.export import originals
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.session import Session


@dataclass(frozen=True)
class NewerCopy:
    where: str
    """As in "the copy on laptop-1a2b"."""
    standing: Standing
    files: Files
    was_cut: bool = False
    """It is what the session was before it was cut short, which an editor also does to rewind."""

    @property
    def summary(self) -> str:
        if self.standing == "behind":
            return f"the copy {self.where} is longer"
        return f"it has diverged from the copy {self.where}"

    @property
    def explanation(self) -> str:
        if self.was_cut:
            return f"The file was cut short: it is only the beginning of the longer copy {self.where}."
        if self.standing == "behind":
            return f"This machine's file is behind: it is only the beginning of the longer copy {self.where}."
        return f"This machine's file and the copy {self.where} have diverged: each went on without the other."


@dataclass(frozen=True)
class ShippedCopies:
    """The copies that the member's machines have shipped of one session."""

    house: House
    catalog: Catalog
    session: Session
    project: StoreProject

    def longest(self) -> Files:
        return next(files for _, files in self._archived() if files)

    def newer_than(self, ours: StagedFiles) -> NewerCopy | None:
        """Find the longest copy that the files which the editor would open here do not contain."""
        for copy, files in self._archived():
            if copy.host == self.catalog.host:
                newer = NewerCopy("in another project here", ours.standing(ours.own), ours.own)
            else:
                standing = ours.standing(files)
                if standing == "diverged":
                    standing = self._by_messages(ours, copy)
                newer = NewerCopy(f"on {copy.host}", standing, files)
            if newer.standing in ("behind", "diverged"):
                return newer
        return None

    def before_cut(self, files: Files) -> NewerCopy | None:
        """Find the longest earlier version of a transcript that begins with all of this one."""
        transcript = next((file for file in files.values() if file.is_transcript), None)
        if not (transcript and transcript.entry.log):
            return None
        where = "source = {source:String} AND batch = ''"
        history = archive.generations(self.house, where, {"source": self.session.source}, latest=False)
        for earlier in sorted(history, key=lambda each: -each.manifest.entries[0].size):
            entry = earlier.manifest.entries[0]
            if entry.size <= transcript.entry.size:
                break
            lines = transcript_merge.lines_of(archive.read_entry(self.house, earlier.source, entry))
            with suppress(archive.UnitLost):
                if transcript_merge.standing(transcript.lines(), lines) == "behind":
                    longer = archived_files(self.house, earlier, self.project)
                    return NewerCopy("in an earlier version", "behind", longer, was_cut=True)
        return None

    def _archived(self) -> Iterator[tuple[Session, Files]]:
        for copy in self.catalog.copies_of[self.session.owner, self.session.ref]:
            if copy.origin == "ship":
                yield copy, archived_files(self.house, originals(self.house, copy), self.project)

    def _by_messages(self, ours: StagedFiles, other: Session) -> Standing:
        """Compare two copies by their messages alone.

        An editor that is only opened and closed adds records of its own, and some write their file anew.
        """
        local = self.catalog.local_copy(self.session)
        if not local:
            return "diverged"
        our_parts = self._digests(local)
        their_parts = self._digests(other)
        if our_parts[: len(their_parts)] == their_parts:
            return "ahead"
        if their_parts[: len(our_parts)] != our_parts:
            return "diverged"
        shipped = archived_files(self.house, originals(self.house, local), self.project)
        return "behind" if ours.standing(shipped) == "same" else "diverged"

    def _digests(self, copy: Session) -> list[int]:
        table = self.house.table(schema.PARTS)
        sql = f"SELECT digest FROM {table} FINAL WHERE {live_rows(copy.live)} ORDER BY seq"
        return self.house.client.column(int, sql)
