"""Deleting on a standalone server, where a member may not: the member hides, and an administrator erases.

A subquery in `ALTER TABLE ... DELETE` ignores row policies, so whoever may delete can read every member's
rows. A member therefore hides rows with a row policy, and leaves a request in their access table. The
request holds keys and no SQL, since it is carried out with an administrator's rights.

Both stop at the newest block that held such a row. What is written later under the same keys, as by a new
import after an undo, is neither hidden nor erased.
"""

import secrets
from collections.abc import Iterator, Sequence

import msgspec

from memhouse_engine.errors import AccessDenied
from memhouse_engine.house import policies, schema
from memhouse_engine.house.client import Client
from memhouse_engine.house.house import House
from memhouse_engine.house.keys import Keys, any_of
from memhouse_engine.house.ledger import Ledger
from memhouse_engine.house.table import Table

KEEP_BLOCK_NUMBERS = "enable_block_number_column = 1"
"""The table setting without which a merge gives new rows the block number of old ones."""

_KIND = "erase"
_REQUEST_BYTES = 1 << 20


class Deletion(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    table: str
    """Its suffix."""
    keys: list[Keys]
    last_block: int

    def condition(self, table: Table) -> str:
        return f"({any_of(table, self.keys)}) AND _block_number <= {self.last_block:d}"


def hide(house: House, table: Table, keys: Sequence[Keys]) -> None:
    """Hide these rows from everyone, and ask for them to be erased."""
    name = house.table(table)
    sql = f"SELECT max(_block_number) FROM {name} WHERE {any_of(table, keys)} HAVING count() > 0"
    if not (newest := house.client.column(int, sql)):
        return
    _check_block_numbers(house, table)
    deletion = Deletion(table.suffix, list(keys), newest[0])
    id = secrets.token_hex(16)
    # The request goes first, since rows that were hidden with none would never be erased.
    _ledger(house).write(_KIND, {id: msgspec.json.encode(deletion).decode()})
    house.client.command(policies.show(name, house.member, "1"))
    house.client.command(policies.hide(name, id, deletion.condition(table)))


def waiting(house: House) -> int:
    """Count the member's deletions that no administrator has carried out yet."""
    return len(_ledger(house).unanswered_ids(_KIND))


def carry_out(administrator: Client, database: str, member: str) -> int:
    """Erase what a member has hidden, and count the deletions."""
    ledger = Ledger(administrator, database, member)
    done = 0
    for id, table, deletion in _requests(ledger):
        name = schema.qualified(database, member, table)
        delete_where(administrator, name, deletion.condition(table))
        administrator.command(policies.stop_hiding(name, id))
        ledger.answer({id: ""})
        done += 1
    return done


def delete_where(client: Client, table: str, condition: str, *, wait: bool = True) -> None:
    """Rewrite the files that hold these rows. `DELETE FROM` would leave them on the disk."""
    client.command(
        f"ALTER TABLE {table} DELETE WHERE {condition}", settings={"mutations_sync": 2 if wait else 0}
    )


def _requests(ledger: Ledger) -> Iterator[tuple[str, Table, Deletion]]:
    """Yield the waiting requests that make sense, and refuse the others."""
    tables = {table.suffix: table for table in schema.TABLES if not table.append_only}
    for id in ledger.unanswered_ids(_KIND):
        deletion = ledger.request(id, Deletion, _REQUEST_BYTES)
        if deletion is None or not deletion.keys:
            ledger.answer({id: "The request cannot be read."})
        elif (table := tables.get(deletion.table)) and all(keys.fits(table) for keys in deletion.keys):
            yield id, table, deletion
        # Any other waits for an administrator whose version knows its table and columns.


def _check_block_numbers(house: House, table: Table) -> None:
    database, name = schema.place(house.database, house.member, table)
    sql = "SELECT engine_full FROM system.tables WHERE database = {database:String} AND name = {name:String}"
    [engine] = house.client.column(str, sql, {"database": database, "name": name})
    if KEEP_BLOCK_NUMBERS not in engine:
        remedy = "Ask the house's administrator to update memhouse-tui and run `memhouse-tui migrate`."
        raise AccessDenied(f"{house.member} can neither delete nor hide rows of {name}.", remedy)


def _ledger(house: House) -> Ledger:
    return Ledger(house.client, house.database, house.member)
