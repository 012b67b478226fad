"""What the reader made of one source, kept in its checkpoint."""

from dataclasses import dataclass
from typing import Literal

import msgspec

from memhouse_engine.base.text import one_line
from memhouse_engine.editors.kit.capture import Progress
from memhouse_engine.house.archive import Archived
from memhouse_engine.ingest.intake import Intake
from memhouse_engine.ship import sniffing

Content = Literal["prompts", "usage", "edits"]

MIN_STALLS = 3
"""Changes in a row that give nothing, from which a store counts as not understood."""
ECHO_SECONDS = 600
"""For this long, a reply that the reader passes over may be an editor's copy of one that it has read."""


class Tally(msgspec.Struct, omit_defaults=True):
    version: str = ""
    """The editor's version that began the session, if it records that."""
    started: int = 0
    content: dict[Content, bool] = {}
    """For each thing that the session must have had, whether it was derived."""
    unread_records: int = 0
    derived_at: float = 0
    """The source's modification time when it last gave something new."""
    stalls: list[float] = []
    """Its modification times at the latest changes since, which held a conversation and gave nothing."""
    stalled_version: str = ""


@dataclass
class Reading:
    """One pass over a source."""

    id: str
    modified: float
    progress: Progress
    added: bytes
    """The end of what the source has gained since it was last archived."""
    gave_parts: bool
    """Usage does not count: a reader may still find that in messages whose words it cannot."""


def added_bytes(intake: Intake, now: Archived, before: Archived | None) -> bytes:
    """Give the end of each stream, as far as it has grown."""
    sizes = {entry.name: entry.size for entry in before.manifest.entries} if before else {}
    tails = []
    for entry in now.manifest.entries:
        growth = min(entry.size - sizes.get(entry.name, 0), sniffing.SAMPLE_BYTES)
        if growth > 0 and not entry.companion:
            tails.append(intake.tail(entry.name, growth))
    return b"\n".join(tails)


def tallied(reading: Reading, last: Tally | None) -> Tally:
    progress = reading.progress
    unread = sum(each.count for each in progress.skipped if each.kind in ("unknown", "malformed"))
    tally = Tally(unread_records=unread)
    own = progress.sessions.get(reading.id)
    if own and own.parts:
        tally.version = one_line(own.version, 40)
        tally.started = own.started or int(reading.modified * 1000)
        tally.content = {} if own.parent else _content(reading, has_unread_records=unread > 0)
    if reading.gave_parts or (tally.started and not last):
        tally.derived_at = reading.modified
        return tally
    last = last or Tally()
    tally.derived_at = last.derived_at
    tally.stalls = last.stalls
    tally.stalled_version = last.stalled_version
    if _is_stall(reading, last, has_unread_records=unread > last.unread_records):
        tally.stalls = [*last.stalls, reading.modified][-MIN_STALLS:]
        tally.stalled_version = sniffing.version_in(reading.added)
    return tally


def _content(reading: Reading, *, has_unread_records: bool) -> dict[Content, bool]:
    own = reading.progress.sessions[reading.id]
    family = reading.progress.sessions.values()
    content: dict[Content, bool] = {}
    is_answered = bool(own.opening or own.calls)
    if is_answered:
        content["prompts"] = own.turns > 0
    has_only_prompts = own.parts == own.turns
    if is_answered or (has_only_prompts and (has_unread_records or sniffing.has_reply(reading.added))):
        content["usage"] = any(facts.has_tokens for facts in family)
    if any(facts.has_edits or facts.has_undecoded_edits for facts in family):
        content["edits"] = any(facts.has_edits for facts in family)
    return content


def _is_stall(reading: Reading, last: Tally, *, has_unread_records: bool) -> bool:
    """Editors also write when nothing is said, as on opening a session, so the new bytes must show speech."""
    has_reply = sniffing.has_reply(reading.added)
    if has_unread_records:
        return has_reply or sniffing.has_prose(reading.added)
    is_echo = last.derived_at and reading.modified - max([last.derived_at, *last.stalls]) < ECHO_SECONDS
    return has_reply and not is_echo
