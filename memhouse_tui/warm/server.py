"""The warm process. It takes one request at a time, until it is idle, out of date or told to stop."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

from memhouse_engine.base.files import private_folder
from memhouse_engine.base.home import WARM_FOLDER
from memhouse_engine.base.roles import AlreadyRunning, warm_role
from memhouse_engine.settings import Settings
from memhouse_tui.warm import wire

POLL_SECONDS = 1.0
"""Interval between checks of whether to exit."""


def serve(settings: Settings) -> None:
    started = time.time_ns()
    folder = settings.home / WARM_FOLDER
    with warm_role(settings.home).hold():
        # Loading takes a while, and `stop` must find the role taken meanwhile.
        from memhouse_tui.warm.runner import Runner

        runner = Runner(settings, started)
        with _listening(folder) as listener:
            while (folder / wire.SOCKET).exists() and runner.is_wanted():
                with suppress(OSError), listener.accept()[0] as connection:
                    runner.answer(connection)


@contextmanager
def _listening(folder: Path) -> Iterator[socket.socket]:
    path = folder / wire.SOCKET
    private_folder(folder).chmod(0o700)
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with chdir(folder):
            listener.bind(wire.SOCKET)
        listener.listen()
        listener.settimeout(POLL_SECONDS)
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)


def main() -> None:
    os.umask(0o077)
    os.chdir("/")
    settings = Settings.load()
    if settings.home.exists():
        with suppress(AlreadyRunning):
            serve(settings)


if __name__ == "__main__":
    main()
