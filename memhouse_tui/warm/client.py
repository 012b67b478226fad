"""The client of the warm process. Every import here delays each command that uses it."""

import json
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from memhouse_engine.base.home import WARM_FOLDER, home_folder
from memhouse_tui.warm import wire

COMMANDS = ("search", "recall", "recent", "show", "blame", "review", "changes", "digest", "brief")
"""These only read, so one that gets no answer can be run again."""
ACCEPT_SECONDS = 0.2
"""Seconds. A warm process that is busy for longer than this is not waited for."""

_LOCAL_ONLY_OPTIONS = ("-", "--hook", "--help")
"""With these a command reads stdin or the terminal's width."""


def is_eligible(arguments: list[str]) -> bool:
    if sys.platform == "win32" or not (arguments and sys.stdout and sys.stderr):
        return False
    options = (argument.partition("=")[0] for argument in arguments)
    return arguments[0] in COMMANDS and not any(option in _LOCAL_ONLY_OPTIONS for option in options)


def ask(arguments: list[str]) -> int | None:
    """Print the warm process's answer and give its exit code. With None, nothing was printed."""
    streams = {wire.STDOUT: sys.stdout, wire.STDERR: sys.stderr}
    has_printed = False
    for kind, data in _answer(arguments):
        if kind == wire.EXIT:
            return int(data)
        streams[kind].buffer.write(data)
        streams[kind].buffer.flush()
        has_printed = True
    if not has_printed:
        return None
    print("\nmemhouse-tui: The answer was cut short.\nRun the command again.", file=sys.stderr)
    return 1


def _answer(arguments: list[str]) -> Iterator[tuple[int, bytes]]:
    """Yield the frames that follow the acceptance. They just end if the warm process is away or fails."""
    try:
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as answer:
            connection.settimeout(ACCEPT_SECONDS)
            with chdir(home_folder(os.environ) / WARM_FOLDER):
                if not _is_private(Path()):
                    return
                connection.connect(wire.SOCKET)
            connection.sendall(json.dumps(_request(arguments)).encode() + b"\n")
            frames = wire.frames(answer)
            if next(frames, None):
                connection.settimeout(None)
                yield from frames
    except OSError:
        return


def _is_private(folder: Path) -> bool:
    """Return whether no other account can have put a socket there. A request holds the environment."""
    status = folder.stat()
    return status.st_uid == os.geteuid() and not status.st_mode & 0o077


def _request(arguments: list[str]) -> dict[str, object]:
    """Return the fields of a `runner.CommandRequest`."""
    stdout, stderr = (
        {"encoding": stream.encoding, "errors": stream.errors, "is_terminal": stream.isatty()}
        for stream in (sys.stdout, sys.stderr)
    )
    return {
        "program": wire.program(),
        "arguments": arguments,
        "folder": str(Path.cwd()),
        "env": dict(os.environ),
        "stdout": stdout,
        "stderr": stderr,
    }
