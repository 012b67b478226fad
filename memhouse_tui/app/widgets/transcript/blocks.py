"""How each kind of part looks."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style

from memhouse_engine.base.text import clean, one_line, plural
from memhouse_engine.query.changes import diff_text
from memhouse_engine.query.search.highlighter import Highlighter
from memhouse_engine.query.sessions.parts import StoredPart, call_target, is_message
from memhouse_tui.app.theme import editor_colour, editor_name
from memhouse_tui.app.widgets.transcript.pages import MAX_LENGTH, PREVIEW_CHARACTERS, Pages
from memhouse_tui.app.widgets.transcript.rows import Row, mark, wrap

SHORT_LINES = 6
CONTEXT_LINES = 2
EXCERPT_HITS = 12
LONG_LINE = 400
MAX_MARKDOWN_LENGTH = 30_000

DIM = Style(dim=True)
ASIDE = Style(dim=True, italic=True)
DIFF_COLOURS = {"+": Style(color="green"), "-": Style(color="red"), "@": Style(color="cyan")}
"""By a line's first character."""
_PATH = re.compile(r"(?:[A-Za-z]:|[\w.~-]*)[/\\][^\s|*]{1,1000}")


class Fold(IntEnum):
    LINE = 0
    SHORT = 1
    FULL = 2
    HITS = 3
    """The lines around each match."""


def _segment(text: str, style: str) -> Segment:
    return Segment(text, Style.parse(style))


