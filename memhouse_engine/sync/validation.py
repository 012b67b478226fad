"""Checking what a peer sends, before any of it is stored."""

import re
from datetime import timedelta

import msgspec
from xxhash import xxh3_128_hexdigest

from memhouse_engine.base.compression import zstd
from memhouse_engine.house.archive import Archived
from memhouse_engine.house.marks import Anchor, MarkRow
from memhouse_engine.house.rows import EPOCH
from memhouse_engine.imports.batches import Batch, is_id
from memhouse_engine.ingest.blocks import ERASED_SEARCH, FORGOTTEN, REDACTED, Block, ErasedSearch, MetaRow
from memhouse_engine.secrets.redactions import MAX_LENGTH, WEAK_HASH_DIGITS, Fingerprint
from memhouse_engine.sync.peer import MAX_VERSION, Key

MAX_UNIT_BYTES = 4 << 20
MAX_SOURCE_BYTES = 8 << 30
"""Of one generation, before compression."""
MAX_NAME = 1000

_LATEST = EPOCH + timedelta(microseconds=MAX_VERSION // 1000)
_REF = re.compile(r"[\w.-]+:.+")
_UNIT_HASH = re.compile(r"[0-9a-f]{32}")
_SIEVE = re.compile(r"[a-d]{1,12}")


class Invalid(Exception):
    """One thing from a peer is refused, and the rest goes on."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Invalid(reason)


def is_name(text: str) -> bool:
    return 0 < len(text) <= MAX_NAME and not re.search(r"[\x00-\x1f\x7f-\x9f]", text)


def is_ref(text: str) -> bool:
    return is_name(text) and bool(_REF.fullmatch(text))


def check_copy(key: Key) -> None:
    is_named = is_ref(key.subject) and is_name(key.name) and (not key.batch or is_id(key.batch))
    require(key.kind == "copy" and is_named, "Its ref, host or batch is not a valid name.")


def check_generation(key: Key, generation: Archived) -> None:
    manifest = generation.manifest
    units = [unit for entry in manifest.entries for unit in entry.units]
    is_its_own = (generation.source, generation.host, generation.batch) == key[1:]
    require(is_its_own and key.subject.startswith(f"{manifest.editor}:"), "Its manifest is another source's.")
    # `resume` puts the id on an editor's command line.
    require(is_name(manifest.id) and not manifest.id.startswith("-"), "Its id is not a valid name.")
    require(0 <= generation.written < MAX_VERSION, "Its version is out of range.")
    require(abs(manifest.modified) < MAX_VERSION // 10**6, "Its time is out of range.")
    require(
        all(0 <= entry.masked < 2**24 for entry in manifest.entries), "Its count of masks is out of range."
    )
    are_valid = (_UNIT_HASH.fullmatch(unit.hash) and 0 < unit.size <= MAX_UNIT_BYTES for unit in units)
    require(all(are_valid), "Its manifest lists an impossible unit.")
    require(sum(unit.size for unit in units) <= MAX_SOURCE_BYTES, f"It has over {MAX_SOURCE_BYTES >> 30} GB.")


def expanded(packed: bytes, digest: str, size: int) -> bytes | None:
    """Return a unit's bytes, if it is one frame of just that size and hash. No more than that is expanded."""
    decompressor = zstd.ZstdDecompressor()
    try:
        data = decompressor.decompress(packed, size + 1)
    except zstd.ZstdError:
        return None
    is_whole = decompressor.eof and not decompressor.unused_data and len(data) == size
    return data if is_whole and xxh3_128_hexdigest(data) == digest else None


def check_erasure(row: MetaRow) -> None:
    require(is_name(row.key) and EPOCH < row.written < _LATEST, "Its name or time is not valid.")
    try:
        if row.key.startswith(FORGOTTEN):
            require(is_ref(row.key.removeprefix(FORGOTTEN)), "It names no session.")
            msgspec.json.decode(row.value or '{"family": "", "at": 0}', type=Block)
        elif row.key.startswith(REDACTED) and row.value:
            _check_fingerprint(msgspec.json.decode(row.value, type=Fingerprint))
        elif row.value:
            require(row.key.startswith(ERASED_SEARCH), "It is no erasure.")
            msgspec.json.decode(row.value, type=ErasedSearch)
    except msgspec.DecodeError as error:
        raise Invalid(f"It cannot be read: {error}.") from error


def _check_fingerprint(fingerprint: Fingerprint) -> None:
    """One with a short digest would match any text."""
    if fingerprint.form == "in context":
        require(len(fingerprint.digest) == WEAK_HASH_DIGITS, "Its fingerprint is not valid.")
        return
    fits = 0 <= fingerprint.offset < fingerprint.length <= 16 * MAX_LENGTH
    is_exact = len(fingerprint.digest) == 64 and _SIEVE.fullmatch(fingerprint.sieve)
    require(fits and is_exact, "Its fingerprint is not valid.")


def check_mark(row: MarkRow) -> None:
    require(0 < row.written < MAX_VERSION, "A mark's version is out of range.")
    if row.kind == "message":
        try:
            msgspec.json.decode(row.name, type=Anchor)
        except msgspec.DecodeError as error:
            raise Invalid("A note names no message.") from error


def check_batch(batch: Batch) -> None:
    is_dated = batch.started.tzinfo and EPOCH < batch.started < _LATEST
    is_finished = batch.state in ("applied", "undone")
    require(is_id(batch.id) and is_id(batch.format) and is_dated and is_finished, "Its record is not valid.")
