"""What the stores hold, compared with what the house has from them."""

import heapq
from collections.abc import Iterable, Iterator
from pathlib import Path

from memhouse_engine.base.problems import Problem
from memhouse_engine.editors import editor
from memhouse_engine.editors.kit.source import File
from memhouse_engine.ingest.mask import Masker
from memhouse_engine.settings import PREFIX, Settings
from memhouse_engine.ship import gone_sources
from memhouse_engine.ship.checkpoints import Memos
from memhouse_engine.ship.destination import Destination
from memhouse_engine.ship.id_collisions import Namesakes, SourcePath
from memhouse_engine.ship.roots import StoreId, machine_of, planned_stores, roots_setting
from memhouse_engine.ship.stores import Found, Listing, best_copies, scan

RECENT_SOURCES = 300


class Inventory:
    """Lists stores, chooses the source of each session, and marks in the house those that have gone."""

    def __init__(self, settings: Settings, masker: Masker) -> None:
        self.settings = settings
        self.masker = masker
        self.stores = planned_stores(settings)
        self.listings: dict[StoreId, Listing] = {}
        self.sources: dict[str, Found] = {}
        """By key, the one copy of each session that is shipped."""
        self.refusals: dict[StoreId, Problem] = {}
        """The stores that list none of their sessions, and are not believed."""

    def list_all(self, to: Destination, held: list[gone_sources.ShippedSource]) -> int:
        """List every store, and return how many sources were marked gone."""
        self.stores = planned_stores(self.settings)
        self.listings = self._scan(self.stores, to.checkpoints.memos)
        self._choose_sources(to, {SourcePath(entry.source, entry.path) for entry in held})
        self.refusals = {}
        return self._mark_gone(to, self.listings, held)

    def list_again(self, to: Destination, stores: Iterable[StoreId]) -> int:
        """List just these stores, and return how many sources were marked gone."""
        fresh = self._scan(stores, to.checkpoints.memos)
        before = self.sources
        self.listings |= fresh
        self._choose_sources(to, {SourcePath.of(found) for found in before.values() if not found.birth})
        if before.keys() <= self.sources.keys() and not self.refusals.keys() & fresh:
            return 0
        return self._mark_gone(to, fresh, gone_sources.held_sources(to.house))

    def is_current(self, memos: Memos) -> bool:
        """Return whether every store is as it was last seen. The house is not asked."""
        return _contents(self._scan(planned_stores(self.settings), memos)) == _contents(self.listings)

    def newest(self, count: int) -> list[Found]:
        return heapq.nlargest(count, self.sources.values(), key=lambda found: found.modified)

    def likely_to_change(self) -> set[Path]:
        """List the paths whose modification time shows new work, the most recently used only.

        They are the newest sessions' files, the folders that gain new sessions, and the missing stores.
        """
        paths = {listing.root for listing in self.listings.values() if not listing.exists}
        for found in self.newest(RECENT_SOURCES):
            first = found.source.streams[0]
            paths.add(first.path)
            if not isinstance(first, File):
                paths.add(first.path.with_name(f"{first.path.name}-wal"))
                continue
            # An editor keeps other things directly in its root, unless its sessions are there.
            paths.add(first.path.parent)
            paths.update(folder for folder in first.path.parents if found.root in folder.parents)
        return paths

    def problems(self) -> list[Problem]:
        listed = (problem for listing in self.listings.values() for problem in listing.problems)
        return [*self.refusals.values(), *listed, *self._empty_named_roots()]

    def _empty_named_roots(self) -> Iterator[Problem]:
        """A folder that the user named and that holds no session is probably not the one that was meant."""
        machine = machine_of(self.settings)
        for (name, root), listing in self.listings.items():
            is_empty = not (listing.found or listing.problems or (name, root) in self.refusals)
            if is_empty and root in machine.named_roots.get(name, ()):
                usual = editor(name).roots(machine)
                remedy = f"Check {PREFIX}{roots_setting(name)}."
                remedy += f" It takes folders at the level of {usual[0]}." if usual else ""
                yield Problem(name, str(root), "empty", "No session was found.", remedy)

    def _scan(self, stores: Iterable[StoreId], memos: Memos) -> dict[StoreId, Listing]:
        machine = machine_of(self.settings)
        home = self.settings.home
        return {(name, root): scan(editor(name), root, machine, memos, home) for name, root in stores}

    def _choose_sources(self, to: Destination, settled: set[SourcePath]) -> None:
        listed = (found for listing in self.listings.values() for found in listing.found)
        Namesakes(to.house, self.masker, to.checkpoints.memos, to.blocks.current).tell_apart(listed, settled)
        self.sources = best_copies(self.listings.values())
        to.checkpoints.save_memos()

    def _mark_gone(
        self, to: Destination, listings: dict[StoreId, Listing], held: list[gone_sources.ShippedSource]
    ) -> int:
        count = 0
        for store, listing in listings.items():
            self.refusals.pop(store, None)
            gone = gone_sources.vanished(listing, held, self.sources)
            if isinstance(gone, Problem):
                self.refusals[store] = gone
            elif gone:
                gone_sources.mark_gone(to.house, gone)
                to.checkpoints.drop(entry.key for entry in gone)
                count += len(gone)
        return count


def _contents(listings: dict[StoreId, Listing]) -> dict[StoreId, object]:
    """Reduce listings to a value that changes when anything in their stores has changed."""
    return {
        store: (listing.problems, [(found.source.id, found.signature) for found in listing.found])
        for store, listing in listings.items()
    }
