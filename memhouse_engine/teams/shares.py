"""Letting another member, or a group, read one's sessions. It needs no administrator."""

import os
from collections.abc import Sequence

import msgspec

from memhouse_engine.base.text import one_line
from memhouse_engine.base.timespan import local_time
from memhouse_engine.errors import HouseError, MemhouseError, UsageError
from memhouse_engine.house import plan, schema
from memhouse_engine.house.house import MUTED, House
from memhouse_engine.house.ledger import REQUEST_BYTES, server_time
from memhouse_engine.house.plan import Share
from memhouse_engine.house.policies import visible_sessions
from memhouse_engine.house.scope import Pins, Scope
from memhouse_engine.query.sessions.filter_values import closest
from memhouse_engine.teams import pinning, preview
from memhouse_engine.teams.backend import backend_of, ledger_of
from memhouse_engine.teams.proposal import Proposal


class GivenShare(msgspec.Struct):
    reader: str
    scope: Scope
    expires: int | None
    expired: bool
    sessions: int
    paused: bool = False

    @property
    def is_revoked(self) -> bool:
        """Only its exclusions remain."""
        return self.expires == 0

    @property
    def ends(self) -> str:
        if self.is_revoked:
            return "revoked"
        if self.paused:
            return "paused"
        if self.expired:
            return "expired"
        return local_time(self.expires) if self.expires else "never"


class ReceivedShare(msgspec.Struct, omit_defaults=True):
    owner: str
    sessions: int
    """It is 0 for a muted share, whose tables are not read."""
    muted: bool = False
    unreadable: bool = False

    @property
    def extent(self) -> str:
        if self.muted:
            return "muted"
        return "unreadable" if self.unreadable else f"{self.sessions:,}"


def other_members(house: House) -> list[str] | None:
    """List the house's other members. It is None on a server, which tells only an administrator."""
    members = ledger_of(house).members()
    return None if members is None else sorted(set(members) - {house.member})


def given(house: House) -> list[GivenShare]:
    now = server_time(house.client)
    listed = []
    for reader, share in sorted(ledger_of(house).shares().items()):
        sessions = preview.reach(house, _condition(share, _overlapping(house, share))).sessions
        expired = plan.has_passed(share.expires, now)
        listed.append(
            GivenShare(reader, share.scope, share.expires, expired, sessions, share.paused and not expired)
        )
    return listed


def received(house: House) -> list[ReceivedShare]:
    """List who shares with the member, and who is muted. A mute outlasts the share."""
    house.check()
    listed = [_received_from(house, owner) for owner in house.owners[1:]]
    return listed + [ReceivedShare(owner, 0, muted=True) for owner in sorted(house.meta(MUTED))]


def _received_from(house: House, owner: str) -> ReceivedShare:
    """Count an owner's sessions. One who makes that fail is still listed, to be muted."""
    sql = f"SELECT uniqExact(family) FROM {house.table(schema.SESSIONS, owner)} FINAL"
    try:
        return ReceivedShare(owner, house.client.column(int, sql, settings={"max_execution_time": 10})[0])
    except HouseError:
        return ReceivedShare(owner, 0, unreadable=True)


def set_muted(house: House, owner: str, *, muted: bool) -> None:
    """Keep an owner's sessions out of all that this member reads, on every machine, or let them back."""
    house.check()
    if owner not in (*house.owners[1:], *house.meta(MUTED), *house.other_formats):
        raise MemhouseError(
            f"{owner} shares nothing with you.", "`memhouse-tui share --list` shows who does."
        )
    house.set_meta({MUTED + owner: "1" if muted else ""})
    house.check()


def propose(
    house: House, reader: str, scope: Scope, days: int | None = None, *, adding: bool = False
) -> Proposal:
    """Compute what a share would expose, and change no access.

    With `adding`, sessions that the reader was given one by one stay in the share.
    """
    team = house.team
    check_reader(team, reader)
    old = ledger_of(team).shares_in_force().get(reader)
    expires = None if days is None else plan.expiry(days, server_time(team.client))
    if adding and old and _is_sessions_only(old.scope) and _is_sessions_only(scope):
        scope = Scope(tuple(dict.fromkeys(old.scope.session + scope.session)))
        expires = expires or old.expires
    share = Share(team.member, reader, scope, expires)
    if team is house:
        return _proposal(team, share)
    return _with_unsent(house.home, team, _proposal(team, pinning.pinned_in_both(house.home, team, share)))


