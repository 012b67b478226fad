"""`search` and `recent`."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

from memhouse_engine.base.home import working_folder
from memhouse_tui.cli.common import QUERY_COMMAND, Group, answer, cached_house, command, note, style
from memhouse_tui.cli.hits import hit_lines
from memhouse_tui.cli.stats import coverage

if TYPE_CHECKING:
    from memhouse_engine.query.recall import Recalled
    from memhouse_engine.query.search.results import Results


def _list_options(function: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.option(
            "--limit", type=click.IntRange(1), default=20, show_default=True, help="Sessions to list."
        ),
        click.option("--editor", "--harness", default="", metavar="NAME", help="The same as editor:NAME."),
        click.option(
            "--scope",
            type=click.Choice(["all", "mine", "host", "repo"]),
            default="all",
            help="All you can read, your own, this machine's, or this repository's.",
        ),
    )
    for option in reversed(options):
        function = option(function)
    return function


@command(context_settings=QUERY_COMMAND)
@click.argument("query", nargs=-1, required=True, type=click.UNPROCESSED)
@_list_options
@click.option("--sort", type=click.Choice(["best", "newest"]), default="best", help="The order of the list.")
@click.option("--earlier", is_flag=True, help="Also search text that a rewrite of its session replaced.")
def search(query: tuple[str, ...], **options: Any) -> None:
    """Find sessions by any words in them.

    \b
    Words match as fragments, in any case, anywhere in a session.
      '"exact phrase"'   -word   editor:codex,claude   project:shop   dir:~/src
      branch:main   host:NAME   user:NAME   model:opus   tool:Bash
      file:db_pool.py   wrote:db_pool.py   commit:3f2a91c   tag:NAME
      is:starred   is:hidden   is:running   is:waiting
      in:user|assistant|tool   since:2w   since:monday   until:2026-03-01
    """
    _list(query, **options)


@command(context_settings=QUERY_COMMAND)
@click.argument("filters", nargs=-1, type=click.UNPROCESSED)
@_list_options
def recent(filters: tuple[str, ...], **options: Any) -> None:
    """List the latest sessions. FILTERS are those of `search`."""
    _list(filters, sort="newest", **options)


@click.group(cls=Group, commands=[search, recent, coverage])
def q() -> None:
    """The Node memhouse's commands: q search, q recent, q coverage."""


def _list(words: tuple[str, ...], editor: str, **options: Any) -> None:
    from memhouse_engine.query.json_output import list_facts
    from memhouse_engine.query.language.parser import as_filter
    from memhouse_engine.query.listing import find
    from memhouse_engine.query.request import Request

    text = " ".join([*([as_filter("editor", editor)] if editor else []), *words])
    listing = find(cached_house(), Request(text, repo=str(working_folder()), **options))
    results = listing.results
    if not results.hits:
        note(listing.why_empty + " --scope all lists them." * bool(results.outside_scope))
    for sentence in listing.notes:
        note(sentence)
    if listing.related:
        _offer_related(results, listing.related, listing.missing)
        return
    answer(list_facts(results), _as_lines(results))
    if results.total > len(results.hits):
        note(f"{len(results.hits)} of {listing.count}; --limit shows more.")
    if results.automated and results.hits:
        note(f"{results.automated:,} automated hidden. Search for a word to include them.")
    if listing.elsewhere:
        note(f"{listing.elsewhere} --scope all lists them.")


def _offer_related(results: "Results", related: "Recalled", missing: list[str]) -> None:
    from memhouse_engine.query.recall.json_output import no_match_facts
    from memhouse_tui.cli.recall import recall_lines

    divider = [style("Related, without every word:", dim=True)] if related.hits else []
    answer(no_match_facts(results, related, missing), [*divider, *recall_lines(related)])


def _as_lines(results: "Results") -> Iterator[str]:
    for hit in results.hits:
        yield "\n".join(hit_lines(results.catalog, hit, results.query.words))
