"""The query language: words, "phrases", -exclusions and filters."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from memhouse_engine.base.text import fold
from memhouse_engine.base.timespan import parse_moment
from memhouse_engine.editors import canonical
from memhouse_engine.errors import UsageError
from memhouse_engine.query.language import paths
from memhouse_engine.query.language.paths import ClonePath

MAX_LENGTH = 2000
MAX_TERMS = 16
"""The most terms that rank a session, and the most paths in one filter."""
PLACES = ("user", "assistant", "tool")

STATES = ("starred", "hidden", "running", "waiting")
_ON_SESSIONS = ("editor", "project", "dir", "branch", "host", "user", "model", "tool", "tag", "is")
FILTERS = ("in", *_ON_SESSIONS, "file", "wrote", "commit", "since", "until")

_SHORT_FLAG = re.compile(r"-[A-Za-z0-9]{1,2}[.,;?!)`'’]*(?!\S)")
"""As in `rm -rf`. Nearly every session has so short a text, so leaving those out is not what is meant."""
_TOKEN = re.compile(
    # Nor is the dash of `--force`, `->` or `-=` a minus.
    rf'(?P<minus>(?!{_SHORT_FLAG.pattern})-(?![>-])(?=\S*[\w"“”„]))?'
    rf"(?:(?P<key>(?ai:{'|'.join(FILTERS)})):(?!:|//))?"
    r'(?P<value>(?:"[^"]*"?|(?P<curly>[“”„])[^"“”]*["“”]?)(?:,\S*)?|\S*)'
)
_STRAIGHT = str.maketrans("“”„", '"""')
_VALUE = re.compile(r'"([^"]*)"?|([^,]+)')


class Token(NamedTuple):
    """One word, phrase or filter."""

    typed: str
    negated: bool
    key: str
    """Empty if it is not a filter."""
    value: str
    """It has its quotes, which are straight."""

    @property
    def is_phrase(self) -> bool:
        return not self.key and self.value.startswith('"')

    @property
    def as_text(self) -> "Token":
        """The same, with its dash, key and quotes taken as ordinary characters."""
        return Token(self.typed, False, "", self.typed.replace('"', " ").strip())


@dataclass(frozen=True)
class Term:
    texts: tuple[str, ...]
    """Any of them will do. Only `file:` has more than one."""
    negated: bool = False
    calls_only: bool = False
    quoted: bool = False
    in_clones: tuple[ClonePath, ...] = ()
    """For `file:`, the paths that also count in the sessions of their own repository."""

    @property
    def text(self) -> str:
        return self.texts[0]

    @property
    def spellings(self) -> list[str]:
        """The texts, in each way that they may be written."""
        if not self.calls_only:
            return list(self.texts)
        return [spelling for text in self.texts for spelling in paths.spellings(text)]

    @property
    def may_be_a_flag(self) -> bool:
        """Whether it is an exclusion that reads like an option of a command, as `-race` does."""
        return self.negated and not (self.quoted or self.calls_only)

    @property
    def may_be_a_commit(self) -> bool:
        return not (self.negated or self.calls_only) and bool(re.fullmatch("[0-9a-f]{7,64}", fold(self.text)))


@dataclass(frozen=True)
class Filter:
    key: str
    values: tuple[str, ...]
    """They are folded."""
    negated: bool = False
    in_clones: tuple[ClonePath, ...] = ()
    """For `wrote:`, as in `Term`."""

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
    """The `wrote:` and `commit:` filters, which only the house can answer. Their values are not folded."""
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
        wanted = [term for term in self.terms if not term.negated]
        in_clones = [path.relative for term in wanted for path in term.in_clones]
        return [text for term in wanted for text in term.spellings] + in_clones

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
    return query_of(tokenize(text), now)