def _with_unsent(home: House, team: House, proposal: Proposal) -> Proposal:
    """Add the sessions that the share takes in at home, and that the team's house has not been sent."""
    scope = proposal.share.scope
    at_home = _condition(proposal.share, _overlapping(team, proposal.share))
    sent = {session.ref for session in preview.sessions_in(team, "1")}
    unsent = [session for session in preview.sessions_in(home, at_home) if session.ref not in sent]
    unknown = preview.unmatched_terms(home, scope)
    unmatched = [term for term in proposal.unmatched if term in unknown]
    return msgspec.structs.replace(proposal, unsent=unsent, unmatched=unmatched)


def propose_resuming(house: House, reader: str) -> Proposal:
    """Compute what a paused share would expose."""
    check_reader(house, reader)
    share = ledger_of(house).shares().get(reader)
    if not (share and share.paused) or plan.has_passed(share.expires, server_time(house.client)):
        raise MemhouseError(
            f"You have no paused share with {reader}.", "`memhouse-tui share --list` shows yours."
        )
    return _proposal(house, msgspec.structs.replace(share, paused=False))


def _proposal(house: House, share: Share) -> Proposal:
    share = pinning.pinned(house, share)
    if len(msgspec.json.encode(share)) > REQUEST_BYTES:
        raise UsageError("The scope stands for too many repositories.", "Share their folder instead.")
    scope = share.scope
    now = server_time(house.client)
    ledger = ledger_of(house)
    held = ledger.shares().get(share.reader)
    old = _in_effect(held, now) if held else None
    others = _overlapping(house, share)
    inside = _condition(share, others)
    alone = visible_sessions([share])
    began = f"{scope.began_inside(share.pins or Pins())} AND NOT ({_any(scope.named_exclusions())})"
    is_fork = _any(scope.fork_exclusions())
    counted = preview.reach(house, inside)
    listed = preview.sessions_in(house, inside)
    return Proposal(
        share=share,
        readers=share.readers(ledger.directory().groups),
        replaces=old,
        widens=old is not None and (old.paused or not old.covers(share)),
        sessions=counted.sessions,
        total=counted.total,
        listed=listed,
        folders=preview.folders_of(listed),
        loses=preview.sessions_in(house, _condition(old, others), but_not=inside) if old else [],
        unmatched=preview.unmatched_terms(house, scope),
        forks=preview.sessions_in(house, f"{began} AND ({is_fork})"),
        elsewhere=preview.sessions_in(house, began, but_not=f"({alone}) OR {is_fork}"),
        withheld=preview.sessions_in(house, alone, but_not=inside) if inside != alone else [],
        besides=[each for other in others if (each := _in_effect(other, now))],
        rows=preview.row_counts(house, inside),
        future=takes_in_future(scope, now),
        masked=counted.masked,
        secrets=preview.likely_secrets(house, inside),
    )


def check_spelling(house: House, proposal: Proposal) -> None:
    """Refuse an exclusion that matches no session but nearly matches one, which would then be shared."""
    for key, value in proposal.share.scope.exclusions():
        if key == "session" or f"{key}={value}" not in proposal.unmatched:
            continue
        if key == "folder" and os.path.isdir(value):  # noqa: PTH112
            continue
        if meant := closest(value, preview.values_of(house, key), is_folder=key == "folder"):
            cause = f"-{key}={one_line(value, 1000)} leaves out no session."
            raise UsageError(cause, f"Did you mean {meant}?")


def _overlapping(house: House, share: Share) -> list[Share]:
    """List the member's other shares that reach any reader of this one."""
    ledger = ledger_of(house)
    groups = ledger.directory().groups
    readers = set(share.readers(groups))
    others = (other for other in ledger.shares().values() if other.reader != share.reader)
    return [other for other in others if readers & set(other.readers(groups))]


