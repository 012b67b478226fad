"""The tools that search, read and count. An agent is shown their signatures and docstrings."""

import json
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from memhouse_engine.base.quoting import PREFACE, quoted, value
from memhouse_engine.base.text import plural
from memhouse_engine.query.language.parser import as_filter, parse
from memhouse_engine.query.listing import EMPTY_HOUSE, find
from memhouse_engine.query.request import Request, Scope, Sort
from memhouse_engine.query.search.results import Hit
from memhouse_engine.query.sessions import parts
from memhouse_engine.query.sessions.catalog import CachedHouse, Catalog
from memhouse_engine.query.sql import runner
from memhouse_engine.usage.coverage import coverage
from memhouse_engine.usage.expenses import SESSIONS, expenses
from memhouse_engine.usage.groupings import Grouping
from memhouse_engine.usage.stats import stats
from memhouse_tui.connection import Connection
from memhouse_tui.mcp import session_views
from memhouse_tui.mcp.quoting import citation, clipped, day, fitting, page
from memhouse_tui.text import live
from memhouse_tui.text.amounts import estimate

WIDEN = "scope=all gets them."

Limit = Annotated[int, Field(ge=1, le=100)]
Offset = Annotated[int, Field(ge=0, le=10_000)]


@dataclass
class Tools:
    connection: Connection

    def search(self, query: str, limit: Limit = 10, offset: Offset = 0, scope: Scope = "repo") -> str:
        """Find sessions that have every word, tool output included.

        "phrase" -word project: editor: user: file: wrote: commit: branch: tag: is:running in:user since:2w
        """
        return self._list(query, limit, offset, scope, "best")

    def recent(self, query: str = "", limit: Limit = 10, offset: Offset = 0, scope: Scope = "repo") -> str:
        """List the latest sessions."""
        return self._list(query, limit, offset, scope, "newest")

    def read(
        self,
        ref: str,
        seq: int = 0,
        before: Annotated[int, Field(ge=0, le=10)] = 2,
        limit: Limit = 20,
        find: Annotated[str, Field(max_length=200)] = "",
        offset: Annotated[int, Field(ge=0)] = 0,
        mode: Literal["window", "outline", "prose"] = "prose",
    ) -> str:
        """Read a session around a seq (-1: the end) or the text `find`. mode=window adds tool calls."""
        cached = self.connection.cached_house()
        catalog = cached.catalog_for(ref)
        session = catalog.find(ref)
        lines = [PREFACE, *map(quoted, cached.notices()), *session_views.about(catalog, session)]
        seq = max(session.parts + seq, 0) if seq < 0 else seq
        if find:
            holding = [n for n in parts.matching_seqs(cached.house, session, [find]) if n >= seq]
            if not holding:
                return "\n".join([*lines, f"No part from {seq} on holds {value(find)}."])
            seq = holding[0]
            more = "…" if len(holding) > 30 else ""
            lines.append(f"{value(find)} is in parts {', '.join(map(str, holding[:30]))}{more}.")
        if mode == "outline":
            lines += session_views.outline(cached.house, session, seq)
        elif offset:
            lines += session_views.rest_of_part(cached.house, session, seq, offset)
        else:
            view = session_views.prose if mode == "prose" else session_views.window
            lines += view(cached.house, session, seq, before, limit, find)
        return "\n".join(lines)

    def stats(
        self,
        query: str = "",
        by: Grouping | None = None,
        limit: Limit = 20,
        offset: Offset = 0,
        scope: Scope = "repo",
        then_by: Grouping | None = None,
        costly: bool = False,
    ) -> str:
        """Add up tokens and estimated cost. `query` is as in `search`. `costly` lists what cost most."""
        query = own_by_default(self.connection, query, scope)
        dimensions = tuple(grouping for grouping in (by, then_by) if grouping)
        found = stats(
            self.connection.cached_house(),
            query,
            scope,
            splits=[dimensions, ("session",)] if costly else [dimensions],
            costliest=max(offset + limit + 1, SESSIONS),
            repo=self._repo,
        )
        if not found.total.sessions:
            nothing = f"Nothing matches {value(query)} with scope={scope}."
            covered = _coverage(self.connection.cached_house())
            return "\n".join([nothing, *map(quoted, found.hints), *narrowed(scope), *covered])
        lines = [PREFACE, f"Total: {_json(found.total.facts())}", f"{estimate()}.", *map(quoted, found.gaps)]
        lines += narrowed(scope)
        rows = found.rows(*dimensions) if dimensions else []
        if costly:
            rows += [each.facts(found.catalog) for each in expenses(self.connection.house(), found)]
        entries = [_row(row) for row in rows[offset : offset + limit]]
        return "\n".join(lines + page(entries, offset, more=len(rows) > offset + limit))

    def sql(
        self,
        query: str = "",
        limit: Limit = 50,
        offset: Offset = 0,
        shared: bool = False,
        scope: Literal["repo", "all"] = "repo",
    ) -> str:
        """Run a ClickHouse SELECT, or with no query describe the tables. `shared` adds teammates' rows."""
        house = self.connection.house()
        if not query.strip():
            return "\n".join(
                f"{table.name}: {table.meaning}\n"
                + "\n".join(f"  {c.name} {c.type}: {c.meaning}" for c in table.columns)
                for table in runner.describe(house)
            )
        within = self._repo if scope == "repo" else None
        result = runner.run(house, query, offset + limit, shared=shared, within=within)
        if not (records := result.records()[offset:]):
            covered = _coverage(self.connection.cached_house())
            return "\n".join(["The query gave no rows here.", *narrowed(scope), *covered])
        rows = page([_row(record) for record in records], offset, more=result.truncated)
        notices = map(quoted, runner.notices(house, shared=shared))
        return "\n".join([PREFACE, *notices, *narrowed(scope), *rows])

    @property
    def _repo(self) -> str:
        return str(self.connection.folder)

    def _list(self, query: str, limit: int, offset: int, scope: Scope, sort: Sort) -> str:
        cached = self.connection.cached_house()
        listing = find(cached, Request(query, offset + limit + 1, scope, sort, repo=self._repo))
        results = listing.results
        notes = list(map(quoted, listing.notes))
        if results.hits:
            elsewhere = [f"{listing.elsewhere} {WIDEN}"] if listing.elsewhere else []
            entries = [_hit(results.catalog, hit) for hit in results.hits[offset : offset + limit]]
            entries = page(entries, offset, more=len(results.hits) > offset + limit)
            return "\n".join([PREFACE, f"{listing.count.capitalize()}.", *elsewhere, *notes, *entries])
        lines = [f"{listing.why_empty} {WIDEN}" if results.outside_scope else listing.why_empty, *notes]
        if results.searched and not results.outside_scope:
            lines.append("That is no proof that it never happened: try other words, and mind these dates.")
            lines += _coverage(cached)
        if (related := listing.related) and related.hits:
            entries = fitting(_hit(related.catalog, hit) for hit in related.hits[:limit])
            lines += [PREFACE, "Related, without every word:", *entries]
        return "\n".join(lines)


