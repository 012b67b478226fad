"""The query language: words, "phrases", -exclusions and filters."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path

from memhouse_engine.base.text import fold
from memhouse_engine.base.timespan import parse_moment
from memhouse_engine.editors import canonical
from memhouse_engine.errors import UsageError

MAX_LENGTH = 2000
MAX_TERMS = 16
"""The most terms that rank a session, and the most paths in one filter."""
PLACES = ("user", "assistant", "tool")

STATES = ("starred", "hidden", "running", "waiting")
_ON_SESSIONS = ("editor", "project", "dir", "branch", "host", "user", "model", "tool", "tag", "is")
FILTERS = ("in", *_ON_SESSIONS, "file", "wrote", "commit", "since", "until")

_TOKEN = re.compile(
    r'(?P<minus>-(?![>-])(?=\S*[\w"]))?'  # Not the dash of `--force`, `->` or `-=`.
    rf"(?:(?P<key>(?ai:{'|'.join(FILTERS)})):(?!:|//))?"
    r'(?P<value>"[^"]*"?(?:,\S*)?|\S*)'
)
_VALUE = re.compile(r'"([^"]*)"?|([^,]+)')


@dataclass(frozen=True)
class Term:
    texts: tuple[str, ...]
    """Any of them will do. Only `file:` has more than one."""
    negated: bool = False
    calls_only: bool = False
    quoted: bool = False

    @property
    def text(self) -> str:
        return self.texts[0]

    @property
    def may_be_a_commit(self) -> bool:
        return not (self.negated or self.calls_only) and bool(re.fullmatch("[0-9a-f]{7,64}", fold(self.text)))


@dataclass(frozen=True)
class Filter:
    key: str
    values: tuple[str, ...]
    """They are folded."""
    negated: bool = False

    def fits(self, actual: str) -> bool:
        """Return whether `actual` is one of the values, negated or not."""
        return bool(self._compiled.search(fold(actual)))

    def pattern(self, literal: Callable[[str], str]) -> str:
        """Write the values as a regular expression. `literal` writes one for exactly some text."""
        return "|".join(_pattern(self.key, value, literal) for value in self.values)

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern(re.escape))


@dataclass
class Query:
    terms: list[Term] = field(default_factory=list)
    filters: list[Filter] = field(default_factory=list)
    actions: list[Filter] = field(default_factory=list)
    """The `wrote:` and `commit:` filters, which only the house can answer. Their values are as typed."""
    places: set[str] = field(default_factory=lambda: set(PLACES))
    since: datetime | None = None
    until: datetime | None = None
    hints: list[str] = field(default_factory=list)
    """About filters that were left out because their value is wrong."""
    ignored: list[str] = field(default_factory=list)
    """About what a search passes over in silence, such as a filter whose value is still being typed."""

    @property
    def words(self) -> list[str]:
        """The text to highlight."""
        return [text for term in self.terms if not term.negated for text in term.texts]

    @property
    def phrase(self) -> str:
        """The words as they would stand next to each other, if there are several."""
        words = [term.text for term in self.terms if not term.negated and not term.calls_only]
        return " ".join(words) if len(words) > 1 else ""

    @property
    def asks_for_hidden(self) -> bool:
        return any(wanted.key == "is" and "hidden" in wanted.values for wanted in self.filters)

    def checked(self) -> "Query":
        """Refuse the query if a filter has a wrong value."""
        if self.hints:
            raise UsageError(" ".join(self.hints))
        return self


def parse(text: str, now: datetime | None = None, *, limited: bool = True) -> Query:
    """Read a query. A caller that has a limit of its own for the length passes `limited=False`."""
    if limited and len(text) > MAX_LENGTH:
        remedy = "Search for a part of it, or give it to `memhouse-tui recall`."
        raise UsageError(f"The query is over {MAX_LENGTH:,} characters.", remedy)
    query = Query()
    for token in _TOKEN.finditer(text.encode(errors="replace").decode()):
        negated = bool(token["minus"])
        value = token["value"]
        if _has_empty_value(token):
            query.ignored.append(
                f"{token[0]} has a value missing. If it is a shell variable, that may be unset."
            )
        if token["key"]:
            if values := tuple(quoted or bare for quoted, bare in _VALUE.findall(value) if quoted or bare):
                _add_filter(query, token["key"].lower(), values, negated, now)
        elif value.startswith('"'):
            if phrase := value[1:].partition('"')[0]:
                query.terms.append(Term((phrase,), negated, quoted=True))
        elif value:
            query.terms.append(Term((value,), negated))
    return query


def parse_strict(text: str, now: datetime | None = None) -> Query:
    """Read a query that erases or shares. Ignoring any of it, as after `project:$UNSET`, would widen it."""
    query = parse(text, now).checked()
    if query.ignored:
        raise UsageError(query.ignored[0], "Correct it, or leave it out.")
    return query


def _has_empty_value(token: re.Match[str]) -> bool:
    if not token["key"]:
        return token["value"] in ('"', '""')
    values = re.sub(r'"([^"]*)"?', lambda quoted: quoted[1].replace(",", "_"), token["value"])
    return not all(map(str.strip, values.split(",")))


def _add_filter(query: Query, key: str, values: tuple[str, ...], negated: bool, now: datetime | None) -> None:
    lowered = {value.lower() for value in values}
    match key:
        case "file" | "wrote" if len(values) > MAX_TERMS:
            query.hints.append(f"{key}: takes at most {MAX_TERMS} paths.")
        case "commit" if not all(re.fullmatch("[0-9a-f]{4,64}", value) for value in lowered):
            query.hints.append("commit: takes a hash, or at least its first four characters.")
        case "commit" | "wrote":
            query.actions.append(Filter(key, values, negated))
        case "file":
            query.terms.append(Term(values, negated, calls_only=True))
        case "in" if not lowered <= set(PLACES):
            query.hints.append("in: takes user, assistant or tool.")
        case "in":
            query.places &= set(PLACES) - lowered if negated else lowered
        case "is" if not lowered <= set(STATES):
            query.hints.append("is: takes starred, hidden, running or waiting.")
        case "since" | "until" if len(values) > 1:
            query.hints.append(f"{key}: takes one time.")
        case "since" | "until":
            _add_time(query, key, values[0], negated, now)
        case _:
            spellings = (fold(spelling) for value in values for spelling in _spellings(key, value))
            query.filters.append(Filter(key, tuple(dict.fromkeys(spellings)), negated))


def _add_time(query: Query, key: str, value: str, negated: bool, now: datetime | None) -> None:
    try:
        moment = parse_moment(value, end=key == "until", now=now)
    except UsageError as error:
        query.hints.append(f"{key}: {error}")
        return
    is_start = (key == "since") != negated
    if query.since if is_start else query.until:
        query.ignored.append(f"{key}:{value} replaces an earlier time.")
    if is_start:
        query.since = moment
    else:
        query.until = moment


def _spellings(key: str, value: str) -> list[str]:
    """List how sessions may spell a filter's value."""
    match key:
        case "editor":
            return [canonical(value)]
        case "tag":
            return [value.removeprefix("#")]
        case "dir" if "\0" not in value and re.match(r"/|(\.\.?|~)(/|$)", value):
            folder = os.path.normpath(Path(value).expanduser().absolute())
            return [folder, os.path.realpath(folder)]
        case "dir":
            return [value.rstrip("/")]
    return [value]


def _pattern(key: str, value: str, literal: Callable[[str], str]) -> str:
    match key:
        case "dir" if value.startswith("/"):
            return f"^{literal(value.rstrip('/'))}(?:/|$)"
        case "dir" | "model":
            return literal(value)
        case "project":  # A name, or the end of a repository's identity.
            return f"(?:^|/){literal(value)}$"
        case "host":  # A host's name ends in a random part.
            return f"^{literal(value)}(?:-[^-]*)?$"
        case "branch" if value.endswith("/"):
            return f"^{literal(value)}"
    return f"^{literal(value)}$"


def as_filter(key: str, value: str) -> str:
    """Write `key:value`, quoted if it has to be."""
    return f'{key}:"{value}"' if re.search(r"[\s,]", value) else f"{key}:{value}"