@dataclass
class Layout:
    pages: Pages
    width: int
    highlighter: Highlighter
    costs: Mapping[int, str]
    """What to say of each turn, by the `seq` of its prompt."""

    def block(self, part: StoredPart, fold: Fold) -> list[Row]:
        """A folded result has no rows: its call's line tells the outcome."""
        if is_message(part):
            return [*[Row()] * bool(part.seq), *self._message(self.pages.whole(part))]
        before = self.pages.peek(part.seq - 1)
        rows = [Row()] if before and is_message(before) else []
        call = self.pages.call_of(part) if part.kind == "tool_result" else None
        if not (call and (fold is Fold.LINE or call is before)):
            rows.append(self._line(part, fold))
        said = rows and part.kind == "tool_call" and self._says_all(rows[-1], part)
        return rows if fold is Fold.LINE or said else rows + self._body(part, fold)

    def _message(self, part: StoredPart) -> list[Row]:
        from memhouse_tui.app.widgets.transcript import markdown

        session = self.pages.session
        text = clean(part.text).strip("\n")
        width = self.width - 2
        if part.role == "user":
            name = "task" if session.parent else "you"
            colour = "blue"
            sign = "┃ "
            margin = "┃ "
        else:
            name = editor_name(session.editor)
            colour = editor_colour(session.editor)
            sign = "● "
            margin = "  "
        if part.role == "user" or len(text) > MAX_MARKDOWN_LENGTH:
            rows = [row for line in text.split("\n") for row in wrap(line, width)]
        else:
            rows = markdown.render(text, width)
        when = f"  {'~' * part.ts_estimated}{part.ts.astimezone():%d %b %H:%M}"
        if cost := self.costs.get(part.seq):
            when += f" · {cost}"
        head = Row([_segment(name, f"bold {colour}"), Segment(when, DIM)], _segment(sign, colour))
        return [head, *self._finished(rows, part, _segment(margin, colour))]

    def _line(self, part: StoredPart, fold: Fold) -> Row:
        """Name, target and outcome."""
        sign = _segment("▾ " if fold else "▸ ", "dim")
        name = one_line(part.tool, 40)
        about = ""
        style = ASIDE
        result = self.pages.result_of(part) if part.kind == "tool_call" else part
        edits = self.pages.edits(part)
        if part.kind == "tool_call":
            about = diff_text.target(edits) or call_target(part.text, self.pages.session.folder)
            style = Style()
        elif part.kind == "tool_result":
            about = "result"
        else:
            name = {"reasoning": "thinking", "summary": "── compacted ──"}.get(part.kind, "note")
            if part.kind == "summary" and self.pages.session.origin == "import":
                name = "summary"
            about = "" if fold else part.text
        outcome = f"  {diff_text.counts(edits)}" if edits else ""
        if result and result.kind == "tool_result":
            failed = self.pages.has_failed(result)
            sign = _segment("✗ ", "bold red") if failed else _segment("✓ ", "green")
            outcome = f"  failed, {_extent(result)}" if failed else outcome or f"  {_extent(result)}"
        room = max(self.width - 4 - cell_len(name) - len(outcome), 1)
        about = _fitted(about, room)
        label = Segment(f"{name}  ", ASIDE if part.kind[:4] != "tool" else Style(bold=True))
        row = Row([label, Segment(about, style), Segment(outcome, DIM)], sign)
        mark([row], self.highlighter)
        return row

    def _says_all(self, line: Row, call: StoredPart) -> bool:
        return not self.pages.edits(call) and call.text.split(": ", 1)[-1] in line.segments[1].text

    def _body(self, part: StoredPart, fold: Fold) -> list[Row]:
        edits = self.pages.edits(part)
        if fold is not Fold.SHORT and not edits:
            part = self.pages.whole(part)
        text = clean(diff_text.diff_text(edits) if edits else part.text).strip("\n")
        lines = text.split("\n")
        plain = ASIDE if part.kind == "reasoning" else None
        colours = DIFF_COLOURS if edits or "\n@@" in text else {}
        if fold is Fold.HITS:
            shown = list(self._around_hits(text, lines))
        elif fold is Fold.SHORT:
            # A diff starts at its first change, and not at what merely stands above that.
            first = next((n for n, line in enumerate(lines) if line[:1] != " "), 0) if edits else 0
            numbers = range(len(lines))[max(first - 1, 0) :][:SHORT_LINES]
            shown = [(number, _shortened(lines[number], 0)) for number in numbers]
        else:
            shown = list(enumerate(lines))
        rows = []
        expected = 0
        for number, line in shown:
            if number > expected:
                rows.append(Row([Segment(f"… {plural(number - expected, 'line')}", DIM)]))
            rows += wrap(line, self.width - 4, colours.get(line[:1], plain))
            expected = number + 1
        if left := len(lines) - expected:
            clipped = len(part.text) == PREVIEW_CHARACTERS and not edits
            rest = f"{_extent(part)} in all" if clipped else plural(left, "line")
            rows.append(Row([Segment(f"… {rest}", DIM)]))
        failed = part.kind == "tool_result" and self.pages.has_failed(part)
        return self._finished(rows, part, _segment("  │ ", "red" if failed else "dim"))

    def _around_hits(self, text: str, lines: list[str]) -> Iterator[tuple[int, str]]:
        columns: dict[int, int] = {}
        for at, _ in islice(self.highlighter.spans(text), EXCERPT_HITS):
            columns.setdefault(text.count("\n", 0, at), at - text.rfind("\n", 0, at) - 1)
        near = {n + step for n in columns or [0] for step in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
        for number in range(len(lines)) if len(lines) <= SHORT_LINES else sorted(near):
            if 0 <= number < len(lines):
                yield number, _shortened(lines[number], columns.get(number, 0))

    def _finished(self, rows: list[Row], part: StoredPart, gutter: Segment) -> list[Row]:
        mark(rows, self.highlighter)
        if len(part.text) >= MAX_LENGTH:
            rows += wrap(f"… cut at {MAX_LENGTH:,} characters; the export has it all", self.width - 4, ASIDE)
        for row in rows:
            row.gutter = gutter
        return rows


def _fitted(text: str, room: int) -> str:
    """On one line of exactly that width. A path loses its start, so that the file's name shows."""
    if cell_len(text) > room and _PATH.fullmatch(text):
        return "…" + set_cell_size(one_line(text, len(text))[::-1], room - 1)[::-1]
    text = one_line(text, room + 1)
    return set_cell_size(text, room - 1) + "…" if cell_len(text) > room else set_cell_size(text, room)


def _extent(part: StoredPart) -> str:
    if len(part.text) >= PREVIEW_CHARACTERS:
        return f"{part.size // 1000:,} kB"
    return plural(part.text.strip("\n").count("\n") + 1, "line") if part.text.strip() else "no output"


def _shortened(line: str, around: int) -> str:
    start = around - LONG_LINE // 4 if around > LONG_LINE // 2 else 0
    return "…" * bool(start) + line[start : start + LONG_LINE] + "…" * (len(line) > start + LONG_LINE)
