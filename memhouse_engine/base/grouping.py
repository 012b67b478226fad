"""Taking things some at a time: servers limit the length of a request, and memory limits an answer."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

PARAMETER_VALUES = 500
"""How many refs or ids one list may hold, since parameters travel in the URL."""
PARAMETER_BYTES = 48 << 10
"""How long the values of one list may be together. ClickHouse refuses a parameter of over 128 kB."""


def _text_size(item: object) -> int:
    return len(item.encode(errors="replace")) if isinstance(item, str) else 0


def groups(
    items: Iterable[T],
    most: int = PARAMETER_VALUES,
    *,
    size: Callable[[T], int] = _text_size,
    room: int = PARAMETER_BYTES,
) -> Iterator[list[T]]:
    """Get lists of at most `most` items. One ends sooner, with the item that takes its size past `room`."""
    group: list[T] = []
    used = 0
    for item in items:
        group.append(item)
        used += size(item)
        if len(group) == most or used > room:
            yield group
            group = []
            used = 0
    if group:
        yield group
