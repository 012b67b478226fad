"""`sync`."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.text import one_line, plural
from memhouse_tui.cli.common import answer, command, confirm, note, settings, style
from memhouse_tui.cli.progress import progress_bar

if TYPE_CHECKING:
    from memhouse_engine.house.house import House
    from memhouse_engine.sync.exchange import Preview
    from memhouse_engine.sync.lag import PeerStatus
    from memhouse_engine.sync.machines import PeerConnection, Synced
    from memhouse_engine.sync.registry import KnownPeer, Policy

SHOWN_PROJECTS = 12
SHOWN_PROBLEMS = 12


@dataclass
class SyncReport:
    sent: int
    received: int
    syncs: list["Synced"]
    peers: list["PeerStatus"]


@command()
@click.argument("host", required=False)
@click.option(
    "--only",
    metavar="SCOPE",
    multiple=True,
    help="Send only these, as for `share --only`, and take back the rest.",
)
@click.option("--pull", is_flag=True, help="Receive sessions, but send none.")
@click.option("--everything", is_flag=True, help="Send every session, undoing --only or --pull.")
@click.option("--remove", is_flag=True, help="Stop syncing with HOST. What each side has stays.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@click.option("--serve", is_flag=True, hidden=True)
def sync(
    host: str | None,
    only: tuple[str, ...],
    pull: bool,
    everything: bool,
    remove: bool,
    yes: bool,
    serve: bool,
) -> None:
    """Exchange sessions with another machine of yours, over ssh.

    HOST is as for ssh: box, or me@box. It is remembered, and the shipper goes on syncing with it.
    Without HOST, sync with every remembered machine now.
    """
    from memhouse_engine.errors import MemhouseError
    from memhouse_engine.service import autostart
    from memhouse_engine.sync import lag, machines, server, ssh

    if serve:
        return server.serve_standard_streams(settings())
    if bool(only) + pull + everything + remove > 1:
        raise click.UsageError("Give only one of --only, --pull, --everything and --remove.")
    if remove:
        return _remove(host)
    if host is not None:
        ssh.check_address(host)
    elif only or pull or everything:
        raise click.UsageError("Say which machine: memhouse-tui sync me@box.")
    elif not machines.callable_peers(settings()):
        raise MemhouseError("This machine has no peer to connect to.", "Add one: memhouse-tui sync me@box")
    with progress_bar("Shipping"):
        house = machines.shipped_house(settings())
    if host:
        results = _sync_named(house, host, _policy(house, only, pull, everything), yes=yes)
    else:
        results = machines.sync_each(machines.callable_peers(house.settings), partial(_sync_known, house))
    autostart.before_read(house.settings)
    sent = sum(each.sent for each in results)
    received = sum(each.received for each in results)
    answer(SyncReport(sent, received, results, lag.statuses(house)), _lines(results))
    if any(each.error or each.problems for each in results):
        raise SystemExit(1)
    return None


def _policy(house: "House", only: tuple[str, ...], pull: bool, everything: bool) -> "Policy | None":
    from memhouse_engine.sync.registry import Policy
    from memhouse_engine.sync.send_scope import of_scope

    if only:
        return of_scope(house, only)
    return Policy(pull=pull) if pull or everything else None


def _sync_known(house: "House", peer: "KnownPeer") -> "Synced":
    from memhouse_engine.sync.machines import connected

    with connected(house, peer, attended=sys.stdin.isatty()) as connection:
        return _run(connection)


def _sync_named(house: "House", name: str, policy: "Policy | None", *, yes: bool) -> list["Synced"]:
    """Nothing is synced with a peer that only ever calls this machine, but the choice for it is saved."""
    from memhouse_engine.errors import MemhouseError
    from memhouse_engine.sync import machines, registry

    call = machines.connected(
        house, machines.peer_at(house.settings, name), attended=sys.stdin.isatty(), policy=policy
    )
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(call)
        except MemhouseError as error:
            if not (peer := machines.offline_choice(house.settings, name, policy)):
                raise
            confirm(f"{error.cause} Send {peer.name} {peer.policy}, from its next sync on?", yes)
            registry.save(house.settings.home, peer)
            note(
                one_line(f"Saved: {peer.name} is sent {peer.policy}. What it has already stays there.", 1000)
            )
            if peer.address:
                raise
            return []
        if connection.is_new or (policy and policy.scope and connection.preview().withdraw):
            before = registry.at_host(house.settings.home, connection.peer.host)
            if before and before.address not in ("", connection.peer.address):
                note(
                    f"This is the machine that you reached as {before.address}. {name} replaces that address."
                )
            for line in _preview_lines(connection.peer, connection.preview()):
                note(line)
            confirm(f"Sync with {connection.peer.name}, now and from now on?", yes)
            connection.remember()
        return [_run(connection)]


def _run(connection: "PeerConnection") -> "Synced":
    with progress_bar(one_line(connection.peer.name)) as advance:
        return connection.run(advance)


def _preview_lines(peer: "KnownPeer", preview: "Preview") -> Iterator[str]:
    policy = peer.policy
    if policy.pull:
        yield f"To {peer.name}: no session, now or later."
    else:
        later = "every later one" if policy.is_everything else f"later ones with {policy}"
        yield f"To {peer.name}: {plural(preview.send, 'session')}, and {later}."
    projects = [f"{name or 'no project'} ({count:,})" for name, count in preview.projects.items()]
    if projects:
        more = f" and {len(projects) - SHOWN_PROJECTS:,} more" if len(projects) > SHOWN_PROJECTS else ""
        yield f"  {one_line(', '.join(projects[:SHOWN_PROJECTS]), 1000)}{more}"
    if preview.kept_back:
        yield f"  Not sent of these: {preview.kept_back:,}, outside the scope or with work elsewhere too."
    yield f"From {peer.name}: {plural(preview.receive, 'session')}."
    if preview.erase_here:
        yield f"To erase here, as forgotten there: {plural(preview.erase_here, 'session')}."
    if preview.erase_there:
        yield f"To erase there, as forgotten here: {plural(preview.erase_there, 'session')}."
    if preview.withdraw:
        yield f"To take back from {peer.name}, as no longer chosen: {plural(preview.withdraw, 'session')}."
    if preview.redactions:
        yield "What was redacted on one side is redacted on the other."
    if policy.is_everything:
        yield "To send less, add --only SCOPE or --pull."


def _lines(results: list["Synced"]) -> Iterator[str]:
    for each in results:
        if each.error:
            yield f"{style('Not synced:', fg='red', bold=True)} {one_line(each.error, 2000)}"
            continue
        counts = [f"sent {plural(each.sent, 'session')}", f"received {each.received:,}"]
        extras = {"erased here": each.erased_here, "erased there": each.erased_there}
        extras |= {"withdrawn": each.withdrawn, "marks": each.marks}
        counts += [f"{what}: {count:,}" for what, count in extras.items() if count]
        yield f"Synced with {one_line(each.name)}: {', '.join(counts)}."
        yield from (f"  {problem}" for problem in each.problems[:SHOWN_PROBLEMS])
        if len(each.problems) > SHOWN_PROBLEMS:
            yield "  … and more, which --json lists."


def _remove(host: str | None) -> None:
    from memhouse_engine.sync import lag, machines

    instance = settings()
    peer = machines.remove(instance, host)
    name = one_line(peer.name)
    lines = [f"This machine no longer syncs with {name}. What each side has received stays there."]
    if not peer.address:
        lines.append(
            "It is refused when it calls. To stop it trying, run `memhouse-tui sync --remove` there."
        )
    answer({"removed": peer.name, "peers": lag.last_statuses(instance.home)}, lines)