def parse_strict(text: str, now: datetime | None = None) -> Query:
    """Read a query that erases. Ignoring any of it, as after `project:$UNSET`, would widen it.

    So might a guess at what was meant. An absolute path therefore names one file, and not its other clones.
    """
    query = parse(text, now).checked()
    if query.ignored:
        raise UsageError(query.ignored[0], "Correct it, or leave it out.")
    for token in tokenize(text):
        _refuse_ambiguous(token)
    query.terms = [term if term.negated else replace(term, in_clones=()) for term in query.terms]
    query.actions = [each if each.negated else replace(each, in_clones=()) for each in query.actions]
    return query


def tokenize(text: str) -> list[Token]:
    return [
        Token(
            found[0],
            bool(found["minus"]),
            (found["key"] or "").lower(),
            found["value"].translate(_STRAIGHT) if found["curly"] else found["value"],
        )
        for found in _TOKEN.finditer(text.encode(errors="replace").decode())
        if found[0]
    ]


def query_of(tokens: Iterable[Token], now: datetime | None = None) -> Query:
    query = Query()
    for token in tokens:
        if _has_empty_value(token):
            query.ignored.append(
                f"{token.typed} has a value missing. If it is a shell variable, that may be unset."
            )
        if token.key:
            if values := _values(token):
                _add_filter(query, token.key, values, token.negated, now)
        elif token.is_phrase:
            if phrase := token.value[1:].partition('"')[0]:
                query.terms.append(Term((phrase,), token.negated, quoted=True))
        elif token.value:
            query.terms.append(Term((token.value,), token.negated))
    if query.since and query.until and query.until <= query.since:
        query.hints.append("The period ends before it begins. Swap since and until.")
    return query


def _refuse_ambiguous(token: Token) -> None:
    typed = token.typed
    if _SHORT_FLAG.fullmatch(typed):
        remedy = f'Write "{typed}" to look for it, or -"{typed[1:]}" to leave it out.'
        raise UsageError(f"{typed} may be text or an exclusion.", remedy)
    if not typed.endswith(token.value):
        raise UsageError(
            f"The curly quotes in {typed} may be text or mark a phrase.", 'Use straight ones: ".'
        )
    if token.key in ("file", "wrote") and any(map(paths.is_relative_to_user, _values(token))):
        remedy = "Give the absolute path, or the path from the repository's root."
        raise UsageError(f"{typed} may name more than one file.", remedy)


def _values(token: Token) -> tuple[str, ...]:
    return tuple(quoted or bare for quoted, bare in _VALUE.findall(token.value) if quoted or bare)


def _has_empty_value(token: Token) -> bool:
    if not token.key:
        return token.value in ('"', '""')
    values = re.sub(r'"([^"]*)"?', lambda quoted: quoted[1].replace(",", "_"), token.value)
    return not all(map(str.strip, values.split(",")))


def _add_filter(query: Query, key: str, values: tuple[str, ...], negated: bool, now: datetime | None) -> None:
    lowered = {value.lower() for value in values}
    match key:
        case "file" | "wrote" if len(values) > MAX_TERMS:
            query.hints.append(f"{key}: takes at most {MAX_TERMS} paths.")
        case "commit" if not all(re.fullmatch("[0-9a-f]{4,64}", value) for value in lowered):
            query.hints.append("commit: takes a hash, or at least its first four characters.")
        case "commit":
            query.actions.append(Filter(key, values, negated))
        case "file" | "wrote":
            texts, located = zip(*map(paths.read_path, values), strict=True)
            in_clones = tuple(filter(None, located))
            if key == "file":
                query.terms.append(Term(texts, negated, calls_only=True, in_clones=in_clones))
            else:
                query.actions.append(Filter(key, texts, negated, in_clones))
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


def with_options(text: str, **options: str | None) -> str:
    """Add to a query the options that stand for filters. A time in both would silently replace the other."""
    given = {key: value for key, value in options.items() if value}
    for token in tokenize(text):
        if token.key in ("since", "until") and token.key in given and not token.negated:
            raise UsageError(f"{token.key} is given twice, as an option and as {token.typed}.", "Keep one.")
    return " ".join([*(as_filter(key, value) for key, value in given.items()), text]).strip()
