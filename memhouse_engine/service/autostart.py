"""Starting the daemon unasked, whenever the house is read. Every read imports this, so it loads little."""

import time
from contextlib import suppress
from pathlib import Path

from memhouse_engine.base.processes import python_module, spawn
from memhouse_engine.base.roles import is_shipper_running, launcher_role
from memhouse_engine.settings import Settings
from memhouse_engine.ship import freshness, selection
from memhouse_engine.ship.state import ShipState

RETRY_SECONDS = 30
"""Minimum time between attempts that did not start a daemon."""


def before_read(settings: Settings) -> str:
    """Have a shipper started, without waiting for it. Return the notice to show if the house is behind."""
    is_starting = False
    with suppress(OSError):  # On a full disk, for one. The read must still be answered.
        selection.add_exclusions(settings)
        is_starting = _request_start(settings)
    return freshness.notice(settings, is_starting=is_starting)


def is_enabled(settings: Settings) -> bool:
    return settings.switch("AUTOSHIP", True) and not is_uninstalled(settings.home)


def is_uninstalled(home: Path) -> bool:
    """Whether `uninstall` has run, and nothing has been installed or started since."""
    return uninstalled_marker(home).exists()


def uninstalled_marker(home: Path) -> Path:
    return home / "uninstalled"


def cancel(home: Path) -> None:
    """Call off a start that was requested, or wait for it if it is too late."""
    if request_file(home).exists():
        request_file(home).unlink(missing_ok=True)
        with launcher_role(home).hold(wait=-1):
            pass


def request_file(home: Path) -> Path:
    """The launcher's output. It exists from the request until a daemon has started."""
    return home / "autostart.out"


def _request_start(settings: Settings) -> bool:
    """Spawn the launcher if a daemon is wanted, and return whether one is on its way."""
    home = settings.home
    if not is_enabled(settings) or is_shipper_running(home):
        return False
    if settings.url and ShipState.load(home).last_pass is None:
        return False
    with suppress(FileNotFoundError):
        request = request_file(home).stat()
        if abs(time.time() - request.st_mtime) < RETRY_SECONDS:
            return not request.st_size
    spawn(
        python_module("memhouse_engine.service.launcher"),
        request_file(home),
        settings.child_env,
        keep_folder=True,
    )
    return True
