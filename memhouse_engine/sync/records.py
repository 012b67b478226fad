"""Taking in a peer's erasures, batches and marks, as far as that peer has a say."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import TypeVar

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.house import schema
from memhouse_engine.house.marks import MarkRow
from memhouse_engine.imports.batches import Batch
from memhouse_engine.imports.undo import undo
from memhouse_engine.ingest import row_redaction
from memhouse_engine.ingest.blocks import FORGOTTEN, REDACTED, Erasures, MetaRow
from memhouse_engine.secrets.eraser import Eraser
from memhouse_engine.secrets.finder import Finder
from memhouse_engine.sync import validation
from memhouse_engine.sync.inventory import Inventory, batch_item, erasure_item, mark_item
from memhouse_engine.sync.merge.merger import JOINED, Merge
from memhouse_engine.sync.merge.source import InMemory, line
from memhouse_engine.sync.peer import ABSENT, Item, Receipt, Records

T = TypeVar("T")


class ArrivingRecords:
    """The caller holds the pass lock."""

    def __init__(self, inventory: Inventory, records: Records) -> None:
        self.inventory = inventory
        self.house = inventory.house
        self.ledger = inventory.ledger
        self.receipt = Receipt()
        erasures = list(self._newer(records.erasures, erasure_item, validation.check_erasure))
        self.erasures = Erasures.of(self._within_reach(erasures))
        self._confined_redactions = Erasures.of(row for row in erasures if self._is_confined_redaction(row))
        self._batches = list(self._newer(records.batches, batch_item, validation.check_batch))
        marks = self._newer(records.marks, mark_item, validation.check_mark)
        self._marks = [self._past_a_tie(row) for row in marks if self._may_mark(row)]
        self._joined = set(filter(validation.is_name, records.joined))

    def write(self) -> Receipt:
        if self.erasures.entries or self._marks:
            source = InMemory(schema.MARKS, list(map(line, self._marks)))
            with closing(Merge(self.house, source, self.erasures)) as merge:
                self.receipt.erased = len(merge.preview.to_erase)
                self.receipt.marks = merge.write().get(schema.MARKS.suffix, 0)
        self._redact_within_reach()
        for batch in self._batches:
            self._take_batch(batch)
        if self._joined:
            self.house.set_meta({JOINED + host: "1" for host in self._joined})
        erasures = self.erasures | self._confined_redactions
        self.receipt.changes += len(erasures.entries) + self.receipt.marks + len(self._joined)
        self.ledger.its_erasures.update(map(_stamp, erasures.entries.values()))
        self.ledger.note(map(erasure_item, erasures.entries.values()))
        self.ledger.note(map(mark_item, self._marks))
        return self.receipt

    def _newer(self, rows: list[T], item_of: Callable[[T], Item], check: Callable[[T], None]) -> Iterator[T]:
        for row in rows:
            item = item_of(row)
            try:
                check(row)
            except validation.Invalid as reason:
                self.receipt.refuse(item.key, str(reason))
                continue
            if item.version > self.inventory.version(item.key):
                yield row

    def _within_reach(self, erasures: list[MetaRow]) -> list[MetaRow]:
        """A peer that is not sent everything may forget only what it has had, and undo only its own."""
        if self.inventory.policy.is_everything:
            return erasures
        refs = {row.key.removeprefix(FORGOTTEN): row for row in erasures if row.key.startswith(FORGOTTEN)}
        sql = (
            f"SELECT DISTINCT ref, source, family FROM {self.house.table(schema.SESSIONS)} FINAL"
            " WHERE ref IN {refs:Array(String)} OR family IN {refs:Array(String)}"
        )
        held: dict[str, set[str]] = {}
        for some in groups(refs):
            for *names, family in self.house.client.rows(tuple[str, str, str], sql, {"refs": some}):
                for name in (*names, family):
                    held.setdefault(name, set()).add(family)
        return [
            row
            for ref, row in refs.items()
            if all(map(self.inventory.reaches, held.get(ref, [ref]))) and self._may_replace(row, ref)
        ]

    def _may_replace(self, row: MetaRow, ref: str) -> bool:
        if not self.inventory.is_forgotten(ref):
            return bool(row.value)
        return _stamp(self.inventory.erasures.entries[row.key]) in self.ledger.its_erasures

    def _is_confined_redaction(self, row: MetaRow) -> bool:
        """Such a peer's redaction is applied once, to the sessions that it has had, and is not recorded."""
        item = erasure_item(row)
        is_new = item.version > self.ledger.exchanged.get(item.key, ABSENT)
        return not self.inventory.policy.is_everything and row.key.startswith(REDACTED) and is_new

    def _redact_within_reach(self) -> None:
        if redactions := self._confined_redactions.redactions:
            eraser = Eraser(redactions, Finder.of(self.house.settings))
            for families in groups(filter(self.inventory.reaches, self.inventory.projects)):
                row_redaction.scrub(self.house, eraser, row_redaction.survey(self.house, eraser, families))

    def _may_mark(self, row: MarkRow) -> bool:
        return self.inventory.policy.is_everything or (not row.owner and self._is_shared(row.ref))

    def _is_shared(self, ref: str) -> bool:
        """A subagent goes by its family in this house, whatever family the mark claims."""
        reaches = self.inventory.reaches
        if reaches(ref):
            return True
        sql = f"SELECT DISTINCT family FROM {self.house.table(schema.SESSIONS)} WHERE ref = {{ref:String}}"
        families = self.house.client.column(str, sql, {"ref": ref})
        return bool(families) and all(map(reaches, families))

    def _past_a_tie(self, row: MarkRow) -> MarkRow:
        """Two machines that outbid one fast clock write the same version. The winner takes the next."""
        is_tied = row.written == self.inventory.version(mark_item(row).key).written
        return msgspec.structs.replace(row, written=row.written + 1) if is_tied else row

    def _take_batch(self, batch: Batch) -> None:
        held = self.inventory.batches.get(batch.id)
        if held is None or (held.state == "undone" and held.started < batch.started):
            self.ledger.share([batch.id])
            batch.save(self.house)
        elif batch.state == "undone" and _is_same_import(held, batch) and self._may_undo(batch.id):
            self.receipt.erased += undo(self.house, batch.id, write=True).removed
        else:
            return
        self.inventory.batches[batch.id] = batch
        self.ledger.note([batch_item(batch)])
        self.receipt.changes += 1

    def _may_undo(self, batch: str) -> bool:
        inventory = self.inventory
        families = [item.family for key, item in inventory.items.items() if key.batch == batch]
        return all(map(inventory.reaches, [batch, *families]))


def _stamp(row: MetaRow) -> str:
    return f"{row.key} {erasure_item(row).version.written}"


def _is_same_import(one: Batch, other: Batch) -> bool:
    """Two houses may each have chosen a batch's id. A restore gives an undone batch a later start."""
    return one.started == other.started or one.signature == other.signature
