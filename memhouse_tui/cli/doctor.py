"""`doctor`."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.text import clean, plural
from memhouse_tui.cli.common import (
    answer,
    command,
    confirm,
    listed,
    note,
    patient_house,
    settings,
    style,
    table,
)
from memhouse_tui.cli.progress import progress_bar

if TYPE_CHECKING:
    from memhouse_engine.upkeep.doctor import Check, Diagnosis
    from memhouse_engine.upkeep.repair import Repaired

COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}


@dataclass
class ConfirmedEmpty:
    gone: int
    """How many sessions were marked as gone."""


def check_lines(checks: list["Check"]) -> Iterator[str]:
    """A fix has a line to itself and is never cut, so that it can be copied."""
    width = max((len(check.name) for check in checks), default=0)
    for check in checks:
        state = style(f"{check.state:<4}", fg=COLOURS[check.state], bold=check.state == "fail")
        yield f"{state}  {check.name:<{width}}  {clean(check.detail)}"
        if check.fix:
            yield f"      {'':<{width}}  {style('fix:', bold=True)} {clean(check.fix)}"


@command()
@click.option(
    "--confirm-empty-store",
    "store",
    metavar="EDITOR:STORE",
    help="Confirm that you deleted all of a store's sessions. They stay in the house.",
)
@click.option("--deep", is_flag=True, help="Also verify every checksum and every archived source.")
@click.option(
    "--repair", is_flag=True, help="Repair damage from the archive, synced machines and agents' files."
)
@click.option("--yes", is_flag=True, help="With --repair, do not ask first.")
def doctor(store: str | None, deep: bool, repair: bool, yes: bool) -> None:
    """Check everything, and name each fix. Exits 1 on a failure."""
    if store is not None and (deep or repair):
        raise click.UsageError("--confirm-empty-store stands alone.")
    if yes and not repair:
        raise click.UsageError("--yes goes with --repair.")
    if store is not None:
        _confirm_empty(store)
    elif repair:
        _repair(yes)
    else:
        from memhouse_engine.upkeep.doctor import diagnose

        with progress_bar("Verifying") if deep else nullcontext():
            found = diagnose(settings(), deep=deep)
        answer(found, _lines(found))
        if not found.healthy:
            raise SystemExit(1)


def _confirm_empty(store: str) -> None:
    from memhouse_engine.upkeep.empty_store import confirm_empty_store

    gone = confirm_empty_store(settings(), store)
    answer(
        ConfirmedEmpty(gone), [f"Marked {plural(gone, 'session')} as gone. The house still has everything."]
    )


def _repair(yes: bool) -> None:
    from memhouse_engine.upkeep import repair as engine

    house = patient_house()
    with progress_bar("Verifying"):
        found = engine.survey(house)
    if not (found or engine.has_losses(house)):
        answer(engine.Repaired(), ["Nothing is damaged."])
        return
    note(f"{found} A repair will:" if found else "To look again for what is lost, a repair will:")
    for number, step in enumerate(engine.steps(found), 1):
        note(f"  {number}. {step}")
    confirm("Repair it?", yes)
    with progress_bar("Repairing") as advance:
        done = engine.repair(house, found, advance)
    answer(done, _repair_lines(done))
    if done.lost:
        raise SystemExit(1)


def _repair_lines(done: "Repaired") -> Iterator[str]:
    yield from listed("Set aside, and yours to delete:", done.set_aside)
    yield done.summary()
    yield from listed("Run this again once these can be asked:", done.peers_away if done.lost else [])
    here = [str(loss) for loss in done.lost if not loss.host]
    elsewhere = [f"{loss} (on {loss.host})" for loss in done.lost if loss.host]
    yield from listed("Gone for good, unless `memhouse-tui restore` finds it in a backup:", here)
    yield from listed("Another machine may still have these. Run this command there too:", elsewhere)
    yield from listed(
        "These members' tables were damaged too. Each must run this command:", done.other_members
    )
    if not done.lost:
        yield style("Nothing of yours is lost.", fg="green", bold=True)


def _lines(found: "Diagnosis") -> Iterator[str]:
    from memhouse_engine.base.timespan import ago

    yield from check_lines(found.checks)
    if found.hosts:
        rows = [(host.label, host.version, ago(host.last_pass), ago(host.last_write)) for host in found.hosts]
        yield from ("", *table(rows, ("Host", "Version", "Last pass", "Last write")))
    failures = sum(check.state == "fail" for check in found.checks)
    verdict = f"Not healthy: {plural(failures, 'check')} failed." if failures else "Healthy."
    yield from ("", style(verdict, fg="red" if failures else "green", bold=True))
