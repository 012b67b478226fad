"""The theme, safe text and the ASCII fallback.

Only the terminal's own background and its 16 colours are used, so one theme suits light and dark terminals.
A bare `str` given to a widget is read as markup: pass stored text through `safe` or `line`.
"""

from pathlib import Path

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.content import Content
from textual.filter import LineFilter
from textual.theme import Theme

from memhouse_engine.base.text import clean, one_line
from memhouse_engine.query.search.highlighter import Highlighter

THEME = Theme(
    name="terminal",
    ansi=True,
    primary="ansi_cyan",
    secondary="ansi_blue",
    accent="ansi_magenta",
    success="ansi_green",
    warning="ansi_yellow",
    error="ansi_red",
    foreground="ansi_default",
    background="ansi_default",
    surface="ansi_default",
    panel="ansi_default",
    boost="ansi_default",
    variables={
        "ansi-background": "ansi_default",
        "ansi-foreground": "ansi_default",
        "border": "ansi_cyan",
        "border-blurred": "ansi_bright_black",
        "block-cursor-background": "ansi_default",
        "block-cursor-foreground": "ansi_cyan",
        "block-cursor-text-style": "bold reverse",
        "block-cursor-blurred-text-style": "bold",
        "input-selection-foreground": "ansi_black",
        "scrollbar": "ansi_bright_black",
        "scrollbar-background": "ansi_default",
        "scrollbar-background-hover": "ansi_default",
        "scrollbar-background-active": "ansi_default",
    },
)


def safe(text: object, style: str = "") -> Content:
    """Text with no control characters, never read as markup. Styles: `bold`, `dim`, `$primary`, `$error`…"""
    return Content.styled(clean(str(text)), style)


def line(text: object, style: str = "", limit: int = 200) -> Content:
    """`safe` on one line, for a table cell, an option or a title."""
    return Content.styled(one_line(str(text), limit), style)


def spread(left: Content, right: Content, width: int) -> Content:
    """One at each end of a line, or only `left` if there is no room for both."""
    gap = width - left.cell_length - right.cell_length
    return left + " " * gap + right if gap > 0 else left


def marked(text: Content, highlighter: Highlighter) -> Content:
    """With each match bold and underlined too, so that colour is not the only signal."""
    for start, end in highlighter.spans(text.plain):
        text = text.stylize("bold underline not dim $accent", start, end)
    return text


def joined(*facts: Content | str) -> Content:
    """Those that are not empty, with dots between. A `str` is dim."""
    pieces = (line(fact, "dim") if isinstance(fact, str) else fact for fact in facts if fact)
    return Content.styled(" · ", "dim").join(pieces)


def squeezed(left: Content, right: Content, width: int) -> Content:
    """Like `spread`, but `left` gives way."""
    room = max(width - right.cell_length - 2 * bool(right), 0)
    return left.truncate(room, ellipsis=True, pad=True) + "  " * bool(right) + right


def tilde(path: str, home: Path) -> str:
    return "~" + path.removeprefix(str(home)) if f"{path}/".startswith(f"{home}/") else path


def editor_name(editor: str) -> str:
    return one_line(editor, 20).removesuffix("-code").removesuffix("-cli")


def editor_colour(editor: str) -> str:
    return {"claude-code": "yellow", "codex": "green", "gemini-cli": "blue"}.get(editor, "cyan")


_PLAIN = {
    "-": "─━╌–—·╶╴╸",
    "|": "│┃▏▎▍╷╵",
    "+": "╫╭╮╰╯┌┐└┘├┤┬┴┼✓",
    ">": "›❯▸▌→↳",
    "<": "‹←",
    "v": "▾↓",
    "^": "↑",
    "*": "•●◆★",
    "o": "○◇◐",
    ".": "…░▁▂",
    ":": "▒▃▄",
    "#": "█▉▊▋▓▅▆▇■",
    "x": "✗×",
    '"': "“”",
    "'": "‘’",
}
_TO_ASCII = {glyph: plain for plain, glyphs in _PLAIN.items() for glyph in glyphs}


class AsciiOnly(LineFilter):
    """Swaps every other character for ASCII of the same width, so no widget has to care."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            segment if segment.text.isascii() else segment._replace(text="".join(map(_ascii, segment.text)))
            for segment in segments
        ]


def _ascii(character: str) -> str:
    return character if character.isascii() else _TO_ASCII.get(character) or "?" * cell_len(character)
