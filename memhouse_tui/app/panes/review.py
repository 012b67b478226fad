"""The Review pane: files and commits on the left, and the diff with its reasons on the right."""

from collections.abc import Iterator
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from memhouse_engine.errors import MemhouseError
from memhouse_engine.provenance.review.hunks import Hunk
from memhouse_engine.provenance.review.reviewer import Review, review
from memhouse_tui.app import messages
from memhouse_tui.app.keys import bind, key_for
from memhouse_tui.app.panes.base import Pane
from memhouse_tui.app.screens.dialogs import Ask
from memhouse_tui.app.shell import shell
from memhouse_tui.app.theme import line
from memhouse_tui.app.widgets.ends import Ends
from memhouse_tui.app.widgets.notice import Notice
from memhouse_tui.app.widgets.reviewed_diff import ReviewedDiff
from memhouse_tui.text import pull_request
from memhouse_tui.text import review as wording

_MARKS = {
    "failed": ("✗", "bold $error"),
    "overwrites": ("!", "$accent"),
    "unaccounted": ("?", "$warning"),
    "unchecked": ("○", "$warning"),
}
"""The worst first."""


class ReviewPane(Pane):
    HELP = "Beside a file or commit: ✗ a check failed, ! overwrites, ? no session, ○ no check seen, ✓ passed."
    DEFAULT_CSS = """
    ReviewPane {
        Ends { padding: 0 1; }
        #body { display: none; height: 1fr; border-top: solid $border-blurred; }
        OptionList {
            width: 28%; min-width: 22; max-width: 44; height: 1fr; max-height: 100%;
            text-wrap: nowrap; text-overflow: ellipsis; scrollbar-size-vertical: 0;
        }
        OptionList > .option-list--option-disabled { color: $foreground; text-style: dim; }
        ReviewedDiff { width: 1fr; border-left: solid $border-blurred; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("review.next_look", "n", "To the next hunk that needs a look", "next look", action="look(1)"),
        bind("review.open", "enter", "Read the conversation at this edit", "read", priority=True),
        bind("review.copy", "y", "Copy a description for a pull request", "copy PR"),
        bind("review.other", "o", "Review another range", "range"),
        bind(
            "review.next_hunk", "right_square_bracket,right,l", "To the next hunk", "hunk", action="hunk(1)"
        ),
        bind("review.previous_look", "N", "To the previous hunk that needs a look", action="look(-1)"),
        bind("review.previous_hunk", "left_square_bracket,left,h", "To the previous hunk", action="hunk(-1)"),
        bind("review.page_down", "space", "Scroll the diff down", "scroll", action="page(1)"),
        Binding("pagedown", "page(1)", show=False, priority=True),
        bind("review.page_up", "b,pageup", "Scroll the diff up", action="page(-1)", priority=True),
        bind("review.down", "j", "Next file or commit", action="move(1)"),
        bind("review.up", "k", "Previous file or commit", action="move(-1)"),
        bind("review.reload", "r", "Read the changes again"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.target = ""
        self.found: Review | None = None
        self.entries: list[list[Hunk]] = []
        """The hunks of each line of the list. The summary has none."""
        self.listing = OptionList()
        self.diff = ReviewedDiff()

    def compose(self) -> ComposeResult:
        yield Ends()
        yield Notice()
        yield Horizontal(self.listing, self.diff, id="body")

    def on_mount(self) -> None:
        self._clear("", "reading…")

    def reload(self) -> None:
        connection = self.connection
        target = self.target

        def read() -> Review:
            """With nothing on this branch to review, its last commit."""
            found = review(connection.cached_house(), target, connection.folder)
            if target or found.hunks or not found.changeset.base:
                return found
            return review(connection.cached_house(), "HEAD", connection.folder)

        self.jobs.run("review", read, self._show, self._failed)

    def _head(self, name: str, state: str) -> None:
        self.query_one(Ends).show(line(name, "bold"), line(state, "dim"))

    def _failed(self, error: MemhouseError) -> None:
        self._clear(self.target)
        self.query_one(Notice).fail(error)

    def _clear(self, name: str, state: str = "") -> None:
        self.found = None
        self.diff.current = None
        self.listing.clear_options()
        self._head(name, state)
        self._reveal()

    def _reveal(self) -> None:
        self.query_one(Notice).hide()
        self.query_one("#body").display = bool(self.found)
        if self.display:
            self.take_focus()
        self.refresh_bindings()

    def _show(self, found: Review) -> None:
        """Reading again keeps the place."""
        if not found.hunks:
            self._clear(found.changeset.name)
            key = key_for(self.screen, "review.other")
            advice = f"{key} reviews another range, such as HEAD or main..feature."
            self.query_one(Notice).tell(wording.nothing(found), advice)
            return
        self.found = found
        self._head(found.changeset.name, wording.size(found))
        self._reveal()
        was = self.listing.highlighted_option
        options, entries = zip(*_options(found), strict=True)
        self.entries = list(entries)
        index = next((index for index, option in enumerate(options) if was and option.id == was.id), 0)
        self.listing.set_options(options)
        self.listing.highlighted = index
        (self.diff.refill if was and options[index].id == was.id else self.diff.show)(found, entries[index])
        self.refresh_bindings()

    @on(OptionList.OptionHighlighted)
    def _highlighted(self) -> None:
        hunks = self.entries[self.listing.highlighted or 0]
        if self.found and hunks is not self.diff.hunks:
            self.diff.show(self.found, hunks)
            self.refresh_bindings()

    @on(ReviewedDiff.Chosen)
    def _clicked(self, message: ReviewedDiff.Chosen) -> None:
        self._go(message.hunk)

    def _go(self, hunk: Hunk) -> None:
        """Within the file or commit that is shown if it has the hunk, and otherwise to the hunk's file."""
        assert self.found
        shown = self.listing.highlighted or 0
        index = next(index for index in (shown, *range(len(self.entries))) if hunk in self.entries[index])
        self.diff.show(self.found, self.entries[index], hunk)
        self.listing.highlighted = index
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "open":
            return bool(self.diff.current and self.diff.current.edit)
        return action in ("other", "reload") or bool(self.found)

    def action_look(self, direction: int) -> None:
        assert self.found
        if hunk := next((hunk for hunk in self._onward(self.found.hunks, direction) if hunk.concerns), None):
            self._go(hunk)
        else:
            self.notify("No further hunk needs a look.")

    def action_hunk(self, direction: int) -> None:
        assert self.found
        for hunks in (list(self.diff.hunks), self.found.hunks):
            if onward := self._onward(hunks, direction):
                self._go(onward[0])
                return

    def _onward(self, hunks: list[Hunk], direction: int) -> list[Hunk]:
        ordered = hunks[::direction]
        return ordered[ordered.index(self.diff.current) + 1 :] if self.diff.current in ordered else ordered

    def action_page(self, direction: int) -> None:
        self.diff.page(direction)
        self.refresh_bindings()

    def action_reload(self) -> None:
        self.reload()

    def action_move(self, step: int) -> None:
        (self.listing.action_cursor_down if step > 0 else self.listing.action_cursor_up)()

    def action_open(self) -> None:
        if self.diff.current and (edit := self.diff.current.edit):
            self.post_message(messages.OpenSession(edit.session, edit.seq))

    def action_copy(self) -> None:
        found = self.found
        assert found
        settings = self.connection.settings
        self.jobs.run(
            "description",
            lambda: pull_request.description(found, settings),
            lambda text: shell(self).copy(text, "the description"),
        )

    def action_other(self) -> None:
        def chosen(target: str | None) -> None:
            if target is not None:
                self.target = target.strip()
                self._clear(self.target, "reading…")
                self.reload()

        self.app.push_screen(Ask("Review…", "A..B, a commit or a branch; nothing for this branch"), chosen)


