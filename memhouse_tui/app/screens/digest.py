"""The digest in the app: what was done in a period."""

from collections.abc import Iterator
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.screen import Screen
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from memhouse_engine.base.text import plural
from memhouse_engine.errors import MemhouseError
from memhouse_engine.provenance.digest import Digest, Entry, digest
from memhouse_engine.query.request import Request
from memhouse_engine.usage.prices import as_of_in_words
from memhouse_tui.app import messages
from memhouse_tui.app.jobs import Jobs
from memhouse_tui.app.keys import bind, key_for
from memhouse_tui.app.screens.changes import ChangesScreen
from memhouse_tui.app.screens.dialogs import Ask
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import joined, line, squeezed
from memhouse_tui.app.widgets.ends import Ends
from memhouse_tui.app.widgets.hints import Hints
from memhouse_tui.app.widgets.notice import Notice
from memhouse_tui.text import provenance
from memhouse_tui.text.shortening import topic

_PERIODS = ("since:monday", "since:1w", "since:1m", "since:today", "since:yesterday")
_MARGINS = 6
"""Columns for a row's indent and the scroll bar."""
_MIN_WIDTH = 20
_WIDE = 90


class DigestScreen(Screen[None]):
    DEFAULT_CSS = """
    DigestScreen {
        Ends { padding: 0 1; }
        #totals { height: 2; border-bottom: solid $border-blurred; }
        OptionList { height: 1fr; max-height: 100%; text-wrap: nowrap; text-overflow: ellipsis; }
        OptionList > .option-list--option-disabled { color: $foreground; text-style: none; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("digest.close", "q,escape", "Back", "back", action="dismiss"),
        bind("digest.open", "enter", "Read the session", "read", priority=True),
        bind("digest.copy", "y", "Copy the digest as Markdown", "copy"),
        bind("digest.period", "p", "Next period", "period", action="period(1)"),
        bind("digest.previous_period", "P", "Previous period", action="period(-1)"),
        bind("digest.changes", "c", "Show the session's changes", "changes"),
        bind("digest.filter", "slash", "Filter, or give a period of your own", "filter"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.jobs = Jobs(self)
        self.period = 0
        self.filters = ""
        self.found: Digest | None = None
        self.entries: dict[int, Entry] = {}
        """By the index of the option that shows each."""

    def compose(self) -> ComposeResult:
        yield Ends(id="title")
        yield Ends(id="totals")
        yield Notice()
        yield OptionList()
        yield Hints()

    def on_mount(self) -> None:
        self.reload()

    def reload(self) -> None:
        connection = shell(self).connection
        request = Request(f"{_PERIODS[self.period]} {self.filters}", scope="mine", now=connection.now())
        self._head("adding up…")
        self.jobs.run("digest", lambda: digest(connection.cached_house(), request), self._show, self._failed)

    def _head(self, state: str) -> None:
        title = joined(line("Digest", "bold $primary"), line(state), line(self.filters, "$accent"))
        self.query_one("#title", Ends).show(title)

    def _failed(self, error: MemhouseError) -> None:
        self.found = None
        self.entries = {}
        self._head("")
        self.query_one("#totals", Ends).show(Content())
        self.query_one(OptionList).clear_options()
        self.query_one(Notice).fail(error)

    def _show(self, found: Digest) -> None:
        self.found = found
        self._head(provenance.period(found))
        totals = f"{plural(len(found.entries), 'session')} · {provenance.effort(found.entries, narrow=True)}"
        totals += f" (estimate at prices of {as_of_in_words()})"
        self.query_one("#totals", Ends).show(line(totals if found.entries else "", "dim"))
        self._list(found)
        self.query_one(OptionList).highlighted = next(iter(self.entries), None)
        self.query_one(Notice).hide()
        if not self.entries:
            advice = f"{key_for(self, 'digest.period')} chooses another period."
            self.query_one(Notice).tell(f"Nothing happened {provenance.period(found)}.", advice)
        self.refresh_bindings()

    def _list(self, found: Digest) -> None:
        width = max(self.size.width - _MARGINS, _MIN_WIDTH)
        options: list[Option] = []
        self.entries = {}
        for project, entries in found.projects.items():
            name = line(project or "No project", "bold $secondary")
            heading = squeezed(name, line(provenance.effort(entries, narrow=True), "dim"), width + 2)
            options.append(Option(Content("\n " if options else " ") + heading, disabled=True))
            for entry in entries:
                self.entries[len(options)] = entry
                options.append(Option(Content("\n").join(_lines(entry, width))))
        self.query_one(OptionList).set_options(options)

    def on_resize(self) -> None:
        if self.found:
            listed = self.query_one(OptionList)
            highlighted = listed.highlighted
            self._list(self.found)
            listed.highlighted = highlighted

    @property
    def entry(self) -> Entry | None:
        index = self.query_one(OptionList).highlighted
        return None if index is None else self.entries.get(index)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("open", "copy", "changes") or bool(self.entries)

    @on(OptionList.OptionSelected)
    def action_open(self) -> None:
        if entry := self.entry:
            self.post_message(messages.OpenSession(entry.session, entry.seq))

    def action_changes(self) -> None:
        if entry := self.entry:
            self.app.push_screen(ChangesScreen(entry.session))

    def action_copy(self) -> None:
        if self.found:
            shell(self).copy("\n".join(provenance.digest_markdown(self.found)) + "\n", "the digest")

    def action_period(self, step: int) -> None:
        self.period = (self.period + step) % len(_PERIODS)
        self.reload()

    def action_filter(self) -> None:
        def chosen(text: str | None) -> None:
            if text is not None:
                self.filters = text.strip()
                self.reload()

        self.app.push_screen(Ask("Filter the digest", "since:friday until:yesterday project:shop"), chosen)


def _lines(entry: Entry, width: int) -> Iterator[Content]:
    """The title gives way to the facts, and the outcome wraps. A narrow screen has no room for the cost."""
    time = provenance.duration(entry.active_seconds)
    effort = provenance.effort([entry], narrow=True) if width >= _WIDE else time
    facts = joined(effort, f"{entry.began:%a %d %b}")
    room = max(width - facts.cell_length - 2, _MIN_WIDTH)
    title = line(topic(entry.session.name, room), "bold")
    yield Content("   ") + squeezed(title, facts, width)
    if outcome := provenance.outcome(entry):
        yield from (Content("     ") + row for row in line(outcome, limit=300).wrap(width - 2))
