"""The owner's confirmation that a store which lists none of its sessions really is empty."""

import os
from contextlib import closing

from memhouse_engine.base.problems import Problem
from memhouse_engine.base.roles import pass_role
from memhouse_engine.connect.connection import open_house
from memhouse_engine.editors import editor
from memhouse_engine.errors import MemhouseError, UsageError
from memhouse_engine.settings import Settings
from memhouse_engine.ship import gone_sources
from memhouse_engine.ship.roots import all_roots, machine_of
from memhouse_engine.ship.state import ShipState
from memhouse_engine.ship.stores import best_copies, scan


def confirm_empty_store(settings: Settings, store: str) -> int:
    """Mark the sessions of `EDITOR:STORE` as gone, if it is refused even now. Returns how many."""
    name, _, typed = store.partition(":")
    if not (name and typed):
        raise UsageError(f"{store!r} is not EDITOR:STORE.", "`memhouse-tui doctor` prints it for each store.")
    reader = editor(name)
    machine = machine_of(settings)
    house = open_house(settings)
    wanted = os.path.realpath(machine.expand(typed))
    with closing(house.client), pass_role(settings.home).hold(wait=-1, doing="doctor"):
        listings = [scan(reader, root, machine, {}) for root in all_roots(reader, settings)]
        listing = next((each for each in listings if os.path.realpath(each.root) == wanted), None)
        if listing is None:
            remedy = "`memhouse-tui discover` lists its stores."
            raise MemhouseError(f"{typed} is not a store of {reader.name}.", remedy)
        held = gone_sources.held_sources(house)
        if not isinstance(gone_sources.vanished(listing, held, best_copies(listings)), Problem):
            remedy = "Nothing was changed. `memhouse-tui ship` brings the checks up to date."
            raise MemhouseError(f"{listing.root} is not being refused as empty.", remedy)
        place = (reader.name, str(listing.root))
        gone = gone_sources.held_from(listing, held)
        gone_sources.mark_gone(house, gone)
        house.record("confirm-empty-store", editor=reader.name, store=place[1], sessions=len(gone))
        state = ShipState.load(settings.home)
        state.problems = [p for p in state.problems if (p.editor, p.path, p.kind) != (*place, "vanished")]
        state.save(settings.home)
    return len(gone)
