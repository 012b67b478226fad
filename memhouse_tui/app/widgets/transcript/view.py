"""The widget that shows a transcript.

Its place is a part and a row within it, never a row of the whole session. So nothing above the viewport is
measured, and folding or resizing keeps the place.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import accumulate

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.cache import LRUCache
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from memhouse_engine.base.text import one_line
from memhouse_engine.errors import MemhouseError
from memhouse_engine.query.search.highlighter import Highlighter
from memhouse_engine.query.sessions.parts import StoredPart, is_message
from memhouse_engine.query.sessions.session import Session
from memhouse_tui.app.jobs import Jobs
from memhouse_tui.app.shell import shell
from memhouse_tui.app.widgets.transcript.blocks import ASIDE, Fold, Layout
from memhouse_tui.app.widgets.transcript.pages import Fetched, NotLoaded, PageRequest, Pages
from memhouse_tui.app.widgets.transcript.rows import Row, wrap

MAX_WIDTH = 120
END = 1 << 32
CURSOR = Segment("❯ ", Style(bold=True, color="cyan"))
THUMB = Segment("▐", Style(color="bright_black"))


@dataclass(frozen=True)
class CursorTarget:
    """A part to put the cursor on once it is loaded."""

    seq: int
    step: int = 0
    """With a direction: the first part that has rows from there, scrolling only if it is off screen."""
    passage: str = ""
    """Text of the part that is to be near the top of the screen."""


def _row_of(passage: str, rows: Sequence[Row]) -> int:
    """Find the row on which a passage starts, by its letters, since Markdown's signs are not drawn."""
    drawn = ["".join(filter(str.isalpha, "".join(segment.text for segment in row.segments))) for row in rows]
    letters = "".join(filter(str.isalpha, passage))
    whole = "".join(drawn)
    at = whole.find(letters) if letters in whole else whole.find(letters[:20])
    return bisect_right(list(accumulate(map(len, drawn))), max(at, 0))


