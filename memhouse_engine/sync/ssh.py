"""A peer on another machine, reached by running the user's own ssh."""

import re
import shlex
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, NoReturn, Self, TypeVar

from memhouse_engine import __version__
from memhouse_engine.base.locks import waiting
from memhouse_engine.base.text import one_line
from memhouse_engine.errors import MemhouseError, UsageError
from memhouse_engine.settings import PREFIX, Settings
from memhouse_engine.sync import wire
from memhouse_engine.sync.peer import (
    Summary,
)
from memhouse_engine.sync.registry import KnownPeer
from memhouse_engine.sync.wire import Channel, LinkLost, RemoteCall, Reply

T = TypeVar("T")

SILENCE_SECONDS = 120
"""How long the other side may send nothing while it is waited for. At work, it sends a heartbeat."""
INSTRUCTION_SECONDS = 3
NOT_FOUND = 127
SSH_FAILED = 255

# ssh hands the host and the user to a shell in ProxyCommand, so neither may hold anything that one reads.
_ADDRESS = re.compile(r"(ssh://)?(\w[\w.+@-]*@)?(\w[\w.:%-]*|\[[\w.:%]+\](:\d+)?|::[\w.:]+)", re.ASCII)
_FOLDERS = (
    "$PATH",
    "${PIPX_BIN_DIR:-$HOME/.local/bin}",
    "${UV_TOOL_BIN_DIR:-${XDG_BIN_HOME:-$HOME/.local/bin}}",
    "$HOME/.local/share/pipx/venvs/memhouse-tui/bin",
    "$HOME/.local/pipx/venvs/memhouse-tui/bin",
    "$HOME/Library/Application Support/pipx/venvs/memhouse-tui/bin",
    "$HOME/.local/share/uv/tools/memhouse-tui/bin",
    "/opt/homebrew/bin",
    "/usr/local/bin",
)
# It is one quoted word for `sh`, which fish and csh pass on as any other login shell does.
REMOTE_COMMAND = "sh -c " + shlex.quote(f'PATH="{":".join(_FOLDERS)}"; exec memhouse-tui sync --serve')
_OPTIONS = ("RemoteCommand=none", "ClearAllForwardings=yes", "ServerAliveInterval=15")
_UNATTENDED = ("BatchMode=yes", "ConnectTimeout=20")


def check_address(address: str) -> str:
    if len(address) > 300 or not _ADDRESS.fullmatch(address):
        remedy = "Write it as for ssh: box, me@box or ssh://me@box:2222. Other options go in ~/.ssh/config."
        raise UsageError(f"{address!r} is not the name of a machine.", remedy)
    return address


def command_line(settings: Settings, address: str, *, attended: bool) -> list[str]:
    try:
        program = shlex.split(settings.get("SSH", "ssh")) or ["ssh"]
    except ValueError as error:
        raise MemhouseError(f"{PREFIX}SSH is not a command: {error}.", "Change or unset it.") from error
    options = [word for option in (*_OPTIONS, *(() if attended else _UNATTENDED)) for word in ("-o", option)]
    return [*program, "-T", *options, "--", check_address(address), REMOTE_COMMAND]


