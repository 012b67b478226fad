"""What a live session is doing, in words."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from memhouse_engine.base.text import one_line
from memhouse_tui.text.provenance import duration

if TYPE_CHECKING:
    from memhouse_engine.query.live import Live


def state(live: "Live", now: datetime | None = None) -> str:
    elapsed = duration(int(((now or datetime.now(UTC)) - live.since).total_seconds()))
    if live.state == "waiting":
        return f"◐ waiting for you · {elapsed}" + f" · {live.pending}" * bool(live.pending)
    return f"● running {one_line(live.pending, 40)}".rstrip() + f" · {elapsed}"


def conflict(live: "Live") -> str:
    if not live.conflicts:
        return ""
    more = f" and {len(live.conflicts) - 1:,} more" if len(live.conflicts) > 1 else ""
    return f"! Two live sessions have edited {one_line(live.conflicts[0], 60)}{more}."
