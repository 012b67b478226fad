"""Knowing text that the house holds already, although it was masked by other rules.

The rules change with each release and with the user's patterns. If that counted as a change of the source,
old sessions would gain an epoch and be archived again. So what is held stays, until `redact` or `rederive`.
"""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import IO

from xxhash import xxh3_128_hexdigest

from memhouse_engine.base.grouping import groups
from memhouse_engine.editors.kit.transcript import Part, Usage
from memhouse_engine.errors import Damaged
from memhouse_engine.house import archive, schema
from memhouse_engine.house.archive import Entry
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow
from memhouse_engine.ingest import blocks, stored
from memhouse_engine.secrets.encodings import unescaped
from memhouse_engine.secrets.eraser import Eraser
from memhouse_engine.secrets.finder import Finder
from memhouse_engine.secrets.heuristics import Texture, texture
from memhouse_engine.secrets.redactions import KIND as REDACTED
from memhouse_engine.secrets.rule import MARK, MASK, compiled, mask_for

_MARK = MARK.encode()
_HAS_MASK = f"position(text, '{MARK}') > 0"
_ELLIPSIS = "…"
_WORD_BREAK = compiled(r'[\s"]|\\[nrt]')
_JUDGED_BYTES = 200
_CONTEXT_BYTES = 500
_ONE_SECRET = compiled(r"(?:\[masked:private-key\].{0,40}?)*\[masked:[a-z0-9-]+\]")


def alike(one: bytes, other: bytes, eraser: Eraser | None = None) -> bool:
    """Say whether two texts differ only in what is masked. With an `eraser`, only a secret can be."""
    if one == other:
        return True
    lines = one.split(b"\n")
    others = other.split(b"\n")
    return len(lines) == len(others) and all(
        line == twin or _covers(line, twin, eraser) or _covers(twin, line, eraser)
        for line, twin in zip(lines, others, strict=True)
    )


def _covers(masked: bytes, text: bytes, eraser: Eraser | None) -> bool:
    """Say whether masking secrets in `text` gives `masked`."""
    spans = _hidden_spans(masked, text)
    hidden = zip(MASK.findall(masked), spans, strict=True)
    return bool(spans) and all(_stands_for(mask, text, *span, eraser) for mask, span in hidden)


def _hidden_spans(masked: bytes, text: bytes) -> list[tuple[int, int]]:
    """Find the stretch of `text` that each mask stands for. There is none if the two differ elsewhere."""
    pieces = MASK.split(masked)
    if not (text.startswith(pieces[0]) and text.endswith(pieces[-1])):
        return []
    spans = []
    at = len(pieces[0])
    for index, piece in enumerate(pieces[1:], 2):
        own_mask = MASK.match(text, at)
        earliest = own_mask.end() if own_mask else at + 1
        found = len(text) - len(piece) if index == len(pieces) else text.find(piece, earliest)
        if found < earliest:
            return []
        spans.append((at, found))
        at = found + len(piece)
    return spans


def _stands_for(mask: bytes, text: bytes, start: int, end: int, eraser: Eraser | None) -> bool:
    """Say whether a mask can stand for this stretch. Any other words in its place are an edit."""
    value = text[start:end]
    is_one_word = not _WORD_BREAK.search(value)
    if _MARK in value:
        return is_one_word
    is_redaction = mask == mask_for(REDACTED)  # It stands for the text only until it is undone.
    is_random = is_one_word and texture(unescaped(value[:_JUDGED_BYTES])) is Texture.RANDOM
    if eraser is None or (is_random and not is_redaction):
        return True
    finder = eraser if is_redaction else eraser.finder
    offset = max(start - _CONTEXT_BYTES, 0)
    return any(
        secret.start <= start - offset < secret.end and (is_one_word or end - offset <= secret.end)
        for secret in finder.find(text[offset : end + _CONTEXT_BYTES])
    )


def _eraser(house: House) -> Eraser:
    return Eraser(blocks.in_home(house.settings.home).redactions, Finder.of(house.settings))


def masked_later(house: House, rows: Iterable[SessionRow]) -> dict[str, dict[str, str]]:
    """Find, by source, the values that a rederive masked and the archive still has, with their kinds.

    The rule that masked one may be gone, or be another host's. But the epoch that it ended has the value.
    """
    values: dict[str, dict[str, str]] = defaultdict(dict)
    parts = f"SELECT seq, text FROM {house.table(schema.PARTS)} WHERE segment IN {{segments:Array(UInt64)}}"
    sql = (
        f"SELECT masked.text, other.text FROM ({parts}) AS other JOIN ({parts} AND {_HAS_MASK}) AS masked"
        " USING seq WHERE masked.text != other.text"
    )
    for row in with_masks(house, [row for row in rows if len(row.segments) > 1]):
        for masked, other in stored.rows(house, tuple[str, str], sql, {"segments": row.segments}):
            values[row.source].update(_hidden_values(masked.encode(), other.encode()))
    return values


