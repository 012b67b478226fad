"""Rows as RowBinary, packed by hand because a first ship spends much of its time here."""

import struct
from functools import lru_cache

from xxhash import xxh3_64_intdigest

from memhouse_engine.editors.kit.transcript import Part, Usage
from memhouse_engine.house.folding import folded_text
from memhouse_engine.house.rows import SessionRow, to_millis

_PLACE = struct.Struct("<Iq")
_FLAGS = struct.Struct("<I??")
_RESULT = struct.Struct("<??I")
_U32 = struct.Struct("<I").pack
_U64 = struct.Struct("<Q").pack
_I64 = struct.Struct("<q").pack


def string(value: str | bytes) -> bytes:
    """Pack a String column: its length, seven bits to a byte, and then its bytes."""
    data = value.encode(errors="replace") if isinstance(value, str) else value
    if (size := len(data)) < len(_LENGTHS):
        return _LENGTHS[size] + data
    return _length(size) + data


def _length(size: int) -> bytes:
    prefix = b""
    while size > 0x7F:
        prefix += bytes((size & 0x7F | 0x80,))
        size >>= 7
    return prefix + bytes((size,))


_LENGTHS = [_length(size) for size in range(4096)]


@lru_cache(maxsize=4096)
def _words(*words: str) -> bytes:
    return b"".join(map(string, words))


@lru_cache(maxsize=4096)
def _nullable(count: int | None) -> bytes:
    return b"\1" if count is None else b"\0" + _U64(count)


def segment_prefix(row: SessionRow, index: int = -1) -> bytes:
    """Pack the columns that every row of one of the session's segments starts with, by default the newest."""
    scope = (row.ref, row.family, row.editor, row.host, row.project, row.folder)
    return b"".join(map(string, scope)) + _I64(to_millis(row.started)) + _U64(row.segments[index])


def part_body(part: Part) -> tuple[int, bytes]:
    """Return a digest of a part, and its columns from `role` to `text`.

    The digest leaves out `turn_state`, so that a part that was stored without it does not count as rewritten.
    """
    head = _words(part.role, part.kind, part.tool) + _FLAGS.pack(part.call_seq, part.is_error, part.copied)
    text = string(part.text)
    digest = xxh3_64_intdigest(text, xxh3_64_intdigest(head, part.ts or 0))
    return digest, b"".join((head, _U64(digest), text))


def part_row(prefix: bytes, part: Part, ts: int, body: bytes) -> bytes:
    ts_estimated = b"\0" if part.ts else b"\1"
    folded = b"\0\0" if part.text.isascii() else b"".join(map(string, folded_text(part.text)))
    return b"".join((prefix, _PLACE.pack(part.seq, ts), ts_estimated, body, folded, _words(part.turn_state)))


def call_row(prefix: bytes, part: Part, ts: int) -> bytes:
    """A call and its result are two rows, so that neither has to be rewritten when the other arrives."""
    is_result = part.kind == "tool_result"
    names = _U32(part.call_seq) + string(part.call_id) + _words(part.tool) + string(part.arguments)
    outcome = _RESULT.pack(is_result, part.is_error, len(part.text) if is_result else 0)
    return b"".join((prefix, _PLACE.pack(part.seq, ts), names, outcome))


def usage_body(usage: Usage, row: SessionRow) -> tuple[int, bytes]:
    """Return a digest of a usage row, and its columns from `response` on."""
    response = f"{row.editor}:{usage.response}" if usage.response else f"{row.ref}#{usage.seq}"
    counts = (usage.input, usage.output, usage.cache_read, usage.cache_write_5m, usage.cache_write_1h)
    body = b"".join(
        (
            _U64(xxh3_64_intdigest(response.encode(errors="replace"))),
            _words(usage.model),
            *map(_nullable, counts),
            bytes((usage.copied, usage.estimated)),
        )
    )
    digest = xxh3_64_intdigest(body, usage.ts or 0)
    return digest, body + _U64(digest) + _U64(usage.uncounted_output)


def usage_row(prefix: bytes, usage: Usage, ts: int, body: bytes) -> bytes:
    return prefix + _PLACE.pack(usage.seq, ts) + body