class Transcript(Widget):
    ALLOW_SELECT = False

    class Moved(Message):
        def can_replace(self, message: Message) -> bool:
            return isinstance(message, Transcript.Moved)

    def __init__(self, *, delay: float = 0) -> None:
        """`delay` spares the house when sessions are shown in quick succession."""
        super().__init__()
        self.jobs = Jobs(self)
        self._delay = delay
        self.tools = Fold.LINE
        self.thinking = Fold.LINE
        self.cursor = 0
        self.progress = (0.0, 1.0)
        """How far through the session the top and the bottom of the screen are."""
        self._pages: Pages | None = None
        self._highlighter = Highlighter()
        self._hits: set[int] = set()
        self._costs: Mapping[int, str] = {}
        self._folds: dict[int, Fold] = {}
        self._opened_at: int | None = None
        self._top = 0
        self._skip = 0
        self._goal: CursorTarget | None = None
        self._asked: tuple[Pages, PageRequest] | None = None
        self._blocks: LRUCache[object, list[Row]] = LRUCache(256)
        self._frame: list[tuple[int, Row]] = []
        self._used: set[int] = set()

    def open(self, session: Session, seq: int | None, words: Sequence[str], passage: str = "") -> None:
        """At the part `seq`, or else at the end."""
        if not self._pages or self._pages.session != session:
            self._pages = Pages(session)
            self._folds = {}
        self._highlighter = Highlighter(words)
        self._hits = {seq} if words and seq is not None else set()
        self._opened_at = seq
        self._blocks.clear()
        self.go(END if seq is None else seq, passage)

    def follow(self, session: Session) -> None:
        """Show the session's new parts, without scrolling."""
        self._pages = Pages(session)
        self._redraw()

    def highlight(self, words: Sequence[str], hits: Sequence[int]) -> None:
        self._highlighter = Highlighter(words)
        self._hits = set(hits)
        self._redraw()

    def show_costs(self, costs: Mapping[int, str]) -> None:
        self._costs = costs
        self._redraw()

    def go(self, seq: int, passage: str = "") -> None:
        self._goal = CursorTarget(seq, passage=passage)
        self._arrange()

    def step(self, direction: int) -> None:
        self._goal = CursorTarget(self.cursor + direction, direction)
        self._arrange()

    def scroll_rows(self, rows: int) -> None:
        self._skip += rows
        self._arrange()

    def scroll_to_mark(self, direction: int) -> bool:
        """To the next match off screen in the cursor's own part, if there is one."""
        seen = {id(row) for seq, row in self._frame if seq == self.cursor}
        try:
            rows = self._block(self.cursor)
        except NotLoaded:
            return False
        shown = [index for index, row in enumerate(rows) if id(row) in seen]
        if not shown:
            return False
        beyond = range(shown[-1] + 1, len(rows)) if direction > 0 else range(shown[0] - 1, -1, -1)
        found = next((index for index in beyond if rows[index].marks), None)
        if found is not None:
            self._top = self.cursor
            self._skip = found - self.size.height // 3
            self._arrange()
        return found is not None

    def refold(self, tools: Fold, thinking: Fold) -> None:
        self.tools = tools
        self.thinking = thinking
        self._folds = {}
        self._opened_at = None
        self._hold_cursor()

    def toggle(self) -> None:
        """Open or fold the part under the cursor, a call together with its result."""
        if not self._pages or not (part := self._pages.peek(self.cursor)) or is_message(part):
            return
        other = self._pages.result_of(part) if part.kind == "tool_call" else self._pages.call_of(part)
        pair = sorted(filter(None, (part, other)), key=lambda part: part.seq)
        fold = Fold.LINE if Fold.FULL in map(self._fold, pair) else Fold.FULL
        self._folds.update((part.seq, fold) for part in pair)
        self._hold_cursor(pair[0].seq)

    def _hold_cursor(self, seq: int | None = None) -> None:
        """Lay out again with this part, by default the cursor's, on the row where it is now."""
        self.cursor = self.cursor if seq is None else seq
        above = next((y for y, (seq, _) in enumerate(self._frame) if seq == self.cursor), 0)
        self._top = self.cursor
        self._skip = -above
        self._arrange()

    def _redraw(self) -> None:
        self._blocks.clear()
        self._arrange()

    def _fold(self, part: StoredPart) -> Fold:
        if part.seq in self._folds:
            return self._folds[part.seq]
        usual = self.thinking if part.kind == "reasoning" else self.tools
        holds_hit = part.seq in self._hits or self._highlighter.first(part.text)
        if holds_hit and usual is not Fold.FULL:
            return Fold.HITS
        # Whoever opens a session at an edit has come to see it.
        return Fold.FULL if part.seq == self._opened_at and self._pages and self._pages.edits(part) else usual

    def _block(self, seq: int) -> list[Row]:
        assert self._pages
        self._used.add(seq)
        if not (part := self._pages.part(seq)):
            return [Row([Segment("This part is not in the house.", ASIDE)])]
        key = (seq, fold := self._fold(part))
        if (rows := self._blocks.get(key)) is None:
            width = min(max(self.size.width - 2 - 2 * self.can_focus, 12), MAX_WIDTH)
            layout = Layout(self._pages, width, self._highlighter, self._costs)
            rows = self._blocks[key] = layout.block(part, fold)
        return rows

    def _arrange(self) -> None:
        """Until what it needs has been fetched, the last frame stays."""
        if not (pages := self._pages) or not self.size.height:
            return
        self._used = {seq for seq, _ in self._frame}
        try:
            self._frame = self._lay_out(pages.count) if pages.count else []
        except NotLoaded as lack:
            self._fetch(pages, lack.want)
            return
        if seqs := [seq for seq, row in self._frame if row.segments]:
            self.cursor = min(max(self.cursor, seqs[0]), seqs[-1])
            self._fetch(pages, pages.lacking(seqs[0], seqs[-1]))
        self.refresh()
        self.post_message(self.Moved())

    def _lay_out(self, count: int) -> list[tuple[int, Row]]:
        if self._goal:
            self._reach(self._goal, count)
            self._goal = None
        self._top = min(self._top, count - 1)
        frame, end = self._fill(count)
        if spare := self.size.height - len(frame):
            self._skip -= spare
            frame, end = self._fill(count)
        start = self._top + self._skip / max(len(self._block(self._top)), 1)
        self.progress = (start / count, end / count)
        return frame

    def _reach(self, goal: CursorTarget, count: int) -> None:
        seq = goal.seq
        height = self.size.height
        while goal.step and 0 <= seq < count and not self._block(seq):
            seq += goal.step
        if goal.step and not 0 <= seq < count:
            return
        rows = self._block(at := min(seq, count - 1))
        self.cursor = at
        if seq >= count:
            self._top = at
            self._skip = len(rows)
        elif goal.passage:
            start = _row_of(goal.passage, rows)
            match = next(
                (index for index, row in enumerate(rows[start : start + height], start) if row.marks), start
            )
            self._top = at
            self._skip = max(start - height // 5, match - height // 2)
        elif not goal.step:
            first = next((index for index, row in enumerate(rows) if row.marks), 0)
            self._top = at
            self._skip = first - height // 3
        elif sum(shown == at for shown, _ in self._frame) < len(rows):
            self._top = at
            self._skip = min(len(rows) - height, 0) if goal.step > 0 else 0

    def _fill(self, count: int) -> tuple[list[tuple[int, Row]], float]:
        """The rows from the current place, and where they end: a `seq`, with the share of it that shows."""
        while self._skip < 0 and self._top > 0:
            self._skip += len(self._block(self._top - 1))
            self._top -= 1
        while self._top < count - 1 and self._skip >= (passed := len(self._block(self._top))):
            self._top = self._top + 1
            self._skip = self._skip - passed
        skip = self._skip = min(max(self._skip, 0), len(self._block(self._top)))
        frame: list[tuple[int, Row]] = []
        for seq in range(self._top, count):
            rows = self._block(seq)
            stop = skip + self.size.height - len(frame)
            frame += ((seq, row) for row in rows[skip:stop])
            if stop < len(rows):
                return frame, seq + stop / len(rows)
            skip = 0
        return frame, count

    def _fetch(self, pages: Pages, want: PageRequest | None) -> None:
        if not want or self._asked == (pages, want):
            return
        self._asked = (pages, want)
        connection = shell(self).connection

        def work() -> Fetched:
            import_module(f"{__package__}.markdown")  # Slow to import, so not on the event loop.
            return want.fetch(connection.house(), pages.session)

        def done(fetched: Fetched) -> None:
            self._asked = None
            pages.store(want, fetched, self._used)
            self._redraw()

        self.jobs.run("fetch", work, done, self._failed, delay=self._delay)

    def _failed(self, error: MemhouseError) -> None:
        self._asked = None
        rows = wrap(one_line(str(error), 1000), max(self.size.width - 4, 12), Style(color="red"))
        self._frame = [(-1, row) for row in rows]
        self.refresh()

    def render_line(self, y: int) -> Strip:
        width, height = self.size
        if y >= len(self._frame):
            return Strip.blank(width, self.rich_style)
        _, row = self._frame[y]
        if not self.can_focus:
            return Strip(row.draw()).adjust_cell_length(width).apply_style(self.rich_style)
        first = next(
            (at for at, (seq, row) in enumerate(self._frame) if seq == self.cursor and row.segments), -1
        )
        start, end = self.progress
        on_thumb = end - start < 1 and int(start * height) <= y <= max(int(start * height), end * height - 1)
        text = Strip([CURSOR if y == first else Segment("  "), *row.draw()]).adjust_cell_length(width - 1)
        return Strip([*text, THUMB if on_thumb else Segment(" ")]).apply_style(self.rich_style)

    def on_resize(self) -> None:
        if self._frame and self._skip > 0 and self._top in self._used:
            self._keep_share()
        self._redraw()

    def _keep_share(self) -> None:
        """Stay as far through the top part as before it was wrapped anew."""
        try:
            before = len(self._block(self._top))
            self._blocks.clear()
            self._skip = self._skip * len(self._block(self._top)) // max(before, 1)
        except NotLoaded:
            return

    def on_mouse_scroll_down(self) -> None:
        self.scroll_rows(3)

    def on_mouse_scroll_up(self) -> None:
        self.scroll_rows(-3)

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) and at.y < len(self._frame):
            self.cursor = self._frame[at.y][0]
            self.toggle()
            self._arrange()
