"""Rows on their way into the house, and the order in which they must arrive."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Self

import msgspec

from memhouse_engine.base.faults import explained
from memhouse_engine.base.home import PEERS_FOLDER
from memhouse_engine.errors import Damaged, MemhouseError
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.ledger import Ledger
from memhouse_engine.house.rows import SessionRow, later_than
from memhouse_engine.house.scope import Scope
from memhouse_engine.house.table import Table
from memhouse_engine.ingest.held_digests import HeldDigests
from memhouse_engine.ingest.unfinished import UnfinishedRows

FLUSH_BYTES = 20 << 20
"""Each worker may hold two lots of this size: one that is being sent, and the next."""
# Session rows go last: nothing else of a session is visible until its row says so.
ORDER = (
    schema.UNITS,
    schema.PARTS,
    schema.CALLS,
    schema.USAGE,
    *schema.ACTIVITY,
    schema.SOURCES,
    schema.SESSIONS,
)
_JSON_TABLES = (*schema.ACTIVITY, schema.SOURCES, schema.SESSIONS)


class Sink:
    """Gathers rows and sends them in few, large inserts.

    One lot is sent while the next is gathered, so that the house and the reader work at the same time. Once
    an insert has failed, nothing more is sent: a session's row must never arrive without its other rows.
    """

    def __init__(self, house: House) -> None:
        self.house = house
        self.held = HeldDigests(house)
        self.unfinished = UnfinishedRows(house)
        self._rows: dict[str, list[bytes]] = defaultdict(list)
        self._size = 0
        self._sender: threading.Thread | None = None
        self._failure: BaseException | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """Let no insert outlive work that was given up, unless the process is ending."""
        if self._sender and kind is not KeyboardInterrupt:
            self._sender.join()

    @cached_property
    def may_have_scopes(self) -> bool:
        """Whether a share's scope, or a peer's, may be tested on the member's session rows."""
        house = self.house
        if (house.settings.home / PEERS_FOLDER).exists():
            return True
        with suppress(Damaged):
            shares = Ledger(house.client, house.database, house.member).shares().values()
            return any(share.scope != Scope() for share in shares)
        return True

    def add(self, table: Table, row: bytes) -> None:
        """Take a row as a line of JSON or, for the large tables, as RowBinary with its columns in order."""
        self._rows[table.suffix].append(row)
        self._size += len(row)
        if self._size > FLUSH_BYTES:
            self.start_sending()

    def add_session(self, row: SessionRow) -> None:
        self.add_sessions([row])

    def add_sessions(self, rows: Iterable[SessionRow]) -> None:
        """Take rows that are to show at one moment. Each wins over the version that it was read from."""
        lines = []
        for row in rows:
            row.written = later_than(row.written)
            row.refold()
            lines.append(msgspec.json.encode(row) + b"\n")
        self.add(schema.SESSIONS, b"".join(lines))

    def flush(self) -> None:
        """Return once every row that was added is stored."""
        self.start_sending()
        self._wait()

    def start_sending(self) -> None:
        """Send what was gathered in the background, as soon as the lot before it is stored."""
        self._wait()
        if self._size:
            self.before_sending()
            sender = threading.Thread(target=self._send_lot, args=(self._rows,), daemon=True)
            sender.start()
            self._sender = sender
            self._rows = defaultdict(list)
            self._size = 0

    def before_sending(self) -> None:
        """Do nothing. A subclass may write here what has to be stored before the rows in hand."""

    def send(self, table: Table, data: list[bytes]) -> None:
        fmt = "JSONEachRow" if table in _JSON_TABLES else "RowBinary"
        self.house.client.insert(self.house.table(table), list(table.columns), data, fmt)

    def _send_lot(self, rows: dict[str, list[bytes]]) -> None:
        try:
            for table in ORDER:
                if any(data := rows.pop(table.suffix, [])):
                    self.send(table, data)
        except BaseException as error:
            self._failure = error

    def _wait(self) -> None:
        if self._sender:
            self._sender.join()
        failure = self._failure
        if isinstance(failure, Exception) and not isinstance(failure, MemhouseError):
            # The rows were of many sources, so the one in hand must not be blamed.
            raise explained(failure, self.house.settings.home, "writing rows") from failure
        if failure:
            raise failure
