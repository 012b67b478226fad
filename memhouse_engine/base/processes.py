"""Starting other processes: our own in the background, and the system's programs."""

import os
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from memhouse_engine.base.files import private_folder
from memhouse_engine.base.text import one_line
from memhouse_engine.errors import MemhouseError

_DETACHED_ON_WINDOWS: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)
"""Windows ignores `start_new_session`. This gives the process a hidden console of its own."""


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def python_module(module: str, *arguments: str) -> list[str]:
    """-P keeps the working directory, which may be anyone's project, off the import path."""
    return [sys.executable, "-P", "-m", module, *arguments]


def spawn(
    argv: list[str],
    output: Path,
    env: Mapping[str, str] | None = None,
    *,
    tethered: bool = False,
    keep_folder: bool = False,
) -> subprocess.Popen[bytes]:
    """Start a process away from this terminal, in the folder of `output` unless `keep_folder`.

    A tethered one sees its stdin close when this one ends.
    """
    private_folder(output.parent)
    with open(output, "wb", opener=partial(os.open, mode=0o600)) as log:
        return subprocess.Popen(
            argv,
            stdin=subprocess.PIPE if tethered else subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=env,
            cwd=None if keep_folder else output.parent,
            start_new_session=True,
            creationflags=_DETACHED_ON_WINDOWS,
        )


def die_with_parent() -> None:
    """For a tethered process: end at once when the one that spawned it does."""

    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=wait, daemon=True).start()


def last_output_line(output: Path) -> str:
    """Return the last line that a spawned process printed."""
    lines = output.read_text(errors="replace").strip().splitlines() if output.exists() else []
    return lines[-1][:500] if lines else "It printed nothing."


class ProgramFailed(MemhouseError):
    pass


def output(argv: Sequence[str | Path], env: Mapping[str, str], remedy: str = "", timeout: float = 120) -> str:
    """Run a program and return its stdout. If it fails, the error has the end of its output."""
    shown = shlex.join(map(str, argv))
    try:
        ran = subprocess.run(
            argv,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )
    except FileNotFoundError:
        raise ProgramFailed(f"{argv[0]} was not found.", remedy) from None
    except subprocess.TimeoutExpired:
        raise ProgramFailed(f"`{shown}` did not end within {timeout:.0f} s.", remedy) from None
    if ran.returncode:
        said = " ".join((ran.stderr.strip() or ran.stdout.strip()).splitlines()[-8:])
        raise ProgramFailed(
            f"`{shown}` failed: {one_line(said, 1000) or f'exit code {ran.returncode}'}", remedy
        )
    return ran.stdout.strip()
