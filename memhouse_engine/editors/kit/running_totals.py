"""When a session spent its tokens, for an editor that keeps only running totals."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from memhouse_engine.editors.kit.transcript import Transcript

QUARTER_SECONDS = 900
"""Every local midnight falls on a quarter of an hour."""

Counts = list[int]
"""Tokens: input, output, cache read and cache write."""
Reading = tuple[float, Counts]
"""A running total, and the time of the last request that it includes."""


def with_reading(readings: list[Reading], new: Reading) -> list[Reading]:
    """Add what a scan saw. One reading is kept for each quarter, and none that the new one contradicts."""
    at, counts = new
    kept = (
        (earlier, before)
        for earlier, before in readings
        if earlier // QUARTER_SECONDS < at // QUARTER_SECONDS and all(map(int.__le__, before, counts))
    )
    return [*kept, new]


def add_growth(session: Transcript, model: str | None, growth: Counts) -> None:
    """Share tokens among the replies that this derive has added."""
    times = sorted(at / 1000 for at in session.reply_times or [session.facts.ended or 0])
    add_shares(session, model, _shared(growth, times))


def add_shares(session: Transcript, model: str | None, shares: Iterable[Reading]) -> None:
    for at, (fresh, output, read, written) in shares:
        if fresh or output or read or written:
            session.usage(None, model, at, input=fresh, output=output, cache_read=read, cache_write=written)


def spread(first_seen: float, readings: Sequence[Reading], replies: Sequence[float]) -> Iterator[Reading]:
    """Yield what was spent at each time. Growth between two readings is shared among the replies there."""
    start = None
    before = [0] * len(readings[-1][1])
    for end, counts in readings:
        if start is None:
            times = [first_seen, *(at for at in replies if first_seen < at <= end)]
        else:
            times = [at for at in replies if start < at <= end]
        if not times or max(times) // QUARTER_SECONDS < end // QUARTER_SECONDS:
            times.append(end)
        yield from _shared([now - then for now, then in zip(counts, before, strict=True)], sorted(times))
        start = end
        before = counts


def _shared(growth: Counts, times: list[float]) -> Iterator[Reading]:
    """Divide the counts by quarter, in whole numbers that add up to them."""
    first_in_quarter = {at // QUARTER_SECONDS: at for at in reversed(times)}
    done = 0
    for quarter, requests in Counter(at // QUARTER_SECONDS for at in times).items():
        share = [count * (done + requests) // len(times) - count * done // len(times) for count in growth]
        done += requests
        yield first_in_quarter[quarter], share
