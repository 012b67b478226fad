"""Mending a damaged house: set bad data parts aside, then rebuild from the archive, peers and editors' files.

It only ever adds rows, and its notes are removed last, so one that was killed is finished by the next.
"""

from collections.abc import Callable, Collection

import msgspec

from memhouse_engine.base.roles import pass_role
from memhouse_engine.base.text import one_line, plural
from memhouse_engine.bundled import data_parts
from memhouse_engine.bundled.data_parts import DataPart
from memhouse_engine.bundled.launch import BundledHouse
from memhouse_engine.errors import Damaged
from memhouse_engine.house import damage, deletion, schema
from memhouse_engine.house.house import DAMAGED, House
from memhouse_engine.house.rows import session_rows
from memhouse_engine.ingest import blocks
from memhouse_engine.ingest.activity import rebuild as activity
from memhouse_engine.ingest.blocks import FORGOTTEN
from memhouse_engine.ship import shipper
from memhouse_engine.status.damage import Damage, find_damage
from memhouse_engine.sync import machines
from memhouse_engine.teams.backend import backend_of
from memhouse_engine.upkeep import earlier_versions
from memhouse_engine.upkeep.rederive import rebuild

OnProgress = Callable[[int, int, str], object]

_UNCOUNTED = {schema.SESSIONS.suffix, schema.CALLS.suffix}
"""Nothing says which rows of these tables are missing, so every source is rebuilt."""
_ACTIVITY = {table.suffix for table in schema.ACTIVITY}
_LISTS = {schema.SESSIONS.suffix, schema.SOURCES.suffix}
_REBUILT = {table.suffix for table in (*damage.COUNTED.values(), schema.SOURCES, schema.UNITS)} | _UNCOUNTED


class Loss(msgspec.Struct):
    """Something that neither the archive nor this machine's files could bring back."""

    name: str
    """A session's ref, or a table's suffix."""
    title: str
    what: str
    host: str = ""
    """Another machine, whose files may still have it."""

    def __str__(self) -> str:
        title = f" ({one_line(self.title, 60)})" if self.title else ""
        return f"{self.name}{title}: {self.what}"


class Repaired(msgspec.Struct):
    set_aside: list[str] = []
    """Where the damaged data parts are now."""
    from_archive: int = 0
    """The sessions that are whole again."""
    from_peers: int = 0
    """The sources that another machine made whole."""
    peers_away: list[str] = []
    """Why some could not be asked."""
    from_files: int = 0
    """The sources that were read again from the editors' files."""
    lost: list[Loss] = []
    other_members: list[str] = []
    """Their tables were damaged too, and each must run a repair."""

    def summary(self) -> str:
        peers = f" {plural(self.from_peers, 'source')} from other machines," if self.from_peers else ""
        return (
            f"Brought back {plural(self.from_archive, 'session')} from the archive,{peers}"
            f" and {plural(self.from_files, 'source')} from the editors' files."
        )


def steps(found: Damage) -> list[str]:
    """Say what a repair of this damage will do."""
    said = []
    if found.parts:
        tables = ", ".join(sorted({part.table for part in found.parts}))
        said.append(
            f"Set aside {plural(len(found.parts), 'damaged data part')} of {tables}. None is deleted."
        )
    said.append("Write back whatever rows are missing, from the archive.")
    said.append("Ask any peers, and read the editors' files again, for whatever the archive lacks.")
    said.append("Name what is gone for good.")
    return said


def has_losses(house: House) -> bool:
    """Check whether an earlier repair gave up on anything, which a backup or another host may have mended."""
    return bool(house.meta(damage.LOST))


def survey(house: House) -> Damage:
    """Look for damage in every byte. Refuse if only someone else can set it aside."""
    found = find_damage(house, deep=True)
    if found.unreadable:
        statements = "; ".join(
            f"ALTER TABLE {table} DETACH PART '{part}'"
            for table, parts in found.unreadable.items()
            for part in parts
        )
        cause = "The house has damaged data parts, which this login cannot set aside."
        raise Damaged(cause, f"{backend_of(house).repair_remedy(statements)} Then run this again.")
    return found


def repair(house: House, found: Damage, on_progress: OnProgress = lambda *_: None) -> Repaired:
    """Fix what `survey` found."""
    done = Repaired()
    admin = None if house.settings.url else BundledHouse(house.settings).admin_client(house.client.timeout)
    with pass_role(house.settings.home).hold(wait=-1, doing="a repair"):
        if admin:
            data_parts.detach(admin, found.parts)
            data_parts.note(house.settings, admin, found.parts)
        house.check()
        tables = set(house.damaged) | set(found.tables)
        blocks.exchange(house)  # The meta table may have lost erasures, which the home has too.
        _rebuild(house, tables, done, on_progress)
        if tables & {*_ACTIVITY, schema.SESSIONS.suffix}:
            _rebuild_activity(house)
        done.lost += _lost_tables(house, tables)
        if admin and schema.SESSIONS.suffix in tables:
            # A session that lost its row is written over its old parts. A search finds both until a merge.
            admin.command(f"OPTIMIZE TABLE {house.table(schema.PARTS)} FINAL")
        if admin:
            done.set_aside = data_parts.mark_dealt_with(admin, house.database)
        house.set_meta({DAMAGED + suffix: "" for suffix in tables})
    house.check()
    done.other_members = _other_members(house, found.parts)
    house.record("repair", tables=sorted(tables), lost=len(done.lost))
    return done


