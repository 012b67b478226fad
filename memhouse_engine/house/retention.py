"""Erasing the sessions that are older than the house keeps."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from memhouse_engine.house import deletion, schema
from memhouse_engine.house.house import House
from memhouse_engine.house.ledger import Ledger
from memhouse_engine.house.plan import DAY
from memhouse_engine.house.rows import SessionRow, to_millis


def cutoff(house: House) -> datetime | None:
    """Return the time before which the house keeps no session. It is None if it keeps them all."""
    days = Ledger(house.client, house.database, house.member).directory().limits.retention_days
    return datetime.now(UTC) - timedelta(days) if days else None


def expired(house: House, days: int) -> dict[str, list[str]]:
    """Find the member's sessions in which nothing has happened for `days`, in any copy or subagent.

    Each comes by its ref, with the refs that are erased for it.
    """
    sql = (
        f"SELECT family, groupUniqArray(ref) FROM {house.table(schema.SESSIONS)} FINAL"
        f" GROUP BY family HAVING max(ended) < now64(3) - {days * DAY:d} ORDER BY family"
    )
    return dict(house.client.rows(tuple[str, list[str]], sql))


def expired_among(house: House, arriving: Collection[SessionRow]) -> set[str]:
    """Find the families of these rows that would be expired once the house had them."""
    if not (arriving and (since := cutoff(house))):
        return set()
    millis = to_millis(since)
    is_recent = f"toUnixTimestamp64Milli(ended) >= {millis:d}"
    sql = f"SELECT DISTINCT family FROM {house.table(schema.SESSIONS)} FINAL WHERE {is_recent}"
    kept = {row.family for row in arriving if to_millis(row.ended) >= millis}
    return {row.family for row in arriving} - kept - set(house.client.column(str, sql))


def enforce(house: House, days: int) -> int:
    """Erase the member's expired sessions, and count them."""
    families = expired(house, days)
    if families:
        refs = {ref for refs in families.values() for ref in refs} | families.keys()
        deletion.erase(house, refs, sessions_last=True)
        house.record("retention", days=days, sessions=len(families))
    return len(families)
