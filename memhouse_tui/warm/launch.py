"""Starting the warm process, and the setting that says how long it stays."""

import sys
from contextlib import suppress

from memhouse_engine.base.home import WARM_FOLDER
from memhouse_engine.base.processes import python_module, spawn
from memhouse_engine.base.roles import warm_role
from memhouse_engine.errors import MemhouseError
from memhouse_engine.settings import Settings

IDLE_SECONDS = 900


def idle_seconds(settings: Settings) -> int:
    """Return how long the warm process waits for another command. With 0 there is none."""
    return settings.number("WARM_SECONDS", IDLE_SECONDS)


def start() -> None:
    """Start the warm process for the next command, unless it runs or is turned off. Do not wait for it."""
    with suppress(OSError):  # On a full disk, for one. The next command works without it.
        try:
            settings = Settings.load()
            if idle_seconds(settings) and settings.home.exists() and not warm_role(settings.home).pid():
                log = settings.home / WARM_FOLDER / "log"
                spawn(python_module("memhouse_tui.warm.server"), log, settings.child_env)
        except MemhouseError as error:
            print(f"memhouse-tui: {error}", file=sys.stderr)
