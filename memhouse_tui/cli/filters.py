"""The arguments by which `stats`, `digest` and `blame` choose sessions."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def scope_option(default: str | None, said: str = "") -> Callable[[F], F]:
    help = f"All you can read, your own, this machine's, or this repository's.  [default: {said or default}]"
    return click.option(
        "--scope", type=click.Choice(["all", "mine", "host", "repo"]), default=default, help=help
    )


def period_options(function: F) -> F:
    since = click.option(
        "--since", metavar="WHEN", help="A day such as monday or 2026-03-01, or an age such as 2w."
    )
    until = click.option("--until", metavar="WHEN", help="The last day to count.")
    editor = click.option("--editor", "--harness", metavar="NAME", help="The same as editor:NAME.")
    return since(until(editor(function)))


def query_text(filters: Sequence[str], **named: str | None) -> str:
    """Join the filters and the options that stand for filters into one query."""
    from memhouse_engine.query.language import parser

    # A mistyped option would otherwise be a word to look for, and give a plausible answer.
    if unknown := [word for word in filters if word.startswith("--")]:
        raise click.NoSuchOption(unknown[0])
    return parser.with_options(" ".join(filters), **named)
