"""`blame`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.home import working_folder
from memhouse_engine.base.text import one_line, plural
from memhouse_tui.cli.common import QUERY_COMMAND, answer, cached_house, command, note, style
from memhouse_tui.cli.filters import query_text, scope_option
from memhouse_tui.cli.hits import badges
from memhouse_tui.text.provenance import conversation

if TYPE_CHECKING:
    from memhouse_engine.provenance.blame.authors import Author, Blame
    from memhouse_engine.query.request import Scope


@command(context_settings=QUERY_COMMAND)
@click.argument("target", type=click.Path(readable=False))
@click.argument("filters", nargs=-1, type=click.UNPROCESSED)
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="Sessions to list.")
@scope_option("all")
def blame(target: str, filters: tuple[str, ...], limit: int, scope: "Scope") -> None:
    """Find the session that wrote some lines, a file or a commit.

    TARGET is PATH:LINE, PATH:FIRST-LAST, PATH, a commit as git names it, or a range A..B.
    FILTERS are those of `search`, and choose the sessions to consider.
    """
    from memhouse_engine.base.repositories import repository
    from memhouse_engine.provenance.blame import targets
    from memhouse_engine.query.request import Request

    here = working_folder()
    request = Request(query_text(filters), scope=scope, repo=repository(str(here)))
    opened = cached_house()
    found = targets.blame(opened, target, here, request, limit=limit)
    answer(found.facts(limit), _lines(found, limit))
    for notice in opened.notices():
        note(notice)
    if len(found.authors) > limit:
        note(f"{limit} of {plural(len(found.authors), 'session')}; --limit shows more.")


def _lines(found: "Blame", limit: int) -> Iterator[str]:
    from memhouse_engine.provenance.blame.authors import written_spans

    yield one_line(f"{found.target}  {''.join(found.text.values()) if len(found.text) == 1 else ''}")
    if not found.authors:
        yield found.nobody
        return
    for author in found.authors[:limit]:
        yield ""
        yield from _author_lines(found, author)
    if found.unattributed:
        yield f"\nNo session wrote {written_spans(found.unattributed)}."


def _author_lines(found: "Blame", author: "Author") -> Iterator[str]:
    from memhouse_engine.provenance.blame.authors import written_spans

    head = found.head(author)
    when = f"{author.ts.astimezone():%Y-%m-%d %H:%M}"
    facts = filter(None, (head.project, when, *badges(found.catalog, head)))
    yield f"{style(one_line(head.name, 70), bold=True)}  {one_line(' · '.join(facts))}"
    ref, maker = (style(one_line(found.catalog.address(one)), fg="cyan") for one in (head, author.session))
    in_subagent = "" if author.session.key == head.key else f"subagent {maker} "
    yield f"  {ref}  turn {author.turn}, {in_subagent}seq {author.seq}"
    lines = f"{written_spans(author.lines)}: " if author.lines and len(found.text) > 1 else ""
    yield style(f"  {lines}{one_line(author.how, 300)}", dim=True)
    for label, text in conversation(author):
        if found.kind != "file" or label == "prompt":
            yield f"  {label}: {one_line(text, 100 if found.kind == 'file' else 400)}"