def _options(found: Review) -> Iterator[tuple[Option, list[Hunk]]]:
    """Each line of the list with its hunks."""
    yield Option(Content(" Summary"), "summary"), []
    yield Option(Content("\n Files"), disabled=True), []
    for path, hunks in wording.by_file(found.hunks).items():
        folder, _, name = path.rpartition("/")
        yield Option(_mark(hunks) + line(name) + " " + line(folder, "dim"), f"/{path}"), hunks
    commits: dict[str, list[Hunk]] = {commit.hash: [] for commit in found.changeset.commits}
    for hunk in found.hunks:
        for commit in hunk.commits:
            commits[commit.hash].append(hunk)
    if len(commits) + any(hunk.is_uncommitted for hunk in found.hunks) > 1:
        yield Option(Content("\n Commits"), disabled=True), []
        for commit in found.changeset.commits:
            if hunks := commits[commit.hash]:
                yield Option(_mark(hunks) + line(commit.subject), commit.hash), hunks
        if uncommitted := [hunk for hunk in found.hunks if hunk.is_uncommitted]:
            yield Option(_mark(uncommitted) + line("uncommitted", "italic"), "uncommitted"), uncommitted


def _mark(hunks: list[Hunk]) -> Content:
    concerns = {concern for hunk in hunks for concern in hunk.concerns}
    fine = ("✓", "$success") if any(hunk.edit for hunk in hunks) else ("·", "dim")
    sign, style = next((mark for concern, mark in _MARKS.items() if concern in concerns), fine)
    return Content.assemble(" ", (sign, style), " ")
