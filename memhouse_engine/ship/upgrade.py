"""How the daemon notices that another version has been installed under it."""

import re
import subprocess
import sys
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import msgspec
from xxhash import xxh3_64_digest, xxh3_64_hexdigest

import memhouse_engine
from memhouse_engine.base.roles import Singleton
from memhouse_engine.settings import Settings

PACKAGE = Path(memhouse_engine.__file__).parent
CHECK_SECONDS = 20.0
MIN_UPTIME_SECONDS = 60.0
MAX_RESTARTS = 3
RESTART_COUNT_SECONDS = 3600.0  # A daemon that has run this long starts the count again.


class Build(msgspec.Struct, frozen=True):
    version: str
    digest: str
    """Of its source files, which tells apart two commits that carry one version."""


class Upgraded(BaseException):
    """The daemon must give way to the version now installed."""

    def __init__(self, in_a_row: int) -> None:
        self.in_a_row = in_a_row


def installed_build() -> Build | None:
    """Read the build from the disk, since an import would only repeat what this process began with."""
    try:
        stated = re.search(rb'^__version__ = "([\w.+!-]+)"', (PACKAGE / "__init__.py").read_bytes(), re.M)
        Path(sys.executable).stat()
        digests = [_digest(file, file.stat().st_ctime_ns) for file in PACKAGE.rglob("*.py")]
    except OSError:
        return None
    return Build(stated[1].decode(), xxh3_64_hexdigest(b"".join(sorted(digests)))) if stated else None


@lru_cache(maxsize=2048)
def _digest(file: Path, _changed: int) -> bytes:
    return xxh3_64_digest(file.read_bytes())


def startup_error(settings: Settings) -> str:
    """Return why the code now on the disk could not run a daemon, or nothing if it could."""
    argv = [sys.executable, "-P", "-c", "import memhouse_engine.ship.daemon"]
    try:
        subprocess.run(argv, env=settings.child_env, capture_output=True, timeout=120, check=True)
    except subprocess.CalledProcessError as error:
        return "".join(error.stderr.decode(errors="replace").strip().splitlines()[-1:]) or str(error)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return ""


def update_role(home: Path) -> Singleton:
    """ShippedSource by `update`, which restarts everything itself, and only if it succeeds."""
    return Singleton(home, "update")


class UpgradeWatcher:
    def __init__(self, settings: Settings, clock: Callable[[], float] = time.monotonic) -> None:
        self.settings = settings
        self.clock = clock
        self._seen = installed_build()
        self.own = Build(memhouse_engine.__version__, self._seen.digest if self._seen else "")
        self.notice = ""
        """Why this daemon is not the installed version, while it is not."""
        self._began = clock()
        self._next_check = self._began + MIN_UPTIME_SECONDS

    def look(self) -> None:
        """Call it between passes. An old daemon still ships, so in any doubt it stays."""
        now = self.clock()
        if now < self._next_check or update_role(self.settings.home).pid():
            return
        self._next_check = now + CHECK_SECONDS
        before = self._seen
        self._seen = found = installed_build()
        if found != before:  # An installer may be at work; the next look will tell.
            return
        in_a_row = self.settings.number("HANDOVERS", 0) if now - self._began < RESTART_COUNT_SECONDS else 0
        staying = f"so version {self.own.version} keeps running"
        if found == self.own:
            self.notice = ""
        elif found is None:
            self.notice = f"Its files are gone from {PACKAGE}, {staying}."
        elif in_a_row >= MAX_RESTARTS:
            self.notice = f"It has restarted for an upgrade {MAX_RESTARTS} times in a row, {staying} for now."
        elif reason := startup_error(self.settings):
            self.notice = f"Version {found.version} is installed but cannot start ({reason}), {staying}."
            self._next_check = now + 15 * CHECK_SECONDS
        else:
            raise Upgraded(in_a_row + 1)
