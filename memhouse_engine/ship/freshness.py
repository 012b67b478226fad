"""A quick check of whether the house is behind the stores, made before each answer.

Listing the stores would take longer than a search. So each listing saves the paths that are most likely to
change next, and the check only asks for their modification times.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from memhouse_engine.base.files import load_state, save_state
from memhouse_engine.base.roles import daemon_role, is_shipper_running
from memhouse_engine.base.timespan import ago
from memhouse_engine.settings import Settings
from memhouse_engine.ship.state import ShipState


def save_paths(home: Path, paths: Iterable[Path]) -> None:
    with suppress(OSError):  # A full disk is for the pass to report.
        save_state(_paths_file(home), [os.fsencode(path) for path in paths])


def notice(settings: Settings, *, is_starting: bool = False) -> str:
    """Return why an answer may lack this machine's sessions, or "" if there is no reason to think so."""
    home = settings.home
    state = ShipState.load(home)
    if state.is_catching_up:
        return f"The house is behind: {state.done:,} of {state.total:,} sessions are shipped so far."
    if state.error:
        return f"The house may be behind, because shipping fails: {state.error}"
    is_running = is_shipper_running(home)
    remedy = (
        "Shipping has started; ask again soon." if is_starting or is_running else "Run `memhouse-tui ship`."
    )
    if state.last_pass is None:
        return "" if settings.url else f"The house is behind: this machine has not shipped yet. {remedy}"
    if (is_running and not _is_daemon_starting(home, state)) or not _changed_since(home, state.checked_at):
        return ""
    return f"The house is behind: sessions have changed since the last pass, {ago(state.last_pass)}. {remedy}"


def _is_daemon_starting(home: Path, state: ShipState) -> bool:
    return daemon_role(home).taken_at() / 1e9 > state.checked_at


def _paths_file(home: Path) -> Path:
    return home / "recent-paths.json"


def _changed_since(home: Path, moment: float) -> bool:
    """With no saved paths, nothing is known, and the stores count as changed."""
    paths = load_state(_paths_file(home), list[bytes])
    if paths is None:
        return True
    soon = time.time() + 1  # A file dated in the future would otherwise always count.
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116 (a `Path` for each would double the time)
            # Reading a database can create its write-ahead log, but leaves it empty.
            if moment < status.st_mtime < soon and (status.st_size or not path.endswith(b"-wal")):
                return True
    return False
