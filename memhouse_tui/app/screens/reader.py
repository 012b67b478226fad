"""The reader: one session, full screen."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.events import ScreenResume
from textual.screen import Screen
from textual.widgets import Static

from memhouse_engine.base.text import plural
from memhouse_engine.continuity.marks import Marked, marked
from memhouse_engine.query.language.parser import parse
from memhouse_engine.query.search.snippets import without_markdown
from memhouse_engine.query.sessions import parts, turns
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.session import Session
from memhouse_engine.usage.turn_costs import turn_costs
from memhouse_tui.app import messages
from memhouse_tui.app.jobs import Jobs
from memhouse_tui.app.keys import bind
from memhouse_tui.app.screens import session_actions
from memhouse_tui.app.screens.dialogs import Ask, Picker
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import editor_colour, editor_name, joined, line, tilde
from memhouse_tui.app.widgets.ends import Ends
from memhouse_tui.app.widgets.hints import Hints
from memhouse_tui.app.widgets.transcript.blocks import Fold
from memhouse_tui.app.widgets.transcript.view import END, Transcript
from memhouse_tui.text.expenses import turn_cost


class Reader(Screen[None]):
    DEFAULT_CSS = """
    Reader {
        Ends { padding: 0 1 0 2; }
        #facts { height: 2; border-bottom: solid $border-blurred; }
        #notes { display: none; height: auto; max-height: 4; padding: 0 1 0 2; }
        Transcript { height: 1fr; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("reader.close", "q,escape", "Back", "back", action="dismiss"),
        bind("reader.next_hit", "n", "Next hit", "next hit", action="hit(1)"),
        bind("reader.previous_hit", "N", "Previous hit", action="hit(-1)"),
        bind("reader.resume", "ctrl+r,r", "Resume the session", "resume"),
        bind("reader.hand_over", "h", "Hand the session over to another agent", "hand over"),
        bind("reader.changes", "c", "Show the files and commits that the session changed", "changes"),
        bind("reader.family", "a", "Go to a subagent, or to the parent", "subagents"),
        bind("reader.find", "slash", "Find in this session", "find"),
        bind("reader.toggle_part", "enter", "Open or fold the marked tool call or thought", "unfold"),
        bind("reader.tools", "t", "Tool calls: one line, short or full", "tools"),
        bind("reader.copy", "y", "Copy the marked message", "copy"),
        bind("reader.copy_piece", "Y", "Copy one code block or command of the marked message"),
        bind("reader.outline", "o", "Go to one of the turns", "outline"),
        bind("reader.export", "e", "Export as Markdown or a web page", "export"),
        bind("reader.share", "s", "Share the session", "share"),
        bind("reader.similar", "l", "List sessions like this one", "like this"),
        bind("reader.star", "asterisk", "Star the session, or take the star off"),
        bind("reader.mark", "m", "Tag or retitle the session, or add a note"),
        bind("reader.note", "M", "Add a note to the marked message"),
        bind("reader.hide", "H", "Hide the session from lists, briefs and digests, or unhide it"),
        bind("reader.forget", "D", "Forget the session for good"),
        bind("reader.thinking", "T", "Show or fold thinking"),
        bind("reader.next", "right_square_bracket,tab", "Mark the next message", action="step(1)"),
        bind("reader.previous", "left_square_bracket,shift+tab", "Mark the previous one", action="step(-1)"),
        bind("reader.down", "j,down", "Down a line", action="lines(1)"),
        bind("reader.up", "k,up", "Up a line", action="lines(-1)"),
        bind("reader.page_down", "space,pagedown", "Down a page", action="pages(1)"),
        bind("reader.page_up", "b,pageup", "Up a page", action="pages(-1)"),
        bind("reader.start", "g,home", "To the start", action="go(0)"),
        bind("reader.end", "G,end", "To the end", action=f"go({END})"),
    ]

    def __init__(self, session: Session, seq: int | None, words: Sequence[str], passage: str = "") -> None:
        super().__init__()
        self.session = session
        self.words = words
        self._opened_at = seq
        self._passage = passage
        self.jobs = Jobs(self)
        self.view = Transcript()
        self.view.can_focus = True
        self.hits: list[int] = []
        self.relatives: list[Session] = []
        self._marks: list[str] = []
        self._marked: Marked | None = None
        self._notices: list[str] = []
        self._is_priced = False

    def compose(self) -> ComposeResult:
        yield Ends(id="title")
        yield Ends(id="facts")
        yield self.view
        yield Static(id="notes")
        yield Hints()

    def on_mount(self) -> None:
        self.view.open(self.session, self._opened_at, self.words, self._passage)
        self._describe()
        self._find(self.words)

    @on(messages.Refresh)
    @on(ScreenResume)
    def reload(self) -> None:
        connection = shell(self).connection
        session = self.session
        self.jobs.run(
            "catalog", lambda: connection.cached_house().catalog_with(session), self._update, lambda _: None
        )
        self.jobs.run(
            "notices", lambda: connection.cached_house().notices(), self._take_notices, lambda _: None
        )
        self.jobs.run("marks", lambda: marked(connection.house(), session), self._take_marks, lambda _: None)

    def _take_notices(self, notices: list[str]) -> None:
        self._notices = notices
        self._show_notes()

    def _take_marks(self, found: Marked) -> None:
        self._marked = found
        self._describe()

    def _update(self, catalog: Catalog) -> None:
        if not (session := catalog.sessions.get((self.session.owner, self.session.ref))):
            if self.is_active:  # It was forgotten, or its share was revoked.
                self.app.notify("That session is no longer in the house.", severity="warning")
                self.dismiss()
            return
        self.relatives = [other for other in catalog.family(session).members if other.ref != session.ref]
        self._marks = catalog.marks(session)
        has_changed = session.live != self.session.live or session.masked != self.session.masked
        self.session = session
        if has_changed:
            self.view.follow(session)
            self._find(self.words)
        if has_changed or not self._is_priced:
            self._price(catalog)
        self._describe()
        self.refresh_bindings()

    def _price(self, catalog: Catalog) -> None:
        connection = shell(self).connection
        session = self.session
        self._is_priced = True

        def costs() -> dict[int, str]:
            found = turn_costs(connection.house(), catalog, session)
            return {seq: turn_cost(cost) for seq, cost in found.items()}

        self.jobs.run("costs", costs, self.view.show_costs)

    def _find(self, words: Sequence[str], *, jump: bool = False) -> None:
        connection = shell(self).connection
        session = self.session

        def found(hits: list[int]) -> None:
            self.words = words
            self.hits = hits
            self.view.highlight(words, hits)
            self.refresh_bindings()
            if jump and hits:
                self.view.go(hits[bisect_left(hits, self.view.cursor) % len(hits)])
            elif jump and words:
                self.notify(f"Nothing in this session matches {' '.join(words)}.", severity="warning")

        self.jobs.run("find", lambda: parts.matching_seqs(connection.house(), session, words), found)

    @on(Transcript.Moved)
    def _describe(self) -> None:
        session = self.session
        cursor = self.view.cursor
        hits = self.hits
        count = f"hit {hits.index(cursor) + 1}/{len(hits)}" if cursor in hits else plural(len(hits), "hit")
        place = joined(line(count * bool(hits), "bold $accent"), f"{int(self.view.progress[1] * 100)}%")
        star = Content.styled("★ " if session.starred else "", "$warning")
        self.query_one("#title", Ends).show(star + line(session.name, "bold $primary"), place)
        subagents = sum(bool(other.parent) for other in self.relatives)
        facts = joined(
            line(editor_name(session.editor), f"ansi_{editor_colour(session.editor)}"),
            *(line(mark, "$warning") for mark in ["subagent" * bool(session.parent), *self._marks]),
            line(" ".join(f"#{tag}" for tag in session.tags), "$secondary"),
            tilde(session.folder, shell(self).connection.settings.user_home),
            session.branch,
            plural(session.turns, "turn"),
            plural(subagents, "subagent") * bool(subagents and not session.parent),
            f"{session.ended.astimezone():%d %b %Y}",
            *session.models[:2],
        )
        self.query_one("#facts", Ends).show(facts)
        self._show_notes()

    def _show_notes(self) -> None:
        """Show what is wrong with the house, the note on the session, and the one on the marked message."""
        notes = list(self._notices)
        if found := self._marked:
            notes += [f"Note: {found.note}"] if found.note else []
            notes += [
                f"Note on this message: {n.note}" for n in found.message_notes if n.seq == self.view.cursor
            ]
        row = self.query_one("#notes", Static)
        text = Content("\n").join(line(note, "$warning", 400) for note in notes)
        row.display = bool(notes)
        if text != row.content:
            row.update(text)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool({"hit": self.hits, "family": self.relatives}.get(action, True))

    def action_lines(self, count: int) -> None:
        self.view.scroll_rows(count)

    def action_pages(self, count: int) -> None:
        self.view.scroll_rows(count * max(self.view.size.height - 2, 1))

    def action_go(self, seq: int) -> None:
        self.view.go(seq)

    def action_step(self, direction: int) -> None:
        self.view.step(direction)

    def action_hit(self, direction: int) -> None:
        hits = self.hits
        cursor = self.view.cursor
        if not self.view.scroll_to_mark(direction):
            index = bisect_right(hits, cursor) if direction > 0 else bisect_left(hits, cursor) - 1
            self.view.go(hits[index % len(hits)])

    def action_find(self) -> None:
        def find(text: str | None) -> None:
            if text is not None:
                self.jobs.run("find", lambda: parse(text).words, lambda words: self._find(words, jump=True))

        self.app.push_screen(Ask("Find in this session", 'Any of these words, or an "exact phrase"'), find)

    def action_toggle_part(self) -> None:
        self.view.toggle()

    def action_tools(self) -> None:
        self.view.refold(Fold((self.view.tools + 1) % 3), self.view.thinking)
        self.notify(f"Tool calls: {('one line', 'short', 'full')[self.view.tools]}.")

    def action_thinking(self) -> None:
        self.view.refold(self.view.tools, Fold.LINE if self.view.thinking else Fold.FULL)

    def action_copy(self) -> None:
        connection = shell(self).connection
        session = self.session
        seq = self.view.cursor
        self.jobs.run(
            "copy",
            lambda: "".join(part.text for part in parts.window(connection.house(), session, seq, seq + 1)),
            lambda text: shell(self).copy(text, "the message"),
        )

    def action_copy_piece(self) -> None:
        from memhouse_tui.app.screens.copy_picker import copy_a_piece

        copy_a_piece(self, self.jobs, self.session, self.view.cursor)

    def action_changes(self) -> None:
        session_actions.show_changes(self, [self.session])

    def action_outline(self) -> None:
        def offer(entries: list[turns.OutlineEntry]) -> None:
            width = min(self.app.size.width, 100) - 16
            rows = [
                Content("\n").join(
                    [
                        line(e.ask, "bold", width),
                        line(f"→ {without_markdown(e.conclusion) or 'no reply'}", "dim", width),
                    ]
                )
                for e in entries
            ]
            picker = Picker("Turns", zip(rows, (entry.seq for entry in entries), strict=True))
            self.app.push_screen(picker, lambda seq: None if seq is None else self.view.go(seq))

        self.jobs.run("outline", lambda: turns.outline(shell(self).connection.house(), self.session), offer)

    def action_family(self) -> None:
        def read(session: Session | None) -> None:
            if session:
                self.post_message(messages.OpenSession(session, 0, list(self.words)))

        ordered = sorted(self.relatives, key=lambda other: (bool(other.parent), other.started))
        choices = ((joined(line(s.name), "subagent" if s.parent else "the parent"), s) for s in ordered)
        self.app.push_screen(Picker("Subagents", choices), read)

    def action_resume(self) -> None:
        self.post_message(messages.ResumeSession(self.session))

    def action_export(self) -> None:
        session_actions.export(self, [self.session])

    def action_share(self) -> None:
        session_actions.share(self, [self.session])

    def action_hand_over(self) -> None:
        session_actions.hand_over(self, [self.session])

    def action_similar(self) -> None:
        session_actions.show_similar(self, [self.session])

    def action_star(self) -> None:
        session_actions.star(self, [self.session])

    def action_hide(self) -> None:
        session_actions.hide(self, [self.session])

    def action_mark(self) -> None:
        session_actions.mark(self, [self.session])

    def action_forget(self) -> None:
        session_actions.forget(self, [self.session])

    def action_note(self) -> None:
        from memhouse_tui.app.screens.marks import edit_message_note

        edit_message_note(self, self.session, self.view.cursor)
