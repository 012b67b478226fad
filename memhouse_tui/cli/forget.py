"""`forget`."""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.text import one_line, plural
from memhouse_tui.cli.common import (
    answer,
    command,
    confirm,
    listed,
    note,
    note_behind,
    patient_house,
    settings,
    table,
)
from memhouse_tui.cli.progress import progress_bar
from memhouse_tui.text.erasure import also_removed, forget_question, forgotten

if TYPE_CHECKING:
    from memhouse_engine.upkeep.erase.forget import Erasure


@command()
@click.argument("refs", nargs=-1, metavar="[REF]...")
@click.option("--query", metavar="QUERY", help="Forget every session of yours that this search finds.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@click.option("--list", "listing", is_flag=True, help="List the forgotten sessions.")
@click.option("--undo", is_flag=True, help="Let REF ship again, if its files still exist.")
def forget(refs: tuple[str, ...], query: str | None, yes: bool, listing: bool, undo: bool) -> None:
    """Erase sessions permanently, and never ship them again.

    It lists the sessions and asks first. To erase only a secret, see `redact`.
    """
    from memhouse_engine.query.language.parser import parse
    from memhouse_engine.upkeep.erase import forget as engine

    if [bool(refs), query is not None, listing].count(True) != 1 or (undo and len(refs) != 1):
        raise click.UsageError("Give one or more REFs, --query QUERY, --undo REF, or --list alone.")
    if listing:
        return _list()
    if not undo and any(parse(ref, limited=False).filters for ref in refs):
        raise click.UsageError("That is a filter and not a REF. Put it after --query.")
    if query is not None:
        _catch_up()
    house = patient_house()
    if undo:
        freed = engine.undo(house, refs[0])
        again = "`memhouse-tui ship` brings it back if its files exist."
        return answer({"ref": freed}, [f"{one_line(freed)} is no longer blocked. {again}"])
    erasure = engine.plan(house, *refs) if query is None else engine.plan_matching(house, query)
    _preview(erasure)
    confirm(f"{forget_question(erasure)} The house cannot bring back what it erases.", yes)
    with progress_bar("Erasing"):
        erased = engine.forget(house, erasure)
    done = f"{forgotten(erased)} No host will ship it again."
    return answer(erased, [done, *listed("This does not reach:", erased.out_of_reach)])


def _catch_up() -> None:
    """A query finds only what is shipped, and a session that it missed would be shipped afterwards."""
    from memhouse_engine.errors import MemhouseError
    from memhouse_engine.service import autostart
    from memhouse_engine.ship import freshness
    from memhouse_tui.cli.ship import ship_once

    instance = settings()
    if autostart.is_enabled(instance) and freshness.notice(instance):
        with suppress(MemhouseError):  # The notice tells of it, and it must not prevent an erasure.
            ship_once(instance)
    note_behind(freshness.notice(instance))


def _list() -> None:
    from memhouse_engine.base.timespan import ago
    from memhouse_engine.upkeep.erase import forget as engine

    blocked = engine.listing(patient_house())
    rows = [(entry.ref, entry.subagents, ago(entry.at)) for entry in blocked]
    lines = table(rows, ("Session", "Subagents", "Forgotten"), [1]) if rows else ["Nothing is forgotten."]
    answer({"forgotten": blocked}, lines)


def _preview(erasure: "Erasure") -> None:
    for session in erasure.sessions:
        note(one_line(f"{session.ref}  {session.title}", 300))
    subagents = plural(len(erasure.subagents), "subagent")
    note(f"{plural(len(erasure.sessions), 'session')} and {subagents}; rows, in all copies and versions:")
    for line in table(((name, f"{rows:,}") for name, rows in erasure.rows.items()), right=[1]):
        note(f"  {line}")
    for line in also_removed(erasure):
        note(line)
