"""A hit as the commands that list sessions print it."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from memhouse_engine.base.text import one_line, plural
from memhouse_tui.cli.common import style
from memhouse_tui.text import live

if TYPE_CHECKING:
    from memhouse_engine.query.search.results import Hit
    from memhouse_engine.query.sessions.catalog import Catalog
    from memhouse_engine.query.sessions.session import Session


def hit_lines(catalog: "Catalog", hit: "Hit", words: Iterable[str]) -> Iterator[str]:
    """Return a hit's title and facts, its ref, and its snippet with `words` marked."""
    from memhouse_engine.base.timespan import age
    from memhouse_engine.query.search.highlighter import Highlighter

    session = hit.session
    facts = [session.project, age(hit.ended)]
    if hit.matches:
        facts.append(plural(hit.matches, "hit"))
    facts += badges(catalog, session)
    if hit.earlier:
        facts.append(f"earlier version {hit.version or ''}")
    yield f"{style(one_line(session.name, 70), bold=True)}  {one_line(' · '.join(filter(None, facts)))}"
    yield "  " + style(one_line(catalog.address(session)), fg="cyan")
    if hit.live:
        yield "  " + style(live.state(hit.live), fg="green" if hit.live.state == "running" else "yellow")
    if hit.live and hit.live.conflicts:
        yield "  " + style(live.conflict(hit.live), fg="red")
    if hit.snippet:
        snippet = Highlighter(words).marked(hit.snippet, lambda word: style(word, bold=True, underline=True))
        yield f"  {hit.speaker}: {snippet}" if hit.speaker else f"  {snippet}"


def badges(catalog: "Catalog", session: "Session") -> list[str]:
    """Return words for whose and where a session is, then for its marks."""
    star = ["starred"] * session.starred + ["hidden"] * session.hidden
    return [*catalog.marks(session), *star, *(f"#{tag}" for tag in session.tags)]