class SshPeer:
    """A `Peer` whose calls are answered by `server`. Only if `attended` may ssh ask for a password."""

    def __init__(self, settings: Settings, known: KnownPeer, *, attended: bool) -> None:
        self.name = known.name
        self.round_trips = 0
        self._deadline: float | None = None
        self._is_open = True
        self._errors: IO[bytes] = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        argv = command_line(settings, known.address, attended=attended)
        env = dict(settings.env)
        if not attended and known.agent and Path(known.agent).is_socket():
            env["SSH_AUTH_SOCK"] = known.agent
        if not attended:  # BatchMode does not reach the ssh that ProxyJump starts.
            env["SSH_ASKPASS_REQUIRE"] = "never"
        try:
            self._process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                env=env,
                start_new_session=not attended,
            )
        except OSError as error:
            self._errors.close()
            remedy = f"Install OpenSSH, or name the command in {PREFIX}SSH."
            raise MemhouseError(f"{argv[0]} cannot be run: {error.strerror}.", remedy) from error
        assert self._process.stdin and self._process.stdout
        self.channel = Channel(self._process.stdout, self._process.stdin, self._extend_deadline)
        threading.Thread(target=self._end_if_silent, daemon=True).start()
        try:
            self._greet(known.address, attended=attended)
        except BaseException:
            self.close(patience=0)
            raise
        self._own_host = settings.host

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(patience=0 if kind else 5)

    def close(self, patience: float) -> None:
        """The other side ends when its input does."""
        self._is_open = False
        process = self._process
        assert process.stdin and process.stdout
        if not patience:
            process.terminate()
        with suppress(OSError):
            process.stdin.close()
        process.stdout.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(patience or 1)
        process.kill()
        process.wait()
        self._errors.close()

    def summary(self) -> Summary:
        return self._call(Summary, "summary", self._own_host)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method not in wire.METHODS:
            raise AttributeError(method)
        return partial(self._call, wire.METHODS[method].result, method)

    def _call(self, kind: type[T], method: str, *arguments: object) -> T:
        self.round_trips += 1
        self._extend_deadline()
        try:
            self.channel.send(RemoteCall(method, wire.raw(arguments)))
            reply = self.channel.receive(Reply)
            if reply.error:
                cause, remedy = (one_line(text, 1000) for text in reply.error)
                raise MemhouseError(f"On {self.name}: {cause}", remedy)
            return wire.decoded(reply.result, kind)
        except LinkLost as lost:
            remedy = "Nothing is lost, and the next sync goes on from here."
            raise LinkLost(f"{self.name}: {lost.cause} {self._last_words()}".strip(), remedy) from lost
        finally:
            self._deadline = None

    def _greet(self, address: str, *, attended: bool) -> None:
        greeted = threading.Event()
        if attended:  # A person may take any time over a password.
            threading.Thread(target=self._show_instructions, args=(greeted,), daemon=True).start()
        else:
            self._extend_deadline()
        try:
            greeting = self.channel.find_greeting()
        finally:
            greeted.set()
        self._deadline = None
        if not greeting:
            self._explain_silence(address)
        protocol, version = greeting
        if protocol != wire.PROTOCOL:
            where = "there" if protocol < wire.PROTOCOL else "here"
            cause = f"{self.name} has memhouse-tui {version}, which cannot sync with {__version__}."
            raise MemhouseError(cause, f"Run `memhouse-tui update` {where}.")

    def _show_instructions(self, greeted: threading.Event) -> None:
        """Show what ssh says while a login is held up, as for a touch of a key or a visit to a URL."""
        shown = ""
        with suppress(ValueError):  # The file is closed.
            while not greeted.wait(INSTRUCTION_SECONDS):
                if (said := self._last_words()) != shown:
                    waiting.warning("ssh says: %s", said)
                    shown = said

    def _explain_silence(self, address: str) -> NoReturn:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        code = self._process.returncode
        said = self._last_words()
        if code == NOT_FOUND:
            remedy = "Copy its source there, and in that folder run `pipx install .` or `uv tool install .`."
            raise MemhouseError(f"{self.name} has no memhouse-tui that a login can find.", remedy)
        if "No such command" in said:
            raise MemhouseError(
                f"{self.name}'s memhouse-tui is too old to sync.", "Run `memhouse-tui update` there."
            )
        if code is not None and (code == SSH_FAILED or code < 0):
            raise LinkLost(
                f"{self.name} cannot be reached. {said}".strip(), f"Check that `ssh {address}` works."
            )
        remedy = f"Check that `ssh {address}` runs commands, and that `memhouse-tui status` works there."
        raise MemhouseError(f"memhouse-tui did not start on {self.name}. {said}".strip(), remedy)

    def _last_words(self) -> str:
        self._errors.seek(max(self._errors.seek(0, 2) - 2000, 0))
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        return one_line(" ".join(f"{line.rstrip('. ')}." for line in lines[-2:]), 400)

    def _extend_deadline(self) -> None:
        self._deadline = time.monotonic() + SILENCE_SECONDS

    def _end_if_silent(self) -> None:
        while self._is_open:
            if time.monotonic() > (self._deadline or float("inf")):
                self._process.kill()
                return
            time.sleep(min(1, SILENCE_SECONDS))
