"""Where the money went, in words."""

from typing import TYPE_CHECKING

from memhouse_engine.base.text import one_line, plural
from memhouse_tui.text import amounts
from memhouse_tui.text.provenance import duration

if TYPE_CHECKING:
    from memhouse_engine.usage.expenses import Expense
    from memhouse_engine.usage.turn_costs import TurnCost

NONE = "No turn with a known cost stands out."
HEADINGS = {
    "turn": "The costliest turns",
    "expired_cache": "Caches that expired over a pause, with the extra cost",
    "reread": "Files read again unchanged, with what the copies cost",
    "repeated_failure": "Commands that kept failing, with what the repeats cost",
}


def described(expense: "Expense") -> str:
    subject = one_line(expense.subject)
    match expense.kind:
        case "turn":
            likely = amounts.dollars(expense.cost + expense.uncounted_cost)
            estimate = f" (at least; about {likely})" if likely != amounts.dollars(expense.cost) else ""
            return f"Turn of {plural(expense.times, 'response')}{estimate}: {subject or '(no prompt)'}"
        case "expired_cache":
            tokens = amounts.short(expense.tokens)
            return f"Cache expired over {duration(expense.pause)}: {tokens} tokens sent again"
        case "reread":
            # The file's name comes first, since a narrow row loses its end.
            folder, _, name = subject.replace("\\", "/").rpartition("/")
            file = f"{name} in {folder}" if folder and " " not in subject else subject
            return f"Read {expense.times:,} times unchanged: {file}"
    return f"Failed {expense.times:,} times: {subject}"


def turn_cost(cost: "TurnCost") -> str:
    facts = [] if cost.spent.cost is None else [amounts.cost(cost.spent)]
    if cost.context:
        compacted = f", compacted from {amounts.short(cost.shrunk_from)}" if cost.shrunk_from else ""
        facts.append(f"context {amounts.short(cost.context)}{compacted}")
    return " · ".join(facts)
