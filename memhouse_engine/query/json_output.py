"""The JSON that `search`, `recent`, `show` and `export` promise. Fields may be added, and none removed."""

from datetime import datetime
from pathlib import Path

import msgspec

from memhouse_engine.query.search.results import Hit, Results
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.parts import StoredPart
from memhouse_engine.query.sessions.session import Session


class SessionFacts(msgspec.Struct, kw_only=True):
    """What every command says of a session."""

    ref: str
    editor: str
    owner: str
    title: str
    project: str
    folder: str
    branch: str
    host: str
    origin: str
    gone: bool
    starred: bool
    hidden: bool
    tags: tuple[str, ...]


class HitFacts(SessionFacts, kw_only=True):
    ended: datetime
    matches: int
    seq: int | None
    snippet: str
    earlier: bool
    version: int | None
    subagent: str | None
    """The ref of the subagent that `seq` is in, if it is not in the session itself."""
    state: str | None
    """`running` or `waiting`, if it is either now."""
    pending: str | None
    """The call that is running, or the question."""
    conflicts: list[str]
    """The files that another live session has edited too."""


class ListFacts(msgspec.Struct, kw_only=True):
    hits: list[HitFacts]
    total: int
    total_is_exact: bool
    corrections: dict[str, str]
    hints: list[str]
    notices: list[str]


class SessionDetails(SessionFacts, kw_only=True):
    started: datetime
    ended: datetime
    turns: int
    models: list[str]
    parent: str | None
    forked_from: str | None
    subagents: list[str]
    notices: list[str]
    """Why some of it may be missing."""


class PartFacts(msgspec.Struct):
    seq: int
    role: str
    kind: str
    ts: datetime
    ts_estimated: bool
    text: str
    is_error: bool
    tool: str | None


class SecretFacts(msgspec.Struct):
    """Where a likely secret is. `seq` is None for a title."""

    ref: str
    seq: int | None
    kind: str


class ExportFacts(msgspec.Struct, omit_defaults=True):
    """An export has `paths` if it went to files, and otherwise `text`."""

    ref: str
    owner: str
    format: str
    findings: list[SecretFacts]
    paths: list[Path] | None = None
    text: str | None = None


def list_facts(results: Results) -> ListFacts:
    return ListFacts(
        hits=[hit_facts(hit) for hit in results.hits],
        total=results.total,
        total_is_exact=results.total_is_exact,
        corrections=results.corrections,
        hints=results.hints,
        notices=results.notices,
    )


def hit_facts(hit: Hit) -> HitFacts:
    return HitFacts(
        **msgspec.structs.asdict(session_facts(hit.session)),
        ended=hit.ended,
        matches=hit.matches,
        seq=hit.seq,
        snippet=hit.snippet,
        earlier=hit.earlier,
        version=hit.version,
        subagent=None if hit.within is hit.session else hit.within.ref,
        state=hit.live.state if hit.live else None,
        pending=(hit.live.pending or None) if hit.live else None,
        conflicts=hit.live.conflicts if hit.live else [],
    )


def describe(catalog: Catalog, session: Session, notices: list[str] | None = None) -> SessionDetails:
    return SessionDetails(
        **msgspec.structs.asdict(session_facts(session)),
        started=session.started,
        ended=session.ended,
        turns=session.turns,
        models=session.models,
        parent=session.parent or None,
        forked_from=session.forked_from or None,
        subagents=[subagent.ref for subagent in catalog.subagents(session)],
        notices=notices or [],
    )


def session_facts(session: Session) -> SessionFacts:
    return msgspec.convert(session, SessionFacts, from_attributes=True)


def part_json(part: StoredPart) -> PartFacts:
    facts = msgspec.convert(part, PartFacts, from_attributes=True)
    facts.tool = part.tool or None
    return facts
