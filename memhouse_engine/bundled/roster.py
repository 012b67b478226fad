"""The bundled house's invited members, groups and shares. It is a file, as the engine needs it to start."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import msgspec
from filelock import FileLock

from memhouse_engine.base.files import write_private
from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import plan
from memhouse_engine.house.ledger import Revoke
from memhouse_engine.house.plan import Account, HouseAccess, Share, has_passed


class InForce(NamedTuple):
    """What the engine's users file is made from."""

    accounts: list[Account]
    shares: list[Share]
    """A share with a group stands here once for each of its members. One that only excludes is `paused`."""
    full: list[str]


class Roster(HouseAccess):
    """Its accounts are all but the owner's."""

    full: list[str] = msgspec.field(default_factory=list)
    """The members who have reached their quota."""
    adopted: list[str] = msgspec.field(default_factory=list)
    """The members who were invited to tables that were there already."""
    revision: int = 0

    @classmethod
    def load(cls, folder: HouseFolder) -> "Roster":
        try:
            return msgspec.json.decode(folder.roster_file.read_bytes(), type=cls)
        except FileNotFoundError:
            return cls()
        except ValueError:
            remedy = "Remove it and invite each member again with --adopt. No session is lost."
            raise MemhouseError(f"{folder.roster_file} is damaged.", remedy) from None

    def encoded(self) -> bytes:
        return msgspec.json.encode(self)

    def in_force(self, now: float) -> InForce:
        """Leave out what has expired, since the engine ignores a user's expiry."""
        accounts = [account for account in self.accounts.values() if not has_passed(account.expires, now)]
        shares = [
            msgspec.structs.replace(share, reader=reader, paused=not share.is_active(now))
            for share in self.shares
            if share.is_active(now) or share.exclusion()
            for reader in share.readers(self.groups)
        ]
        return InForce(accounts, shares, self.full)

    def set_share(self, owner: str, reader: str, share: Share | None) -> None:
        others = [s for s in self.shares if (s.owner, s.reader) != (owner, reader)]
        self.shares = sorted([*others, share] if share else others, key=lambda s: (s.owner, s.reader))

    def revoke(self, owner: str, request: Revoke) -> None:
        held = next((s for s in self.shares if (s.owner, s.reader) == (owner, request.reader)), None)
        self.set_share(owner, request.reader, held.ended() if held and request.keep_exclusions else None)

    def set_group(self, group: str, members: Sequence[str] | None) -> None:
        """Set a group's members, or with None end it. A new group inherits no share from one of its name."""
        if members is None or group not in self.groups:
            self.shares = [share for share in self.shares if plan.group_in(share.reader) != group]
        if members is None:
            self.groups.pop(group, None)
        else:
            self.groups[group] = sorted(set(members))

    def remove(self, name: str) -> None:
        """End a member's login and all that came with it but exclusions, since the member may come back."""
        self.accounts.pop(name, None)
        for share in [share for share in self.shares if name in (share.owner, share.reader)]:
            self.set_share(share.owner, share.reader, share.ended() if share.exclusion() else None)
        self.groups = {group: [m for m in members if m != name] for group, members in self.groups.items()}
        self.administrators = [member for member in self.administrators if member != name]


@contextmanager
def editing(folder: HouseFolder) -> Iterator[Roster]:
    """Yield the roster. If it is changed it is saved under the next revision, which restarts the engine."""
    with FileLock(folder.path / "roster.lock", mode=0o600):
        roster = Roster.load(folder)
        before = roster.encoded()
        yield roster
        if roster.encoded() != before:
            roster.revision += 1
            write_private(folder.roster_file, roster.encoded())
