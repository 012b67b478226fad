"""`show` and `export`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.text import clean, one_line, plural
from memhouse_engine.errors import MemhouseError
from memhouse_tui.cli.common import answer, cached_house, command, note, print_json, style, wants_json
from memhouse_tui.cli.hits import badges

if TYPE_CHECKING:
    from memhouse_engine.query.json_output import SecretFacts


@command()
@click.argument("ref")
@click.option("--version", type=click.IntRange(1), help="As it was before a rewrite; see `search --earlier`.")
@click.option("--seq", type=click.IntRange(0), help="Only message number N, with its prompt and neighbours.")
@click.option("--turn", metavar="N", help="Only this turn, counted by prompt from 1, or a range such as 3-7.")
@click.option("--prose", is_flag=True, help="Only what the user and the agent said.")
def show(ref: str, version: int | None, seq: int | None, turn: str | None, prose: bool) -> None:
    """Print a session, or part of one. REF may be any unique start of its id."""
    from memhouse_engine.query import export
    from memhouse_engine.query.sessions import parts
    from memhouse_engine.query.sessions.part_selection import PartSelection, Turns
    from memhouse_engine.usage.turn_costs import turn_costs
    from memhouse_tui.text.expenses import turn_cost

    if seq is not None and turn is not None:
        raise click.UsageError("Give --seq or --turn, not both.")
    turns = None if turn is None else Turns.parse(turn)
    chosen = PartSelection(turns, tools=not prose, thinking=not prose, notes=not prose, around=seq)
    opened = cached_house()
    catalog = opened.catalog_for(ref)
    for notice in opened.notices():
        note(notice)
    session = catalog.find(ref)
    if version:
        session = parts.version(opened.house, session, version)
    if wants_json():
        sys.stdout.writelines(export.as_json(opened.house, catalog, session, chosen))
        return
    shown = chosen.parts(opened.house, session)
    try:
        costs = {} if version else turn_costs(opened.house, catalog, session)
    except MemhouseError as error:  # A mistake in the user's prices must not keep them from reading.
        note(str(error))
        costs = {}
    facts = (catalog.address(session), session.folder, session.branch, *badges(catalog, session))
    click.echo(f"{style(session.name, bold=True)}\n{one_line('  '.join(facts), 1000)}")
    for part in shown:
        heading = export.heading(part, export.user_name(catalog, session))
        about = "~" if part.ts_estimated else ""
        when = f"{about}{part.ts.astimezone():%Y-%m-%d %H:%M}  seq {part.seq}"
        if part.seq in costs:
            when = f"{when}  {turn_cost(costs[part.seq])}".rstrip()
        click.echo(f"\n{style(heading, bold=True, fg='cyan')}  {style(when, dim=True)}")
        click.echo(clean(part.text).rstrip())
    for subagent in catalog.subagents(session) if seq is None and turn is None else ():
        address = one_line(catalog.address(subagent))
        click.echo(f"\n{style('Subagent', bold=True)}  {address}  {subagent.name}")


@command()
@click.argument("ref")
@click.option(
    "--format",
    "form",
    type=click.Choice(["md", "html", "json", "raw"]),
    help="[default: md, or html if --out ends in .html]",
)
@click.option("--out", type=click.Path(path_type=Path), help="A new file, or a folder to write into.")
@click.option(
    "--turns", metavar="RANGE", help="Only these turns, counted by prompt from 1: 3, 3-7, 3- or -7."
)
@click.option("--no-tools", is_flag=True, help="Leave out tool calls and their results.")
@click.option("--no-thinking", is_flag=True, help="Leave out the model's thinking.")
@click.option("--prose", is_flag=True, help="Only what the user and the agent said.")
def export(
    ref: str,
    form: str | None,
    out: Path | None,
    turns: str | None,
    no_tools: bool,
    no_thinking: bool,
    prose: bool,
) -> None:
    """Save a session as Markdown, HTML, JSON or its original files.

    The page is one file that works offline. Raw is the editor's own bytes, with secrets masked: the
    transcript alone, or every file of the session if --out is a folder.
    """
    from memhouse_engine.query import export
    from memhouse_engine.query.json_output import ExportFacts
    from memhouse_engine.query.sessions.part_selection import PartSelection, Turns

    wanted = None if turns is None else Turns.parse(turns)
    chosen = PartSelection(
        wanted, tools=not (no_tools or prose), thinking=not (no_thinking or prose), notes=not prose
    )
    if not form and out and out.suffix.lower() in (".html", ".htm"):
        form = "html"
    form = form or ("json" if wants_json() and not out else "md")
    opened = cached_house()
    catalog = opened.catalog_for(ref)
    for notice in opened.notices():
        note(notice)
    session = catalog.find(ref)
    findings = export.likely_secrets(opened.house, catalog, session, form, chosen)
    if findings:
        note(_secrets_warning(findings))
    facts = ExportFacts(session.ref, session.owner, form, findings)
    if out:
        facts.paths = export.save(opened.house, catalog, session, form, out, chosen)
        answer(facts, (one_line(str(path), 4096) for path in facts.paths))
        return
    pieces = export.render(opened.house, catalog, session, form, chosen)
    if wants_json() and form != "json":
        facts.text = b"".join(pieces).decode(errors="replace")
        print_json(facts)
    elif form == "raw" and sys.stdout.isatty():
        sys.stdout.writelines(clean(piece.decode(errors="replace")) for piece in pieces)
    else:
        sys.stdout.buffer.writelines(pieces)


def _secrets_warning(findings: list["SecretFacts"]) -> str:
    kinds = ", ".join(dict.fromkeys(finding.kind for finding in findings))
    return (
        f"This export holds {plural(len(findings), 'likely secret')} ({one_line(kinds)})."
        " Before you pass it on, see `memhouse-tui scan` and `redact`."
    )
