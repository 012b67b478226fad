"""The Resume pane: live sessions, then this repository's, then the latest, each with its readiness."""

from dataclasses import replace
from datetime import datetime
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from memhouse_engine.base.parallel import both
from memhouse_engine.base.repositories import project_name, repository
from memhouse_engine.base.timespan import age
from memhouse_engine.query.live import may_be_live
from memhouse_engine.query.request import Request
from memhouse_engine.query.search.results import Hit, Results
from memhouse_engine.query.search.searcher import search
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.session import Key
from memhouse_tui.app.keys import FAR, bind, key_for
from memhouse_tui.app.panes.listing import ACT, ListingPane, verdicts
from memhouse_tui.app.theme import joined, line
from memhouse_tui.app.widgets.ends import Ends
from memhouse_tui.app.widgets.sessions import Entry, doing, snippet
from memhouse_tui.text import live

REPOSITORY_SESSIONS = 5
"""How many of this repository's sessions come first, after the live ones."""


class ResumePane(ListingPane):
    DEFAULT_CSS = "ResumePane #top { padding: 0 1 0 2; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("recent.resume", "enter,ctrl+r", "Check the session and show its command", "resume"),
        bind("recent.read", "space,right", "Read the session", "read"),
        bind("recent.copy", "y,ctrl+y", "Copy the command that resumes it", "copy"),
        ACT,
        bind("recent.down", "j", "Next session", action="move(1)"),
        bind("recent.up", "k", "Previous session", action="move(-1)"),
        bind("recent.first", "home,g", "First session", action=f"move({-FAR})"),
        bind("recent.last", "end,G", "Last session listed", action=f"move({FAR})"),
        bind("recent.search", "slash,escape", "Search instead", "search", action="app.pane('Search')"),
    ]

    def top(self) -> ComposeResult:
        yield Ends(id="top")

    def reload(self) -> None:
        connection = self.connection
        limit = self.limit

        def work() -> tuple[Results, list[Entry], str]:
            now = connection.now()
            repo = repository(str(connection.folder))
            cached = connection.cached_house()
            request = Request(limit=limit, scope="mine", sort="newest", repo=repo, now=now)
            near, results = both(
                lambda: search(cached, replace(request, scope="repo", limit=REPOSITORY_SESSIONS)),
                lambda: search(cached, request),
            )
            near.hits = [hit for hit in near.hits if hit.session.owner == near.catalog.member]
            lists = [near, results]
            if results.total > limit and results.hits and may_be_live(results.hits[-1].ended, now):
                lists.append(search(cached, replace(request, text="is:running,waiting")))
            entries: dict[Key, Entry] = {}
            for found in lists:
                new = [hit for hit in found.hits if hit.session.key not in entries]
                entries |= {entry.key: entry for entry in self._entries(found.catalog, new, now)}
            return results, sorted(entries.values(), key=_urgency), project_name(repo) * bool(near.hits)

        self.jobs.run("list", work, lambda answer: self._answer(*answer), self.failed)

    def _entries(self, catalog: Catalog, hits: list[Hit], now: datetime) -> list[Entry]:
        entries = []
        for hit, verdict in zip(hits, verdicts(self, catalog, [hit.session for hit in hits]), strict=True):
            detail = doing(hit, now) or joined(verdict, snippet(hit))
            entries.append(
                Entry(hit, age(hit.ended, now), catalog.marks(hit.session), detail, catalog=catalog)
            )
        return entries

    def _answer(self, results: Results, entries: list[Entry], project: str) -> None:
        self.show(results, entries, keep_place=True)
        conflicts = dict.fromkeys(live.conflict(entry.hit.live) for entry in entries if entry.hit.live)
        self.say(*(line(note, "$warning", 400) for note in (*results.notices, *conflicts)))
        first = " and ".join(filter(None, ["live" * any(entry.hit.live for entry in entries), project]))
        order = line(f"{first} first, then the newest" if first else "newest first", "dim")
        self.query_one("#top", Ends).show(Content.styled("Pick up where you left off", "bold"), order)
        if not entries and not results.house_is_empty:
            search_key = key_for(self.screen, "recent.search")
            self.notice.tell("None of these sessions is yours to resume.", f"{search_key} searches them.")


def _urgency(entry: Entry) -> int:
    return ("waiting", "running", None).index(entry.hit.live.state if entry.hit.live else None)
