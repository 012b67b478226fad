"""One source's way into the house, whether its bytes come from an editor, an export or the archive."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import msgspec

from memhouse_engine.base.own_output import Quotation
from memhouse_engine.editors.kit.capture import Capture, Progress
from memhouse_engine.editors.kit.source import Extract, Stream
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.house.archive import Archived
from memhouse_engine.house.rows import SessionRow
from memhouse_engine.ingest.archive_writer import ArchiveWriter
from memhouse_engine.ingest.derive import Restamp, SourceWriter
from memhouse_engine.ingest.failures import reading_odd_data
from memhouse_engine.ingest.intake import Intake, LogMark, Rewritten
from memhouse_engine.ingest.mask import Masker
from memhouse_engine.ingest.session_masker import SessionMasker
from memhouse_engine.secrets.known import Values

Fetch = Callable[[str], bytes | None]
"""Gives the bytes of a file that a transcript names, or None if there is no such file."""


@dataclass
class Derived:
    rows: list[SessionRow]
    """The rows of the source's sessions. They are not written yet, and all their other rows are."""
    progress: Progress


class _Remasked(Exception):
    """The reader met a secret that other bytes, which it has read already, may hold too."""


class Ingestion:
    """Put a source's bytes into `intake`, `derive` and `archive` them, and then add the session rows."""

    def __init__(
        self,
        writer: SourceWriter,
        reader: Callable[[Capture], None],
        masker: Masker,
        last: Archived | None = None,
    ) -> None:
        """`last` is what the archive has of this copy of the source already."""
        self.writer = writer
        self.last = last
        self.masker = SessionMasker(masker, writer.manifest.id)
        self.intake = Intake(self.masker, writer.sink.house.settings.home)
        self.inherit: Callable[[str], Values] = lambda _: {}
        """Gives the secrets of the family of the parent with this id."""
        self.wrote_unmasked = False
        """Rows were written early, before a secret that they may hold was known."""
        self._reader = reader
        self._forgotten = masker.forgotten
        self._quotations: list[Quotation] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.intake.close()

    def read(self, stream: Stream, mark: LogMark | None = None) -> None:
        """Add one stream of an editor's store. With a `mark`, only the lines after it are read."""
        if isinstance(stream, Extract):
            stream = replace(stream, read=partial(_extracted, stream.read))
        self.intake.read(stream, mark)

    def derive(self, fetch: Fetch | None = None, resume: Progress | None = None) -> Derived:
        """Run the reader, and write all but the session rows.

        With `resume`, the intake holds only what was appended since then. If that turns out not to be
        enough, `Rewritten` is raised.
        """
        writer = self.writer
        unused = replace(writer)
        is_restamped = False
        self._mask_known_secrets()
        while True:
            try:
                return self._derive_with(writer, fetch, resume)
            except (Restamp, _Remasked) as reason:
                if resume:
                    raise Rewritten from reason
                if isinstance(reason, Restamp):
                    if is_restamped:
                        raise
                    is_restamped = True
                    unused.stamp = reason.stamp
                writer = replace(unused)

    def archive(self, appended: Collection[str] = (), lost: Collection[str] = ()) -> Archived:
        """Keep the intake's bytes, less what they quote of forgotten sessions.

        `appended` names the streams of which it holds only the new lines, and `lost` has the hashes of units
        that the archive lists but does not hold intact.
        """
        if self._forgotten.blocks:
            self.intake.mask_again(self._forgotten.masker(self._quotations, [self.writer.manifest.path]))
        writer = self.writer
        archive = ArchiveWriter(writer.sink, writer.ref, writer.host, writer.batch, self.last, lost)
        entries = [
            archive.store(entry, self.intake.open(name), appended=name in appended)
            for name, entry in self.intake.entries.items()
        ]
        # A companion that this derive did not ask for may belong to lines that an earlier one read.
        entries += [
            entry
            for name, entry in archive.before.items()
            if entry.companion and name not in self.intake.entries
        ]
        return archive.finish(msgspec.structs.replace(writer.manifest, entries=entries))

    def _derive_with(self, writer: SourceWriter, fetch: Fetch | None, resume: Progress | None) -> Derived:
        capture = Capture(
            writer.manifest.id,
            self.intake.openers(),
            fetch or self._companion_in_intake,
            resume or Progress(),
        )
        rows = writer.write(self._run_reader, capture)
        self._quotations = capture.quotations
        for row in rows:
            row.masked = self._masked_count() if row.ref == writer.ref else 0
        return Derived(rows, capture.finish())

    def _run_reader(self, capture: Capture) -> None:
        """Raises `_Remasked` if the rows must be derived again. None is written once that is likely."""
        write = capture.drain
        assert write
        has_written = False
        has_discarded = False

        def drain(transcript: Transcript) -> None:
            nonlocal has_written, has_discarded
            self._watch(capture, transcript)
            if self.masker.is_current:
                has_written = True
                write(transcript)
            else:
                has_discarded = True
                transcript.parts.clear()
                transcript.usages.clear()

        capture.drain = drain
        with reading_odd_data():
            self._reader(capture)
        for transcript in list(capture.transcripts.values()):
            self._watch(capture, transcript)
        if self._mask_known_secrets() or has_discarded:
            self.wrote_unmasked |= has_written
            raise _Remasked

    def _watch(self, capture: Capture, transcript: Transcript) -> None:
        self.masker.watch(transcript)
        own = capture.progress.sessions.get(capture.id)
        if own and own.parent:
            self.masker.inherited.update(self.inherit(own.parent))

    def _mask_known_secrets(self) -> bool:
        """Mask the values that were learned since the last call, and return whether any stood bare."""
        if self.masker.is_current:
            return False
        self.masker.update()
        return self.intake.mask_again(self.masker.known)

    def _companion_in_intake(self, name: str) -> bytes | None:
        return self.intake.open(name).read() if name in self.intake.entries else None

    def _masked_count(self) -> int:
        return sum(entry.masked for entry in self.intake.entries.values())


def _extracted(read: Callable[[], Iterable[bytes]]) -> Iterator[bytes]:
    """Guard only the reader's own code, so that a fault of the masker is not blamed on the data."""
    with reading_odd_data():
        yield from read()
