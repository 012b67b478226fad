"""Deleting the copies that a peer no longer chooses to send. It is no erasure, and goes no further."""

from memhouse_engine.house import deletion
from memhouse_engine.sync.inventory import Inventory
from memhouse_engine.sync.merge.histories import held_rows
from memhouse_engine.sync.peer import Item, Receipt


def erase(inventory: Inventory, copies: list[Item], own_host: str) -> Receipt:
    """A session of which this house has any other copy stays whole."""
    theirs = {i.key for i in copies if i.key.name != own_host and inventory.reaches(i.key.subject)}
    held = [item for key, item in inventory.items.items() if key.kind == "copy"]
    kept = {item.family for item in held if item.key not in theirs}
    kept |= {item.key.subject for item in held if item.family in kept}
    sources = {key.subject for key in theirs} - kept
    rows = [row for some in held_rows(inventory.house, sources).values() for row in some]
    deletion.erase(inventory.house, sources | {row.ref for row in rows}, sessions_last=True)
    receipt = Receipt(changes=len(rows), erased=len({row.family for row in rows}))
    for key in (item.key for item in copies if item.key.subject in kept):
        receipt.refuse(key, "It also went on there, or came from another machine. `forget` erases it.")
    return receipt
