"""Deriving again, from the archive, the sessions that an older version derived and no pass will read again.

A pass reads a file again when its reader's revision changes. This covers the sessions whose files are gone,
and those that a server's administrator migrated, who could not look up this machine's repositories.
"""

import msgspec
from xxhash import xxh3_64_hexdigest

from memhouse_engine.base.repositories import FOLDER, identity_of, is_known
from memhouse_engine.editors import REGISTRY, editor
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.ingest.derive import Stamp
from memhouse_engine.ingest.rederivation import Rederivation, editor_reader
from memhouse_engine.ship.checkpoints import Checkpoints


def catch_up(house: House, checkpoints: Checkpoints) -> set[str]:
    """Return the families that now read differently. A source that fails is not tried at every sweep."""
    key = f"rederived:{house.id}"
    tried = checkpoints.memos.get(key)
    outdated = _outdated(house)
    sources = set() if tried and tried[1] == _digest(outdated) else set(outdated)
    if tried is None:
        sources |= _unlocated(house)
    rederivation = Rederivation(house, editor_reader, mend=True, on_disk=True)
    if sources:
        rederivation.run(sources)
        outdated = _outdated(house)
    if not tried or tried[1] != _digest(outdated):
        checkpoints.memos[key] = ("", _digest(outdated))
        checkpoints.save_memos()
    return rederivation.changed


def restamp_subagents(house: House) -> set[str]:
    """Derive again each subagent in a source of its own whose parent's stamp changed. Return their families.

    Its file may be unchanged or gone, or may have been read before its parent's in the same pass.
    """
    stamp = f"cityHash64({', '.join(Stamp._fields)}) AS stamp"
    rows = f"FROM {house.table(schema.SESSIONS)} FINAL WHERE host = {{host:String}} AND batch = ''"
    sql = (
        f"SELECT child.source FROM (SELECT ref, {stamp} {rows}) AS above"
        f" JOIN (SELECT source, parent, {stamp} {rows} AND ref = source AND parent != '' AND parts > 0)"
        " AS child ON above.ref = child.parent WHERE above.stamp != child.stamp"
    )
    changed: set[str] = set()
    tried: set[str] = set()
    while stale := set(house.client.column(str, sql, {"host": house.settings.host})) - tried:
        rederivation = Rederivation(house, editor_reader, mend=True)
        rederivation.run(stale)
        changed |= rederivation.changed
        tried |= stale
    return changed


def _outdated(house: House) -> dict[str, int]:
    """Map each outdated source to its reader's revision today.

    Another host's live sources are left to that host, which may not have been upgraded yet.
    """
    rows = (
        f"FROM {house.table(schema.SESSIONS)} FINAL WHERE batch = '' AND (host = {{host:String}} OR gone)"
        " AND parts > 0"
    )
    host = {"host": house.settings.host}
    # A row with no repository was written by an older client's pass, as the house was migrated under it.
    stored = "if(repository = '', 0, reader)"
    oldest = house.client.rows(tuple[str, int], f"SELECT editor, min({stored}) {rows} GROUP BY editor", host)
    sql = f"SELECT DISTINCT source {rows} AND editor = {{editor:String}} AND {stored} < {{today:UInt16}}"
    outdated: dict[str, int] = {}
    for name, revision in oldest:
        if name in REGISTRY and revision < (today := editor(name).revision):
            sources = house.client.column(str, sql, host | {"editor": name, "today": today})
            outdated |= dict.fromkeys(sources, today)
    return outdated


def _unlocated(house: House) -> set[str]:
    """List this host's sources that have no repository, though their folder is in one."""
    sql = (
        f"SELECT repo, groupUniqArray(source) FROM {house.table(schema.SESSIONS)} FINAL"
        " WHERE host = {host:String} AND batch = '' AND startsWith(repository, {prefix:String})"
        " GROUP BY repo"
    )
    params = {"host": house.settings.host, "prefix": FOLDER}
    found = house.client.rows(tuple[str, list[str]], sql, params)
    return {source for folder, sources in found if is_known(identity_of(folder)) for source in sources}


def _digest(outdated: dict[str, int]) -> bytes:
    return msgspec.json.encode(xxh3_64_hexdigest(msgspec.json.encode(sorted(outdated.items()))))
