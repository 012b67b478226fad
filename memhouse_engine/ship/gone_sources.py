"""Marking sessions whose source is gone. They stay in the house; the mark only changes how to resume them."""

import shlex
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path, PurePath

import msgspec

from memhouse_engine.base.files import real_path
from memhouse_engine.base.grouping import groups
from memhouse_engine.base.problems import Problem
from memhouse_engine.base.text import plural
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import session_rows
from memhouse_engine.ingest.sink import Sink
from memhouse_engine.ship.stores import Listing, source_key


class ShippedSource(msgspec.Struct, gc=False):
    """A source that this host shipped and has not marked gone."""

    source: str
    editor: str
    native_id: str
    birth: str
    root: str
    path: str

    @property
    def key(self) -> str:
        return source_key(self.editor, self.native_id, self.birth)

    def path_under(self, root: Path) -> PurePath:
        """Return its path as a listing of `root` would, which may reach the same store by another link."""
        path = PurePath(self.path)
        return root / path.relative_to(self.root) if path.is_relative_to(self.root) else path


def held_sources(house: House) -> list[ShippedSource]:
    sql = (
        f"SELECT {', '.join(ShippedSource.__struct_fields__)} FROM {house.table(schema.SESSIONS)} FINAL"
        " WHERE host = {host:String} AND batch = '' AND ref = source AND NOT gone"
    )
    return house.client.rows(ShippedSource, sql, {"host": house.settings.host})


def held_from(listing: Listing, held: Iterable[ShippedSource]) -> list[ShippedSource]:
    """Pick those that were shipped from a listing's store."""
    real = cache(real_path)
    root = str(listing.root)
    return [entry for entry in held if entry.editor == listing.editor and real(entry.root) == real(root)]


def vanished(
    listing: Listing, held: Iterable[ShippedSource], present: Collection[str]
) -> list[ShippedSource] | Problem:
    """List the sources that are gone from a store, or the reason not to believe that all of them are."""
    ours = held_from(listing, held)
    doubts = [Path(p.path) for p in listing.problems if p.failed or p.kind in ("busy", "vanished")]
    doubts += [path.parent for path in doubts if path.suffix]  # A bad file may be an index of its neighbours.
    missing = [
        entry
        for entry in ours
        if entry.key not in present and not any(map(entry.path_under(listing.root).is_relative_to, doubts))
    ]
    if not missing or len(missing) < len(ours):
        return missing
    state = "lists none" if listing.exists else "is missing, with all"
    store = shlex.quote(f"{listing.editor}:{listing.root}")
    return Problem(
        listing.editor,
        str(listing.root),
        "vanished",
        f"This store {state} of the {plural(len(ours), 'session')} shipped from it; none was marked gone.",
        f"If that is right: memhouse-tui doctor --confirm-empty-store {store}",
        len(ours),
        failed=True,
    )


def mark_gone(house: House, sources: list[ShippedSource]) -> None:
    sink = Sink(house)
    where = "source IN {refs:Array(String)} AND host = {host:String} AND batch = ''"
    for refs in groups(entry.source for entry in sources):
        for row in session_rows(house, where, {"refs": refs, "host": house.settings.host}):
            row.gone = True
            sink.add_session(row)
    sink.flush()
