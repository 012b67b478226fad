"""`digest`."""

from typing import TYPE_CHECKING

import click

from memhouse_engine.base.home import working_folder
from memhouse_tui.cli.common import QUERY_COMMAND, answer, cached_house, command, note
from memhouse_tui.cli.filters import period_options, query_text, scope_option
from memhouse_tui.text.provenance import digest_markdown

if TYPE_CHECKING:
    from memhouse_engine.query.request import Scope


@command(context_settings=QUERY_COMMAND)
@click.argument("filters", nargs=-1, type=click.UNPROCESSED)
@period_options
@scope_option("mine")
def digest(filters: tuple[str, ...], scope: "Scope", **named: str | None) -> None:
    """Tell what you did in a period, as Markdown for a stand-up.

    Without --since, the period is seven days. FILTERS are those of `search`, such as project:shop.
    """
    from memhouse_engine.base.repositories import repository
    from memhouse_engine.provenance.digest import digest
    from memhouse_engine.query.request import Request

    request = Request(query_text(filters, **named), scope=scope, repo=repository(str(working_folder())))
    opened = cached_house()
    found = digest(opened, request)
    answer(found.facts(), digest_markdown(found))
    for notice in opened.notices():
        note(notice)
