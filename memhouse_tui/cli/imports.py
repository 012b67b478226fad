"""`import`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from memhouse_engine.base.text import one_line, plural
from memhouse_engine.imports import FORMATS
from memhouse_tui.cli import passwords
from memhouse_tui.cli.common import answer, command, settings, style, table
from memhouse_tui.cli.progress import progress_bar

if TYPE_CHECKING:
    from memhouse_engine.imports.export import Export, OnProgress
    from memhouse_engine.imports.importer import Result


@command("import")
@click.argument("format", type=click.Choice(list(FORMATS)), required=False)
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@click.option("--write", is_flag=True, help="Write to the house. Without this, it is a dry run.")
@click.option("--update", is_flag=True, help="Also replace the conversations that have changed.")
@click.option("--batch", "batch_id", metavar="ID", help="Name the batch.")
@click.option("--list", "listing", is_flag=True, help="List the batches.")
@click.option("--undo", "undo_id", metavar="ID", help="Remove an imported batch.")
@click.option("--user", help="With a memhouse URL: the member to log in as.")
@click.option("--db", help="With a memhouse URL: its database, if not mem.")
@passwords.password_option("--password", "With a memhouse URL: read its password, and do not ask.")
def import_(
    format: str | None,
    sources: tuple[str, ...],
    write: bool,
    update: bool,
    batch_id: str | None,
    listing: bool,
    undo_id: str | None,
    **login: Any,
) -> None:
    """Import claude.ai or ChatGPT chats, or a Node memhouse.

    For claude-ai and chatgpt, SOURCE is the export's zip or zips, or a folder. For memhouse, it is that
    program's env file (~/.memhouse/env), or a URL with --user.
    """
    importing = bool(sources or update or batch_id is not None or any(login.values()))
    if importing + listing + (undo_id is not None) > 1 or (listing and write):
        raise click.UsageError("--list stands alone, and --undo takes only --write.")
    if listing:
        return _list(format)
    if undo_id is not None:
        return _undo(undo_id, write)
    if not (format and sources):
        raise click.UsageError("Give a format and a SOURCE, or --list, or --undo ID.")
    from memhouse_engine.connect.connection import open_house
    from memhouse_engine.imports.batches import check_id
    from memhouse_engine.imports.importer import run

    if batch_id is not None:
        check_id(batch_id)
    if format == "memhouse":
        export = _old_house(sources, **login)
    elif any(login.values()):
        raise click.UsageError("--user, --db and --password-file are for `import memhouse URL`.")
    with progress_bar("Importing" if write else "Dry run") as advance:
        if format != "memhouse":
            export = _web_export(format, sources, advance)
        house = open_house(settings(), create=write)
        result = run(house, export, write=write, update=update, batch_id=batch_id, on_progress=advance)
    return answer(result.report, _lines(result, update))


def _web_export(format: str, sources: tuple[str, ...], advance: "OnProgress") -> "Export":
    from memhouse_engine.imports.web import WebExport

    return WebExport(list(map(Path, sources)), format, advance)


def _old_house(
    sources: tuple[str, ...], user: str | None, db: str | None, password_file: Path | None
) -> "Export":
    from memhouse_engine.house.client import Endpoint, check_url
    from memhouse_engine.imports.node_house import NodeHouse

    is_url = "://" in sources[0]
    if len(sources) > 1 or (not user if is_url else user or db or password_file):
        raise click.UsageError("Give one env file and no login options, or one URL and --user.")
    if not user:
        return NodeHouse.from_env(Path(sources[0]).expanduser())
    check_url(sources[0])
    password = passwords.from_file(password_file) or passwords.prompt(
        "Its password", "--password-file FILE|-"
    )
    return NodeHouse(Endpoint(sources[0].rstrip("/"), user, password), db or "mem")


def _lines(result: "Result", update: bool) -> Iterator[str]:
    from memhouse_tui.text import imports as words

    report = result.report
    batch = result.batch
    yield style(one_line(words.found(report), 1000), bold=True)
    yield from (f"  {line}" for line in table(words.counts(report, update), right=[0]))
    if report.skipped:
        yield "Skipped:"
        yield from (f"  {line}" for line in table(words.skipped(report), right=[0]))
    if report.ignored:
        yield one_line(words.ignored(report), 1000)
    yield ""
    if batch:
        yield f"Wrote batch {style(batch.id, bold=True)} and read it back: {words.adds(report)}."
        yield f"To undo it: {batch.undo_command}"
    elif not (report.adds.sessions or report.finishes):
        yield "Nothing to write."
    else:
        finishing = f", finishing batch {report.finishes}" if report.finishes else ""
        yield f"Dry run. --write would add {words.adds(report)}{finishing}."
    if report.changed and not update:
        yield f"--update also replaces {plural(report.changed, 'changed conversation')}."


def _list(format: str | None) -> None:
    from memhouse_engine.connect.connection import open_house
    from memhouse_engine.imports.batches import BatchList, BatchSummary, batches
    from memhouse_tui.text import imports as words

    found = [batch for batch in batches(open_house(settings())) if format in (None, batch.format)]
    listed = BatchList([BatchSummary.of(batch) for batch in found])
    lines = table(map(words.batch_cells, found), words.BATCH_HEADINGS, right=[3])
    advice = [words.unfinished(batch) for batch in found if batch.state in ("applying", "undoing")]
    answer(listed, [*lines, *map(one_line, advice)] if found else ["Nothing has been imported."])


def _undo(id: str, write: bool) -> None:
    from memhouse_engine.connect.connection import open_house
    from memhouse_engine.imports.undo import undo
    from memhouse_engine.teams.administrators import erase_hidden_rows
    from memhouse_tui.text import imports as words

    with progress_bar("Undoing") as advance:
        house = open_house(settings())
        plan = undo(house, id, write=write, on_progress=advance)
        places = erase_hidden_rows(house) if write else []
    last = f"Batch {id} is undone." if write else "Dry run. --write undoes it."
    left = [f"Its rows are still on {place}." for place in places]
    answer(plan, [*(f"  {line}" for line in table(words.undo_counts(plan), right=[0])), "", last, *left])
