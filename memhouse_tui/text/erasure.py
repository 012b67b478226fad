"""What the app and the commands say before and after forgetting or redacting."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from memhouse_engine.base.text import plural

if TYPE_CHECKING:
    from memhouse_engine.upkeep.erase.forget import Erased, Erasure
    from memhouse_engine.upkeep.erase.redact import Counts
    from memhouse_engine.upkeep.erase.scan import Finding


def forget_question(erasure: "Erasure") -> str:
    count = len(erasure.sessions)
    return "Forget this session?" if count == 1 else f"Forget these {count:,} sessions?"


def also_removed(erasure: "Erasure") -> Iterator[str]:
    if past := len(erasure.quoting.past):
        yield f"Past queries that quote it go too: {past}."
    if saved := erasure.quoting.saved:
        yield f"So do these saved searches: {', '.join(sorted(saved))}."


def forgotten(erased: "Erased") -> str:
    rows = plural(sum(erased.rows.values()), "row")
    return f"Erased {plural(erased.sessions, 'session')}, {rows}, and checked that none is left."


def extent(counts: "Counts") -> str:
    return f"{plural(counts.parts, 'part')} of {plural(counts.sessions, 'session')}"


def redacted(counts: "Counts") -> str:
    if not (counts.sessions or counts.rows):
        return "The text is not in the house, so nothing was erased."
    return f"Redacted {extent(counts)}, and checked that nothing is left."


def place(finding: "Finding") -> str:
    if finding.seq is None:
        return finding.place
    return f"part {finding.seq}" if finding.place == "message" else f"part {finding.seq}, earlier version"
