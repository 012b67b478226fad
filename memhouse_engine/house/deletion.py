"""The one way to delete rows.

When a function here returns, no login reads the rows any more. Where the member may not delete, as on a
standalone server, they are only hidden until an administrator erases them: see `hiding`.
"""

from collections.abc import Collection, Iterable, Sequence

from memhouse_engine.base.grouping import groups
from memhouse_engine.errors import AccessDenied
from memhouse_engine.house import hidden_rows, schema
from memhouse_engine.house.house import House
from memhouse_engine.house.keys import Key, Keys, any_of, in_statements
from memhouse_engine.house.table import Table

MAX_QUEUED = 100


def erasable_tables(house: House) -> list[Table]:
    """List the tables that hold rows of sessions, the sessions' own first."""
    return [table for table in schema.TABLES if table.erased_by]


def count(house: House, refs: Collection[str]) -> dict[str, int]:
    """Count each table's rows of these sessions, in any epoch and of any host."""
    tables = erasable_tables(house)
    counts = {table.suffix: 0 for table in tables}
    selects = [f"SELECT '{t.suffix}', count() FROM {house.table(t)} FINAL WHERE {_of(t)}" for t in tables]
    for some in groups(refs):
        for suffix, rows in house.client.rows(tuple[str, int], " UNION ALL ".join(selects), {"refs": some}):
            counts[suffix] += rows
    return counts


def erase(house: House, refs: Collection[str], *, sessions_last: bool = False) -> None:
    """Delete every row of these sessions, from every table.

    `sessions_last` is for a caller that, if it is cut short, has only the sessions' rows to find the rest by.
    """
    tables = erasable_tables(house)
    for some in groups(refs):
        counts = count(house, some)
        for table in reversed(tables) if sessions_last else tables:
            if counts[table.suffix]:
                values: list[Key] = [(ref,) for ref in some]
                _delete(house, table, [Keys((column,), values) for column in table.erased_by])


def delete(house: House, table: Table, columns: Sequence[str], keys: Iterable[Key]) -> None:
    """Delete the member's rows whose `columns` hold one of `keys`, however many there are.

    The keys stay in the server's list of mutations, so they must hold no secret.
    """
    # Deletions that are queued together rewrite each file once, and they end in order.
    for statements in groups(in_statements(columns, keys), MAX_QUEUED):
        for some in statements:
            _delete(house, table, [some], wait=some is statements[-1])


def _delete(house: House, table: Table, alternatives: Sequence[Keys], *, wait: bool = True) -> None:
    try:
        hidden_rows.delete_where(house.client, house.table(table), any_of(table, alternatives), wait=wait)
    except AccessDenied:
        if table.append_only:
            raise
        hidden_rows.hide(house, table, alternatives)


def _of(table: Table) -> str:
    return " OR ".join(f"{column} IN {{refs:Array(String)}}" for column in table.erased_by)
