"""What is particular to format 1, which version 0.1.0 wrote."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from memhouse_engine.base.repositories import by_layout, folder_identity, normalized_path
from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.bundled.roster import Roster
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import plan, schema
from memhouse_engine.house.archive import Checkout, Manifest
from memhouse_engine.house.folding import FOLDED_COLUMNS, refolded
from memhouse_engine.house.house import House
from memhouse_engine.house.ledger import Ledger
from memhouse_engine.house.plan import Share
from memhouse_engine.house.scope import Scope
from memhouse_engine.house.table import COMPRESSED, Table
from memhouse_engine.upkeep.migration.tables import Conversion, Row

STEPS = [
    "Store folded text, repositories, turns, file changes and checks",
    "Read each session again from the archive",
    "Pin each share to the repositories that it covers now",
]

_DECOY = Scope(session=("(update memhouse-tui to see this share)",))
"""A share with exclusions was stored with this scope, which matches nothing, and its real one beside it."""
VECTORS = Table(
    "vectors",
    {
        "ref": COMPRESSED,
        "family": COMPRESSED,
        "model": "UInt64",
        "segment": "UInt64",
        "seq": "UInt32",
        "stamp": "UInt64",
        "signs": "Array(UInt64)",
        "vector": "String",
        "written": "UInt64",
    },
    "ReplacingMergeTree(written) ORDER BY (model, segment, seq)",
    settings="index_granularity = 128",
)
"""Embeddings, which nothing reads any more. A migration drops the table."""


def conversion(house: House, table: Table) -> Conversion | None:
    """Say how a member's rows of this table change, if they do."""
    if table is schema.SOURCES:
        return Conversion(["manifest"], _Checkouts(house).added_to)
    if folded := FOLDED_COLUMNS.intersection(table.columns):
        not_ascii = "length(text) != lengthUTF8(text)" if table is schema.PARTS else "1"
        return Conversion(sorted(folded), refolded, not_ascii)
    return None


class _Checkouts:
    """Format 1 kept only the folder of a session's main checkout, and in the session's row."""

    def __init__(self, house: House) -> None:
        self._host = house.settings.host
        sql = (
            f"SELECT source, host, batch, folder, repo FROM {house.table(schema.SESSIONS)} FINAL"
            " WHERE ref = source AND folder != '' AND repo != ''"
        )
        rows = house.client.rows(tuple[str, str, str, str, str], sql)
        self._folders = {(source, host, batch): (folder, main) for source, host, batch, folder, main in rows}

    def added_to(self, row: Row) -> Row:
        """Put it in the manifest, since a worktree or subfolder that is gone no longer leads to it."""
        folder, main = self._folders.get((row["source"], row["host"], row["batch"]), ("", ""))
        is_local = row["host"] == self._host and not row["batch"]
        manifest = msgspec.json.decode(row["manifest"], type=Manifest)
        if main != by_layout(folder) and not (is_local and os.path.isdir(folder)):  # noqa: PTH112
            is_subfolder = normalized_path(folder).startswith(f"{normalized_path(main)}/")
            top = main if is_subfolder and by_layout(folder) == folder else folder
            manifest.checkouts[top] = Checkout(folder_identity(main), main)
        return row | {"manifest": msgspec.json.encode(manifest).decode()}


def revoke_vectors(house: House) -> str:
    """Write the statement that ends a member's grants on that table, which outlive it on a server."""
    rights = "SELECT, INSERT, ALTER DELETE, CREATE ROW POLICY, DROP ROW POLICY"
    return f"REVOKE {rights} ON {house.table(VECTORS)} FROM `{schema.checked(house.member)}`"


def roster_file(folder: HouseFolder) -> Path:
    """Today's roster has another name, since 0.1.0 would call it damaged and advise removing it."""
    return folder.path / "roster.json"


class _ExactShares(msgspec.Struct):
    exact_shares: list[Share] = []


def read_roster(folder: HouseFolder) -> Roster:
    file = roster_file(folder)
    data = file.read_bytes()
    try:
        roster = msgspec.json.decode(data, type=Roster)
        exact = msgspec.json.decode(data, type=_ExactShares).exact_shares
    except ValueError:
        remedy = "Remove it and invite each member again with --adopt. No session is lost."
        raise MemhouseError(f"{file} is damaged.", remedy) from None
    roster.shares = _without_decoys(roster.shares, exact)
    return roster


def recorded_shares(ledger: Ledger) -> list[Share]:
    """List the shares that a member of a server has given. Any that is converted already stays so."""
    exact = []
    for key, text in ledger.state().items():
        if key.startswith("exact:"):
            with suppress(msgspec.DecodeError):  # A member can write any row there.
                exact.append(msgspec.json.decode(text, type=Share))
    shares = _without_decoys(ledger.shares().values(), exact)
    return [share for share in shares if share.owner == ledger.member and plan.is_reader(share.reader)]


def drop_exact_entries(ledger: Ledger) -> None:
    ledger.publish({key: "" for key in ledger.state() if key.startswith("exact:")})


def _without_decoys(stored: Iterable[Share], exact: Iterable[Share]) -> list[Share]:
    """A real scope counts only while its decoy is there, since a share may have been replaced or revoked."""
    originals = {msgspec.structs.replace(share, scope=_DECOY): share for share in exact}
    return [originals.get(share, share) for share in stored]
