"""The process that migrates the bundled house: the keeper runs it, and clients wait for it.

It runs before the keeper announces the engine's port, so no client or teammate sees a half-migrated house.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import msgspec

from memhouse_engine.base.files import load_state
from memhouse_engine.base.locks import waiting
from memhouse_engine.base.processes import last_output_line, python_module, spawn
from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import schema
from memhouse_engine.settings import Settings

MODULE = "memhouse_engine.upkeep.migration.bundled"
NOTICE_SECONDS = 2.0

_patience: ContextVar[float | None] = ContextVar("patience", default=None)


class MigrationState(msgspec.Struct):
    done: float = 0
    """From 0 to 1."""
    step: str = "starting"
    cause: str = ""
    """Why it failed, if it did."""
    remedy: str = ""

    def __str__(self) -> str:
        return f"Migrating the house to format {schema.FORMAT}: {self.done:.0%}, {self.step}."


class StillMigrating(MemhouseError):
    pass


def run(settings: Settings, port: int, stopping: threading.Event) -> None:
    """Migrate the engine on `port`. It is killed if `stopping` is set, and goes on at the next start."""
    folder = HouseFolder(settings.home)
    log = folder.path / "migration.log"
    with spawn(python_module(MODULE, str(port)), log, settings.child_env, tethered=True) as process:
        while process.poll() is None:
            if stopping.wait(0.05):
                process.kill()
                return
    if process.returncode:
        raise failure(folder) or MemhouseError(
            f"The migration failed: {last_output_line(log)}", f"See {log}."
        )
    folder.migration_file.unlink(missing_ok=True)


def failure(folder: HouseFolder) -> MemhouseError | None:
    """Return why the last migration did not finish, once its process has ended."""
    state = load_state(folder.migration_file, MigrationState)
    if state is None:
        return None
    if state.cause:
        return MemhouseError(state.cause, state.remedy)
    return MemhouseError("The migration was interrupted.", "Nothing was lost. Run the command again.")


@contextmanager
def waiting_at_most(seconds: float) -> Iterator[None]:
    """Wait for a migration in silence, and then raise `StillMigrating`. It is for callers that are agents."""
    token = _patience.set(seconds)
    try:
        yield
    finally:
        _patience.reset(token)


class MigrationWatch:
    """One client's wait for the house to start."""

    def __init__(self, folder: HouseFolder) -> None:
        self._folder = folder
        self._began = time.monotonic()
        self._next_notice = self._began

    def end(self) -> None:
        """Replace the last notice of progress, if there was one."""
        if self._next_notice > self._began:
            waiting.warning("Migrated the house to format %d.", schema.FORMAT, extra={"is_progress": True})

    def is_under_way(self) -> bool:
        """Return whether a migration is running, and report its progress to `locks.waiting`."""
        state = load_state(self._folder.migration_file, MigrationState)
        if not state or state.cause or not self._folder.migration.pid():
            return False
        now = time.monotonic()
        patience = _patience.get()
        if patience is None and now >= self._next_notice:
            self._next_notice = now + NOTICE_SECONDS
            waiting.warning("%s", state, extra={"is_progress": True})
        elif patience is not None and now - self._began >= patience:
            raise StillMigrating(str(state), "It goes on in the background. Try again in a minute.")
        return True