def with_masks(house: House, rows: list[SessionRow]) -> list[SessionRow]:
    """Keep the sessions that have a mask in any part."""
    sql = (
        f"SELECT DISTINCT segment FROM {house.table(schema.PARTS)}"
        f" WHERE segment IN {{segments:Array(UInt64)}} AND {_HAS_MASK}"
    )
    masked: set[int] = set()
    for segments in groups(segment for row in rows for segment in row.segments):
        masked.update(house.client.column(int, sql, {"segments": segments}))
    return [row for row in rows if masked.intersection(row.segments)]


def _hidden_values(masked: bytes, text: bytes) -> Iterator[tuple[str, str]]:
    for line, plain in zip(masked.split(b"\n"), text.split(b"\n"), strict=False):
        for mask, (start, end) in zip(MASK.findall(line), _hidden_spans(line, plain), strict=False):
            if _MARK not in plain[start:end]:
                yield plain[start:end].decode(errors="replace"), mask[len(_MARK) : -1].decode()


def holds_part(house: House, segment: int, part: Part) -> bool:
    """Say whether the segment has this part under other masks."""
    sql = (
        "SELECT role, kind, tool, call_seq, is_error, copied,"
        f" if(ts_estimated, 0, toUnixTimestamp64Milli(ts)), text FROM {house.table(schema.PARTS)} FINAL"
        " WHERE segment = {segment:UInt64} AND seq = {seq:UInt32}"
    )
    held = house.client.rows(
        tuple[str, str, str, int, bool, bool, int, str], sql, {"segment": segment, "seq": part.seq}
    )
    facts = [part.role, part.kind, part.tool, part.call_seq, part.is_error, part.copied, part.ts or 0]
    new = part.text.encode(errors="replace")
    return any(
        held_facts == facts and alike(text.encode(), new, _eraser(house)) for *held_facts, text in held
    )


def holds_usage(house: House, segment: int, usage: Usage) -> bool:
    """Say whether the segment has this response under another id, as when a reader makes ids from text."""
    sql = (
        "SELECT model, input, output, cache_read, cache_write_5m, cache_write_1h, copied"
        f" FROM {house.table(schema.USAGE)} FINAL WHERE segment = {{segment:UInt64}} AND seq = {{seq:UInt32}}"
    )
    caches = (usage.cache_read, usage.cache_write_5m, usage.cache_write_1h)
    facts = (usage.model, usage.input, usage.output, *caches, usage.copied)
    return facts in house.client.rows(tuple[object, ...], sql, {"segment": segment, "seq": usage.seq})


def kept_title(house: House, held: str, new: str) -> str:
    """Choose the held title if the new one is the same under other masks."""
    if MARK not in held + new:
        return new
    eraser = _eraser(house)
    if alike(held.encode(), new.encode(errors="replace"), eraser):
        return held
    if not (held.endswith(_ELLIPSIS) or new.endswith(_ELLIPSIS)):
        return new
    # A mask moves the place at which a long title is cut, so only what precedes the first can be compared.
    first_mask = min((title.index(MARK) for title in (held, new) if MARK in title), default=0)
    if not first_mask or held[:first_mask] != new[:first_mask]:
        return new
    words = [title[first_mask:].removesuffix(_ELLIPSIS).partition(" ")[0] for title in (held, new)]
    held_start, new_start = (f"{held[:first_mask]}{word}".encode(errors="replace") for word in words)
    return held if alike(held_start, new_start, eraser) else new


def skip_archived(house: House, source: str, earlier: Entry, entry: Entry, data: IO[bytes]) -> bool:
    """Move `data` past what `earlier` holds of it under other masks, and say whether that is so.

    If it is, `entry.masked` is left counting only the rest. If not, `data` is back at its start.
    """
    if not (earlier.units and (earlier.masked or entry.masked)):
        return False
    is_same = all(xxh3_128_hexdigest(data.read(size)) == digest for digest, size in earlier.units)
    data.seek(0)
    if is_same:
        return False
    try:
        eraser = _eraser(house)
        held_lines = _lines(archive.read_entry(house, source, earlier))
        is_held = all(alike(line, data.readline(), eraser) for line in held_lines)
    except Damaged:
        is_held = False
    if not is_held:
        data.seek(0)
        return False
    rest = data.tell()
    entry.masked = sum(len(_ONE_SECRET.findall(line)) for line in data)
    data.seek(rest)
    return True


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    pending: list[bytes] = []
    for chunk in chunks:
        for line in io.BytesIO(chunk):
            pending.append(line)
            if line.endswith(b"\n"):
                yield b"".join(pending)
                pending.clear()
    if pending:
        yield b"".join(pending)
