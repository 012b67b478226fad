"""The queries that led to a session. They stay on this machine."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from memhouse_engine.base.files import load_state, save_state

FILE = "queries.json"
MAX_QUERIES = 100


class PastQuery(msgspec.Struct, frozen=True):
    text: str
    led_to: str = ""
    """The session's ref, so that the query can go when another machine forgets the session."""


def past(home: Path) -> list[str]:
    """List the queries, the latest first."""
    return list(dict.fromkeys(query.text for query in _load(home)))


def remember(home: Path, query: str, led_to: str = "") -> None:
    if query := query.strip():
        save_state(home / FILE, list(dict.fromkeys([PastQuery(query, led_to), *_load(home)]))[:MAX_QUERIES])


def drop(home: Path, is_doomed: Callable[[PastQuery], bool]) -> None:
    queries = _load(home)
    if doomed := {query.text for query in queries if is_doomed(query)}:
        save_state(home / FILE, [query for query in queries if query.text not in doomed])


def _load(home: Path) -> list[PastQuery]:
    saved = load_state(home / FILE, list[PastQuery | str]) or []
    return [PastQuery(query) if isinstance(query, str) else query for query in saved]
