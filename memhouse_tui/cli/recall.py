"""`recall`."""

import shlex
import shutil
import sys
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.home import working_folder
from memhouse_engine.base.text import one_line
from memhouse_tui.cli.common import QUERY_COMMAND, answer, cached_house, command, note, style
from memhouse_tui.cli.hits import badges

if TYPE_CHECKING:
    from memhouse_engine.query.recall import Recalled
    from memhouse_engine.query.request import Scope

MAX_WIDTH = 110


@command(context_settings=QUERY_COMMAND)
@click.argument("question", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="Sessions to list.")
@click.option(
    "--scope",
    type=click.Choice(["all", "mine", "host", "repo"]),
    default="all",
    help="All you can read, your own, this machine's, or this repository's.",
)
def recall(question: tuple[str, ...], limit: int, scope: "Scope") -> None:
    """Quote the answer to a question, or the fix for an error.

    \b
    Not every word has to match. Rare words count most, and typos are corrected.
      recall why did we stop retrying the webhook last week
      make test 2>&1 | tail -20 | memhouse-tui recall - project:shop
    '"Quoted phrases"', -word and the filters of `search` are strict,
    except in what is piped or pasted.
    """
    from memhouse_engine.query.recall import json_output, retrieval
    from memhouse_engine.query.recall.question import MAX_LENGTH
    from memhouse_engine.query.request import Request

    typed = " ".join(word for word in question if word != "-")
    piped = sys.stdin.read(MAX_LENGTH + 1) if "-" in question else ""
    request = Request(typed, limit, scope, repo=str(working_folder()), piped=piped)
    recalled = retrieval.recall(cached_house(), request)
    for sentence in recalled.notes:
        note(sentence)
    answer(json_output.recall_facts(recalled), recall_lines(recalled))
    if not recalled.hits:
        note("Nothing relevant was found.")


def recall_lines(recalled: "Recalled") -> Iterator[str]:
    """Return each hit's ask and answer, and the command that opens it there."""
    from memhouse_engine.query.search.highlighter import Highlighter
    from memhouse_tui.text import answers

    catalog = recalled.catalog
    width = min(shutil.get_terminal_size().columns, MAX_WIDTH)
    for number, hit in enumerate(recalled.hits):
        session = hit.session
        ref = one_line(catalog.short(session), 400)
        facts = [f"{hit.date.astimezone():%Y-%m-%d}", session.project, *badges(catalog, session)]
        yield from [""] * bool(number)
        title = style(one_line(session.name, 48), bold=True)
        yield f"{style(ref, fg='cyan')}  {title}  {one_line(' · '.join(filter(None, facts)))}"
        highlighter = Highlighter(hit.words)
        for label, text in answers.labelled(hit):
            for line in textwrap.wrap(
                f"{label}: {text}",
                width,
                initial_indent="  ",
                subsequent_indent="    ",
                break_long_words=False,
                break_on_hyphens=False,
            ):
                yield highlighter.marked(line, lambda word: style(word, bold=True, underline=True))
        place = "" if hit.seq is None else f" --seq {hit.seq}"
        within = shlex.quote(one_line(catalog.short(hit.within), 400))
        yield "  " + style(f"memhouse-tui show {within}{place}", dim=True)
