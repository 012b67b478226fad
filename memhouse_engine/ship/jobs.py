"""What a worker is given for each source, what it finds in the house, and what it hands back."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from memhouse_engine.base.grouping import groups
from memhouse_engine.house import archive
from memhouse_engine.house.archive import Archived
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow, session_rows
from memhouse_engine.ingest.blocks import Block
from memhouse_engine.ship.checkpoints import Bookmark, Checkpoint
from memhouse_engine.ship.stores import Found
from memhouse_engine.ship.tally import Tally


@dataclass
class Job:
    found: Found
    bookmark: Bookmark | None = None
    failures: int = 0
    may_wait: bool = True
    """Whether a subagent whose parent is not in the house yet should be deferred."""
    mend: bool = False
    """Whether to check what the house has of the source, and write again whatever it has lost."""
    kept_since: float = 0
    """The house's retention erases sessions that ended before this time, in epoch seconds."""
    tally: Tally | None = None
    """What the last pass over the source made of it."""


@dataclass
class Outcome:
    key: str
    checkpoint: Checkpoint | None
    """It is None if the source was deferred."""
    bookmark: Bookmark | None = None
    families: set[str] = field(default_factory=set)
    """Those with a new or changed session."""
    masked: int = 0
    to_link: set[str] = field(default_factory=set)
    """The families in which relatives may have something new to take over from each other."""


class Holdings:
    """What the house has of some jobs' sources, by ref, asked for all at once."""

    def __init__(self, house: House, jobs: list[Job], forgotten: Mapping[str, Block]) -> None:
        refs = {job.found.plain_ref for job in jobs}
        refs |= {job.found.suffixed_ref for job in jobs if job.found.birth}
        self.rows: dict[str, list[SessionRow]] = defaultdict(list)
        """Every host's."""
        self.archived: dict[str, Archived] = {}
        """This host's newest generations."""
        shipped = "source IN {refs:Array(String)} AND batch = ''"
        for some in groups(refs):
            params: dict[str, object] = {"refs": some, "host": house.settings.host}
            for row in session_rows(house, shipped, params):
                self.rows[row.source].append(row)
            for generation in archive.generations(house, shipped + " AND host = {host:String}", params):
                self.archived[generation.source] = generation
        mending = any(job.mend for job in jobs)
        self.lost_units = archive.damaged_units(house, self.archived.values()) if mending else {}
        self.forgotten = forgotten

    def ref_for(self, found: Found) -> str:
        """Return a source's plain ref, or one with a suffix if another session goes by its id."""
        if not found.birth:
            return found.plain_ref
        if self.rows[found.suffixed_ref] or found.suffixed_ref in self.forgotten:
            return found.suffixed_ref
        if block := self.forgotten.get(found.plain_ref):
            plain_births = {block.birth or found.source.birth}
        else:
            plain_births = {row.birth for row in self.rows[found.plain_ref]}
        if found.birth in plain_births:
            return found.plain_ref
        return found.suffixed_ref if plain_births or found.is_namesake else found.plain_ref
