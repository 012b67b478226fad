"""Money, counts and shares as people read them. What is not known says so."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from memhouse_engine.usage.tally import Tally

UNKNOWN = "unknown"
ESTIMATE = "Cost is an estimate at list prices"


def estimate() -> str:
    """What to say beside a cost, with the age of the prices."""
    from memhouse_engine.usage.prices import as_of_in_words

    return f"{ESTIMATE} of {as_of_in_words()}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return UNKNOWN
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}" if amount < 1000 else f"${amount:,.0f}"


def recorded_cost(tally: "Tally") -> str:
    """With a plus if some of the usage or prices behind it are missing."""
    partial = tally.cost is not None and bool(tally.unpriced or tally.unmetered or tally.uncounted_cost)
    return dollars(tally.cost) + "+" * partial


def cost(tally: "Tally", *, narrow: bool = False) -> str:
    """Where some counts are placeholders, the cost is a lower bound and has an estimate beside it."""
    if not tally.uncounted_cost:
        return recorded_cost(tally)
    least = dollars(tally.cost)
    likely = dollars(tally.estimated_cost_usd)
    if likely == least:
        return f"≥{least}" if narrow else f"at least {least}"
    likely += "+" * bool(tally.unpriced or tally.unmetered)
    return f"≥{least} ≈{likely}" if narrow else f"at least {least} (about {likely})"


def short(count: int | None) -> str:
    """Three digits and a letter: 950, 1.23M, 45.6B."""
    if count is None:
        return UNKNOWN
    rounded = float(f"{count:.3g}")
    for unit, size in (("T", 1e12), ("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if rounded >= size:
            return f"{rounded / size:g}{unit}"
    return str(count)


def percent(share: float | None) -> str:
    return UNKNOWN if share is None else f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


class Measure(NamedTuple):
    name: str
    of: Callable[["Tally"], float | None]
    write: Callable[[float], str]


def measure(total: "Tally") -> Measure:
    """What to draw bars by: cost, or tokens if nothing cost anything, or else sessions."""
    if total.cost:
        return Measure("Cost", lambda tally: tally.cost, dollars)
    if total.total_tokens:
        return Measure("Tokens", lambda tally: tally.total_tokens, lambda count: short(round(count)))
    return Measure("Sessions", lambda tally: tally.sessions, lambda count: f"{round(count, 1):g}")
