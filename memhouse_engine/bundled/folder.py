"""What the bundled house keeps on disk, and who may log in to it."""

import getpass
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import msgspec

from memhouse_engine.base.files import write_private
from memhouse_engine.base.generated_secrets import new_secret
from memhouse_engine.base.roles import Singleton
from memhouse_engine.errors import FREE_SPACE, DiskFull, MemhouseError
from memhouse_engine.house.client import Endpoint
from memhouse_engine.house.plan import RESERVED

ADMIN = "memhouse_admin"
FULL_BYTES = 8 << 20


class Identity(msgspec.Struct, frozen=True):
    """Kept in a private file and not in the keyring: whoever can read it can read the data beside it."""

    member: str
    password: str
    admin_password: str
    key: str

    def endpoint(self, port: int, *, admin: bool = False) -> Endpoint:
        login = (ADMIN, self.admin_password) if admin else (self.member, self.password)
        return Endpoint(f"http://127.0.0.1:{port}", *login, self.key)


class Running(msgspec.Struct, frozen=True):
    """Written once the engine is known to hold the port, and removed when it stops."""

    port: int
    engine: int
    revision: int = 0
    """Of the roster that it enforces."""
    format: int = 0
    """The format that its keeper uses. It is 0 for a keeper too old to say."""


@dataclass(frozen=True)
class HouseFolder:
    home: Path

    @property
    def path(self) -> Path:
        return self.home / "house"

    @property
    def keeper(self) -> Singleton:
        return Singleton(self.path, "keeper")

    @property
    def engine(self) -> Singleton:
        return Singleton(self.path, "engine")

    @property
    def migration(self) -> Singleton:
        return Singleton(self.path, "migration")

    @property
    def migration_file(self) -> Path:
        """How far the migration has got, or why it failed."""
        return self.path / "migration.json"

    @property
    def running_file(self) -> Path:
        return self.path / "running.json"

    @property
    def used_file(self) -> Path:
        """Its time of change is when a client last asked for the house."""
        return self.path / "last-used"

    @property
    def failed_write_file(self) -> Path:
        """Its time of change is when the running engine was last found to have lost a write."""
        return self.path / "failed-write"

    @property
    def identity_file(self) -> Path:
        return self.path / "identity.json"

    @property
    def roster_file(self) -> Path:
        return self.path / "access.json"

    def free_bytes(self) -> int:
        """Measure the room on the house's disk, or on the one that it would be made on."""
        return shutil.disk_usage(next(path for path in (self.path, *self.path.parents) if path.exists())).free

    def check_room(self) -> None:
        """Refuse a disk that has too little room left for the smallest batch of sessions."""
        if (free := self.free_bytes()) < FULL_BYTES:
            raise DiskFull(f"The disk is full: {free >> 20} MB are free in {self.home}.", FREE_SPACE)

    def identity(self) -> Identity:
        try:
            return msgspec.json.decode(self.identity_file.read_bytes(), type=Identity)
        except ValueError:
            remedy = "Remove it: a new one is made, and no session is lost."
            raise MemhouseError(f"{self.identity_file} is damaged.", remedy) from None

    def create_identity(self) -> None:
        """The member's name is kept apart from the secrets, so that new secrets open the same tables."""
        name_file = self.path / "member"
        if not name_file.exists():
            write_private(name_file, member_name(_os_user()))
        if not self.identity_file.exists():
            identity = Identity(name_file.read_text().strip(), *(new_secret() for _ in range(3)))
            write_private(self.identity_file, msgspec.json.encode(identity))


def member_name(os_user: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", os_user).strip("_")[:48]
    return name if name[:1].isalpha() and name.lower() not in RESERVED else f"user_{name}".rstrip("_")


def _os_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run under a number that has no name.
        return ""
