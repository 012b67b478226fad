"""The roles that one process of a home holds at a time, such as its daemon."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from memhouse_engine.base.files import load_state, save_state
from memhouse_engine.base.home import WARM_FOLDER
from memhouse_engine.base.locks import acquire, file_lock
from memhouse_engine.base.processes import wait_until
from memhouse_engine.errors import MemhouseError

SHIPPING = "a ship"
"""What an ordinary pass tells those who wait for it that it is doing."""


class AlreadyRunning(MemhouseError):
    pass


@dataclass(frozen=True)
class Singleton:
    """A lock file with a pid file. The system frees the lock however its holder dies, so no pid is stale."""

    folder: Path
    name: str

    @contextmanager
    def hold(self, wait: float = 1.0, doing: str = "") -> Iterator[None]:
        """Take the role, waiting that many seconds for it, or forever if `wait` is negative.

        `doing` names the work to those who have to wait, as in "a restore". A thread never waits for
        itself: if it holds the role already, it just goes on.
        """
        held = _Holder(self, threading.get_ident())
        if wait < 0 and held in _held:
            yield
            return
        lock = self._acquire(wait)
        _held.add(held)
        try:
            self._announce(doing)
            yield
        finally:
            _held.remove(held)
            self._doing_file.unlink(missing_ok=True)
            self._pid_file.unlink(missing_ok=True)
            lock.release()

    def _announce(self, doing: str) -> None:
        """Say who holds the role, on a full disk too: a daemon must wait it out, and `forget` may cure it."""
        self._pid_file.unlink(missing_ok=True)
        self._doing_file.unlink(missing_ok=True)
        with suppress(OSError):
            self._pid_file.symlink_to(str(os.getpid()))  # A link needs no room, and a file takes its place.
        with suppress(OSError):
            os.utime(self._lock_file)
            save_state(self._pid_file, os.getpid())
            if doing:
                save_state(self._doing_file, doing)

    def _acquire(self, wait: float) -> FileLock:
        lock = self._lock()
        if wait < 0:
            acquire(lock, lambda: self._with_pid(self.doing() or f"another {self.name}"))
            return lock
        try:
            lock.acquire(timeout=wait)
        except Timeout:
            raise AlreadyRunning(self._with_pid(f"The {self.name} is already running") + ".") from None
        return lock

    def _with_pid(self, words: str) -> str:
        pid = self.pid()
        return f"{words} (process {pid})" if pid else words

    def pid(self) -> int | None:
        """Return the process that holds the role now."""
        if not os.path.lexists(self._pid_file):
            return None
        try:
            with self._lock().acquire(timeout=0):
                self._pid_file.unlink(missing_ok=True)
                return None
        except Timeout:
            with suppress(OSError):
                return int(self._pid_file.readlink().name)
            return load_state(self._pid_file, int)

    def doing(self) -> str:
        """Name the work that holds the role now, as in "a restore". It is empty if the role is free."""
        if not self.pid():
            return ""
        return load_state(self._doing_file, str) or f"another {self.name}"

    def lock_identity(self) -> int | None:
        """Return the lock file's inode. While the role is held, it changes only if the file is removed."""
        with suppress(OSError):
            return self._lock_file.stat().st_ino
        return None

    def taken_at(self) -> int:
        """Return a number that changes each time that the role is taken."""
        with suppress(FileNotFoundError):
            return self._lock_file.stat().st_mtime_ns
        return 0

    def stop(self, patience: float = 20.0) -> bool:
        """End the holder and wait for it. Say whether there was one."""
        pid = self.pid()
        if pid is None:
            return False
        for how in (signal.SIGTERM, getattr(signal, "SIGKILL", signal.SIGTERM)):
            with suppress(ProcessLookupError):
                os.kill(pid, how)
            if wait_until(lambda: self.pid() != pid, patience):
                break
        return True

    @property
    def _pid_file(self) -> Path:
        return self.folder / f"{self.name}.pid"

    @property
    def _doing_file(self) -> Path:
        return self.folder / f"{self.name}.doing"

    @property
    def _lock_file(self) -> Path:
        return self.folder / f"{self.name}.lock"

    def _lock(self) -> FileLock:
        return file_lock(self._lock_file)


class _Holder(NamedTuple):
    role: Singleton
    thread: int


_held: set[_Holder] = set()


def daemon_role(home: Path) -> Singleton:
    return Singleton(home, "daemon")


def app_shipper_role(home: Path) -> Singleton:
    """Held by the shipper that the app runs while no daemon does."""
    return Singleton(home, "app-shipper")


def pass_role(home: Path) -> Singleton:
    """Held for the length of a pass, so that the daemon and a command take turns."""
    return Singleton(home, "pass")


def launcher_role(home: Path) -> Singleton:
    """Held while a daemon is being started automatically."""
    return Singleton(home, "launcher")


def is_shipper_running(home: Path) -> bool:
    return bool(daemon_role(home).pid() or app_shipper_role(home).pid())


def warm_role(home: Path) -> Singleton:
    return Singleton(home / WARM_FOLDER, "warm")
