"""Rebuilding sessions from the archive with today's readers and masks, whichever host shipped them."""

from collections.abc import Collection

from memhouse_engine import imports
from memhouse_engine.base.roles import pass_role
from memhouse_engine.editors import REGISTRY, canonical, editor
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.imports.readers import archived_reader
from memhouse_engine.ingest.rederivation import (
    OnProgress,
    Rederivation,
    Report,
    archived_sources,
)
from memhouse_engine.upkeep.erase import redact


def rederive(house: House, only: str = "", on_progress: OnProgress = lambda *_: None) -> Report:
    """`only` names an editor. What a derive replaces stays as an earlier epoch, and the archive is kept."""
    with pass_role(house.settings.home).hold(wait=-1, doing="a rederive"):
        sources = _of_editor(only, archived_sources(house))
        report = Rederivation(house, archived_reader, mend=False).run(sources, on_progress)
    redact.reapply(house)  # A reader may have joined a redacted text together from pieces.
    house.record("rederive", editor=only, sessions=report.sessions)
    return report


def rebuild(house: House, sources: Collection[str], on_progress: OnProgress = lambda *_: None) -> Report:
    """Write back, from the archive, whatever rows of these sources the house has lost."""
    with pass_role(house.settings.home).hold(wait=-1, doing="a repair"):
        report = Rederivation(house, archived_reader, mend=True).run(set(sources), on_progress)
    redact.reapply(house)
    return report


def _of_editor(name: str, sources: set[str]) -> set[str]:
    """An import may be of an editor that has no store to read, and so is not in the registry."""
    chosen = {source for source in sources if not name or source.startswith(f"{canonical(name)}:")}
    if name and not chosen:
        editor(name)  # Refuses a name that is mistyped.
    return chosen


def outdated_sessions(house: House) -> dict[str, int]:
    """By editor, how many of the member's sessions `rederive` would read with a newer reader."""
    sql = (
        "SELECT editor, imported_as, oldest, count() FROM"
        " (SELECT editor, if(batch = '', '', root) AS imported_as, min(reader) AS oldest"
        f" FROM {house.table(schema.SESSIONS)} FINAL GROUP BY editor, imported_as, family)"
        " GROUP BY editor, imported_as, oldest ORDER BY editor"
    )
    counts: dict[str, int] = {}
    for name, format, revision, sessions in house.client.rows(tuple[str, str, int, int], sql):
        known = format in imports.FORMATS if format else name in REGISTRY
        if known and revision < (imports.reader(format) if format else editor(name)).revision:
            counts[name] = counts.get(name, 0) + sessions
    return counts
