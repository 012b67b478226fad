"""A list of sessions, two rows each, or more for the answers to a question."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from rich.cells import chop_cells
from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from memhouse_engine.base.text import plural
from memhouse_engine.query.search.highlighter import Highlighter
from memhouse_engine.query.search.results import Hit
from memhouse_engine.query.search.snippets import without_markdown
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.session import Session
from memhouse_tui.app.theme import editor_colour, editor_name, line, marked, squeezed
from memhouse_tui.text import live

MIN_TALL_HEIGHT = 23
"""From this height, a blank row follows each session."""
MIN_TITLE_CELLS = 34
"""Columns are dropped to leave a title this much room."""
SHOWN_TAGS = 2
ANSWER_ROWS = 2


@dataclass
class Entry:
    hit: Hit
    age: str
    marks: list[str]
    detail: Content
    """The second row."""
    words: Sequence[str] = ()
    """What it was found by."""
    related: bool = False
    """It lacks some word of the query. These come last, under a divider."""
    catalog: Catalog | None = None
    """One that has its family, where that of the list's first entries may not."""
    ask: str = ""
    answer: str = ""
    """In the list for a question, the passage that answers it. `detail` has it on one line."""

    @property
    def seq(self) -> int | None:
        """Where it opens. None is the end."""
        return self.hit.seq if self.words or self.answer else None

    @property
    def key(self) -> tuple[str, str]:
        return self.hit.session.owner, self.hit.session.ref


