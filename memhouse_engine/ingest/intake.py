"""Reading a source's streams once, masked, and for a log that only grew, just its new lines."""

import io
import json
import stat
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, Protocol

import msgspec

from memhouse_engine.base.compression import zstd
from memhouse_engine.base.grouping import groups
from memhouse_engine.base.problems import SourceError
from memhouse_engine.editors.kit.capture import RECORD_LIMIT
from memhouse_engine.editors.kit.source import File, Stream
from memhouse_engine.editors.kit.store import signature
from memhouse_engine.house.archive import Entry
from memhouse_engine.secrets.shapes import KEY_BLOCK, KEY_BLOCK_BYTES

BLOCK = 2 << 20
IN_MEMORY = 4 << 20
EDGE_BYTES = 16 << 10


class LogMark(msgspec.Struct):
    """How much of a log has been read, and enough to notice that those bytes have changed."""

    signature: str = ""
    offset: int = 0
    crc: int = 0
    edges: int = 0
    verified: int = 0
    """The offset when the whole of it was last compared."""


class Rewritten(Exception):
    """What was read before is no longer the start of the log."""


class Masking(Protocol):
    def mask(self, data: bytes) -> tuple[bytes, int]:
        """Return the masked bytes, and how many secrets they had."""


class Intake:
    """The masked bytes of one source, in memory while they are few and in a nameless file after that."""

    def __init__(self, masker: Masking, scratch: Path) -> None:
        self.masker = masker
        self.entries: dict[str, Entry] = {}
        self.marks: dict[str, LogMark] = {}
        self._spool = tempfile.SpooledTemporaryFile(max_size=IN_MEMORY, dir=str(scratch))  # noqa: SIM115
        self._spans: dict[str, tuple[int, int]] = {}

    def close(self) -> None:
        self._spool.close()

    def add(self, entry: Entry, chunks: Iterable[bytes]) -> None:
        """Keep bytes from anywhere, under `entry.name`."""
        self._add_blocks(entry, whole_lines(chunks))

    def read(self, stream: Stream, mark: LogMark | None = None) -> None:
        """With a `mark`, only the lines after it. Raises `Rewritten` if that would not be the whole story."""
        if not isinstance(stream, File):
            return self.add(Entry(stream.name, []), stream.read())
        entry = Entry(stream.name, [], log=stream.log, is_file=True)
        # Taken before the read, so that a write during it is seen by the next pass.
        current = signature(stream.path)
        if mark and mark.signature == current:
            self.marks[stream.name] = mark
            return self.add(entry, ())
        if not stat.S_ISREG(stream.path.stat().st_mode):  # Opening a pipe would wait for ever.
            raise SourceError("unreadable", "Not an ordinary file.", "Move it out of the store.")
        if stream.path.suffix == ".zst":
            if mark:
                raise Rewritten
            self.marks[stream.name] = LogMark(current)
            return self.add(entry, _expanded(stream.path))
        with stream.path.open("rb", buffering=0) as file:
            if not stream.log:
                return self.add(entry, _chunks(file))
            mark = _confirm(file, mark, current) if mark else LogMark()
            whole = mark.offset == 0
            self._add_blocks(entry, _finished_lines(file, mark))
            mark.signature = current
            mark.edges = _edges(file, mark.offset)
            mark.verified = mark.offset if whole else mark.verified
            self.marks[stream.name] = mark
            return None

    def mask_again(self, masker: Masking) -> bool:
        """Apply further masks to all that was read, and return whether they changed any of it."""
        has_changed = False
        for name, entry in self.entries.items():
            if any(masker.mask(block)[0] != block for block in whole_lines(_chunks(self.open(name)))):
                self._add_blocks(entry, whole_lines(_chunks(self.open(name))), masker)
                has_changed = True
        return has_changed

    def open(self, name: str) -> IO[bytes]:
        start, end = self._spans[name]
        if end - start > IN_MEMORY:
            return io.BufferedReader(_Slice(self._spool, start, end), 1 << 20)
        return io.BytesIO(self.tail(name, end - start))

    def tail(self, name: str, size: int) -> bytes:
        """Return a stream's last `size` bytes, or all if it has fewer."""
        start, end = self._spans[name]
        start = max(start, end - size)
        self._spool.seek(start)
        return self._spool.read(end - start)

    def openers(self) -> dict[str, Callable[[], IO[bytes]]]:
        """The streams of a `Capture`."""
        return {name: partial(self.open, name) for name, entry in self.entries.items() if not entry.companion}

    def _add_blocks(self, entry: Entry, blocks: Iterable[bytes], masker: Masking | None = None) -> None:
        start = end = self._spool.seek(0, io.SEEK_END)
        for block in blocks:
            masked, count = (masker or self.masker).mask(block)
            entry.masked += count
            self._spool.seek(end)  # The blocks may have been read from the spool.
            end += self._spool.write(masked)
        self.entries[entry.name] = entry
        self._spans[entry.name] = (start, end)


