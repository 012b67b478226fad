"""Reading copies out of the archive for a peer."""

from collections.abc import Sequence

import msgspec
from xxhash import xxh3_64_intdigest

from memhouse_engine.base.grouping import groups
from memhouse_engine.house import archive
from memhouse_engine.house.archive import Archived, Unit
from memhouse_engine.house.rows import SessionRow
from memhouse_engine.ingest.archive_redaction import listed_units
from memhouse_engine.ingest.lineage import Lineage
from memhouse_engine.sync.inventory import Inventory
from memhouse_engine.sync.merge.derivation import Child, Notes
from memhouse_engine.sync.merge.histories import held_generations, held_rows
from memhouse_engine.sync.peer import History, Item, PackedUnit, Prefix, UnitName, Want


def prefix_of(units: Sequence[Unit]) -> Prefix:
    return Prefix(len(units), xxh3_64_intdigest(msgspec.msgpack.encode(units)))


class OutgoingCopies:
    """One group of copies on its way out. Only what the inventory offers is ever read."""

    def __init__(self, inventory: Inventory, wants: list[Want]) -> None:
        self._house = inventory.house
        self._units: set[tuple[str, str]] = set()
        self.histories: list[History] = []
        wants = [want for want in wants if want.key.kind == "copy" and inventory.offers(want.key)]
        sources = {want.key.subject for want in wants}
        held = held_generations(self._house, sources)
        rows = held_rows(self._house, sources)
        for want in wants:
            item = inventory.items[want.key]
            generations = [each for each in reversed(held[want.key[1:]]) if each.written > want.since]
            has_grown = any(each.written > item.version.written for each in generations)
            if has_grown and not inventory.policy.is_everything:
                continue  # The new bytes may have left the scope. The next sync tests them.
            self._units.update(listed_units(generations))
            omitted = [_omit_prefixes(generation, want.prefixes) for generation in generations]
            self.histories.append(History(item, generations, omitted, _notes(item, rows[want.key[1:]])))

    def units(self, names: list[UnitName]) -> list[PackedUnit]:
        wanted = [(name.source, name.hash) for name in names if (name.source, name.hash) in self._units]
        return [
            PackedUnit(*unit) for some in groups(wanted) for unit in archive.packed_units(self._house, some)
        ]


def _notes(item: Item, rows: list[SessionRow]) -> Notes:
    return Notes(
        gone=bool(item.version.state),
        project=next((row.project for row in rows), None),
        has_epochs=len(rows) > 1 or any(len(row.segments) > 1 for row in rows),
        emptied=[
            Child(row.ref, row.native_id, row.parent)
            for row in rows
            if row.batch and row.ref != row.source and not row.parts
        ],
        lineage=Lineage.of(rows),
    )


def _omit_prefixes(generation: Archived, prefixes: dict[str, Prefix]) -> dict[str, int]:
    """Cut from a manifest the units that the asker listed, so that a long log costs only its new lines."""
    omitted = {}
    for entry in generation.manifest.entries:
        prefix = prefixes.get(entry.name)
        if prefix and entry.name not in omitted and prefix_of(entry.units[: prefix.length]) == prefix:
            entry.units = entry.units[prefix.length :]
            omitted[entry.name] = prefix.length
    return omitted
