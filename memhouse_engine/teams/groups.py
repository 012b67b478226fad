"""Groups of members. A share with `@NAME` is read by whoever is in the group at the time."""

from collections.abc import Sequence

import msgspec

from memhouse_engine.base.text import one_line
from memhouse_engine.errors import MemhouseError, UsageError
from memhouse_engine.house import plan
from memhouse_engine.house.ledger import server_time
from memhouse_engine.house.plan import Share
from memhouse_engine.settings import Settings
from memhouse_engine.teams import members
from memhouse_engine.teams.backend import Manager
from memhouse_engine.teams.members import Member


class Regrouping(msgspec.Struct):
    """A change to a group that has not been made yet."""

    group: str
    members: list[str] | None
    """Who will be in it. It is None if the group ends."""
    added: list[str]
    removed: list[str]
    shares: list[Share]
    """What is shared with the group."""

    @property
    def needs_consent(self) -> bool:
        """Return whether it opens sessions to someone new, or ends shares that others have made."""
        return bool(self.shares) and (bool(self.added) or self.members is None)

    def describe(self) -> list[str]:
        """Say what to know before agreeing to it."""
        if self.members is None:
            heading = f"These shares end with @{self.group}:"
        else:
            heading = f"{', '.join(self.added)} will read what is shared with @{self.group}:"
        return [heading, *(f"  {share.owner}: {one_line(str(share.scope), 1000)}" for share in self.shares)]

    @property
    def outcome(self) -> str:
        if self.members is None:
            return f"@{self.group} is gone, and so are the shares with it."
        return f"@{self.group} is now: {', '.join(self.members) or 'nobody'}."


def propose(
    admin: Manager, name: str, add: Sequence[str] = (), remove: Sequence[str] = (), *, delete: bool = False
) -> Regrouping:
    """Check a change to a group, and change nothing. Adding to a group that does not exist makes it."""
    group = plan.group_name(name)
    before = admin.groups().get(group)
    if before is None and (delete or remove):
        raise MemhouseError(f"This house has no group @{group}.", "`memhouse-tui groups` lists them.")
    before = before or []
    if both := sorted(set(add) & set(remove)):
        raise UsageError(f"{both[0]} is to be both added and removed.")
    if strangers := [member for member in remove if member not in before]:
        raise MemhouseError(
            f"{strangers[0]} is not in @{group}.", f"It has: {', '.join(before) or 'nobody'}."
        )
    for member in add:
        members.find_member(admin, member)
    now = server_time(admin.client)
    shares = [s for s in admin.shares() if plan.group_in(s.reader) == group and s.is_active(now)]
    if delete:
        return Regrouping(group, None, [], before, shares)
    after = sorted({*before, *add} - set(remove))
    return Regrouping(group, after, sorted(set(add) - set(before)), sorted(set(remove)), shares)


def propose_for(admin: Manager, member: Member, typed: str) -> list[Regrouping]:
    """Check the changes that put a member in the groups that were typed, and in no others."""
    wanted = {plan.group_name(name) for name in names_in(typed)}
    joins = [propose(admin, group, add=[member.name]) for group in sorted(wanted - set(member.groups))]
    leaves = [propose(admin, group, remove=[member.name]) for group in member.groups if group not in wanted]
    return leaves + joins


def regroup(settings: Settings, admin: Manager, change: Regrouping) -> None:
    """Make the change, and return once it is in force."""
    admin.set_group(change.group, change.members)
    members.audit_own(
        settings, admin, "group", group=change.group, added=change.added, removed=change.removed
    )


def names_in(*texts: str) -> list[str]:
    """Read names with commas or spaces between them."""
    return [name for text in texts for name in text.replace(",", " ").split()]
