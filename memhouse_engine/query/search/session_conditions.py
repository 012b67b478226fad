"""SQL conditions on a session's row: filters, scope, ids, and words in its title or other labels."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from memhouse_engine.base.text import fold
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.marks import Marks
from memhouse_engine.query.conditions import Conditions, haystack, needle_of
from memhouse_engine.query.language.parser import Filter, Query
from memhouse_engine.query.live import Live, live_sessions
from memhouse_engine.query.request import Scope
from memhouse_engine.query.sessions.loader import FILTER_COLUMNS, LIST_COLUMNS, hashes
from memhouse_engine.query.sessions.repository_scope import RepositoryScope
from memhouse_engine.query.sessions.session import Key

_WORD = "a-z0-9\xc0-\u1fff\u3040-\ud7ff"
"""Nearly all letters and digits. The house takes milliseconds to compile Unicode's own classes."""


@dataclass
class SessionConditions:
    """Writes them for one owner's rows.

    Marks are few and private to the member, so they are matched here and named in the statement.
    """

    house: House
    owner: str
    all_marks: dict[Key, Marks]
    sql: Conditions
    now: datetime | None = None

    def __post_init__(self) -> None:
        self.marks = {ref: marks for (owner, ref), marks in self.all_marks.items() if owner == self.owner}

    def in_scope(self, scope: Scope, repository: RepositoryScope | None) -> str:
        if scope == "host":
            shipped_here = f"host = {self.sql.bind(self.house.settings.host)} AND origin = 'ship'"
            return f"ref IN (SELECT ref FROM {self.house.table(schema.SESSIONS)} WHERE {shipped_here})"
        if scope == "repo":
            return repository.condition(self.owner) if repository else "0"
        return "1"

    def passes(self, wanted: Filter) -> str:
        """Build the condition that a row has one of a filter's values, negated or not."""
        if wanted.key == "is":
            return _among(ref for state in wanted.values for ref in self._in_state(state))
        if wanted.key == "tag":
            return self._tagged(wanted.fits)
        if wanted.key == "user":
            return str(int(wanted.fits(self.owner)))
        pattern = self.sql.bind(wanted.pattern(_literal))
        return _either(_matches(column, pattern) for column in FILTER_COLUMNS[wanted.key])

    def in_title(self, text: str, *, whole_word: bool = False) -> str:
        """Build the condition that a row's title has a text. The member's title replaces the editor's."""
        text = needle_of(text)
        title = haystack("searched_title", text)
        if whole_word:
            pattern = self.sql.bind(f"(?:^|[^{_WORD}]){_literal(text)}(?:$|[^{_WORD}])")
            stored = f"match({title}, {pattern})"
        else:
            stored = f"position({title}, {self.sql.bind(text)}) > 0"
        titles = {ref: needle_of(marks.title) for ref, marks in self.marks.items() if marks.title}
        if not titles:
            return stored
        edge = f"[{_WORD}]" if whole_word else "(?!)"
        wanted = re.compile(f"(?<!{edge}){re.escape(text)}(?!{edge})")
        having = (ref for ref, title in titles.items() if wanted.search(title))
        return f"if({_among(titles)}, {_among(having)}, {stored})"

    def in_labels(self, text: str) -> str:
        """Build the condition that a text is in a row's title, folder, project, branch, tools or marks."""
        text = needle_of(text)
        stored = f"position({haystack('searched_labels', text)}, {self.sql.bind(text)}) > 0"
        return _either([stored, self.in_marks(text)])

    def in_marks(self, text: str) -> str:
        """Build the condition that a folded text is in the member's notes or tags on a row."""
        noted = (ref for ref, marks in self.marks.items() if text in needle_of(marks.text))
        return _either([_among(noted), self._tagged(lambda tag: text in needle_of(tag))])

    def has_id(self, query: Query) -> str:
        """Build the condition that a query is the start of a row's id or ref, or all of a word-like one."""
        if len(query.terms) != 1 or query.terms[0].negated or query.terms[0].calls_only:
            return "0"
        text = fold(query.terms[0].text)
        if len(text) < 4 or text.endswith(":"):
            return "0"
        could_be_a_word = re.fullmatch(r"[a-z-]+", text) and not re.fullmatch("[a-f]{8,}", text)
        compare = "equals" if could_be_a_word else "startsWith"
        typed = self.sql.bind(text)
        columns = ("ref", "native_id") if ":" in text else ("native_id",)
        return _either(f"{compare}(lower({column}), {typed})" for column in columns)

    def _in_state(self, state: str) -> list[str]:
        if state in ("starred", "hidden"):
            return [ref for ref, marks in self.marks.items() if getattr(marks, state)]
        return [ref for (_, ref), live in self._live.items() if live.state == state]

    @cached_property
    def _live(self) -> dict[Key, Live]:
        return live_sessions(self.house, [self.owner], self.now)

    def _tagged(self, fits: Callable[[str], bool]) -> str:
        return _among(ref for ref, marks in self.marks.items() if any(map(fits, marks.tags)))


def _matches(column: str, pattern: str) -> str:
    """Build the condition that a column's value, or one in its list, matches a pattern once it is folded."""
    value = "name" if column in LIST_COLUMNS else column
    folded = f"notEmpty(folded_labels) AND match(folded_labels[{value}], {pattern})"
    test = f"(match(lower({value}), {pattern}) OR ({folded}))"
    return f"arrayExists(name -> {test}, {column})" if column in LIST_COLUMNS else test


def _among(refs: Iterable[str]) -> str:
    listed = hashes(refs)
    return f"ref_hash IN {listed}" if listed else "0"


def _either(conditions: Iterable[str]) -> str:
    return f"({' OR '.join(condition for condition in conditions if condition != '0') or '0'})"


def _literal(text: str) -> str:
    """Build a regular expression for exactly this text."""
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)
