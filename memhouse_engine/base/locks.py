"""Locks between processes. A wait for one says what it waits for."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from memhouse_engine.base.files import private_folder

QUIET_SECONDS = 1.0
"""Seconds to wait before saying what for."""

waiting = logging.getLogger("memhouse_engine.waiting")
"""Says what is being waited for. The command line, the app and the daemon's log each show it."""
waiting.addHandler(logging.NullHandler())


def file_lock(path: Path) -> FileLock:
    private_folder(path.parent)
    return FileLock(path, mode=0o600)


def acquire(lock: FileLock, holder: Callable[[], str]) -> None:
    """Wait for a lock for as long as it takes. `holder` names the work that has it, as in "a restore"."""
    try:
        lock.acquire(timeout=QUIET_SECONDS)
    except Timeout:
        waiting.warning("Waiting for %s to finish.", holder())
        lock.acquire()


@contextmanager
def locked(path: Path, holder: str) -> Iterator[None]:
    lock = file_lock(path)
    acquire(lock, lambda: holder)
    try:
        yield
    finally:
        lock.release()