def own_by_default(connection: Connection, query: str, scope: Scope) -> str:
    """Keep totals for this repository to the user's own sessions, unless the query says whose."""
    if scope != "repo" or any(wanted.key == "user" for wanted in parse(query).filters):
        return query
    return f"{as_filter('user', connection.house().member)} {query}".strip()


def narrowed(scope: str) -> list[str]:
    return ["This covers only this repository; scope=all covers the others."] if scope == "repo" else []


def _hit(catalog: Catalog, hit: Hit) -> str:
    where = [plural(hit.matches, "hit")] if hit.matches else []
    if hit.within is not hit.session:
        where.append(f"in its subagent ref={value(catalog.address(hit.within), 400)}")
    if hit.seq is not None:
        where.append(f"seq={hit.seq} ({'user' if hit.speaker == 'you' else hit.speaker})")
    doing = (live.state(hit.live), live.conflict(hit.live)) if hit.live else ()
    said = [*filter(None, doing), hit.snippet]
    lines = (citation(catalog, hit.session, hit.ended), " ".join(where), *map(quoted, said))
    return "\n" + "\n".join(filter(None, lines))


def _json(row: dict[str, Any]) -> str:
    return json.dumps(row, ensure_ascii=False)


def _row(row: dict[str, Any]) -> str:
    text = quoted(_json(row))
    if clipped(text) == text:
        return text
    return f"{clipped(text)}\nThis row was cut: select fewer columns, or substring() of the long one."


def _coverage(cached: CachedHouse) -> list[str]:
    spans = [
        f"- owner={s.owner} editor={value(s.editor, 40)}{' (imported)' * (s.origin == 'import')}:"
        f" {plural(s.sessions, 'session')}, {day(s.first)} to {s.last.astimezone():%Y-%m-%d %H:%M}"
        for s in coverage(cached)
    ]
    if not spans:
        return [EMPTY_HOUSE]
    return ["The house covers only:", *spans[:40], *[f"… and {len(spans) - 40} more."] * (len(spans) > 40)]
