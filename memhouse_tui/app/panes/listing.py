"""What the Search and Resume panes share: a list, its preview, and the states in which there is no list."""

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.events import Mount, Resize
from textual.widgets import Static

from memhouse_engine.base.text import plural
from memhouse_engine.errors import MemhouseError, UsageError
from memhouse_engine.house.house import NotSetUp
from memhouse_engine.query.search.results import Hit, Results
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.session import Key, Session
from memhouse_engine.settings import Settings
from memhouse_tui.app import messages
from memhouse_tui.app.keys import bind, key_for
from memhouse_tui.app.panes.base import Pane
from memhouse_tui.app.screens import session_actions
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import joined, line, safe, tilde
from memhouse_tui.app.widgets.ends import Ends
from memhouse_tui.app.widgets.notice import Notice
from memhouse_tui.app.widgets.sessions import Entry, SessionList
from memhouse_tui.app.widgets.transcript.view import Transcript

MIN_WIDE_COLUMNS = 120
FIRST_LIMIT = 40
RETRY_SECONDS = 5
REFRESH_SECONDS = 60
ACT = bind("list.act", "ctrl+x", "Star, tag, export, share, hand over or forget", "actions")
"""Each pane lists it among its own keys, which sets its place in the footer."""


class ListingPane(Pane):
    DEFAULT_CSS = """
    ListingPane {
        #note { display: none; height: auto; max-height: 4; padding: 0 1 0 2; }
        #body { height: 1fr; }
        SessionList { width: 1fr; height: 1fr; margin-right: 1; }
        Notice { width: 1fr; }
        #preview { display: none; width: 1fr; padding-left: 1; border-left: solid $border-blurred; }
        #preview Ends { margin-right: 1; }
        #ask { display: none; height: auto; max-height: 4; margin: 1 1 0 0; }
        #preview Transcript { height: 1fr; margin-top: 1; }
        #detail { padding: 0 1 0 2; }
        &.-wide #top { margin: 1 0; }
        &.-wide #preview { display: block; }
        &.-wide #detail { margin-top: 1; }
        &.-empty SessionList, &.-empty #preview, &.-empty #detail { display: none; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("list.down", "down", "Next session", action="move(1)"),
        bind("list.up", "up", "Previous session", action="move(-1)"),
        bind("list.page_down", "pagedown", "Next page", action="turn(1)"),
        bind("list.page_up", "pageup", "Previous page", action="turn(-1)"),
        bind("list.tick", "shift+down,insert", "Tick the session, to act on several at once"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.sessions = SessionList()
        self.notice = Notice()
        self.preview = Transcript(delay=0.03)
        self.limit = FIRST_LIMIT
        self.total = 0
        self.catalog: Catalog | None = None
        self._previewed: object = None
        self.add_class("-empty")

    def compose(self) -> ComposeResult:
        yield from self.top()
        yield Static(id="note")
        with Horizontal(id="body"):
            yield self.sessions
            yield self.notice
            with Vertical(id="preview"):
                yield Ends(id="title")
                yield Ends(id="facts")
                yield Static(id="ask")
                yield self.preview
        yield Ends(id="detail")

    def top(self) -> ComposeResult:
        """The first row, with the id `top`."""
        raise NotImplementedError

    @on(Mount)
    def _start(self) -> None:
        self.set_interval(REFRESH_SECONDS, self._reload_if_shown)
        self.set_timer(0.7, self._explain_wait)

    def _reload_if_shown(self) -> None:
        if self.display and not self.jobs.running("list"):
            self.reload()

    def _explain_wait(self) -> None:
        if self.catalog is None and not self.notice.display:
            self.notice.tell("Opening the house…", "You can type already.")

    @on(Resize)
    def _fit(self) -> None:
        self.set_class(self.size.width >= MIN_WIDE_COLUMNS, "-wide")

    def show(self, results: Results, entries: Sequence[Entry], *, keep_place: bool) -> None:
        """If there are no entries though the house has sessions, the caller says why."""
        self.catalog = results.catalog
        self.total = results.total
        self.jobs.cancel("discover")
        self.sessions.remove_class("-stale")
        if ticked := set(self.sessions.ticked):
            self.jobs.run("ticks", lambda: ticked - self.now_stored(ticked).sessions.keys(), self._untick)
        self.sessions.fill(entries, keep_place=keep_place)
        self.set_class(not entries, "-empty")
        if entries:
            self.notice.hide()
        elif results.house_is_empty:
            self._explain_empty_house()
        shell(self).shipping.begin()

    def now_stored(self, keys: Iterable[Key]) -> Catalog:
        """Load again some sessions that the list holds on to. Call it from a job."""
        cached = self.connection.cached_house()
        return cached.read(lambda: cached.catalog_of(keys))

    def _untick(self, missing: Iterable[Key]) -> None:
        for key in missing:
            self.sessions.ticked.pop(key, None)
        self._describe()

    def say(self, *notes: Content) -> None:
        """Under the first row, followed by whatever makes the list incomplete."""
        shown = [note for note in (*notes, shell(self).shipping.caveat) if note]
        note = self.query_one("#note", Static)
        note.display = bool(shown)
        if (text := Content("\n").join(shown)) != note.content:
            note.update(text)

    def failed(self, error: MemhouseError) -> None:
        if isinstance(error, UsageError):
            self.say(line(error, "$warning"))
            return
        if self.sessions.entries:
            self.sessions.add_class("-stale")
            self.say(safe(f"Stale, and trying again. {error}", "$error"))
        else:
            self.say()
            self.notice.fail(error, "", safe(f"Trying again every {RETRY_SECONDS} seconds.", "dim"))
        if isinstance(error, NotSetUp):
            shell(self).offer_setup(error)
        shell(self).shipping.begin()
        self.set_timer(RETRY_SECONDS, self._reload_if_shown)

    def _explain_empty_house(self) -> None:
        settings = self.connection.settings
        key = key_for(self.screen, "app.ship")
        if shell(self).shipping.under_way:
            self.notice.tell(
                "Shipping your sessions…", "The newest come first, and are listed as they arrive."
            )
        else:
            self.jobs.run(
                "discover", lambda: _stores(settings, key), lambda t: self.notice.tell(*t), self.notice.fail
            )

    @on(SessionList.Highlighted)
    def _describe(self) -> None:
        self.refresh_bindings()
        if not (entry := self.sessions.selected) or not (catalog := entry.catalog or self.catalog):
            return
        hit = entry.hit
        settings = self.connection.settings
        session = hit.session
        shown = (hit.within, entry.seq, entry.words, entry.answer)
        if shown != self._previewed:
            self._previewed = shown
            self.preview.open(hit.within, entry.seq, entry.words, entry.answer)
        ask = self.query_one("#ask", Static)
        ask.display = bool(entry.ask)
        ask.update(line(f"asked: {entry.ask}", "$secondary", 400))
        inside = f"in the subagent “{hit.within.name}”" * (hit.within is not session)
        when = f"{hit.ended.astimezone():%a %d %b %Y %H:%M}"
        self.query_one("#title", Ends).show(line(session.name, "bold"))
        self.query_one("#facts", Ends).show(joined(inside, when, *session.models[:2]))
        subagents = len(catalog.family(session).members) - 1
        ticked = len(self.sessions.ticked)
        place = joined(
            line(f"{ticked:,} ticked" if ticked else "", "bold $primary"),
            tilde(session.folder, settings.user_home),
            session.branch,
            plural(session.turns, "turn"),
            plural(subagents, "subagent") * bool(subagents),
        )
        detail = self.query_one("#detail", Ends)
        self.jobs.run(
            "readiness",
            lambda: verdict(self, catalog, session),
            lambda answer: detail.show(place, answer),
        )
        if self.total > len(self.sessions.entries) >= self.limit > self.sessions.index > self.limit - 15:
            self.limit *= 3
            self.reload()

    def with_hit(self, act: Callable[[Hit], object]) -> None:
        if entry := self.sessions.selected:
            self.sessions.is_chosen = True
            act(entry.hit)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        on_a_session = action in ("read", "resume", "copy", "tick", "act")
        return not on_a_session or bool(self.sessions.entries) or self.jobs.running("list")

    def action_move(self, rows: int) -> None:
        self.sessions.select(self.sessions.index + rows)

    def action_turn(self, pages: int) -> None:
        self.action_move(pages * self.sessions.page)

    @on(SessionList.Chosen)
    def action_read(self) -> None:
        def read(hit: Hit) -> None:
            entry = self.sessions.entries[self.sessions.index]
            self.post_message(messages.OpenSession(hit.within, entry.seq, list(entry.words), entry.answer))

        self.with_hit(read)

    def action_tick(self) -> None:
        self.sessions.toggle_tick()
        self.action_move(1)

    def action_act(self) -> None:
        ticked = list(self.sessions.ticked.values())
        self.with_hit(lambda hit: session_actions.offer_menu(self, ticked or [hit.session]))

    def action_resume(self) -> None:
        self.with_hit(lambda hit: self.post_message(messages.ResumeSession(hit.session)))

    def action_copy(self) -> None:
        self.with_hit(lambda hit: self.post_message(messages.ResumeSession(hit.session, copy=True)))


def verdict(pane: Pane, catalog: Catalog, session: Session) -> Content:
    return verdicts(pane, catalog, [session])[0]


def verdicts(pane: Pane, catalog: Catalog, sessions: list[Session]) -> list[Content]:
    """Whether each session can be resumed. It looks at the disk and the house, so call it from a job."""
    from memhouse_engine.continuity.resume import READ_ONLY, out_of_reach, readiness

    settings = pane.connection.settings
    unreached = out_of_reach(pane.connection.house(), sessions)
    found = [(False, READ_ONLY) if s.ref in unreached else readiness(settings, catalog, s) for s in sessions]
    return [
        line(f"✓ {words}", "$success") if ready else line(f"○ {words}", "$warning") for ready, words in found
    ]


def _stores(settings: Settings, ship_key: str) -> tuple[str, Content]:
    """What to say about an empty house: the stores that were found, then some of the places tried."""
    from memhouse_engine.status import discover

    found = discover(settings)
    rows = []
    usual = ("claude-code", "codex", "gemini-cli", "cursor", "opencode")
    for store in [s for s in found if s.roots or (s.editor in usual and s.looked)][:8]:
        state = plural(store.sessions, "session") if store.sessions else store.state
        state, tone = (
            (state, "$success" if store.sessions else "dim") if store.chosen else ("left out", "dim")
        )
        place = line(tilde((store.roots or store.looked)[0], settings.user_home), "dim", 38)
        rows.append(Content.assemble(f"{store.label:<20}", (f"{state:<16}", tone), place))
    advice = (
        f"\n`memhouse-tui discover` lists the places tried for all {len(found)} editors."
        f"\n{ship_key} ships now. `memhouse-tui --demo` shows the app in use."
    )
    waiting = any(store.sessions and store.chosen for store in found)
    headline = "Nothing is shipped yet." if waiting else "No sessions were found on this machine."
    return headline, Content("\n").join([*rows, safe(advice)])
