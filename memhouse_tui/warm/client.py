"""The client of the warm process.

It imports only what Python has loaded at start-up, and `_socket`. With `socket`, `json`, `pathlib` and
`platformdirs`, a search would take a quarter longer.
"""

# ruff: noqa: PTH109, PTH111, PTH116, PTH123

import _socket
import marshal
import os
import sys
from io import BufferedIOBase

from memhouse_tui.warm import wire

COMMANDS = ("search", "recall", "recent", "show", "blame", "review", "changes", "digest", "brief", "stats")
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
    try:
        answer = _submit(arguments)
    except OSError:
        return None
    streams = {wire.STDOUT: sys.stdout, wire.STDERR: sys.stderr}
    has_printed = False
    with answer:
        while frame := _next_frame(answer):
            kind, data = frame
            if kind == wire.EXIT:
                return int(data)
            streams[kind].buffer.write(data)
            streams[kind].buffer.flush()
            has_printed = True
    if not has_printed:
        return None
    print("\nmemhouse-tui: The answer was cut short.\nRun the command again.", file=sys.stderr)
    return 1


def warm_folder() -> str:
    """Give the warm process's folder in what `home_folder` finds. If they differed, it would go unused."""
    usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
    data = os.environ.get("XDG_DATA_HOME", "").strip() or usual
    return os.path.expanduser(f"{os.environ.get('MEMHOUSE_HOME') or f'{data}/memhouse-tui'}/warm")


def _submit(arguments: list[str]) -> BufferedIOBase:
    """Open the answer, once the warm process has accepted the command."""
    working_folder = os.getcwd()
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(ACCEPT_SECONDS)
        os.chdir(warm_folder())
        _check_private(".")
        connection.connect(wire.SOCKET)
        connection.sendall(wire.frame(wire.REQUEST, marshal.dumps(_request(arguments, working_folder))))
        accepted = wire.frame(wire.ACCEPTED)
        if connection.recv(len(accepted)) != accepted:
            raise ConnectionRefusedError
        connection.settimeout(None)
        return open(connection.detach(), "rb")
    finally:
        connection.close()
        os.chdir(working_folder)


def _next_frame(answer: BufferedIOBase) -> tuple[int, bytes] | None:
    try:
        return wire.next_frame(answer)
    except OSError:
        return None


def _check_private(folder: str) -> None:
    """Refuse a folder in which another account can have put a socket. A request holds the environment."""
    status = os.stat(folder)
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise PermissionError


def _request(arguments: list[str], folder: str) -> dict[str, object]:
    """Return the fields of a `runner.CommandRequest`."""
    stdout, stderr = (
        {"encoding": stream.encoding, "errors": stream.errors, "is_terminal": stream.isatty()}
        for stream in (sys.stdout, sys.stderr)
    )
    return {
        "program": wire.program(),
        "arguments": arguments,
        "folder": folder,
        "env": dict(os.environ),
        "stdout": stdout,
        "stderr": stderr,
    }
