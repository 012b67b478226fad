"""One instance's home and its `MEMHOUSE_*` settings."""

import os
import re
import secrets
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from memhouse_engine.base import envfile, path_lists
from memhouse_engine.base.files import write_private
from memhouse_engine.base.home import home_folder
from memhouse_engine.base.locks import locked
from memhouse_engine.errors import MemhouseError

PREFIX = "MEMHOUSE_"
DATABASE = "mem"
TEAM = "TEAM_"
_PASSWORDS = ("PASSWORD", "NEXT_PASSWORD", "ADMIN_PASSWORD")
LOGIN = ("URL", "USER", "DB", "FINGERPRINT", "ADMIN_USER", *_PASSWORDS, *(f"{p}_KEYRING" for p in _PASSWORDS))
"""The settings of a login. Those of a team's house that is kept beside the own one are saved as `TEAM_*`."""


@dataclass(frozen=True)
class Settings:
    home: Path
    env: Mapping[str, str] = field(repr=False)
    """The process's environment, which wins over the file."""
    saved: Mapping[str, str] = field(repr=False)
    is_team: bool = False
    """These lead to the team's house: its login is read and saved in place of the instance's own."""

    @classmethod
    def load(cls, env: Mapping[str, str] | None = None) -> "Settings":
        bare = cls.without_file(env)
        file = bare.home / "env"
        return replace(bare, saved=envfile.read(file)) if file.exists() else bare

    @classmethod
    def without_file(cls, env: Mapping[str, str] | None = None) -> "Settings":
        """Enough to find the instance's processes, even while its file has a bad line."""
        env = dict(os.environ if env is None else env)
        return cls(home_folder(env), env, {})

    def get(self, name: str, default: str = "") -> str:
        """The value of `MEMHOUSE_<name>`. An empty variable counts as not set."""
        return self.env.get(PREFIX + name) or self.saved.get(PREFIX + name) or default

    def switch(self, name: str, default: bool) -> bool:
        value = self.get(name, "on" if default else "off").strip().lower()
        if value not in ("on", "1", "true", "yes", "off", "0", "false", "no"):
            raise MemhouseError(f"{PREFIX}{name} is {value!r}.", "Set it to on or off.")
        return value in ("on", "1", "true", "yes")

    def number(self, name: str, default: int) -> int:
        value = self.get(name, str(default)).strip()
        if not (value.isascii() and value.isdigit() and len(value) < 12):
            raise MemhouseError(f"{PREFIX}{name} is {value!r}.", "Set it to a whole number.")
        return int(value)

    def paths(self, name: str) -> list[str]:
        """A list of folders or globs, with `~` and variables expanded."""
        if not (text := self.get(name)):
            return []
        return path_lists.split(text, {**self.saved, **self.env, "HOME": str(self.user_home)}, PREFIX + name)

    def names(self) -> set[str]:
        """Every setting that has a value, less the prefix."""
        pairs = (*self.env.items(), *self.saved.items())
        return {key.removeprefix(PREFIX) for key, value in pairs if value and key.startswith(PREFIX)}

    def save(self, **changes: str | None) -> "Settings":
        """Write settings to the file, removing those given as None, and return the result."""
        keys = {name: TEAM + name if self.is_team and name in LOGIN else name for name in changes}
        envfile.update(self.home / "env", {PREFIX + keys[name]: value for name, value in changes.items()})
        return self.reloaded()

    def reloaded(self) -> "Settings":
        """With the file as it is now."""
        loaded = Settings.load(self.child_env)
        return loaded.as_team() if self.is_team else loaded

    def as_team(self) -> "Settings":
        """With the team's saved login, if there is one, in place of any other."""
        saved = {key: value for key, value in self.saved.items() if key.removeprefix(PREFIX) not in LOGIN}
        login = {PREFIX + name: saved.get(PREFIX + TEAM + name) for name in LOGIN}
        return replace(self, saved=saved | {key: text for key, text in login.items() if text}, is_team=True)

    def as_home(self) -> "Settings":
        """Leading to the bundled house, whatever login is saved or set."""
        if not self.url:
            return self
        saved = {key: value for key, value in self.saved.items() if key.removeprefix(PREFIX) not in LOGIN}
        return replace(self, saved=saved, is_team=False).without("URL", "USER").overridden(DB=DATABASE)

    def with_login_moved_to_team(self) -> "Settings":
        """Make a saved login to a server the team's, in one write. The bundled house is then the own one."""
        saved = Settings.load(self.child_env).saved
        if saved.get(f"{PREFIX}URL"):
            moved = {PREFIX + TEAM + name: saved.get(PREFIX + name) for name in LOGIN}
            envfile.update(self.home / "env", moved | {PREFIX + name: None for name in LOGIN})
        return self.reloaded()

    @property
    def team(self) -> "Settings | None":
        """The settings of the team's house, if this instance has one beside its own."""
        if self.url or not self.saved.get(f"{PREFIX}{TEAM}URL"):
            return None
        return self.as_team().without("USER", "DB")

    @property
    def shared(self) -> "Settings":
        """The settings of the house that team commands act on: the team's, or else the only one."""
        return self.team or self

    def overridden(self, **values: str) -> "Settings":
        """As if these variables were set. Nothing is saved."""
        return replace(self, env={**self.env, **{PREFIX + name: value for name, value in values.items()}})

    def without(self, *names: str) -> "Settings":
        """As if these variables were not set, which leaves what the file says."""
        return self.overridden(**dict.fromkeys(names, ""))

    def as_saved(self) -> "Settings":
        """What the file alone says."""
        return replace(self, env={})

    @property
    def child_env(self) -> dict[str, str]:
        """The environment that puts another process in this same instance."""
        return {**self.env, "MEMHOUSE_HOME": str(self.home)}

    @property
    def user_home(self) -> Path:
        return Path(self.env.get("HOME") or Path.home())

    @property
    def url(self) -> str:
        """Empty for the bundled house."""
        return self.get("URL").strip().rstrip("/")

    @property
    def database(self) -> str:
        return self.get("DB", DATABASE)

    @cached_property
    def host(self) -> str:
        """This machine's name in the house, made once."""
        file = self.home / "host"
        if not file.exists():
            with locked(self.home / "host.lock", "the naming of this machine"):
                if not file.exists():
                    name = re.sub(r"[^\w-]", "-", socket.gethostname().split(".")[0]) or "host"
                    write_private(file, f"{name}-{secrets.token_hex(4)}\n")
        return file.read_text().strip()
