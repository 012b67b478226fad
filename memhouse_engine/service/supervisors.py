"""systemd and launchd behind one interface: the service file, and the commands that start and stop it."""

import hashlib
import os
import plistlib
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from xml.parsers.expat import ExpatError

from memhouse_engine.base.files import write_private
from memhouse_engine.base.processes import ProgramFailed, output, wait_until
from memhouse_engine.errors import MemhouseError
from memhouse_engine.settings import Settings
from memhouse_engine.ship.daemon import RESTART_CODE

RESTART_SECONDS = 10
NO_SERVICE_REMEDY = "`memhouse-tui start` ships in the background with no service."


@dataclass(frozen=True)
class Supervisor(ABC):
    """It restarts a daemon that fails or asks for it, never one that was told to stop."""

    settings: Settings

    @property
    def name(self) -> str:
        """Each home has a service of its own."""
        return f"memhouse-tui-{hashlib.sha256(bytes(self.settings.home.resolve())).hexdigest()[:8]}"

    @property
    @abstractmethod
    def file(self) -> Path: ...

    @property
    @abstractmethod
    def log_hint(self) -> str:
        """Where to read why the daemon did not start."""

    @abstractmethod
    def render(self, argv: Sequence[str], env: Mapping[str, str]) -> bytes: ...

    @abstractmethod
    def check(self) -> None:
        """Refuse if the manager cannot be reached from here."""

    def install(self, description: bytes) -> None:
        write_private(self.file, description)

    def refresh(self) -> bool:
        """Bring an installed file up to date with this version, and return whether it changed."""
        return False

    def remove(self) -> None:
        self.file.unlink(missing_ok=True)

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None:
        """Until the next `start` or login."""

    def lingers(self) -> bool | None:
        """Whether it runs while the user is logged out, where that is a choice and can be learnt."""
        return None


class Systemd(Supervisor):
    @property
    def file(self) -> Path:
        return self.settings.user_home / ".config/systemd/user" / f"{self.name}.service"

    @property
    def log_hint(self) -> str:
        return f"journalctl --user -u {self.name}"

    def render(self, argv: Sequence[str], env: Mapping[str, str]) -> bytes:
        if re.search(r"""["'\\]""", argv[0]):  # systemd refuses these in a program's path, however quoted.
            argv = ["/usr/bin/env", *argv]
        lines = [
            "# Written by `memhouse-tui service install`, which replaces it. Use a drop-in for changes.",
            "[Unit]",
            "Description=memhouse-tui shipper",
            "StartLimitIntervalSec=0",
            "",
            "[Service]",
            f"ExecStart=:{' '.join(map(_quoted, argv))}",
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in env.items()),
            "Restart=on-failure",
            f"RestartSec={RESTART_SECONDS}",
            f"SuccessExitStatus={RESTART_CODE}",
            f"RestartForceExitStatus={RESTART_CODE}",
            "# The bundled house may be in this unit's cgroup, and the app and teammates use it too.",
            "KillMode=process",
            "OOMPolicy=continue",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "".join(f"{line}\n" for line in lines).encode()

    def check(self) -> None:
        self._systemctl("daemon-reload")

    def install(self, description: bytes) -> None:
        super().install(description)
        # By path, in case the manager's XDG_CONFIG_HOME is elsewhere.
        self._systemctl("enable", self.file)
        self._systemctl("daemon-reload")

    def remove(self) -> None:
        # A manager that is out of reach must not make the service impossible to remove.
        with suppress(ProgramFailed):
            self._systemctl("disable", self.file.name)
        super().remove()
        (self.file.parent / "default.target.wants" / self.file.name).unlink(missing_ok=True)
        with suppress(ProgramFailed):
            self._systemctl("daemon-reload")

    def start(self) -> None:
        self._systemctl("start", self.file.name)

    def stop(self) -> None:
        self._systemctl("stop", self.file.name)

    def lingers(self) -> bool | None:
        with suppress(ProgramFailed):
            argv = ["loginctl", "show-user", str(os.getuid()), "--property=Linger", "--value"]
            return output(argv, self.settings.env, timeout=10) == "yes"
        return None

    def _systemctl(self, *arguments: str | Path) -> None:
        remedy = (
            f"It needs a systemd user session: log in directly, not through su or sudo. {NO_SERVICE_REMEDY}"
        )
        output(["systemctl", "--user", *arguments], self.settings.env, remedy)


def _quoted(word: str) -> str:
    """One word of a unit file, in which `%` starts a specifier even inside quotes."""
    escaped = re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%")
    return f'"{escaped}"'


_PROCESS_TYPE = "Interactive"
"""Any other makes launchd throttle the daemon, and with it the house that it starts and searches wait for."""


class Launchd(Supervisor):
    @property
    def file(self) -> Path:
        return self.settings.user_home / "Library/LaunchAgents" / f"{self.name}.plist"

    @property
    def log_hint(self) -> str:
        return str(self.settings.home / "shipper.out")

    def render(self, argv: Sequence[str], env: Mapping[str, str]) -> bytes:
        return plistlib.dumps(
            {
                "Label": self.name,
                "ProgramArguments": list(argv),
                "EnvironmentVariables": dict(env),
                "RunAtLoad": True,
                "ProcessType": _PROCESS_TYPE,
                "KeepAlive": {"SuccessfulExit": False},
                "ThrottleInterval": RESTART_SECONDS,
                "StandardErrorPath": self.log_hint,
                "Umask": 0o077,
                # The bundled house inherits this limit, and launchd's 256 is too few for its tables.
                "SoftResourceLimits": {"NumberOfFiles": 10240},
            }
        )

    def check(self) -> None:
        self._launchctl("print", self._domain)

    def refresh(self) -> bool:
        with suppress(OSError, ValueError, ExpatError):  # launchd reports a file that it cannot read.
            job = plistlib.loads(self.file.read_bytes())
            if "ProcessType" not in job:
                self.install(plistlib.dumps(job | {"ProcessType": _PROCESS_TYPE}))
                return True
        return False

    def start(self) -> None:
        if self.refresh():
            self.stop()  # launchd reads the file only when it loads the job.
        if self._loaded():
            self._launchctl("kickstart", self._target)
        else:
            self._launchctl("enable", self._target)
            self._launchctl("bootstrap", self._domain, self.file)

    def stop(self) -> None:
        if self._loaded():
            self._launchctl("bootout", self._target)
            wait_until(lambda: not self._loaded(), 30)  # It returns before the job is gone.

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid()}"

    @property
    def _target(self) -> str:
        return f"{self._domain}/{self.name}"

    def _loaded(self) -> bool:
        with suppress(ProgramFailed):
            self._launchctl("print", self._target)
            return True
        return False

    def _launchctl(self, *arguments: str | Path) -> None:
        remedy = f"A launch agent needs you to be logged in at the desktop. {NO_SERVICE_REMEDY}"
        output(["launchctl", *arguments], self.settings.env, remedy)


NATIVE: type[Supervisor] | None = {"linux": Systemd, "darwin": Launchd}.get(sys.platform)


def native_supervisor(settings: Settings) -> Supervisor:
    if NATIVE is None:
        raise MemhouseError("A service needs systemd or launchd.", NO_SERVICE_REMEDY)
    return NATIVE(settings)


def installed_service(settings: Settings) -> Supervisor | None:
    return NATIVE(settings) if NATIVE and NATIVE(settings).file.exists() else None
