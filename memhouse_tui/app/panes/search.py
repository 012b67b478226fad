"""The Search pane."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import Input, Label

from memhouse_engine.base import past_queries
from memhouse_engine.base.text import plural
from memhouse_engine.errors import MemhouseError
from memhouse_engine.query.listing import Listing, find_or_answer, with_related
from memhouse_engine.query.request import SCOPE_NAMES, Request
from memhouse_engine.query.search.results import Hit
from memhouse_tui.app.jobs import Replaced
from memhouse_tui.app.keys import bind, key_for
from memhouse_tui.app.messages import OpenSearch
from memhouse_tui.app.panes.listing import ACT, FIRST_LIMIT, ListingPane
from memhouse_tui.app.panes.search_entries import SearchEntries, as_entries
from memhouse_tui.app.screens.dialogs import Picker
from memhouse_tui.app.theme import joined, line
from memhouse_tui.app.widgets.query import QueryInput
from memhouse_tui.app.widgets.sessions import Entry

DEBOUNCE_SECONDS = 0.08
RELATED_DELAY = 0.2
SLOW_SECONDS = 0.5
"""A search that takes this long is said to be under way, since the list is still the last query's."""


class SearchPane(ListingPane):
    HELP = """
Words match as fragments, in any case, anywhere in a session.
Sessions that have only some of them follow, as Related.
A question or a pasted error lists its answers.

"exact phrase"   -word   a session's id   a comma for OR
editor:codex   project:shop   dir:~/src   host:NAME   user:NAME
model:opus   tool:Bash   file:db_pool.py   in:user|assistant|tool
wrote:db_pool.py   branch:main   commit:3f2a91c   tag:NAME
is:starred   is:hidden   is:running   is:waiting
since:2w   since:monday   until:2026-03-01
"""
    DEFAULT_CSS = """
    SearchPane {
        #top { height: 1; padding-right: 1; }
        #prompt { width: 2; color: $primary; text-style: bold; }
        QueryInput { width: 1fr; min-width: 20; text-style: bold; }
        .input--placeholder, .input--suggestion { color: $foreground; text-style: dim not bold; }
        #summary { margin-left: 2; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("search.read", "enter", "Read the session at its best match", "read"),
        bind("search.resume", "ctrl+r", "Resume the session", "resume"),
        bind("search.copy", "ctrl+y", "Copy the command that resumes it", "copy"),
        ACT,
        bind("search.scope", "ctrl+t", "Scope: all, mine, this machine, this repository", "scope"),
        bind("search.sort", "ctrl+o", "Order: best or newest first", "order"),
        bind("search.history", "ctrl+l", "Past queries", "past queries"),
        bind("search.save", "ctrl+s", "Save the query under a name, for the palette to list"),
        bind("search.clear", "escape", "Clear the ticks or the query, or quit if there are none"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.box = QueryInput()
        self.request = Request()
        self._listed: Request | None = None
        """The request whose hits are in the list, perhaps not yet all of them."""
        self._answered: Request | None = None
        self._waiting: Callable[[Hit], object] | None = None

    def top(self) -> ComposeResult:
        yield Horizontal(Label("❯", id="prompt"), self.box, Label(id="summary"), id="top")

    def receive(self, message: Message) -> None:
        if isinstance(message, OpenSearch):
            self.box.set(message.query)

    @on(Input.Changed)
    def _typed(self) -> None:
        if self.box.value != self.request.text:
            self._ask(replace(self.request, text=self.box.value), DEBOUNCE_SECONDS)

    def _ask(self, request: Request, delay: float = 0) -> None:
        self.request = request
        self.limit = FIRST_LIMIT
        self.reload(delay)
        self.set_timer(SLOW_SECONDS, lambda: self._say_searching(request))

    def _say_searching(self, asked: Request) -> None:
        if asked == self.request and asked != self._answered and self.jobs.running("list"):
            self.query_one("#summary", Label).update(line("searching…", "dim"))

    def reload(self, delay: float = 0) -> None:
        connection = self.connection
        asked = self.request
        request = replace(asked, limit=self.limit, repo=str(connection.folder), lenient=True)
        is_new = asked != self._answered

        def on_progress(so_far: Listing) -> None:
            if asked != self.request:
                raise Replaced
            self.call_later(self._show_so_far, asked, as_entries(so_far))

        related = [] if is_new else [entry for entry in self.sessions.entries if entry.related]

        def work() -> tuple[SearchEntries, list[Entry]]:
            timed = replace(request, now=connection.now())
            cached = connection.cached_house()
            if not is_new:
                return as_entries(find_or_answer(cached, timed)), self._renewed(related)
            listing = cached.own_first(lambda c: find_or_answer(c, timed, on_progress), on_progress)
            return as_entries(listing), []

        self.jobs.cancel("related")
        self.jobs.run("list", work, lambda found: self._answer(asked, *found), self.failed, delay=delay)

    def _show_so_far(self, asked: Request, found: SearchEntries) -> None:
        if asked != self.request or asked == self._answered:
            return
        self.show(replace(found.listing.results, total=0), found.exact, keep_place=self._has_chosen(asked))
        self._listed = asked
        self._answered = None
        self._say_searching(asked)
        self.say()
        if not found.exact:
            self.notice.tell("No match yet.", "The text of the other sessions is still being read.")

    def _has_chosen(self, asked: Request) -> bool:
        """Return whether the user has moved down among a request's first hits, and so should not be moved."""
        return asked == self._listed and self.sessions.index > 0

    def _answer(self, asked: Request, found: SearchEntries, related: list[Entry]) -> None:
        """A refresh keeps the `related` entries that were shown in their order, until the query changes."""
        results = found.listing.results
        keep_place = asked == self._answered or self._has_chosen(asked)
        self._answered = self._listed = asked
        self.box.completer.open_house = self.connection.cached_house
        exact = {entry.key for entry in found.exact}
        related = [entry for entry in related if entry.key not in exact]
        entries = found.exact + (related or found.related)
        self.show(results, entries, keep_place=keep_place)
        self._summarise(asked, found.listing)
        self.say(*(line(note, "$warning", 400) for note in found.listing.notes))
        if not entries and not results.house_is_empty:
            self._explain_no_match(found.listing)
        if found.listing.has_room and not related:
            self._look_further(found)
        if self._waiting and asked.text == self.box.value:
            act = self._waiting
            self._waiting = None
            self.with_hit(act)

    def _renewed(self, entries: list[Entry]) -> list[Entry]:
        """Return entries with their sessions as they are now, less those that are gone."""
        catalog = self.now_stored([entry.key for entry in entries])
        return [
            replace(entry, hit=replace(entry.hit, session=session), catalog=catalog)
            for entry in entries
            if (session := catalog.sessions.get(entry.key))
        ]

    def _look_further(self, found: SearchEntries) -> None:
        """Add the related sessions."""
        cached = self.connection.cached_house

        def look() -> SearchEntries:
            return as_entries(with_related(cached(), found.listing))

        self.jobs.run("related", look, self._show_related, delay=RELATED_DELAY)

    def _show_related(self, found: SearchEntries) -> None:
        """Change only what lies under the selection, so that it never moves."""
        fixed = self.sessions.entries[: self.sessions.index + 1]
        shown = {entry.key for entry in fixed}
        entries = [*fixed, *(entry for entry in found.exact + found.related if entry.key not in shown)]
        if entries:
            self.show(found.listing.results, entries, keep_place=True)
            self.say(*(line(note, "$warning", 400) for note in found.listing.notes))

    def failed(self, error: MemhouseError) -> None:
        self._waiting = None
        super().failed(error)

    def _summarise(self, asked: Request, listing: Listing) -> None:
        results = listing.results
        count = listing.count
        if listing.is_answer:
            count = plural(len(self.sessions.entries), "answer")
        elif not results.total and self.sessions.entries:
            count = "no exact match"
        hidden = f", {results.automated:,} automated hidden" if results.automated else ""
        scope = line(SCOPE_NAMES[asked.scope], "dim" if asked.scope == "all" else "bold $primary")
        order = line(asked.sort, "dim" if asked.sort == "best" else "bold $primary")
        summary = joined(
            count + hidden, scope, order if results.query.words or listing.is_answer else "newest"
        )
        label = self.query_one("#summary", Label)
        if label.content != summary:
            label.update(summary)

    def _explain_no_match(self, listing: Listing) -> None:
        advice = "" if listing.is_answer else "Nothing is related either. "
        advice += f"{key_for(self.screen, 'search.clear')} clears the query."
        if listing.results.outside_scope:
            advice = f"{key_for(self.screen, 'search.scope')} changes the scope."
        self.notice.tell(listing.why_empty, advice, tone="warning")

    def with_hit(self, act: Callable[[Hit], object]) -> None:
        """A key that comes before any hit for what was typed waits for the answer."""
        text = self.box.value
        home = self.connection.settings.home
        is_listed = self._listed == replace(self.request, text=text) and bool(self.sessions.entries)
        if not is_listed and (self.jobs.running("list") or text != self.request.text):
            self._waiting = act
        elif entry := self.sessions.selected:
            found = entry.hit.session.ref
            self.jobs.run("remember", lambda: past_queries.remember(home, text, led_to=found), lambda _: None)
            super().with_hit(act)

    def action_scope(self) -> None:
        scopes = list(SCOPE_NAMES)
        self._ask(replace(self.request, scope=scopes[(scopes.index(self.request.scope) + 1) % len(scopes)]))

    def action_sort(self) -> None:
        self._ask(replace(self.request, sort="newest" if self.request.sort == "best" else "best"))

    async def action_clear(self) -> None:
        if self.sessions.ticked:
            self.sessions.ticked.clear()
            self.action_move(0)
        elif self.box.value:
            self.box.set("")
        else:
            await self.app.action_quit()

    def action_save(self) -> None:
        from memhouse_tui.app.screens.marks import SaveSearchDialog

        self.app.push_screen(SaveSearchDialog(self.box.value))

    def action_history(self) -> None:
        def offer(queries: list[str]) -> None:
            if queries:
                picker = Picker("Past queries", ((line(query), query) for query in queries))
                self.app.push_screen(picker, lambda query: self.box.set(query) if query else None)
            else:
                self.notify("None yet. A query is kept once it has led you to a session.")

        self.jobs.run("history", lambda: past_queries.past(self.connection.settings.home), offer)
