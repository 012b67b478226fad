"""How far back, and how far forward, the house's memory of each editor reaches."""

from datetime import datetime

import msgspec

from memhouse_engine.base.parallel import in_parallel
from memhouse_engine.house import resolved
from memhouse_engine.house.house import House
from memhouse_engine.query.sessions import loader
from memhouse_engine.query.sessions.catalog import CachedHouse


class Span(msgspec.Struct):
    owner: str
    editor: str
    origin: str
    """`ship` or `import`."""
    first: datetime
    last: datetime
    sessions: int
    with_usage: int


def coverage(cached: CachedHouse) -> list[Span]:
    """The member's own first."""
    found = cached.read(lambda: in_parallel(lambda owner: _spans(cached.house, owner), cached.owners()))
    return [span for spans in found.values() for span in spans]


def _spans(house: House, owner: str) -> list[Span]:
    current = f"{loader.fitted_rows(house, owner)} ORDER BY {resolved.PREFERENCE} LIMIT 1 BY ref"
    families = (
        "SELECT argMax((owner, editor, origin, started), ref = family) AS head, max(ended) AS latest,"
        f" max(responses > 0) AS has_usage FROM ({current}) WHERE NOT malformed GROUP BY family"
    )
    sql = (
        "SELECT head.1 AS owner, head.2 AS editor, head.3 AS origin, min(head.4) AS first,"
        " max(latest) AS last, count() AS sessions, countIf(has_usage) AS with_usage"
        f" FROM ({families}) GROUP BY ALL ORDER BY ALL"
    )
    return house.client.rows(Span, sql)
