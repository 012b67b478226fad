"""What the user is told of the lines that a reader skipped."""

from memhouse_engine.base.problems import Problem
from memhouse_engine.editors.kit.capture import Skipped
from memhouse_engine.editors.kit.source import Source

_REMEDIES = {
    "unknown": "They are in the archive; `memhouse-tui rederive` reads them once a newer version can.",
    "malformed": "They are in the archive, and the rest of the file was shipped.",
    "too_large": "The rest of the file was shipped.",
}


def skip_problem(editor: str, source: Source, skipped: Skipped, *, empty: bool) -> Problem:
    """`empty` says that the source gave no session at all."""
    path = next((stream.path for stream in source.streams if stream.name == skipped.stream), source.path)
    failed = empty and skipped.kind == "malformed"
    if failed:
        remedy = "No session could be read from it. Its bytes are in the archive."
    else:
        remedy = _REMEDIES.get(skipped.kind, "")
    return Problem(
        editor, str(path), skipped.kind, skipped.reason, remedy, skipped.count, skipped.line, failed
    )
