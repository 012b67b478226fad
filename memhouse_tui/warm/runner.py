"""Running a command in the warm process as if it ran in the process that asked."""

import gc
import io
import marshal
import os
import socket
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from importlib import import_module
from typing import Any, TypedDict

from memhouse_engine.bundled.launch import BundledHouse
from memhouse_engine.connect.connection import open_for_many_searches
from memhouse_engine.errors import MemhouseError
from memhouse_engine.query.sessions.catalog import CachedHouse
from memhouse_engine.settings import PREFIX, Settings
from memhouse_tui.cli import root
from memhouse_tui.warm import wire
from memhouse_tui.warm.launch import idle_seconds

REQUEST_SECONDS = 2.0
ABANDONED_SECONDS = 1.0
"""How long a command may go on once its client has left, as after `| head` or Ctrl+C."""

_PRELOADED_MODULES = (
    "memhouse_engine.provenance.blame.targets",
    "memhouse_engine.provenance.review.json_output",
    "memhouse_engine.continuity.brief",
    "memhouse_engine.house.client.link",
    "memhouse_engine.query.export",
    "memhouse_engine.query.listing",
    "memhouse_engine.query.recall",
    "memhouse_tui.cli.recall",
    "memhouse_tui.cli.search",
)


class StreamInfo(TypedDict):
    """The client's stdout or stderr."""

    encoding: str
    errors: str
    is_terminal: bool


class CommandRequest(TypedDict):
    program: list[str]
    arguments: list[str]
    folder: str
    env: dict[str, str]
    stdout: StreamInfo
    stderr: StreamInfo


class Runner:
    def __init__(self, settings: Settings, started: int) -> None:
        """`started` is when this process began to load the program, in epoch nanoseconds."""
        self._settings = settings
        self._started = started
        self._cached: CachedHouse | None = None
        self._idle_at = time.monotonic() + idle_seconds(settings)
        for module in _PRELOADED_MODULES:
            import_module(module)
        gc.freeze()

    def is_wanted(self) -> bool:
        """It ends with the bundled house, so that whatever stops that leaves nothing running."""
        has_house = self._settings.url or BundledHouse(self._settings).folder.keeper.pid()
        return bool(has_house) and time.monotonic() < self._idle_at

    def answer(self, connection: socket.socket) -> None:
        """Run the command that is asked for. Sending nothing makes the client run it."""
        connection.settimeout(REQUEST_SECONDS)
        with connection.makefile("rb") as asked:
            frame = wire.next_frame(asked)
        if not frame or frame[0] != wire.REQUEST:
            return
        request: CommandRequest = marshal.loads(frame[1])
        if request["program"] != wire.program() or self._is_out_of_date():
            self._idle_at = 0
            return
        with suppress(MemhouseError), _environment(request["env"]), chdir(request["folder"]):
            self._settings = Settings.load()
            if seconds := idle_seconds(self._settings):
                self._accept(connection, request)
            self._idle_at = time.monotonic() + seconds

    def _accept(self, connection: socket.socket, request: CommandRequest) -> None:
        connection.settimeout(None)
        connection.sendall(wire.frame(wire.ACCEPTED))
        with (
            _exit_if_client_leaves(connection),
            _output_stream(connection, wire.STDOUT, request["stdout"]) as stdout,
            _output_stream(connection, wire.STDERR, request["stderr"]) as stderr,
            redirect_stdout(stdout),
            redirect_stderr(stderr),
        ):
            code = self._run(request["arguments"])
        connection.sendall(wire.frame(wire.EXIT, b"%d" % code))

    def _run(self, arguments: list[str]) -> int:
        try:
            root(arguments, prog_name="memhouse-tui", obj=self._house)
        except SystemExit as ending:
            if ending.code:
                self._cached = None  # What it remembers of the house may be the cause.
                return int(ending.code)
        return 0

    def _house(self) -> CachedHouse:
        """Return the kept house as a new process would find it, or open another if the settings differ."""
        if self._cached and _connection_key(self._cached.house.settings) == _connection_key(self._settings):
            self._cached.house.settings = self._cached.house.home.settings = self._settings
            self._cached.renew()
        else:
            self._cached = CachedHouse(open_for_many_searches(self._settings))
        return self._cached

    def _is_out_of_date(self) -> bool:
        """Return whether a file that it has loaded of this program was changed or removed since."""
        ours = (module for name, module in list(sys.modules.items()) if name.startswith("memhouse_"))
        try:
            return any(os.stat(str(module.__file__)).st_ctime_ns > self._started for module in ours)  # noqa: PTH116
        except OSError:
            return True


def _connection_key(settings: Settings) -> tuple[Mapping[str, str], Mapping[str, str]]:
    """Return all that decides which house is opened, by whom and through what."""
    env = {
        name: value
        for name, value in settings.env.items()
        if name.startswith((PREFIX, "SSL_")) or name.lower().endswith("_proxy")
    }
    return env, settings.saved


@contextmanager
def _environment(env: Mapping[str, str]) -> Iterator[None]:
    def become(wanted: Mapping[str, str]) -> None:
        os.environ.clear()
        os.environ.update(wanted)
        time.tzset()

    own = dict(os.environ)
    become(env)
    try:
        yield
    finally:
        become(own)


@contextmanager
def _exit_if_client_leaves(connection: socket.socket) -> Iterator[None]:
    """End this process if nobody waits for a slow command. That also makes the house drop its query."""
    finished = threading.Event()

    def watch() -> None:
        with suppress(OSError):
            connection.recv(1)
        if not finished.wait(ABANDONED_SECONDS):
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def _output_stream(connection: socket.socket, kind: int, stream: StreamInfo) -> io.TextIOWrapper:
    channel = _FrameWriter(connection, kind, is_terminal=stream["is_terminal"])
    return io.TextIOWrapper(io.BufferedWriter(channel), stream["encoding"], stream["errors"])


class _FrameWriter(io.RawIOBase):
    """Sends what is written to it as frames of one kind."""

    def __init__(self, connection: socket.socket, kind: int, *, is_terminal: bool) -> None:
        self._connection = connection
        self._kind = kind
        self._is_terminal = is_terminal

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._is_terminal

    def write(self, data: Any) -> int:
        self._connection.sendall(wire.frame(self._kind, bytes(data)))
        return len(data)
