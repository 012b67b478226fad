"""`handoff`."""

from pathlib import Path

import click

from memhouse_engine.base.home import working_folder
from memhouse_tui.cli.common import answer, cached_house, command, confirm, note, wants_json


@command()
@click.argument("ref")
@click.option("--to", metavar="EDITOR", help="Print the command that starts this agent with the document.")
@click.option("--tokens", type=int, default=4000, show_default=True, help="The size limit, in tokens.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write it to this new file.")
@click.option(
    "--folder", type=click.Path(exists=True, file_okay=False, resolve_path=True), help="Start the agent here."
)
@click.option("--run", is_flag=True, help="Also run the command, after asking.")
@click.option("--yes", is_flag=True, help="With --run, do not ask.")
def handoff(
    ref: str, to: str | None, tokens: int, out: Path | None, folder: str | None, run: bool, yes: bool
) -> None:
    """Hand a session over to any agent.

    The document quotes its goal, your instructions, its plan, what it changed and where it stopped.
    EDITOR is claude, codex, gemini, opencode, copilot, qwen or pi.
    """
    from memhouse_engine.continuity.handoff import Request, hand_over

    if (run or folder) and to is None:
        raise click.UsageError("--run and --folder need --to, which names the agent.")
    if run and wants_json():
        raise click.UsageError("--run hands the terminal to the agent, so it cannot go with --json.")
    request = Request(to, tokens, out, folder)
    opened = cached_house()
    catalog = opened.catalog_for(ref)
    made = hand_over(opened.house, catalog, catalog.find(ref), request, working_folder())
    for message in made.notes:
        note(message)
    if made.file and made.left_out:
        note(f"Left out to fit {tokens:,} tokens: {'; '.join(made.left_out)}.")
    if made.launch:
        answer(made.facts(), [made.launch.command])
    else:
        answer(made.facts(), [str(made.file)] if made.file else made.text.splitlines())
    if run and made.launch:
        confirm("Run it?", yes)
        made.launch.run(opened.house.settings.env)
