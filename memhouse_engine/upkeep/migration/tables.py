"""Staging tables: copies in today's format, filled and verified beside the tables that they replace."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.parallel import both
from memhouse_engine.errors import HouseError
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.table import LOW_CARDINALITY, Table
from memhouse_engine.ingest import stored

INSERT_BYTES = 20 << 20
_ROWS_PER_INSERT = 500_000
_COPY_SETTINGS = {"max_block_size": 16, "min_insert_block_size_bytes": INSERT_BYTES, "max_threads": 1}

Row = dict[str, Any]


class Conversion(NamedTuple):
    """How a table's rows change. A column that it does not compute is copied, or else takes its default."""

    columns: Collection[str]
    convert: Callable[[Row], Row]
    where: str = "1"
    """Other rows take the defaults, and are copied without leaving the server."""


def spare(table: Table) -> Table:
    """Declare the table that is the copy before the swap, and the old table after it."""
    return replace(table, suffix=f"{table.suffix}_migrating")


@dataclass
class StagingHouse(House):
    """The member's house as it will be after the swap."""

    copied: list[Table] = field(default_factory=list)

    def table(self, table: Table, owner: str | None = None) -> str:
        return super().table(spare(table) if table in self.copied else table, owner)


def layout(house: House, table: Table) -> tuple[str, str]:
    """Describe an existing table's columns, indexes and key, in the server's own words."""
    database, name = schema.place(house.database, house.member, table)
    sql = (
        "SELECT create_table_query, sorting_key FROM system.tables"
        " WHERE database = {database:String} AND name = {name:String}"
    )
    [(definition, key)] = house.client.rows(tuple[str, str], sql, {"database": database, "name": name})
    return definition.partition("(")[2].partition(" ENGINE = ")[0], key


def set_writer(house: House, table: Table, writer: str = "MATERIALIZED currentUser()") -> None:
    """Declare how a table's `user_id` is filled, so that an administrator's copy keeps who wrote each row."""
    house.client.command(f"ALTER TABLE {house.table(table)} MODIFY COLUMN user_id {LOW_CARDINALITY} {writer}")


class TableCopy:
    """Copies the current rows of one table into its spare."""

    def __init__(self, house: House, table: Table, conversion: Conversion | None) -> None:
        self._house = house
        self._table = table
        self._conversion = conversion
        self._old = house.table(table)
        self._new = house.table(spare(table))
        self._final = " FINAL" if table.engine.startswith("Replacing") else ""
        self._types = self._column_types(self._new)
        held = self._column_types(self._old)
        self._carried = [column for column in (*table.columns, "user_id") if column in held]
        self._checksum = (0, 0)

    def run(self, on_bytes: Callable[[int], object]) -> None:
        """Copy, and refuse a copy that differs from the table in any column that is not computed."""
        self._checksum = self._checksum_of(self._old)
        set_writer(self._house, spare(self._table), "DEFAULT ''")
        columns = ", ".join(self._carried)
        select = f"SELECT {columns} FROM {self._old}{self._final}"
        copy = f"INSERT INTO {self._new} ({columns}) {select}"
        command = partial(self._house.client.command, settings=_COPY_SETTINGS)
        if conversion := self._conversion:
            both(
                lambda: self._convert(conversion, f"{select} WHERE {conversion.where}", on_bytes),
                lambda: command(f"{copy} WHERE NOT ({conversion.where})"),
            )
        else:
            command(copy)
        if self._checksum_of(self._new) != self._checksum:
            self.check_unchanged()
            cause = f"The copy of {self._old} differs from it, so the table was left as it is."
            raise HouseError(cause, "Run the command again.")

    def check_unchanged(self) -> None:
        if self._checksum_of(self._old) != self._checksum:
            cause = f"{self._old} was written to while it was copied, so it was left as it is."
            raise HouseError(cause, "Stop the shippers on other hosts, and run this again.")

    def _convert(self, conversion: Conversion, select: str, on_bytes: Callable[[int], object]) -> None:
        columns = list(dict.fromkeys([*self._carried, *conversion.columns]))
        encoder = msgspec.json.Encoder()
        lines = (encoder.encode(conversion.convert(row)) for row in stored.rows(self._house, Row, select))
        for some in groups(lines, _ROWS_PER_INSERT, size=len, room=INSERT_BYTES):
            data = b"\n".join(some)
            self._house.client.insert(self._new, columns, data, "JSONEachRow", repeatable=bool(self._final))
            on_bytes(len(data))

    def _checksum_of(self, name: str) -> tuple[int, int]:
        computed = self._conversion.columns if self._conversion else ()
        values = (f"CAST({c} AS {self._types[c]})" for c in self._carried if c not in computed)
        sql = (
            f"SELECT count(), sum(cityHash64(toString(tuple({', '.join(values)})))) FROM {name}{self._final}"
        )
        return self._house.client.rows(tuple[int, int], sql, settings={"max_block_size": 256})[0]

    def _column_types(self, name: str) -> dict[str, str]:
        described = self._house.client.rows(dict[str, str], f"DESCRIBE TABLE {name}")
        return {column["name"]: column["type"] for column in described}
