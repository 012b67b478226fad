"""Fetching a peer's copies: which to take, and the units that they need. A `Merge` then adds them.

A unit counts for nothing until a manifest lists it, and a copy is held once its manifest is there. So a sync
that is cut off asks for the copy again, and is sent only the units that are still missing.
"""

from collections.abc import Collection
from contextlib import closing

from memhouse_engine.house import archive, schema
from memhouse_engine.house.archive import Archived
from memhouse_engine.ingest import blocks, enforcement, quotation_search
from memhouse_engine.ingest.archive_redaction import unit_row
from memhouse_engine.ingest.blocks import FORGOTTEN, REDACTED
from memhouse_engine.ingest.mask import Masker
from memhouse_engine.sync import validation
from memhouse_engine.sync.inventory import Inventory
from memhouse_engine.sync.merge import histories
from memhouse_engine.sync.merge.bookmarks import Bookmarks
from memhouse_engine.sync.merge.derivation import Copy, Derivation
from memhouse_engine.sync.merge.merger import Merge
from memhouse_engine.sync.merge.source import InMemory
from memhouse_engine.sync.outgoing import prefix_of
from memhouse_engine.sync.peer import ABSENT, History, Item, Key, PackedUnit, Receipt, UnitName, Version, Want
from memhouse_engine.sync.validation import Invalid, require


def lacks(item: Item, held: Version, kept_since: int) -> bool:
    """Check whether a side that holds this version, and keeps sessions since then, should be sent an item."""
    return item.version > held and not 0 < item.ended < kept_since


def accepts(inventory: Inventory, item: Item, own_host: str) -> bool:
    """Return whether this house takes a newer version of a copy from the peer."""
    key = item.key
    if inventory.is_forgotten(key.subject, item.family) or inventory.is_undone(key.batch):
        return False
    if key.name != own_host:
        return True
    # No one speaks for this machine. A peer may only give back what it was given, once it is lost here.
    sent = inventory.ledger.exchanged.get(key)
    return sent is not None and (key not in inventory.items or inventory.version(key).written < sent.written)


