"""Telling whether two sources with one id hold the same session."""

import io
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from xxhash import xxh3_64_intdigest

from memhouse_engine.base.compression import zstd
from memhouse_engine.editors import editor
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.editors.kit.source import File, Stream
from memhouse_engine.editors.kit.store import refuse_special
from memhouse_engine.editors.kit.transcript import Transcript
from memhouse_engine.ingest.blocks import OPENING_CHARACTERS, OPENING_PARTS
from memhouse_engine.ship.stores import Found

_BLOCK = 1 << 20


class Line(NamedTuple):
    """How one part of a session starts."""

    text: str
    ts: int | None

    def is_like(self, other: "Line") -> bool:
        return self.text == other.text and (self.ts == other.ts or None in (self.ts, other.ts))


@dataclass
class Outline:
    """A source's own session in brief, without its subagents."""

    digests: list[int] = field(default_factory=list)
    """One for each part."""
    opening: list[Line] = field(default_factory=list)
    """The first few parts, unmasked."""

    def take(self, transcript: Transcript) -> None:
        # Whoever moves a project may replace its old path in the transcripts.
        folder = str(transcript.facts.folder or "")
        for part in transcript.parts:
            text = part.text.replace(folder, "") if folder else part.text
            self.digests.append(xxh3_64_intdigest(text.encode(errors="replace"), part.ts or 0))
            if len(self.opening) < OPENING_PARTS:
                self.opening.append(Line(part.text[: 4 * OPENING_CHARACTERS], part.ts))


def outline_of(found: Found) -> Outline:
    """Read a source through, keeping no more of it than its outline."""
    source = found.source
    outline = Outline()

    def drain(transcript: Transcript) -> None:
        if transcript.facts.id == source.id:
            outline.take(transcript)
        transcript.parts.clear()
        transcript.usages.clear()

    drain(derive_in_memory(found, drain).session())
    return outline


def derive_in_memory(found: Found, drain: Callable[[Transcript], None] | None = None) -> Capture:
    """Run a source's reader straight on the editor's store. Nothing is masked or archived."""
    with ExitStack() as files:

        def opened(stream: Stream) -> IO[bytes]:
            return files.enter_context(_open(stream))

        streams = {stream.name: partial(opened, stream) for stream in found.source.streams}
        capture = Capture(found.source.id, streams, drain=drain)
        editor(found.editor).derive(capture)
    return capture


def same_session(one: Found, other: Found) -> bool:
    """Return whether they are copies of one session, one of which may have gone further than the other."""
    # A reader ranks the formats that one session may be kept in, and those need not give the same parts.
    if one.source.rank != other.source.rank or not same_format(one.source.path, other.source.path):
        return True
    if one.is_log and other.is_log and _one_starts_the_other(one.source.path, other.source.path):
        return True
    pairs: Iterable[tuple[int, int]] = zip(outline_of(one).digests, outline_of(other).digests, strict=False)
    # Logs only grow, so two that part ways have both been continued. A document may just have been edited.
    if not one.is_log:
        pairs = list(pairs)[:1]
    return all(ours == theirs for ours, theirs in pairs)


def same_format(one: Path, other: Path) -> bool:
    return Path(one.name.removesuffix(".zst")).suffix == Path(other.name.removesuffix(".zst")).suffix


def _one_starts_the_other(one: Path, other: Path) -> bool:
    """Compare bytes, which settles the usual case without parsing anything."""
    with _open_file(one) as ours, _open_file(other) as theirs:
        while True:
            shorter, longer = sorted((ours.read(_BLOCK), theirs.read(_BLOCK)), key=len)
            if len(shorter) < _BLOCK or shorter != longer:
                return len(shorter) < _BLOCK and longer.startswith(shorter)


def _open(stream: Stream) -> IO[bytes]:
    return _open_file(stream.path) if isinstance(stream, File) else io.BytesIO(b"".join(stream.read()))


def _open_file(path: Path) -> IO[bytes]:
    refuse_special(path)
    return io.BufferedReader(zstd.ZstdFile(path)) if path.suffix == ".zst" else path.open("rb")
