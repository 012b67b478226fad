"""`share`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from memhouse_tui.cli.common import answer, cached_house, command, confirm, note, table

if TYPE_CHECKING:
    from memhouse_engine.house.house import House
    from memhouse_engine.query.sessions.catalog import CachedHouse
    from memhouse_engine.teams.json_output import Shares
    from memhouse_engine.teams.proposal import Proposal


@command()
@click.argument("user", required=False)
@click.option("--only", multiple=True, metavar="SCOPE", help="Such as project=shop,-session=REF.")
@click.option("--expires", "days", type=int, metavar="DAYS", help="End it after 1 to 365 days.")
@click.option("--revoke", is_flag=True, help="End USER's share.")
@click.option("--lift", is_flag=True, help="Drop the exclusions that remain of USER's revoked share.")
@click.option("--resume", is_flag=True, help="Confirm USER's share, which a restore has paused.")
@click.option("--mute", "--decline", "mute", is_flag=True, help="Leave out what USER shares with you.")
@click.option("--unmute", is_flag=True, help="Read it again.")
@click.option("--list", "listing", is_flag=True, help="Show who reads yours, and whose you read.")
@click.option("--readers", is_flag=True, help="Show who has read yours, and when.")
@click.option("--dry-run", is_flag=True, help="List every session that would be shared, and stop.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def share(
    user: str | None,
    only: tuple[str, ...],
    days: int | None,
    revoke: bool,
    lift: bool,
    resume: bool,
    mute: bool,
    unmute: bool,
    listing: bool,
    readers: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Let another member, or a @GROUP, read your sessions.

    A scope's keys are session, project, folder, host, editor (or source), since and until. A session must
    pass every key, by any one of its values, and -KEY=VALUE leaves sessions out. A new share with USER
    replaces the old one. A session that also worked outside the scope is left out.
    """
    actions = sum([revoke, lift, resume, mute, unmute, listing, readers])
    if actions > 1 or (listing or readers) == (user is not None):
        raise click.UsageError("Give either a USER or --list or --readers, and ask for one thing at a time.")
    if actions and (only or days is not None):
        raise click.UsageError("--only and --expires are for making a share.")
    if dry_run and (lift or mute or unmute):
        raise click.UsageError("--dry-run is for making or revoking a share.")
    opened = cached_house()
    team = opened.house.team
    if user is None:
        (_readers if readers else _list)(team)
    elif revoke:
        _revoke(team, user, dry_run)
    elif lift:
        _lift(team, user, yes)
    elif mute or unmute:
        _mute(team, user, mute)
    else:
        _give(team, _propose(opened, user, only, days, resume), dry_run, yes)


def _propose(
    opened: "CachedHouse", reader: str, only: tuple[str, ...], days: int | None, resume: bool
) -> "Proposal":
    from memhouse_engine.sync import team
    from memhouse_engine.teams import shares
    from memhouse_engine.teams.scope_parser import parse_scope

    house = opened.house
    if resume:
        return shares.propose_resuming(house.team, reader)
    scope = parse_scope(only, opened.catalog(), house.settings.user_home)
    team.catch_up(house.settings)
    return shares.propose(house, reader, scope, days)


def _give(house: "House", proposal: "Proposal", dry_run: bool, yes: bool) -> None:
    from msgspec.structs import asdict

    from memhouse_engine.teams import json_output, shares

    reader = proposal.share.reader
    if dry_run:
        lines = list(proposal.describe(most=None))
    else:
        shares.check_spelling(house, proposal)
        note("\n".join(proposal.describe()))
        confirm(proposal.question, yes)
        shares.grant(house, proposal.share)
        lines = [f"The share is in force. `memhouse-tui share {reader} --revoke` ends it."]
    answer(json_output.Shared(**asdict(proposal), shared=not dry_run), lines)


def _revoke(house: "House", reader: str, dry_run: bool) -> None:
    from memhouse_engine.teams import json_output, shares
    from memhouse_engine.teams.backend import ledger_of

    had = reader in ledger_of(house).shares() if dry_run else shares.revoke(house, reader)
    groups = shares.groups_that_reach(house, reader)
    if not had:
        lines = [f"{reader} had no share of yours."]
    elif groups:
        lines = [f"The share with {reader} {'would end' if dry_run else 'has ended'}."]
    else:
        lines = [f"{reader} {'would no longer read' if dry_run else 'no longer reads'} your sessions."]
    if groups:
        lines.append(f"{reader} still reads what you share with {', '.join(groups)}, less any exclusions.")
    if (held := ledger_of(house).shares().get(reader)) and held.exclusion():
        lines.append(_exclusions_stay(reader))
    answer(json_output.Revoked(reader, had and not dry_run, groups), lines)


def _exclusions_stay(reader: str) -> str:
    return f"What you excluded for {reader} stays excluded, until `memhouse-tui share {reader} --lift`."


def _lift(house: "House", reader: str, yes: bool) -> None:
    from memhouse_engine.teams import json_output, shares

    note(shares.describe_lifting(house, reader))
    confirm("Lift the exclusions?", yes)
    shares.lift(house, reader)
    answer(json_output.Lifted(reader), [f"The exclusions for {reader} are lifted."])


def _mute(house: "House", owner: str, muted: bool) -> None:
    from memhouse_engine.teams import json_output, shares

    shares.set_muted(house, owner, muted=muted)
    if muted:
        said = f"{owner}'s sessions are left out of all that you read, until you give --unmute."
    else:
        said = f"{owner} is no longer muted."
    answer(json_output.Muted(owner, muted), [said])


def _readers(house: "House") -> None:
    from memhouse_engine.base.timespan import local_time
    from memhouse_engine.teams import administrators, json_output
    from memhouse_engine.teams.backend import backend_of

    listed = administrators.readings(house)
    rows = [(read.reader, local_time(read.last), local_time(read.first), read.days) for read in listed]
    lines = table(rows, ("reader", "last", "first", "days"), right=[3]) if rows else ["No read is on record."]
    answer(json_output.Readings(listed), lines)
    note(backend_of(house).read_log_note)


def _list(house: "House") -> None:
    from memhouse_engine.teams import json_output, shares

    listed = json_output.Shares(shares.given(house), shares.received(house))
    answer(listed, _listing(listed))


def _listing(shares: "Shares") -> Iterator[str]:
    if shares.given:
        rows = [(share.reader, f"{share.sessions:,}", share.ends, share.scope) for share in shares.given]
        yield from table(rows, ("reads yours", "sessions", "ends", "scope"), right=[1])
        for share in shares.given:
            if share.paused:
                yield f"`memhouse-tui share {share.reader} --resume` confirms the paused share."
            elif share.is_revoked:
                yield _exclusions_stay(share.reader)
    else:
        yield "Nobody reads your sessions."
    yield ""
    if shares.received:
        yield from table([(s.owner, s.extent) for s in shares.received], ("you read", "sessions"), right=[1])
    else:
        yield "Nobody shares theirs with you."
