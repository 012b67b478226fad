"""Rows named by their keys. This is checked data, so an administrator can act on what a member wrote."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.house.scope import literal
from memhouse_engine.house.table import Table

Key = tuple[str | int, ...]

# A condition travels in one statement, and servers limit that to 256 KB.
_MAX_KEYS = 5000
_MAX_BYTES = 64 << 10


class Keys(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The rows whose `columns` hold one of `values`."""

    columns: tuple[str, ...]
    values: list[Key]

    def fits(self, table: Table) -> bool:
        """Return whether it names rows of this table."""
        known = bool(self.columns) and set(self.columns) <= table.columns.keys()
        return known and bool(self.values) and all(len(key) == len(self.columns) for key in self.values)

    def condition(self, table: Table) -> str:
        if not self.fits(table):
            raise ValueError(f"These are not keys of the table {table.suffix}.")
        columns = ", ".join(f"`{column}`" for column in self.columns)
        return f"({columns}) IN ({', '.join(map(_as_sql, self.values))})"


def in_statements(columns: Sequence[str], values: Iterable[Key]) -> Iterator[Keys]:
    """Split the keys so that each batch fits in one statement."""
    for some in groups(values, _MAX_KEYS, size=lambda key: len(_as_sql(key)), room=_MAX_BYTES):
        yield Keys(tuple(columns), some)


def any_of(table: Table, alternatives: Sequence[Keys]) -> str:
    """Build the condition for a row that any of them names."""
    return " OR ".join(keys.condition(table) for keys in alternatives)


def _as_sql(key: Key) -> str:
    values = ", ".join(literal(value) if isinstance(value, str) else f"{value:d}" for value in key)
    return values if len(key) == 1 else f"({values})"
