"""Finding the values that one side of a merge has masked since the other took its copy.

A value may show itself to be a secret only later in its session. Its host then masks the earlier mentions,
and records no erasure. What the later bytes hide of the earlier ones tells which values those were.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from memhouse_engine.base.compression import zstd
from memhouse_engine.continuity.transcript_merge import lines_of
from memhouse_engine.house import archive, schema
from memhouse_engine.house.archive import Archived, Entry
from memhouse_engine.house.house import House
from memhouse_engine.secrets.encodings import unescaped
from memhouse_engine.secrets.known import KnownSecrets, is_distinctive
from memhouse_engine.secrets.rule import MARK, MASK
from memhouse_engine.sync.merge import histories
from memhouse_engine.sync.merge.source import Source, UnitKey, UnitRow, generations, read


class _Change(NamedTuple):
    """Two versions of an entry. The later has more masks, and was not just appended to."""

    copy: histories.CopyKey
    earlier: Entry
    later: Entry


def find(house: House, source: Source, reaches: Callable[[str], bool]) -> dict[str, KnownSecrets]:
    """Find the values by family, in the families that the source `reaches`."""
    arriving = histories.by_copy(generations(source))
    held = histories.held_generations(house, {key[0] for key in arriving})
    changes = [change for key in arriving for change in _changes(key, held[key], arriving[key])]
    rows = histories.held_rows(house, {change.copy[0] for change in changes})
    units = _units(source, changes)

    def lines(name: str, entry: Entry) -> Iterator[bytes]:
        if all((name, unit.hash) in units for unit in entry.units):
            return lines_of(zstd.decompress(units[name, unit.hash]) for unit in entry.units)
        return lines_of(archive.read_entry(house, name, entry))

    found: dict[str, dict[str, str]] = defaultdict(dict)
    for copy, earlier, later in changes:
        name = copy[0]
        family = next((row.family for row in rows[copy]), name)
        if not reaches(family):
            continue
        with suppress(archive.UnitLost, zstd.ZstdError):  # `doctor` reports it.
            for line, masked in zip(lines(name, earlier), lines(name, later), strict=False):
                found[family].update(_hidden(line, masked) if line != masked else ())
    return {family: KnownSecrets.of(values) for family, values in found.items() if values}


def _changes(copy: histories.CopyKey, held: list[Archived], arriving: list[Archived]) -> Iterator[_Change]:
    """Compare the two sides' neighbours in time, and each side's newest with all that follow it."""
    new = [each for each in arriving if each not in held]
    if not (held and new):
        return
    history = sorted([*held, *new], key=lambda each: each.written)
    pairs = [(one, other) for one, other in pairwise(history) if (one in new) != (other in new)]
    behind = [each for each in history if (each in new) != (history[-1] in new)][-1]
    pairs += [(behind, later) for later in history[history.index(behind) + 2 :]]
    for earlier, later in pairs:
        before = {entry.name: entry for entry in earlier.manifest.entries}
        for entry in later.manifest.entries:
            old = before.get(entry.name)
            if old and entry.masked > old.masked and entry.units[: len(old.units)] != old.units:
                yield _Change(copy, old, entry)


def _units(source: Source, changes: list[_Change]) -> dict[UnitKey, bytes]:
    """Load what the source has of these entries, compressed. A peer's units are in the house already."""
    wanted = {(copy[0], unit.hash) for copy, *entries in changes for entry in entries for unit in entry.units}
    units = read(source, schema.UNITS, UnitRow) if wanted else ()
    return {(unit.source, unit.hash): unit.data for unit in units if (unit.source, unit.hash) in wanted}


def _hidden(line: bytes, masked: bytes) -> Iterator[tuple[str, str]]:
    """Yield what each mask stands for, for as long as the two lines agree in everything else."""
    start, *pieces = MASK.split(masked)
    at = len(start)
    if not line.startswith(start):
        return
    for mask, piece in zip(MASK.findall(masked), pieces, strict=True):
        earliest = at + (len(mask) if line.startswith(mask, at) else 1)
        end = line.find(piece, earliest) if piece else len(line)
        if end < 0:
            return
        value = unescaped(line[at:end])
        if MARK not in value and is_distinctive(value):
            yield value, mask.decode().removeprefix(MARK).removesuffix("]")
        at = end + len(piece)
