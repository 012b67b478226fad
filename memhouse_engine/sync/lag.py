"""How far behind each peer is, for `status`, `forget` and `redact`."""

from pathlib import Path

import msgspec

from memhouse_engine.house.house import House
from memhouse_engine.sync.inventory import Inventory
from memhouse_engine.sync.ledger import PeerLedger
from memhouse_engine.sync.peer import Item
from memhouse_engine.sync.registry import KnownPeer, known_peers


class PeerStatus(msgspec.Struct):
    name: str
    address: str
    """It is empty for a machine that only ever calls this one."""
    host: str
    sends: str
    """`everything`, `nothing` or a scope."""
    synced_at: float | None
    to_send: int
    """Sessions that are new or have changed since."""
    erasures_to_send: int
    error: str
    """Why the last attempt failed, or left something out."""

    summary: str
    """As in "box · synced 2h ago · 3 to send"."""

    @classmethod
    def of(cls, peer: KnownPeer, unsent: list[Item] | None = None) -> "PeerStatus":
        """Without `unsent`, it is as of the last count."""
        if unsent is not None:
            peer = msgspec.structs.replace(peer, to_send=sessions_in(unsent))
        return cls(
            name=peer.name,
            address=peer.address,
            host=peer.host,
            sends=str(peer.policy),
            synced_at=peer.synced_at,
            to_send=peer.to_send,
            erasures_to_send=sum(item.key.kind == "erasure" for item in unsent or ()),
            error=peer.error,
            summary=peer.summary(),
        )


def sessions_in(items: list[Item]) -> int:
    return len({item.family for item in items if item.key.kind == "copy"})


def inventory(house: House, peer: KnownPeer) -> Inventory:
    ledger = PeerLedger.load(peer.ledger_file(house.settings.home))
    return Inventory(house, peer.policy, ledger, is_team=peer.is_team)


def statuses(house: House) -> list[PeerStatus]:
    """Count, without a word to any peer, what each has yet to be sent."""
    return [PeerStatus.of(peer, inventory(house, peer).unsent()) for peer in known_peers(house.settings.home)]


def last_statuses(home: Path) -> list[PeerStatus]:
    return [PeerStatus.of(peer) for peer in known_peers(home)]


def awaiting_erasures(house: House) -> list[str]:
    """Name the peers that have not had every erasure that is due to them."""
    return [status.name for status in statuses(house) if status.erasures_to_send]
