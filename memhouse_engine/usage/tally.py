"""The numbers of one row of a ranking, or of the whole."""

from typing import TypeVar

import msgspec


class Tally(msgspec.Struct, array_like=True):
    sessions: int = 0
    """Top-level ones. Adding two tallies counts twice a session that is in both."""
    unmetered: int = 0
    """Those of the sessions whose editor recorded no usage at all."""
    responses: int = 0
    tokens: list[int | None] = msgspec.field(default_factory=lambda: [None] * 5)
    """In the order of `resolved.TOKENS`. None until some response has that count."""
    cost: float | None = None
    """In dollars, for the tokens that have a price. None if none has."""
    unpriced: int = 0
    """Tokens of models that have no price."""
    inexact: int = 0
    """Responses that lack one of their counts, or have one that is rounded or a placeholder."""
    uncounted_cost: float = 0
    """An estimate of what placeholders leave out of `cost`, which is then only a lower bound."""

    def add(self, other: "Tally") -> None:
        self.sessions += other.sessions
        self.unmetered += other.unmetered
        self.count(other.responses, other.inexact, other.tokens, other.cost, other.unpriced)
        self.uncounted_cost += other.uncounted_cost

    def count(
        self, responses: int, inexact: int, tokens: list[int | None], cost: float | None, unpriced: int
    ) -> None:
        self.responses += responses
        self.inexact += inexact
        self.unpriced += unpriced
        self.tokens = [a if b is None else b + (a or 0) for a, b in zip(self.tokens, tokens, strict=True)]
        if cost is not None:
            self.cost = cost + (self.cost or 0)

    @property
    def cost_usd(self) -> float | None:
        return None if self.cost is None else round(self.cost, 6)

    @property
    def estimated_cost_usd(self) -> float | None:
        return None if self.cost is None else round(self.cost + self.uncounted_cost, 6)

    @property
    def order(self) -> tuple[float, ...]:
        """Sorts the costliest first."""
        return -round(self.cost or 0, 9), -(self.total_tokens or 0), -self.sessions

    @property
    def usage(self) -> dict[str, int | None]:
        input, output, cache_read, *writes = self.tokens
        return {"input": input, "output": output, "cache_read": cache_read, "cache_write": _known(writes)}

    @property
    def total_tokens(self) -> int | None:
        return _known(self.tokens)

    @property
    def cache_share(self) -> float | None:
        """How much of all that the models were sent was read from a cache."""
        read = self.tokens[2]
        sent = (self.total_tokens or 0) - (self.tokens[1] or 0)
        return read / sent if sent and read is not None else None

    def facts(self) -> dict[str, object]:
        return {
            "sessions": self.sessions,
            "responses": self.responses,
            "usage": self.usage,
            "cache_share": None if self.cache_share is None else round(self.cache_share, 4),
            "cost_usd": self.cost_usd,
            "estimated_cost_usd": self.estimated_cost_usd,
            "unknown": {
                "sessions_without_usage": self.unmetered,
                "unpriced_tokens": self.unpriced,
                "inexact_responses": self.inexact,
            },
        }


class ToolTally(msgspec.Struct, array_like=True):
    sessions: int = 0
    calls: int = 0
    errors: int = 0

    def add(self, other: "ToolTally") -> None:
        self.sessions += other.sessions
        self.calls += other.calls
        self.errors += other.errors

    @property
    def order(self) -> tuple[float, ...]:
        """Sorts the most called first."""
        return (-self.calls,)

    @property
    def error_rate(self) -> float:
        return self.errors / self.calls

    def facts(self) -> dict[str, object]:
        counts = {"sessions": self.sessions, "calls": self.calls, "errors": self.errors}
        return {**counts, "error_rate": round(self.error_rate, 4)}


T = TypeVar("T", Tally, ToolTally)


def _known(counts: list[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
