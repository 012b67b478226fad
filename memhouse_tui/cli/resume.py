"""`resume`."""

from typing import TYPE_CHECKING

import click

from memhouse_tui.cli.common import answer, cached_house, command, confirm, note, wants_json

if TYPE_CHECKING:
    from memhouse_engine.continuity.resume import Plan, Side

_COPIES = {"here": "this machine's version", "house": "the other copy"}


@command()
@click.argument("ref")
@click.option(
    "--folder", type=click.Path(exists=True, file_okay=False, resolve_path=True), help="Resume here."
)
@click.option(
    "--take",
    "side",
    type=click.Choice(list(_COPIES)),
    help="If it continued on another machine, which copy to resume.",
)
@click.option("--run", is_flag=True, help="Also run the command, after asking.")
@click.option("--yes", is_flag=True, help="With --run, do not ask.")
def resume(ref: str, folder: str | None, side: "Side | None", run: bool, yes: bool) -> None:
    """Print the command that reopens a session in its editor."""
    from memhouse_engine.continuity.resume import plan
    from memhouse_engine.errors import MemhouseError

    if run and wants_json():
        raise click.UsageError("--run hands the terminal to the editor, so it cannot go with --json.")
    opened = cached_house()
    catalog = opened.catalog_for(ref)
    found = plan(opened.house, catalog, catalog.find(ref), folder)
    if side:
        found = found.taking(side)
    _explain(found)
    answer(found.facts(), [found.command])
    if not run:
        return
    if found.obstacle:
        raise MemhouseError(f"Nothing was run: {found.obstacle}.")
    if found.newer and found.newer.standing == "diverged" and not side:
        raise MemhouseError("Nothing was run: there are two copies.", "Add --take here or --take house.")
    confirm("Run it?", yes)
    found.launch.run(opened.house.settings.env)


def _explain(found: "Plan") -> None:
    import shlex

    from memhouse_engine.continuity.resume import OBSTACLES

    for message in found.notes:
        note(message)
    for check in found.checks:
        if not check.ok and check.subject in OBSTACLES:
            note(f"Warning: {check.detail}.")
    if found.other_folders:
        note(
            f"To resume somewhere else, add --folder, such as: --folder {shlex.quote(found.other_folders[0])}"
        )
    if found.newer:
        other = found.other
        note(f"To resume {_COPIES[other.side]} (--take {other.side}):\n  {other.command}")
        note(f"To resume {_COPIES[found.side]} (--take {found.side}):")
