"""What the shipper is doing and how its last pass went, for `status` and the app."""

from contextlib import suppress
from pathlib import Path

import msgspec

from memhouse_engine import __version__
from memhouse_engine.base.faults import log_file
from memhouse_engine.base.files import load_state, save_state
from memhouse_engine.base.problems import Problem
from memhouse_engine.base.roles import AlreadyRunning, daemon_role, pass_role
from memhouse_engine.errors import MemhouseError

BACKLOG_SOURCES = 5
"""Minimum sources for a pass to count as catching up. A smaller one is routine."""


class ShipState(msgspec.Struct):
    version: str = __version__
    """That of the process which wrote this."""
    shipping: bool = False
    done: int = 0
    total: int = 0
    """Sources, in the pass under way or the last one."""
    done_bytes: int = 0
    total_bytes: int = 0
    last_pass: float | None = None
    """When a pass last ended well, in epoch seconds."""
    last_write: float | None = None
    error: str = ""
    """Why the last pass failed, if it did."""
    problems: list[Problem] = []
    checked_at: float = 0
    """When the last good pass began. What changed in the stores since may not be in the house."""

    @property
    def is_catching_up(self) -> bool:
        return self.shipping and (self.total >= BACKLOG_SOURCES or self.last_pass is None)

    @property
    def drifted_editors(self) -> list[str]:
        """The editors of which something is lost because their format has changed."""
        return sorted({each.editor for each in self.problems if each.kind == "drift" and each.failed})

    def fail(self, error: Exception, home: Path) -> None:
        """Note why a pass failed. Whoever catches an error that is not one of ours logs its traceback."""
        self.shipping = False
        if isinstance(error, MemhouseError):
            self.error = str(error)
        else:
            self.error = f"{type(error).__name__}: {error}. memhouse-tui has a bug; see {log_file(home)}."

    def save(self, home: Path) -> None:
        save_state(home / "shipper.json", self)

    @classmethod
    def load(cls, home: Path) -> "ShipState":
        state = load_state(home / "shipper.json", cls) or cls()
        state.shipping = state.shipping and bool(pass_role(home).pid())
        return state


def record_failure(home: Path, error: Exception) -> None:
    """Make `status` fail for an error outside a pass."""
    with suppress(OSError, AlreadyRunning):
        if home.exists():
            with pass_role(home).hold():
                state = ShipState.load(home)
                state.fail(error, home)
                state.save(home)


class DaemonInfo(msgspec.Struct):
    """The daemon's pid and version. The file outlives it, so that the next one can compare versions."""

    pid: int
    version: str
    digest: str = ""
    supervised: bool = False
    notice: str = ""
    """Why it is not the installed version, while it is not."""

    def save(self, home: Path) -> None:
        save_state(home / "daemon.json", self)

    @classmethod
    def last(cls, home: Path) -> "DaemonInfo | None":
        return load_state(home / "daemon.json", cls)

    @classmethod
    def running(cls, home: Path) -> "DaemonInfo | None":
        note = cls.last(home)
        return note if note and note.pid == daemon_role(home).pid() else None
