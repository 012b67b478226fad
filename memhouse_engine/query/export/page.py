"""Sessions as one web page, which needs no network and runs no script."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from memhouse_engine.base.home_paths import HomePaths
from memhouse_engine.base.text import one_line, plural, without_escapes
from memhouse_engine.query.changes import diff_text
from memhouse_engine.query.changes.records import Edit
from memhouse_engine.query.sessions.parts import StoredPart, call_target, is_message
from memhouse_engine.query.sessions.session import Session

MAX_MARKDOWN = 30_000
"""Characters of a reply that are parsed. A longer one is shown as it was written."""

_DIFF_CLASSES = {"+": "gi", "-": "gd", "@": "gu"}


@dataclass
class Section:
    """One session of the page."""

    session: Session
    byline: str
    user: str
    """What to call the person who wrote the prompts."""
    parts: Iterable[StoredPart]
    edits: dict[int, list[Edit]]
    failed_checks: set[int]


@dataclass
class _Step:
    """What is folded between two messages: a call with its result, a thought or a note."""

    part: StoredPart
    edits: Sequence[Edit]
    is_failed_check: bool
    result: StoredPart | None = None

    @property
    def name(self) -> str:
        return self.part.tool or {"reasoning": "thinking", "summary": "summary"}.get(self.part.kind, "note")

    def target(self, folder: str) -> str:
        edited = diff_text.target([edit.change for edit in self.edits])
        return edited or call_target(self.part.text, folder)

    @property
    def counts(self) -> str:
        return diff_text.counts([edit.change for edit in self.edits]) if self.edits else ""

    @property
    def diff(self) -> str:
        return diff_text.diff_text([edit.change for edit in self.edits])

    @property
    def failed(self) -> bool:
        is_error = (self.result or self.part).is_error or self.is_failed_check
        return is_error or not all(edit.applied for edit in self.edits)


def as_page(sections: Iterable[Section], first: Session, user_home: Path) -> Iterator[str]:
    """Write the page in pieces. Home folders become `~`."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "shown": partial(_shown, HomePaths(user_home, [first.folder])),
        "one_line": one_line,
        "markdown": partial(_markdown, _parser()),
        "diff": _diff,
        "blocks": _blocks,
        "tally": _tally,
    }
    colours = {
        scheme: Markup("\n").join(map(Markup, HtmlFormatter(style=style).get_token_style_defs("pre")))
        for scheme, style in (("light", "default"), ("dark", "github-dark"))
    }
    return environment.get_template("page.html").generate(title=first.name, sections=sections, **colours)


def _shown(homes: HomePaths, text: str) -> str:
    return homes.shortened(without_escapes(text).strip("\n"))


def _blocks(section: Section) -> Iterator[tuple[StoredPart | None, list[_Step]]]:
    """Return each message, and each run of steps between two messages."""
    for are_messages, parts in groupby(section.parts, is_message):
        if are_messages:
            yield from ((part, []) for part in parts)
            continue
        steps: dict[int, _Step] = {}
        for part in parts:
            call = steps.get(part.call_seq) if part.kind == "tool_result" else None
            if call and not call.result:
                call.result = part
            else:
                edits = section.edits.get(part.seq, []) if part.tool else []
                steps[part.seq] = _Step(part, edits, part.seq in section.failed_checks)
        yield None, list(steps.values())


def _tally(steps: list[_Step]) -> str:
    calls = sum(bool(step.part.tool) for step in steps)
    edits = sum(bool(step.edits) for step in steps)
    failed = sum(step.failed for step in steps)
    counts = {plural(calls, "tool call"): calls, plural(edits, "edit"): edits, f"{failed} failed": failed}
    return ", ".join(words for words, count in counts.items() if count) or plural(len(steps), "note")


def _parser() -> MarkdownIt:
    # With HTML, images and references off, `List<T>` is shown and nothing is fetched.
    parser = MarkdownIt("js-default", {"highlight": _code, "breaks": True}).disable(["image", "reference"])
    parser.core.ruler.push("web_links", _keep_web_links)
    return parser


def _keep_web_links(state: StateCore) -> None:
    """A link to a file would lead nowhere on the reader's machine, so its target is only a tooltip."""
    for token in (child for block in state.tokens for child in block.children or ()):
        if token.type == "link_open" and not str(token.attrs["href"]).startswith(("http://", "https://")):
            token.attrs = {"title": token.attrs["href"]}


def _markdown(parser: MarkdownIt, text: str) -> Markup:
    if len(text) > MAX_MARKDOWN:
        return Markup('<div class="typed">{}</div>').format(text)
    # Entities can spell control characters.
    return Markup(without_escapes(parser.render(text)))


def _code(code: str, language: str, _attributes: Any) -> str:
    try:
        return str(highlight(code, get_lexer_by_name(language), HtmlFormatter(nowrap=True)))
    except ClassNotFound:
        return ""


def _diff(text: str) -> Markup:
    """Colour each line by its first character, as far as the text is a diff."""
    lines = []
    for line in text.split("\n"):
        name = _DIFF_CLASSES.get(line[:1])
        lines.append(Markup('<span class="{}">{}</span>').format(name, line) if name else escape(line))
    return Markup("\n").join(lines)
