"""A session as reads know it, and the family that it forms with its subagents."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import msgspec

from memhouse_engine.base.text import one_line
from memhouse_engine.house.segments import live_ends

Key = tuple[str, str]
"""A session's owner and ref."""


class Session(msgspec.Struct, gc=False):
    """One copy of a session. All of its text is untrusted: `clean` it before showing it."""

    owner: str
    ref: str
    family: str
    """The ref of the top-level session, which is its own unless it is a subagent."""
    editor: str
    native_id: str
    parent: str
    forked_from: str
    title: str
    """The one that the member gave it, if any, and otherwise the editor's."""
    project: str
    folder: str
    repo: str
    branch: str
    host: str
    origin: str
    batch: str
    source: str
    started: datetime
    ended: datetime
    ts_estimated: bool
    turns: int
    parts: int
    models: list[str]
    tools: list[str]
    masked: int
    gone: bool
    segments: list[int]
    part_ends: list[int]
    repository: str = ""
    """The identity of the repository in which it began. See `base.repositories`."""
    responses: int = 0
    ancestors: tuple[str, ...] = ()
    """The refs of the sessions whose history it repeats, sorted. See `ingest.lineage`."""
    malformed: bool = False
    """It is a teammate's row that no shipper would write, so the catalog leaves it out."""
    starred: bool = False
    hidden: bool = False
    tags: tuple[str, ...] = ()
    notes: str = ""
    """What else of the member's marks is searched: every note, and the title that a new one replaced."""

    @property
    def key(self) -> Key:
        return self.owner, self.ref

    @property
    def conversation(self) -> Key:
        """What it has in common with its family, and with the sessions that carry on the same history.

        An agent may copy a history under a new id and not say so. Then each copy is its own ancestor.
        """
        return self.owner, self.ancestors[0] if self.family in self.ancestors else self.family

    @property
    def name(self) -> str:
        return one_line(self.title) or "(untitled)"

    @property
    def live(self) -> dict[int, int]:
        """The segments that hold its current parts, each with the `seq` at which it stops counting."""
        return live_ends(self)

    def segment_of(self, seq: int) -> int:
        return next((segment for segment, end in self.live.items() if seq < end), 0)


class Span(NamedTuple):
    """The parts of a session that lie in one segment, before the `seq` given by `end`."""

    session: Session
    segment: int
    end: int


@dataclass
class Family:
    """A top-level session and its subagents: one row in every list."""

    head: Session
    members: list[Session]
    """In the order in which they ended."""
    ended: datetime

    @cached_property
    def segments(self) -> list[Span]:
        """Each member's live segments."""
        return [Span(member, *live) for member in self.members for live in member.live.items()]
