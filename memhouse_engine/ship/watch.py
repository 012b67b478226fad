"""Watching the stores, and turning changed paths into the sources and stores to look at."""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from watchfiles import watch

from memhouse_engine.editors.kit.source import File
from memhouse_engine.ship.roots import StoreId
from memhouse_engine.ship.shipper import Shipper
from memhouse_engine.ship.stores import Listing

log = logging.getLogger(__name__)

TICK_MS = 500
POLL_SECONDS = 3.0
RETRY_SECONDS = 5.0
BUSY_SECONDS = 10.0
# The share of a core that listing a store again may take, so a larger store waits longer between listings.
SESSION_CHANGE_CPU = 0.2  # After a change among its sessions, which is likely a new one.
OTHER_CHANGE_CPU = 0.01  # After a change elsewhere in it, such as a log or a cache.


def changes(paths: Iterable[Path]) -> Generator[set[Path]]:
    """Return the paths that changed in these folders and files, at least once a tick.

    Watching has begun by the first.
    """
    # Some systems name a change by its real path, so all are watched by that and renamed here.
    names: dict[Path, list[Path]] = defaultdict(list)
    for watched in inodes(paths):
        names[watched.resolve()].append(watched)
    # Told to skip unreadable folders, the library also keeps quiet about the limit on inotify watches.
    for skip_failures in (False, True) if names else ():
        try:
            for batch in watch(
                *names,
                watch_filter=None,
                debounce=TICK_MS,
                step=100,
                rust_timeout=TICK_MS,
                yield_on_timeout=True,
                force_polling=False,
                ignore_permission_denied=skip_failures,
            ):
                yield {name for _, path in batch for name in _aliases(Path(path), names)}
        except (OSError, RuntimeError) as error:
            log.warning(
                "Cannot watch every folder (%s). Recent sessions are polled; others wait for a sweep.", error
            )
    while True:
        yield set()
        time.sleep(TICK_MS / 1000)


def _aliases(path: Path, names: dict[Path, list[Path]]) -> Iterator[Path]:
    """Return a changed path's real name, and what it is called through each watched link.

    Linux names a folder by whichever way to it was watched last, which may be round a loop of links.
    """
    real = Path(os.path.realpath(path.parent), path.name)
    yield from (path, real)
    for folder in (real, *real.parents):
        for alias in names.get(folder, ()):
            yield alias / real.relative_to(folder)


class Poller:
    """Polls the recently active paths, for the changes that a watch misses.

    macOS reports nothing while a writer keeps its file open, Linux limits the number of watches, and WSL
    reports nothing that Windows writes.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._next_poll = 0.0
        self._stamps: dict[Path, object] = {}

    def follow(self, paths: Iterable[Path]) -> None:
        """Poll these from now on. A new one is reported once, since it may have changed a moment ago."""
        self._stamps = {path: self._stamps.get(path) for path in paths}

    def add_polled(self, reported: set[Path]) -> set[Path]:
        """Add to what the watch has reported whatever else has changed, if it is time to poll."""
        due = reported & self._stamps.keys()
        if self._clock() >= self._next_poll:
            self._next_poll = self._clock() + POLL_SECONDS
            due = set(self._stamps)
        stamps = {path: _stamp(path) for path in due}
        changed = {path for path, stamp in stamps.items() if stamp != self._stamps[path]}
        self._stamps |= stamps
        return reported | changed


def _stamp(path: Path) -> object:
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


class LinkFinder:
    """The links inside stores that lead to sources. A watch on a store does not see through all of them."""

    def __init__(self) -> None:
        self.found: set[Path] = set()
        self._seen: set[Path] = set()

    def look(self, listings: Iterable[Listing]) -> bool:
        """Find the links on the way to these listings' files, and return whether any is new."""
        before = len(self.found)
        for listing in listings:
            for file in listing.files():
                if not file.is_relative_to(listing.root):
                    if file.name.endswith("-wal"):  # It lies beside a database that is linked into the store.
                        self.found.add(file)
                    continue
                for path in (file, *file.parents):
                    if path == listing.root or path in self._seen:
                        break
                    self._seen.add(path)
                    if os.path.islink(path):  # noqa: PTH114 (`Path.is_symlink` can raise)
                        self.found.add(path)
        return len(self.found) > before


def inodes(paths: Iterable[Path]) -> dict[Path, int]:
    """Return those that exist, each with its inode: one that is made or replaced needs a new watch."""
    found = {}
    for path in paths:
        with suppress(OSError):
            found[path] = path.stat().st_ino
    return found


class Backlog:
    """What has changed and is not shipped yet."""

    def __init__(self, shipper: Shipper, clock: Callable[[], float] = time.monotonic) -> None:
        self.shipper = shipper
        self.clock = clock
        self._sources: set[str] = set()
        """The keys of the sources whose files have changed."""
        self._unknown_paths: dict[StoreId, set[Path]] = {}
        """Changed paths that belong to no known source."""
        self._among_sessions: set[StoreId] = set()
        """The stores in which such a path lies among the sessions."""
        self._irrelevant: set[Path] = set()
        self._listed: dict[StoreId, float] = {}
        self._next_retry = 0.0
        self._index()

    def note(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if path in self._files and os.path.exists(path):  # noqa: PTH110 (`Path.exists` can raise)
                self._sources.add(self._files[path])
            elif path not in self._irrelevant and not path.name.endswith("-shm"):
                for store, listing in self.shipper.listings.items():
                    if listing.exists and (path.is_relative_to(listing.root) or path in listing.consulted):
                        self._unknown_paths.setdefault(store, set()).add(path)
                        if (
                            path in listing.consulted
                            or _top_folder(listing.root, path) in self._session_folders[store]
                        ):
                            self._among_sessions.add(store)

    def work(self) -> tuple[list[StoreId], set[str]]:
        """Return the stores to list again now, and the sources to look at."""
        now = self.clock()
        if now >= self._next_retry:
            self._sources |= self.shipper.retries()
            self._next_retry = now + RETRY_SECONDS
        stores = [
            store
            for store, listing in self.shipper.listings.items()
            if now - self._listed.get(store, -1e9) > self._pause(store, listing)
        ]
        return stores, set(self._sources)

    def done(self, stores: Collection[StoreId]) -> None:
        self._sources.clear()
        if stores:
            self._index()
        for store in stores:
            self._listed[store] = self.clock()
            self._among_sessions.discard(store)
            listing = self.shipper.listings[store]
            # An editor's logs and caches change all the time; once seen not to matter, they are ignored.
            unread = self._unknown_paths.pop(store, set()) - listing.files()
            self._irrelevant.update(filter(os.path.isfile, unread))

    def _pause(self, store: StoreId, listing: Listing) -> float:
        if any(problem.kind == "busy" for problem in listing.problems):
            return max(BUSY_SECONDS, listing.seconds / SESSION_CHANGE_CPU)
        if store in self._unknown_paths:
            return listing.seconds / (
                SESSION_CHANGE_CPU if store in self._among_sessions else OTHER_CHANGE_CPU
            )
        return float("inf")

    def _index(self) -> None:
        self._files = {
            stream.path: key
            for key, found in self.shipper.sources.items()
            for stream in found.source.streams
            if isinstance(stream, File)
        }
        self._session_folders = {
            store: {_top_folder(listing.root, found.source.streams[0].path) for found in listing.found}
            for store, listing in self.shipper.listings.items()
        }


def _top_folder(root: Path, path: Path) -> tuple[str, ...]:
    """Return the folder directly under `root` that holds `path`, such as Claude Code's `projects`."""
    return path.parts[len(root.parts) : -1][:1]
