"""The right side of a review: its summary, or a diff with the reasons above each hunk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from memhouse_engine.base.text import clean, one_line
from memhouse_engine.provenance.blame.git_diff import DiffLine
from memhouse_engine.provenance.review.hunks import Hunk
from memhouse_engine.provenance.review.reviewer import Review
from memhouse_tui.text import review as wording

_STYLES = {
    "+": "green",
    "-": "red",
    "failed": "bold red",
    "unchecked": "yellow",
    "overwrites": "magenta",
    "unaccounted": "yellow",
}
_DIM = Style(dim=True)
_CURSOR = Style(color="cyan")
_CONTEXT = 3
_MAX_LINE = 500
_MAX_NOTE_ROWS = 4


@dataclass(slots=True)
class _Row:
    text: str
    style: str = ""
    label: str = ""
    """Drawn dim before the text: a line number, or what a note is."""
    hunk: Hunk | None = None


class ReviewedDiff(ScrollView, can_focus=False):
    DEFAULT_CSS = "ReviewedDiff { overflow-x: hidden; scrollbar-size-vertical: 1; }"
    ALLOW_SELECT = False

    class Chosen(Message):
        def __init__(self, hunk: Hunk) -> None:
            super().__init__()
            self.hunk = hunk

    def __init__(self) -> None:
        super().__init__()
        self.review: Review | None = None
        self.hunks: Sequence[Hunk] = ()
        """None are shown with the summary."""
        self.current: Hunk | None = None
        self._rows: list[_Row] = []
        self._width = 0
        """The rows are wrapped to it."""

    def show(self, review: Review, hunks: Sequence[Hunk], current: Hunk | None = None) -> None:
        self.review = review
        self.hunks = hunks
        self.current = current or next(iter(hunks), None)
        self._lay_out()
        rows = (index for index, row in enumerate(self._rows) if row.hunk is self.current)
        top = next(rows, 0) if current else 0
        self.scroll_to(y=max(top - 1, 0), animate=False, immediate=True, force=True)

    def refill(self, review: Review, hunks: Sequence[Hunk]) -> None:
        """Show a newer reading of the same file or commit, from the same row."""
        place = self.hunks.index(self.current) if self.current in self.hunks else 0
        self.review = review
        self.hunks = hunks
        self.current = hunks[min(place, len(hunks) - 1)] if hunks else None
        self._lay_out()

    def on_resize(self) -> None:
        if self.review and self.size.width not in (0, self._width):
            self.show(self.review, self.hunks, self.current)

    def page(self, direction: int) -> None:
        """The first hunk in view becomes the current one, unless that is still in view."""
        height = self.size.height
        self.scroll_relative(y=direction * max(height - 2, 1), animate=False, immediate=True)
        top = self.scroll_offset.y
        visible = [row.hunk for row in self._rows[top : top + height] if row.hunk]
        if visible and self.current not in visible:
            self.current = visible[0]
            self.refresh()

    def _lay_out(self) -> None:
        assert self.review
        self._width = self.size.width
        self._rows = list(self._diff(self.review) if self.hunks else self._summary(self.review))
        # Room below, so that the last hunk too can stand at the top.
        last = self.hunks[-1] if self.hunks else None
        start = next((index for index, row in enumerate(self._rows) if last and row.hunk is last), 0)
        self.virtual_size = Size(0, max(len(self._rows), start - 1 + self.size.height if start > 2 else 0))
        self.refresh()

    def _summary(self, review: Review) -> Iterator[_Row]:
        for index, (depth, text, concern) in enumerate(wording.summary(review)):
            if index and not depth:
                yield _Row("")
            style = _STYLES.get(concern or "", ("bold", "", "dim")[depth])
            yield from self._wrapped(("", " ", "    ")[depth], text, style, hanging=3 if depth == 1 else 0)

    def _diff(self, review: Review) -> Iterator[_Row]:
        files = wording.by_file(self.hunks)
        for hunks in files.values():
            yield _Row(wording.file_name(hunks[0]), "bold")
            lines = hunks[0].file.lines
            places = {line: place for place, line in enumerate(lines)}
            digits = len(str(lines[-1].number)) if lines else 1
            shown = 0
            told: object = None
            for hunk in hunks:
                first = places[hunk.lines[0]] if hunk.lines else 0
                last = places[hunk.lines[-1]] if hunk.lines else 0
                before = _context(lines[max(first - _CONTEXT, shown) : first][::-1])[::-1]
                notes = (hunk.prompt, wording.hunk_notes(review, hunk))
                is_apart = first - len(before) > shown
                if is_apart or notes != told or hunk is self.current:
                    yield from [_Row("")] if told else ()
                    yield from self._notes(review, hunk, in_full=notes != told or hunk is self.current)
                told = notes
                after = _context(lines[last + 1 : last + 1 + _CONTEXT]) if last >= shown else []
                for line in (*before, *hunk.lines, *after):
                    number = "" if line.sign == "-" else line.number
                    text = line.sign + clean(line.text[:_MAX_LINE])
                    yield _Row(text, _STYLES.get(line.sign, "dim"), f"{number:>{digits}} ", hunk)
                if hunk.file.is_binary:
                    yield _Row("binary, very large or not in this clone", "dim", hunk=hunk)
                shown = max(shown, last + 1 + len(after))
            yield _Row("")

    def _notes(self, review: Review, hunk: Hunk, *, in_full: bool) -> Iterator[_Row]:
        who = wording.author(review, hunk)
        prompt = hunk.prompt
        if not prompt:
            yield _Row(who, "dim" if hunk.is_layout else "bold yellow", hunk=hunk)
        elif in_full:
            asker = wording.asker(review, prompt)
            words = wording.ask_words(prompt.ask.words)
            yield from self._wrapped("", f"{who}, {asker}: {words}", "bold cyan", hunk, rows=2)
        else:
            yield _Row(f"{who}, as above", "cyan", hunk=hunk)
        notes = [*(wording.ask_notes(prompt) if prompt else ()), *wording.hunk_notes(review, hunk)]
        for label, text, concern in notes if in_full else ():
            rows = _MAX_NOTE_ROWS if label == "why" else 1 if label in ("item", "after") else 2
            yield from self._wrapped(f"{label}: ", text, _STYLES.get(concern or "", ""), hunk, rows=rows)

    def _wrapped(
        self, label: str, text: str, style: str, hunk: Hunk | None = None, *, rows: int = 3, hanging: int = 0
    ) -> Iterator[_Row]:
        width = max(self.size.width - 3 - len(label) - hanging, 10)
        lines = [
            line.plain.rstrip()
            for line in Text(one_line(text, width * rows + 20)).wrap(self.app.console, width)
        ]
        if len(lines) > rows:
            lines[rows - 1] = lines[rows - 1][: width - 1] + "…"
        for index, line in enumerate(lines[:rows]):
            yield _Row(line, style, " " * (len(label) + hanging) if index else label, hunk)

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        index = self.scroll_offset.y + y
        if index >= len(self._rows):
            return Strip.blank(width, self.rich_style)
        row = self._rows[index]
        cursor = Segment("▌" if row.hunk and row.hunk is self.current else " ", _CURSOR)
        segments = [cursor, Segment(row.label, _DIM), Segment(row.text, Style.parse(row.style or "none"))]
        return Strip(segments).adjust_cell_length(width).apply_style(self.rich_style)

    def on_click(self, event: events.Click) -> None:
        index = self.scroll_offset.y + event.y
        if index < len(self._rows) and (hunk := self._rows[index].hunk):
            self.post_message(self.Chosen(hunk))


def _context(lines: Sequence[DiffLine]) -> list[DiffLine]:
    """The unchanged lines with which these start."""
    return list(takewhile(lambda line: line.sign == " ", lines))