def _in_effect(share: Share, now: float) -> Share | None:
    """Return a share as far as it counts now. If only its exclusions do, it is `paused`."""
    if share.is_active(now):
        return share
    return msgspec.structs.replace(share, paused=True) if share.exclusion() else None


def _condition(share: Share, overlapping: Sequence[Share]) -> str:
    """Build the condition for the sessions that a share gives. A group's is for a member with no other."""
    return visible_sessions([share], () if plan.group_in(share.reader) else overlapping)


def _any(conditions: Sequence[str]) -> str:
    return " OR ".join(conditions) or "0"


def _is_sessions_only(scope: Scope) -> bool:
    return bool(scope.session) and scope == Scope(scope.session)


def takes_in_future(scope: Scope, now: float) -> bool:
    return not scope.session and not plan.has_passed(scope.until, now)


def grant(house: House, share: Share) -> None:
    """Put a share in force in place of whatever the reader had, and return once it is."""
    check_reader(house, share.reader)
    backend_of(house).grant(pinning.pinned(house, share))
    house.record("share", reader=share.reader, scope=share.scope, expires=share.expires)


def revoke(house: House, reader: str) -> bool:
    """End a share, and return whether it was on record. It is withdrawn regardless, as records can be lost.

    Its exclusions stay until they are lifted, or another share, now or later, would give what they hid.
    """
    _check_name(house, reader)
    held = ledger_of(house).shares().get(reader)
    backend_of(house).revoke(reader, keep_exclusions=bool(held and held.exclusion()))
    house.record("revoke", reader=reader)
    return held is not None


def describe_lifting(house: House, reader: str) -> str:
    """Say what `lift` would do, or refuse as it would."""
    share = _ended_share(house, reader)
    now = server_time(house.client)
    others = ", ".join(other.reader for other in _overlapping(house, share) if other.is_active(now))
    terms = one_line(", ".join(map("=".join, share.scope.exclusions())), 1000)
    effect = f"Your share with {others} may then give" if others else "A later share may then give"
    return f"{reader} is kept from {terms}. {effect} those sessions."


def lift(house: House, reader: str) -> None:
    """Drop the exclusions that remain of an ended share. Its reader need not be a member any more."""
    _ended_share(house, reader)
    backend_of(house).revoke(reader, keep_exclusions=False)
    house.record("lift", reader=reader)


def _ended_share(house: House, reader: str) -> Share:
    share = ledger_of(house).shares().get(reader)
    if not (share and share.is_ended):
        remedy = "To lift an exclusion from a share that you have not revoked, share again without it."
        raise MemhouseError(f"You have no revoked share with {reader}.", remedy)
    return share


def groups_that_reach(house: House, reader: str) -> list[str]:
    """List the groups through which a reader gets this member's sessions, which a revoke of theirs leaves."""
    ledger = ledger_of(house)
    groups = ledger.directory().groups
    shares = ledger.shares_in_force().values()
    return [s.reader for s in shares if plan.group_in(s.reader) and reader in s.readers(groups)]


def check_reader(house: House, reader: str) -> None:
    """Refuse a reader that is neither another member nor a group of this house."""
    _check_name(house, reader)
    directory = ledger_of(house).directory()
    if plan.group_in(reader):
        if plan.group_in(reader) not in directory.groups:
            names = ", ".join(plan.GROUP_SIGN + group for group in directory.groups)
            remedy = (
                f"Its groups are: {names}."
                if names
                else "An administrator makes one with `memhouse-tui groups`."
            )
            raise MemhouseError(f"This house has no group {reader}.", remedy)
        return
    if backend_of(house).is_member(reader):
        return
    if reader in directory.groups:
        remedy = f"For the group, write @{reader}."
    elif (others := other_members(house)) is None:
        remedy = "Check the name."
    else:
        remedy = f"The others are: {', '.join(others)}." if others else "`memhouse-tui invite` adds one."
    raise MemhouseError(f"This house has no member named {reader}.", remedy)


def _check_name(house: House, reader: str) -> None:
    if reader.startswith(plan.GROUP_SIGN):
        plan.group_name(reader)
    elif plan.member_name(reader) == house.member:
        raise MemhouseError(f"You are {reader}, and already read all of your own sessions.")
