"""Listing a store: the sources that it holds now."""

import time
from collections import ChainMap
from collections.abc import Callable, Iterable, MutableMapping
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_hexdigest

from memhouse_engine.base.parallel import on_daemon_thread
from memhouse_engine.base.problems import Problem
from memhouse_engine.editors import editor
from memhouse_engine.editors.kit.editor import Editor
from memhouse_engine.editors.kit.source import File, Source
from memhouse_engine.editors.kit.store import Machine, Store, refuse_special
from memhouse_engine.editors.kit.values import whole
from memhouse_engine.ingest.failures import source_problem

EXTRACT_BYTES = 256 << 10
"""A guess at the size of one session in a database, of which only the whole size is known."""
STALL_SECONDS = 5.0
"""A listing that makes no progress for this long is left behind."""
_IDLE_CPU_SHARE = 0.02
_FAILURES = ("unreadable", "malformed", "too_large", "bug")
"""The kinds of problem with which a listing leaves a source out."""


@dataclass(slots=True)
class Found:
    """A source, with what `stat` says about it."""

    editor: str
    root: Path
    source: Source
    signature: str = ""
    size: int = 0
    modified: float = 0
    assigned_birth: str = ""
    """What tells it from another session with its id, if its reader gives no birth."""
    is_namesake: bool = False
    """Another session on this machine has its id, and a better claim to the plain ref."""

    @property
    def birth(self) -> str:
        return self.source.birth or self.assigned_birth

    @property
    def key(self) -> str:
        return source_key(self.editor, self.source.id, self.birth)

    @property
    def plain_ref(self) -> str:
        return f"{self.editor}:{self.source.id}"

    @property
    def suffixed_ref(self) -> str:
        return suffixed(self.plain_ref, self.birth)

    @property
    def is_log(self) -> bool:
        first = self.source.streams[0]
        return isinstance(first, File) and first.log

    def refresh(self) -> None:
        """Look at its files again."""
        marks: list[object] = [editor(self.editor).revision]
        self.size = 0
        self.modified = 0
        for stream in self.source.streams:
            try:
                stat = stream.path.stat()
            except OSError as error:
                marks.append((stream.name, error.errno))
                continue
            if isinstance(stream, File):
                marks.append(
                    (str(stream.path), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
                )
                self.size += stat.st_size
                self.modified = max(self.modified, stat.st_mtime)
            else:
                marks.append((stream.name, stream.version))
                self.size += min(stat.st_size, EXTRACT_BYTES)
                if stream.modified or stream is self.source.streams[0]:
                    self.modified = max(self.modified, stream.modified or stat.st_mtime)
        self.signature = xxh3_64_hexdigest(repr(marks).encode())


def suffixed(ref: str, birth: str) -> str:
    """Return the ref of a session whose id another session has too."""
    return f"{ref}~{xxh3_64_hexdigest(birth.encode())[:6]}"


def source_key(editor: str, id: str, birth: str) -> str:
    return f"{editor}:{id}@{birth}"


@dataclass
class Listing:
    """What one store held when it was last scanned."""

    editor: str
    root: Path
    exists: bool = False
    found: list[Found] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    consulted: set[Path] = field(default_factory=set)
    """The files that were read to make it."""
    folders: set[str] = field(default_factory=set)
    matched: set[str] = field(default_factory=set)
    """The folders that the reader looked in, and the paths that it picked there."""
    seconds: float = 0
    """The processor time that it took."""

    def files(self) -> set[Path]:
        """Return every file that its sources depend on."""
        return self.consulted | {stream.path for found in self.found for stream in found.source.streams}


def scan(
    reader: Editor,
    root: Path,
    machine: Machine,
    memos: MutableMapping[str, tuple[str, bytes]],
    home: Path | None = None,
) -> Listing:
    """List a store's sources. Whatever goes wrong becomes a problem, and a bug is also logged in `home`.

    Opening a store can block for good, as when macOS waits for consent, so this runs on a thread.
    """
    if root in _stalled and not _stalled[root].done():
        return _stalled_listing(reader, root)
    if _is_missing(root):  # As most are, and they are not worth a thread each.
        return Listing(reader.name, root)
    new_memos: dict[str, tuple[str, bytes]] = {}
    store = Store(reader.name, root, machine, ChainMap(new_memos, memos))
    if home:
        store.on_bug = lambda error, path: source_problem(error, reader.name, path, home)
    listing = Listing(
        reader.name, root, consulted=store.consulted, folders=store.folders, matched=store.matched
    )
    finished = on_daemon_thread(lambda: _list_sources(reader, store, listing))
    if not _wait_while_active(finished, lambda: store.steps + len(listing.found)):
        _stalled[root] = finished
        return _stalled_listing(reader, root)
    finished.result()
    memos.update(new_memos)
    return listing


_stalled: dict[Path, Future[None]] = {}
"""By root, the listings that were left behind. None is started again until it has ended."""


def _is_missing(root: Path) -> bool:
    try:
        root.lstat()
    except (OSError, ValueError) as error:
        return isinstance(error, FileNotFoundError)
    return False


def _wait_while_active(work: Future[None], progress: Callable[[], int]) -> bool:
    """Wait for as long as the work advances or uses the processor, and return whether it ended."""
    while True:
        steps = progress()
        cpu = time.process_time()
        if wait([work], STALL_SECONDS).done:
            return True
        if progress() == steps and time.process_time() - cpu < STALL_SECONDS * _IDLE_CPU_SHARE:
            return False


def _stalled_listing(reader: Editor, root: Path) -> Listing:
    remedy = "If macOS asks for access to another app's data, allow it. If it is on a drive, reconnect that."
    problem = Problem(reader.name, str(root), "busy", "Opening this store hangs.", remedy, failed=True)
    return Listing(reader.name, root, problems=[problem])


def _list_sources(reader: Editor, store: Store, listing: Listing) -> None:
    started = time.thread_time()
    with store.guard(store.root):
        listing.exists = store.root.exists()
        for source in reader.sources(store) if listing.exists else ():
            if readable := _readable_part(source, store):
                found = Found(reader.name, store.root, readable)
                found.refresh()
                listing.found.append(found)
    listing.problems = [
        msgspec.structs.replace(problem, failed=problem.kind in _FAILURES) for problem in store.problems
    ]
    listing.seconds = time.thread_time() - started


def _readable_part(source: Source, store: Store) -> Source | None:
    """Leave out, and report, what can never be read. A pipe among its other files does not cost a session."""
    for stream in source.streams:
        if (name := whole(str(stream.path))) != str(stream.path):
            store.report(Path(name), "unreadable", "Its name is not UTF-8.", "Rename it.")
            return None
    streams = [source.streams[0]]
    for stream in source.streams[1:]:
        with store.guard(stream.path):
            if isinstance(stream, File):
                refuse_special(stream.path)
            streams.append(stream)
    return source if len(streams) == len(source.streams) else replace(source, streams=tuple(streams))


def best_copies(listings: Iterable[Listing]) -> dict[str, Found]:
    """Choose one source for each session, though it may lie in several roots or have been copied."""
    best: dict[str, Found] = {}
    for listing in listings:
        for found in listing.found:
            known = best.setdefault(found.key, found)
            if known is not found and _Preference.of(found) > _Preference.of(known):
                best[found.key] = found
    return best


def by_preference(copies: Iterable[Found]) -> list[Found]:
    """Sort sources with one id, first the one that would be shipped if all were one session."""
    return sorted(copies, key=_Preference.of, reverse=True)


class _Preference(NamedTuple):
    rank: int
    log_size: int
    modified: float

    @classmethod
    def of(cls, found: Found) -> "_Preference":
        return cls(found.source.rank, found.size if found.is_log else 0, found.modified)