class IncomingCopies:
    """One group of copies on its way in."""

    def __init__(
        self, inventory: Inventory, offered: list[Item], own_host: str, damaged: Collection[str]
    ) -> None:
        """Of the `damaged` sources, every unit is verified and asked for again if need be."""
        self.inventory = inventory
        self.house = inventory.house
        self.receipt = Receipt()
        self._damaged = damaged
        self._newer = {
            item.key: item
            for item in filter(self._is_valid, offered)
            if lacks(item, inventory.version(item.key), inventory.kept_since)
            and accepts(inventory, item, own_host)
        }
        self._mending = {
            item.key for item in offered if item.key.subject in damaged and item.key in inventory.items
        }
        self._held = histories.held_generations(
            self.house, {key.subject for key in (*self._newer, *self._mending)}
        )
        self.wants = [self._want(key) for key in dict.fromkeys([*self._newer, *self._mending])]
        self._histories: dict[Key, History] = {}
        self._missing: dict[tuple[str, str], int] = {}
        """The size of each unit that is yet to come, by source and hash."""

    def missing_units(self, answers: list[History]) -> list[UnitName]:
        for history in answers:
            if history.item.key in self._newer:
                try:
                    self._histories[history.item.key] = self._completed(history)
                except Invalid as reason:
                    self.receipt.refuse(history.item.key, str(reason))
        generations = [each for history in self._histories.values() for each in history.generations]
        generations += [each for key in self._mending for each in self._held[key[1:]]]
        held = histories.held_units(self.house, {each.source for each in generations})
        suspect = (each for each in generations if each.source in self._damaged)
        for source, hashes in archive.damaged_units(self.house, suspect).items():
            held -= {(source, digest) for digest in hashes}
        self._missing = {name[:2]: name.size for name in _units_of(generations) if name[:2] not in held}
        return [UnitName(*unit, size) for unit, size in self._missing.items()]

    def take_units(self, units: list[PackedUnit]) -> None:
        """Store those that were asked for and match their hashes. The caller holds the pass lock."""
        masker = self._erasing_masker()
        rows = []
        for source, digest, packed in units:
            size = self._missing.get((source, digest))
            if size is None or source in masker.forgotten.blocks:
                continue
            if (data := validation.expanded(packed, digest, size)) is None:
                continue
            # Noted first, so that a pass cleans the house if this sync is killed.
            if masker.find(data):
                enforcement.note_unclean(self.house, REDACTED)
            if masker.forgotten.blocks and quotation_search.may_quote(masker.forgotten, data, ""):
                enforcement.note_unclean(self.house, FORGOTTEN)
            rows.append(unit_row(source, digest, packed))
            del self._missing[source, digest]
        if rows:
            table = schema.UNITS
            self.house.client.insert(self.house.table(table), list(table.columns), rows, "RowBinary")
            self.receipt.changes += len(rows)

    def commit(self, bookmarks: Bookmarks) -> Receipt:
        """Merge the copies whose units have come. The caller holds the pass lock."""
        house = self.house
        masker = self._erasing_masker()
        complete = [each for each in self._histories.values() if self._is_complete(each, masker)]
        manifests = [each.row() for history in complete for each in history.generations if self._has(each)]
        notes = {history.item.key[1:]: history.notes for history in complete}
        source = InMemory(schema.SOURCES, manifests)
        derivation = Derivation(house, masker, notes, bookmarks)
        erasures = blocks.in_home(house.settings.home)
        with closing(Merge(house, source, erasures, derivation, self.inventory.reaches)) as merge:
            merge.write()
        for copy in merge.copies:
            self._note(copy)
        return self.receipt

    def first_seen(self) -> set[str]:
        """Name the arriving sessions that this house has no copy of. Only those come from the peer."""
        held = self.inventory.projects.keys() | {
            key.subject for key in self.inventory.items if key.kind == "copy"
        }
        refs = {ref for key in self._histories for ref in (key.subject, self._newer[key].family)}
        return set(filter(validation.is_ref, refs - held))

    def _is_valid(self, item: Item) -> bool:
        try:
            validation.check_copy(item.key)
        except Invalid as reason:
            self.receipt.refuse(item.key, str(reason))
            return False
        return True

    def _want(self, key: Key) -> Want:
        held = self._held[key[1:]]
        prefixes = {entry.name: prefix_of(entry.units) for entry in held[0].manifest.entries} if held else {}
        return Want(key, (ABSENT if key in self._mending else self.inventory.version(key)).written, prefixes)

    def _completed(self, history: History) -> History:
        """Put back the units that the manifests leave out, and check them."""
        key = history.item.key
        held = self._held[key[1:]]
        prefixes = {entry.name: entry.units for entry in held[0].manifest.entries} if held else {}
        require(len(history.omitted) == len(history.generations), "Its manifests are not whole.")
        for generation, omitted in zip(history.generations, history.omitted, strict=True):
            for entry in generation.manifest.entries:
                if (length := omitted.pop(entry.name, None)) is not None:
                    require(length == len(prefixes.get(entry.name, [])), "Its manifests are not whole.")
                    entry.units = prefixes.get(entry.name, []) + entry.units
            validation.check_generation(key, generation)
        require(
            all(validation.is_ref(child.ref) for child in history.notes.emptied),
            "A branch has no valid name.",
        )
        history.generations.sort(key=lambda generation: generation.written)
        history.item = self._newer[key]
        return history

    def _is_complete(self, history: History, masker: Masker) -> bool:
        """An earlier version that the peer has lost does not hold back the current one."""
        key = history.item.key
        if key.subject in masker.forgotten.blocks or all(map(self._has, history.generations[-1:])):
            return True
        self.receipt.refuse(key, "Some of its bytes are missing or damaged where it comes from.")
        return False

    def _has(self, generation: Archived) -> bool:
        return not any(name[:2] in self._missing for name in _units_of([generation]))

    def _note(self, copy: Copy) -> None:
        item = self._newer[Key("copy", *copy.key)]
        if copy.lost:
            self.receipt.refuse(item.key, copy.lost)
        if copy.problem:
            self.receipt.problems.append(f"{copy.source}: {copy.problem} Its bytes are kept for `rederive`.")
        if copy.is_kept:
            self.inventory.ledger.note([item])
            self.receipt.changes += bool(copy.manifests or copy.rows)
            if copy.manifests:
                self.receipt.families.add(next((row.family for row in copy.rows), copy.source))

    def _erasing_masker(self) -> Masker:
        """The bytes were masked where they were shipped. Only this house's erasures are left to apply."""
        return Masker(enabled=False).current(self.house)


def _units_of(generations: list[Archived]) -> list[UnitName]:
    return [
        UnitName(generation.source, *unit)
        for generation in generations
        for entry in generation.manifest.entries
        for unit in entry.units
    ]
