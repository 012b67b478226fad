"""`mark` and `saved`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.text import clean, one_line
from memhouse_tui.cli.common import QUERY_COMMAND, answer, command, patient_house, style, table

if TYPE_CHECKING:
    from memhouse_engine.continuity.marks import Marked


@command()
@click.argument("ref")
@click.option("--star/--unstar", "starred", default=None, help="Star it, or take the star off.")
@click.option("--hide/--unhide", "hidden", default=None, help="Keep it out of lists, briefs and digests.")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Add a tag. May be repeated.")
@click.option("--untag", "untags", multiple=True, metavar="TAG", help="Take a tag off. May be repeated.")
@click.option("--title", metavar="TEXT", help="Show this title in place of the editor's.")
@click.option("--untitle", is_flag=True, help="Go back to the editor's title.")
@click.option("--note", metavar="TEXT", help="Write a note, in place of any that is there.")
@click.option("--unnote", is_flag=True, help="Remove the note, and any whose message is gone.")
@click.option("--seq", type=click.IntRange(0, 2**32 - 1), metavar="N", help="The note is on this message.")
def mark(
    ref: str,
    starred: bool | None,
    hidden: bool | None,
    tags: tuple[str, ...],
    untags: tuple[str, ...],
    title: str | None,
    untitle: bool,
    note: str | None,
    unnote: bool,
    seq: int | None,
) -> None:
    """Star, hide, tag, retitle or annotate a session.

    With no option it shows the marks. They are private, and follow you to your other machines.
    Search finds them by `is:starred`, `is:hidden`, `tag:NAME` and the words of titles and notes.
    Hiding erases nothing.
    """
    from memhouse_engine.connect.connection import with_teammates
    from memhouse_engine.continuity import marks
    from memhouse_engine.query.sessions.catalog import CachedHouse

    title = _text_or_removal("title", title, untitle)
    note = _text_or_removal("note", note, unnote)
    if seq is not None and note is None:
        raise click.UsageError("--seq names the message for --note or --unnote.")
    house = with_teammates(patient_house(create=True))
    session = CachedHouse(house).catalog_for(ref).find(ref)
    marks.mark(house, [session], marks.Change(starred, tags, untags, title, note, seq, hidden))
    if unnote and seq is None:
        marks.remove_stray_notes(house, session)
    found = marks.marked(house, session)
    answer(found, _lines(found))


def _text_or_removal(name: str, text: str | None, remove: bool) -> str | None:
    if remove and text is not None:
        raise click.UsageError(f"Give --{name} or --un{name}, not both.")
    return "" if remove else text


def _lines(found: "Marked") -> Iterator[str]:
    facts = [
        ("starred", "yes" if found.starred else None),
        ("hidden", "yes" if found.hidden else None),
        ("tags", " ".join(found.tags)),
        ("title", found.title),
        ("note", found.note),
        *(("on (gone)" if each.seq is None else f"on {each.seq}", each.note) for each in found.message_notes),
    ]
    shown = [(label, text) for label, text in facts if text]
    yield style(one_line(found.ref), fg="cyan")
    for label, text in shown:
        yield f"  {label:<10}" + clean(text).replace("\n", "\n" + " " * 12)
    if not shown:
        yield "  no marks"


@command(context_settings=QUERY_COMMAND)
@click.argument("name", required=False)
@click.argument("query", nargs=-1, type=click.UNPROCESSED)
@click.option("--remove", is_flag=True, help="Remove the search of this name.")
@click.pass_context
def saved(ctx: click.Context, name: str | None, query: tuple[str, ...], remove: bool) -> None:
    """List, save or run named searches.

    \b
      saved                    lists them, as the app's palette does
      saved NAME QUERY...      saves one
      saved NAME               runs it
    """
    from memhouse_engine.continuity import saved_searches as searches
    from memhouse_tui.cli.search import search

    if remove and (query or name is None):
        raise click.UsageError("--remove takes a name and no query.")
    house = patient_house(create=True)
    if name is not None:
        if remove:
            searches.remove_search(house, name)
        elif query:
            searches.save_search(house, name, " ".join(query))
        else:
            ctx.invoke(search, query=(searches.saved_query(house, name),))
            return
    found = searches.saved_searches(house)
    answer({"saved": found}, table(found.items()) or ["No search is saved."])
