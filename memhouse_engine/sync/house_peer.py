"""The side of a sync whose tables this process reads and writes."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from memhouse_engine.base.roles import pass_role
from memhouse_engine.house import damage
from memhouse_engine.house.house import House
from memhouse_engine.ingest import blocks, enforcement
from memhouse_engine.ingest.failures import quota_explained
from memhouse_engine.ship.blocks import Blocks
from memhouse_engine.ship.checkpoints import Checkpoints
from memhouse_engine.sync import withdrawal
from memhouse_engine.sync.arrivals import IncomingCopies
from memhouse_engine.sync.inventory import Inventory, bucket_digests
from memhouse_engine.sync.ledger import PeerLedger
from memhouse_engine.sync.merge.bookmarks import Bookmarks
from memhouse_engine.sync.outgoing import OutgoingCopies
from memhouse_engine.sync.peer import (
    ABSENT,
    History,
    Item,
    Key,
    PackedUnit,
    Receipt,
    Records,
    Summary,
    UnitName,
    Want,
)
from memhouse_engine.sync.records import ArrivingRecords
from memhouse_engine.sync.registry import Policy, known_peers


class HousePeer:
    """A `Peer` over one member's tables in any house. `summary` must be called first."""

    inventory: Inventory

    def __init__(self, house: House, policy: Policy, ledger_file: Path | None = None) -> None:
        """`policy` and the ledger are about the other side. Without a file, the ledger lasts for one sync."""
        self.house = house
        self.policy = policy
        self._home_folder = house.settings.home
        self.ledger_file = ledger_file
        self.ledger = PeerLedger.load(ledger_file)
        self.ledger.named_hosts.update(policy.hosts)
        self._is_team = False
        """Whether the other side is the team's house."""
        self.host = ""
        """The host whose copies no peer may write."""
        self.damaged: Collection[str] = ()
        """The sources to mend from the other side."""
        self.received = Receipt()

    def summary(self) -> Summary:
        self.inventory = Inventory(self.house, self.policy, self.ledger, is_team=self._is_team)
        self._departures = OutgoingCopies(self.inventory, [])
        self._arrivals = IncomingCopies(self.inventory, [], self.host, ())
        digests = bucket_digests(self._listed())
        return Summary(self.host, self.inventory.kept_since, digests, self._joined())

    def listing(self, buckets: list[int]) -> list[Item]:
        wanted = set(buckets)
        return [item for item in self._listed() if item.key.bucket in wanted]

    def records(self, keys: list[Key]) -> Records:
        inventory = self.inventory
        offered = list(filter(inventory.offers, keys))
        return Records(
            [inventory.erasures.entries[key.name] for key in offered if key.kind == "erasure"],
            [inventory.batches[key.subject] for key in offered if key.kind == "batch"],
            [inventory.marks[key] for key in offered if key.kind == "mark"],
        )

    def take_records(self, records: Records) -> Receipt:
        with self._writing():
            arriving = ArrivingRecords(self.inventory, records)
            receipt = arriving.write()
            if arriving.erasures.entries:
                self._after_erasures()
            if records.erasures:
                with self._bookmarks() as bookmarks:
                    bookmarks.clear()
        return self._noted(receipt)

    def withdraw(self, copies: list[Item]) -> Receipt:
        with self._writing(), self._bookmarks() as bookmarks:
            bookmarks.clear()
            return self._noted(withdrawal.erase(self.inventory, copies, self.host))

    def agree_to_withdraw(self) -> None:
        self.ledger.leaving.update(item.key for item in self.inventory.withdrawable())
        self.save_ledger()

    def note_withdrawn(self, copies: list[Item], receipt: Receipt) -> None:
        gone = {ref for i in copies if i.key not in receipt.failed for ref in (i.key.subject, i.family)}
        self.ledger.withdraw({item.key for item in copies}, gone, self.ledger_file)

    def wants(self, copies: list[Item]) -> list[Want]:
        self._arrivals = IncomingCopies(self.inventory, copies, self.host, self.damaged)
        return self._arrivals.wants

    def histories(self, wants: list[Want]) -> list[History]:
        self._departures = OutgoingCopies(self.inventory, wants)
        items = [history.item for history in self._departures.histories]
        # Before a byte leaves, so that a later erasure follows whatever a broken link let through.
        self.ledger.share(
            name for item in items for name in (item.key.subject, item.family, item.key.batch) if name
        )
        self.ledger.note(Item(item.key, ABSENT) for item in items)
        self.ledger.sent.update(item.key for item in items)
        self.save_ledger()
        return self._departures.histories

    def missing_units(self, histories: list[History]) -> list[UnitName]:
        missing = self._arrivals.missing_units(histories)
        self.ledger.share(self._arrivals.first_seen())
        asked = {want.key for want in self._arrivals.wants}
        self.ledger.received |= asked - self.inventory.items.keys() - self.ledger.exchanged.keys()
        self.save_ledger()
        return missing

    def units(self, names: list[UnitName]) -> list[PackedUnit]:
        return self._departures.units(names)

    def take_units(self, units: list[PackedUnit]) -> None:
        with self._writing():
            self._arrivals.take_units(units)

    def commit(self) -> Receipt:
        with self._writing(), self._bookmarks() as bookmarks:
            receipt = self._arrivals.commit(bookmarks)
        self._arrivals = IncomingCopies(self.inventory, [], self.host, ())
        return self._noted(receipt)

    def finish(self, failed: set[Key]) -> None:
        offered = [item for item in self.inventory.offered() if item.key not in failed]
        self.ledger.note(offered)
        copies = (item for item in offered if item.key.kind == "copy")
        self.ledger.share(ref for item in copies for ref in (item.key.subject, item.family))
        self.save_ledger()

    def save_ledger(self) -> None:
        self.ledger.save(self.ledger_file)

    def _joined(self) -> set[str]:
        return self.inventory.joined

    def _listed(self) -> list[Item]:
        """A damaged source is listed as missing, so that the other side offers it."""
        return [
            i for i in self.inventory.listed() if not (i.key.kind == "copy" and i.key.subject in self.damaged)
        ]

    def _noted(self, receipt: Receipt) -> Receipt:
        self.received.add(receipt)
        self.save_ledger()
        return receipt

    def _bookmarks(self) -> closing[Bookmarks]:
        return closing(Bookmarks(self._home_folder, self.house))

    def _after_erasures(self) -> None:
        """Do nothing. A house that has a home cleans that too."""

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """The lock is never held while the other side is waited for, which may be calling this one."""
        with pass_role(self.house.settings.home).hold(wait=-1, doing="a sync"), quota_explained(self.house):
            yield


class OwnHouse(HousePeer):
    """This machine's own house, whose erasures are also kept in its home."""

    def __init__(
        self, house: House, policy: Policy, ledger_file: Path | None = None, *, is_team: bool = False
    ) -> None:
        super().__init__(house, policy, ledger_file)
        self._is_team = is_team
        self.host = house.settings.host
        self.damaged = set(house.meta(damage.LOST))
        if blocks.exchange(house).entries:
            with self._writing():  # An erasure that was cut short is finished before anything leaves.
                enforcement.apply(house)

    def _joined(self) -> set[str]:
        has_joined = any(peer.is_team for peer in known_peers(self._home_folder))
        return super()._joined() | ({self.host} if has_joined else set())

    def _after_erasures(self) -> None:
        with closing(Checkpoints(self.house.settings.home, self.house.id)) as checkpoints:
            Blocks(self.house, checkpoints).honour_at_start()