class SessionList(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "SessionList { text-wrap: nowrap; &.-stale { text-style: dim; } }"

    class Highlighted(Message):
        pass

    class Chosen(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.entries: Sequence[Entry] = []
        self.index = 0
        self.ticked: dict[tuple[str, str], Session] = {}
        """By owner and ref. A session stays ticked when another query leaves it out."""
        self.is_chosen = False
        """The user has moved the selection or acted on it. Until then it stays at the top."""
        self._top = 0
        self._index_at_row: dict[int, int] = {}

    @property
    def selected(self) -> Entry | None:
        return self.entries[self.index] if self.entries else None

    @property
    def page(self) -> int:
        divider = 1 if self.entries and self.entries[-1].related else 0
        return max((self.size.height - divider + self._gap) // self._pitch, 1)

    @property
    def _pitch(self) -> int:
        rows = 2 + ANSWER_ROWS if self.entries and self.entries[0].answer else 2
        return rows + self._gap

    @property
    def _gap(self) -> int:
        return int(self.size.height >= MIN_TALL_HEIGHT)

    def fill(self, entries: Sequence[Entry], *, keep_place: bool) -> None:
        before = self.selected
        self.entries = entries
        index = 0
        self.is_chosen &= keep_place
        if self.is_chosen and before:
            same = (i for i, entry in enumerate(entries) if entry.key == before.key)
            index = min(same, key=lambda i: abs(i - self.index), default=self.index)
        self._top = max(self._top + index - self.index, 0) if keep_place and self._top else 0
        self._select(index)

    def select(self, index: int) -> None:
        self.is_chosen = bool(self.entries)
        self._select(index)

    def _select(self, index: int) -> None:
        self.index = max(min(index, len(self.entries) - 1), 0)
        self.refresh()
        self.post_message(self.Highlighted())

    def toggle_tick(self) -> None:
        if (entry := self.selected) and not self.ticked.pop(entry.key, None):
            self.ticked[entry.key] = entry.hit.session

    def render(self) -> Content:
        self._top = min(max(self._top, self.index - self.page + 1), self.index)
        shown = self.entries[self._top : self._top + self.page]
        width = self.size.width - 2
        columns = self._columns(shown)
        while columns and width - sum(column[0].cell_length + 2 for column in columns) < MIN_TITLE_CELLS:
            del columns[0]
        first_related = next((entry for entry in shown if entry.related), None)
        rows: list[Content] = []
        self._index_at_row = {}
        for number, entry in enumerate(shown):
            if entry is first_related:
                rows.append(Content.styled("  " + "── Related ".ljust(width, "─"), "dim"))
            self._index_at_row |= dict.fromkeys(range(len(rows), len(rows) + self._pitch), self._top + number)
            rows += self._rows(entry, Content("  ").join(column[number] for column in columns), width)
            rows += [Content()] * self._gap
        return Content("\n").join(rows)

    def _rows(self, entry: Entry, facts: Content, width: int) -> list[Content]:
        """Draw the title beside the `facts`, and under it the snippet beside the marks."""
        session = entry.hit.session
        highlighter = Highlighter(entry.words)
        is_selected = entry is self.selected
        bar = "▌" if is_selected else " "
        tick = "✓" if entry.key in self.ticked else " "
        title = marked(line(session.name, "bold $primary" if is_selected else "bold"), highlighter)
        if session.starred:
            title = Content.styled("★ ", "$warning") + title
        notes = [line(f"#{tag}", "$secondary", 16) for tag in session.tags[:SHOWN_TAGS]]
        notes += [line(mark, "$warning", 20) for mark in entry.marks + ["hidden"] * session.hidden]
        if entry.hit.live and entry.words:
            notes.append(line(entry.hit.live.state, "$success"))
        if entry.hit.live and entry.hit.live.conflicts:
            notes.append(line("! same file", "bold $error"))
        if entry.related:
            notes.append(line(" ".join(entry.words) or "by meaning", "dim", width // 3))
        elif entry.hit.matches and not entry.answer:
            notes.append(line(plural(entry.hit.matches, "hit"), "dim"))
        margin = Content(" ").join(notes)
        if entry.answer:
            asked = line(f"asked: {entry.ask}" if entry.ask else "", "dim", 400)
            below = [squeezed(asked, margin, width), *_wrapped(marked(entry.detail, highlighter), width)]
            below.sort(key=lambda row: not row.plain.strip())
        else:
            detail = marked(_from_match(entry.detail, highlighter, width - len(margin) - 3), highlighter)
            below = [squeezed(detail, margin, width)]
        return [
            Content.styled(bar + tick, "$primary") + squeezed(title, facts, width),
            *(Content.styled(f"{bar} ", "$primary") + row for row in below),
        ]

    def _columns(self, shown: Sequence[Entry]) -> list[list[Content]]:
        if not shown:
            return []
        editors = [entry.hit.session.editor for entry in shown]
        age_width = max(3, *(len(entry.age) for entry in shown))
        columns = [
            [line(entry.hit.session.project, "dim", 16) for entry in shown],
            [line(editor_name(editor), f"ansi_{editor_colour(editor)}") for editor in editors],
            [Content.styled(entry.age.rjust(age_width), "dim") for entry in shown],
        ]
        widths = [max(cell.cell_length for cell in column) for column in columns]
        return [[c.pad_right(w - c.cell_length) for c in col] for col, w in zip(columns, widths, strict=True)]

    def on_mouse_scroll_down(self) -> None:
        self.select(self.index + 1)

    def on_mouse_scroll_up(self) -> None:
        self.select(self.index - 1)

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) and at.y in self._index_at_row:
            self.select(self._index_at_row[at.y])
            if event.chain == 2:
                self.post_message(self.Chosen())


def _wrapped(text: Content, width: int) -> list[Content]:
    """Lay text out on `ANSWER_ROWS` rows, and cut what is left."""
    rows = []
    for _ in range(ANSWER_ROWS - 1):
        fits = chop_cells(text.plain, max(width, 2))[0] if text else ""
        end = len(fits) if fits == text.plain else fits.rfind(" ") + 1 or len(fits)
        rows.append(text[:end])
        text = text[end:]
    return [*rows, squeezed(text, Content(), width)]


def _from_match(detail: Content, highlighter: Highlighter, width: int) -> Content:
    """Without the words between the speaker and the first match, if they would push it out of sight."""
    speaker = detail.plain.find(": ") + 2
    match = highlighter.first(detail.plain, speaker)
    if not match or detail[: match.end].cell_length <= width:
        return detail
    return detail[:speaker] + Content.styled("…", "dim") + detail[match.start :]


def doing(hit: Hit, now: datetime | None) -> Content:
    """What a session is doing, if it is live."""
    if not hit.live:
        return Content()
    return line(live.state(hit.live, now), "$success" if hit.live.state == "running" else "$warning", 300)


def snippet(hit: Hit, words: Sequence[str] = ()) -> Content:
    """Who said what, without Markdown's signs unless they were searched for."""
    text = hit.snippet
    if hit.speaker == "agent" and not re.search("[*`]", "".join(words)):
        text = without_markdown(text)
    return line(f"{hit.speaker or 'about'}: {text}" if text else "", "dim", 300)