def _rebuild_activity(house: House) -> None:
    """A session that lost its row is written over its old parts, so what they gave must go first."""
    rows = session_rows(house, "1", {})
    for table in schema.ACTIVITY:
        deletion.delete(house, table, ["ref"], {(row.ref,) for row in rows})
    activity.rebuild(house, rows)


def _rebuild(house: House, tables: Collection[str], done: Repaired, on_progress: OnProgress) -> None:
    on_progress(0, 1, "looking for what is missing")
    before = _incomplete_refs(house)
    listed = _listed(house, "ref")
    sources = set(before.values()) | _unlisted_sources(house)
    if _UNCOUNTED.intersection(tables):
        sources.update(house.client.column(str, f"SELECT DISTINCT source FROM {house.table(schema.SOURCES)}"))
    rebuild(house, sources, lambda count, total: on_progress(count, total, "from the archive"))
    if still := _incomplete_refs(house):
        # The pass lock holds back only this machine, and another may have written one of these meanwhile.
        rebuild(house, set(still.values()))
        still = _incomplete_refs(house)
    done.from_archive = len(before.keys() - still.keys()) + len(_listed(house, "ref") - listed)

    if machines.callable_peers(house.settings):
        on_progress(0, 1, "from other machines")
        _mend_from_peers(house, set(still.values()), done)
        still = _incomplete_refs(house)

    on_progress(0, 1, "verifying the archive")
    unarchived = damage.damaged_sources(house)
    unlisted = _unlisted_sources(house)
    wanted = unarchived | unlisted | set(still.values())
    # With both of these tables damaged, a session may have left no trace by which to ask for it.
    untraceable = _LISTS.issubset(tables)
    if wanted or untraceable:
        listed_sources = _listed(house, "source")
        shipper.ship(
            house.settings,
            full=True,
            only=None if untraceable else wanted,
            on_progress=lambda state: on_progress(state.done, state.total, "from the editors' files"),
        )
        still = _incomplete_refs(house)
        unarchived = damage.damaged_sources(house, wanted)
        unlisted = _unlisted_sources(house) & wanted
        mended = wanted - unarchived - unlisted - set(still.values())
        done.from_files = len(mended | (_listed(house, "source") - listed_sources))
    if {schema.PARTS.suffix, schema.SESSIONS.suffix}.intersection(tables):
        on_progress(0, 1, "earlier versions")
        earlier_versions.write_back(house)

    gone = dict.fromkeys(unarchived, "some of its original files; its text is still there")
    gone |= dict.fromkeys(still, "some or all of its text")
    gone |= dict.fromkeys(unlisted - house.meta(FORGOTTEN).keys(), "all of it")
    done.lost = [_loss(house, ref, what) for ref, what in sorted(gone.items())]
    if untraceable:
        done.lost.append(Loss(schema.SESSIONS.suffix, "", "any of the damaged ones whose file is gone too"))
    if notes := dict.fromkeys(house.meta(damage.LOST), "") | gone:
        house.set_meta({damage.LOST + ref: what for ref, what in notes.items()})


def _mend_from_peers(house: House, incomplete: set[str], done: Repaired) -> None:
    """It comes before the editors' files, which lack earlier versions and whatever was deleted."""
    wanted = damage.damaged_sources(house) | _unlisted_sources(house) | incomplete
    listed = _listed(house, "source")
    done.peers_away = machines.mend(house, wanted)
    rebuild(house, wanted)
    still = (
        damage.damaged_sources(house, wanted)
        | _unlisted_sources(house)
        | set(_incomplete_refs(house).values())
    )
    done.from_peers = len((wanted - still) | (_listed(house, "source") - listed))


def _incomplete_refs(house: House) -> dict[str, str]:
    """Map the ref of each incomplete session to its source."""
    return {copy.ref: copy.source for copies in damage.incomplete(house).values() for copy in copies}


def _unlisted_sources(house: House) -> set[str]:
    return {generation.source for generation in damage.unlisted(house)}


def _listed(house: House, column: str) -> set[str]:
    return set(house.client.column(str, f"SELECT DISTINCT {column} FROM {house.table(schema.SESSIONS)}"))


def _loss(house: House, ref: str, what: str) -> Loss:
    copies = session_rows(house, "ref = {ref:String}", {"ref": ref})
    elsewhere = (
        c.host for c in copies if c.origin == "ship" and c.host != house.settings.host and not c.gone
    )
    return Loss(ref, copies[0].title if copies else "", what, next(elsewhere, ""))


def _lost_tables(house: House, suffixes: Collection[str]) -> list[Loss]:
    """Name the damaged tables that hold what exists nowhere else."""
    kept = (table for table in schema.TABLES if table.role == "kept" and table.suffix not in _REBUILT)
    return [Loss(table.suffix, "", "some rows of this table") for table in kept if table.suffix in suffixes]


def _other_members(house: House, parts: Collection[DataPart]) -> list[str]:
    return sorted({part.member for part in parts} - {house.member})