class _Slice(io.RawIOBase):
    def __init__(self, file: IO[bytes], start: int, end: int) -> None:
        self._file = file
        self._start = start
        self._end = end
        self._at = start

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + {io.SEEK_SET: self._start, io.SEEK_CUR: self._at, io.SEEK_END: self._end}[whence]
        return self._at - self._start

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._at)
        data = self._file.read(min(len(buffer), self._end - self._at))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


def _chunks(file: IO[bytes] | io.BufferedIOBase) -> Iterator[bytes]:
    return iter(partial(file.read, BLOCK), b"")


def _expanded(path: Path) -> Iterator[bytes]:
    try:
        with zstd.open(path) as file:
            yield from _chunks(file)
    except (zstd.ZstdError, EOFError) as error:
        raise SourceError("malformed", f"Not a whole zstd file ({error}).") from error


def whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, in blocks that split no secret. Only the last may lack its line end."""
    pending = b""
    for some in groups(chunks, BLOCK, size=len, room=BLOCK - 1):
        searched = len(pending)
        pending = b"".join([pending, *some] if pending else some)
        if len(pending) < BLOCK:
            continue
        cut = pending.rfind(b"\n", searched) + 1
        if (key := pending.rfind(KEY_BLOCK, max(cut - KEY_BLOCK_BYTES, 0), cut)) >= 0:
            cut = pending.rfind(b"\n", 0, key) + 1
        if not cut and len(pending) > RECORD_LIMIT + BLOCK:
            cut = pending.rfind(b" ", -BLOCK) + 1 or len(pending)
        if cut:
            yield pending[:cut]
            pending = pending[cut:]
    if pending:
        yield pending


def _finished_lines(file: IO[bytes], mark: LogMark) -> Iterator[bytes]:
    """The blocks after `mark`, moving it. A last line with no line end counts once it is whole JSON."""
    file.seek(mark.offset)
    for block in whole_lines(_chunks(file)):
        cut = block.rfind(b"\n") + 1
        if 0 < len(block) - cut <= RECORD_LIMIT and not _is_finished(block[cut:]):
            block = block[:cut]
        mark.offset += len(block)
        mark.crc = zlib.crc32(block, mark.crc)
        yield block


def _is_finished(line: bytes) -> bool:
    """Return whether waiting would be in vain: it is one record, or it goes on after one and can never be."""
    text = line.decode("utf-8-sig", "replace").strip()
    if not text.endswith(("}", "]")) or not text.startswith(("{", "[")):
        return False
    try:
        json.JSONDecoder(strict=False).raw_decode(text)
    except (ValueError, RecursionError):
        return False
    return True


def _confirm(file: IO[bytes], mark: LogMark, current: str) -> LogMark:
    """Comparing all of a large log at each new line would cost its size, so usually only its edges are.

    It is compared whole when it is small, was replaced, changed without growing, or has grown by a quarter.
    """
    (inode, size, *_), (old_inode, old_size, *_) = current.split(":"), mark.signature.split(":")
    if int(size) < mark.offset or _edges(file, mark.offset) != mark.edges:
        raise Rewritten
    grew = inode == old_inode and int(size) > int(old_size)
    if grew and BLOCK < mark.offset < mark.verified * 1.25:
        return msgspec.structs.replace(mark)
    file.seek(0)
    crc = 0
    for start in range(0, mark.offset, BLOCK):
        crc = zlib.crc32(file.read(min(BLOCK, mark.offset - start)), crc)
    if crc != mark.crc:
        raise Rewritten
    return msgspec.structs.replace(mark, verified=mark.offset)


def _edges(file: IO[bytes], offset: int) -> int:
    crc = 0
    size = min(EDGE_BYTES, offset)
    for start in (0, offset - size):
        file.seek(start)
        crc = zlib.crc32(file.read(size), crc)
    return crc
