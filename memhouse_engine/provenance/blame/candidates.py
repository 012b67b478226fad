"""Asking the house for the edits that may have written some lines, in one look-up of its index."""

import posixpath
from collections.abc import Collection, Iterable
from datetime import datetime

from xxhash import xxh64_intdigest

from memhouse_engine.house.rows import to_millis
from memhouse_engine.provenance.blame.line_matcher import weight_of
from memhouse_engine.provenance.blame.repository import Repository
from memhouse_engine.provenance.selection import Selection
from memhouse_engine.query.changes.records import Edit, holds_any

_FEW_LINES = 12
_EDITS_FOR_FEW = 30
_EDITS_FOR_MANY = 1000
"""How many of a file's latest edits are read: of those that have the same lines, and of the others."""
_MAX_LINES = 1000
_MIN_WEIGHT = 16
"""Of a line that is looked for in other files."""


def candidate_edits(
    selection: Selection,
    repository: Repository,
    paths: Collection[str],
    lines: Collection[str],
    until: datetime | None,
    *,
    moved: Collection[str] | None = None,
) -> list[Edit]:
    """The edits to these paths, and those to other files that have one of the `moved` lines, or of `lines`.

    A line that was reformatted is not in the index, so its edit is found as a neighbour's or as a late one.
    """
    names = list(map(posixpath.basename, paths))
    telling = [line for line in (lines if moved is None else moved) if weight_of(line) >= _MIN_WEIGHT]
    at_path = holds_any("path", paths, any_case=True)
    where = (
        f"{_has_any([*names, *_sample(telling)])} AND applied AND NOT {repository.foreign_edit()}"
        f" AND ({at_path} OR {_has_any(_sample(telling))})"
    )
    if until:
        where += f" AND toUnixTimestamp64Milli(ts) <= {to_millis(until)}"
    is_few = len(lines) <= _FEW_LINES
    kinds = [_has_any([line]) for line in lines] if is_few else [_has_any(_sample(lines))]
    alike = ", ".join([f"if({at_path}, basename(path), '')", "kind = 'rename'", *kinds])
    limit = _EDITS_FOR_FEW if is_few else _EDITS_FOR_MANY
    return selection.edits(where, f"ORDER BY ts DESC LIMIT {limit} BY {alike}")


def _sample(lines: Collection[str]) -> list[str]:
    distinct = list(dict.fromkeys(lines))
    return distinct[:: len(distinct) // _MAX_LINES + 1]


def _has_any(texts: Iterable[str]) -> str:
    """SQL for whether an edit's file name, or a changed line, is one of these. See `schema.CHANGES`."""
    data = (text.replace(" ", "").replace("\t", "").encode(errors="replace") for text in texts)
    hashes = " ".join(map(str, sorted(set(map(xxh64_intdigest, data)))))
    return f"hasAnyTokens(hashes, '{hashes or 'none'}')"
