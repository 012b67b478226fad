"""The values that a filter can be given, for completion and for saying why nothing matched."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import PurePath

from memhouse_engine.base.text import fold, one_line
from memhouse_engine.base.timespan import WEEKDAYS
from memhouse_engine.house.marks import all_marks
from memhouse_engine.query.language.parser import FILTERS, MAX_TERMS, PLACES, STATES, Filter, Query, Term
from memhouse_engine.query.sessions import loader
from memhouse_engine.query.sessions.catalog import CachedHouse

MISSPELLING_SIMILARITY = 0.75

_FIXED = {
    "in": PLACES,
    "is": STATES,
    "since": ("today", "yesterday", "1w", "1mo", *WEEKDAYS),
    "until": ("today", "yesterday", "1w", "1mo", *WEEKDAYS),
}
# What people who know other tools may type for a filter.
_OTHER_NAMES = {
    "after": "since",
    "agent": "editor",
    "author": "user",
    "before": "until",
    "cwd": "dir",
    "folder": "dir",
    "harness": "editor",
    "label": "tag",
    "machine": "host",
    "owner": "user",
    "path": "file",
    "repo": "project",
    "role": "in",
}
_LIKE_A_FILTER = re.compile(r"(?P<key>[A-Za-z]{2,12})[:=](?!:|//)(?P<value>.+)")


def filter_values(cached: CachedHouse, key: str) -> list[str]:
    """List what a filter can be given, the most recently used first."""
    if key == "tag":
        return sorted({tag for marks in all_marks(cached.house).values() for tag in marks.tags})
    if key in loader.FILTER_COLUMNS:
        return _stored(cached, loader.FILTER_COLUMNS[key][0])
    return list(_FIXED.get(key, ()))


def no_match_hints(cached: CachedHouse, query: Query) -> list[str]:
    """Return hints on why nothing matched: a mistyped filter, or one that no session could pass."""
    hints = [hint for term in query.terms[:MAX_TERMS] if (hint := _mistyped_filter(term))]
    hashes = [wanted.values[0] for wanted in query.actions if wanted.key == "commit" and not wanted.negated]
    hashes += [term.text for term in query.terms if term.may_be_a_commit]
    if hashes:
        hints.append(f"If a person made that commit, try `memhouse-tui blame {hashes[0]}` in its repository.")
    return hints + [hint for wanted in query.filters[:MAX_TERMS] if (hint := _unknown_value(cached, wanted))]


def misspelt_exclusions(cached: CachedHouse, query: Query) -> Iterator[str]:
    """Describe the exclusions that leave out no session, and nearly spell one that would."""
    yield from filter(None, (_mistyped_filter(term) for term in query.terms if term.negated))
    for wanted in (wanted for wanted in query.filters if wanted.negated):
        for value in wanted.values:
            if not _unknown_value(cached, Filter(wanted.key, (value,))):
                continue
            if meant := closest(value, filter_values(cached, wanted.key), is_folder=wanted.key == "dir"):
                yield f"-{wanted.key}:{one_line(value)} leaves out no session. Did you mean {meant}?"


def closest(typed: str, known: Iterable[str], *, is_folder: bool) -> str:
    """Return the name that `typed` may misspell, if any. A folder is compared with those beside it."""
    path = PurePath(fold(typed))
    if is_folder:
        folders = [at for each in map(PurePath, known) for at in (each, *each.parents)]
        known = [
            at.name for at in folders if not path.is_absolute() or fold(str(at.parent)) == str(path.parent)
        ]
    spellings = {fold(name): name for name in known}
    close = get_close_matches(path.name, spellings, n=1, cutoff=MISSPELLING_SIMILARITY)
    return one_line(spellings[close[0]], 200) if close else ""


def _stored(cached: CachedHouse, column: str) -> list[str]:
    return cached.read(lambda: loader.known_values(cached.house, cached.owners(), column))


def _unknown_value(cached: CachedHouse, wanted: Filter) -> str:
    known = filter_values(cached, wanted.key)
    other_columns = loader.FILTER_COLUMNS.get(wanted.key, ())[1:]
    if any(map(wanted.fits, known)) or any(wanted.fits(v) for c in other_columns for v in _stored(cached, c)):
        return ""
    examples = f" Try {', '.join(one_line(value, 60) for value in known[:4])}." if known else ""
    return f"No session has {wanted.key}:{','.join(wanted.values)}.{examples}"


def _mistyped_filter(term: Term) -> str:
    if term.quoted or term.calls_only or not (typed := _LIKE_A_FILTER.fullmatch(term.text)):
        return ""
    if not (close := get_close_matches(typed["key"].lower(), [*FILTERS, *_OTHER_NAMES], 1, cutoff=0.65)):
        return ""
    minus = "-" if term.negated else ""
    meant = f"{minus}{_OTHER_NAMES.get(close[0], close[0])}:{typed['value']}"
    return f"{term.text} was searched for as text. Did you mean {meant}?"
