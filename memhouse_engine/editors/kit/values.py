"""JSON and times, in the many spellings that stores use."""

import json
import re
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any, TypeVar, overload

import msgspec

T = TypeVar("T")

_SURROGATE = re.compile(r"[\ud800-\udfff]")
_LAST_MS = 9_000_000_000_000  # In 2255, inside what a DateTime64 column can hold.
_MAX_COUNT = 1 << 40
_decoder = cache(msgspec.json.Decoder)


@overload
def loads(data: bytes | str) -> Any: ...
@overload
def loads(data: bytes | str, kind: type[T]) -> T: ...
def loads(data: bytes | str, kind: Any = Any) -> Any:
    """Parse JSON, with U+FFFD for broken Unicode. Raises `ValueError` if it is not JSON of that kind."""
    try:
        return _decoder(kind).decode(data)
    except msgspec.ValidationError:
        raise
    except ValueError:
        # JavaScript writes half of a surrogate pair when it cuts a string; only `json` accepts that.
        text = data if isinstance(data, str) else data.decode("utf-8-sig", "replace")
        value = json.loads(text, strict=False, parse_constant=lambda _: None)
        return _decoder(kind).decode(whole(json.dumps(value, ensure_ascii=False)))


def whole(text: str) -> str:
    """`text` with U+FFFD for each lone surrogate, so that it can be encoded."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def maybe_json(value: Any) -> Any:
    """The object or list inside a string that holds one; anything else unchanged."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def dig(value: Any, *path: str | int) -> Any:
    """What lies at a path of keys and indexes, or None if any step is missing or of another shape."""
    try:
        for step in path:
            value = None if isinstance(value, str) else value[step]
    except (LookupError, TypeError):
        return None
    return value


def millis(value: object) -> int | None:
    """Epoch milliseconds from ISO text (UTC if it has no zone) or an epoch number in s, ms, µs or ns."""
    if isinstance(value, str):
        return _millis_of_text(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 1e19:
        return None
    scale = 1000 if value < 1e11 else 1 if value < 1e14 else 1e-3 if value < 1e17 else 1e-6
    stamp = round(value * scale)
    return stamp if stamp < _LAST_MS else None


@lru_cache(maxsize=1)  # A record's parts and usage have one time.
def _millis_of_text(text: str) -> int | None:
    try:
        if text.replace(".", "", 1).isdecimal():
            return millis(float(text))
        moment = datetime.fromisoformat(text)
        stamp = round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)
    except (ValueError, OverflowError):
        return None
    return stamp if 0 < stamp < _LAST_MS else None


def count(value: Any) -> int | None:
    """A number of tokens, or None for whatever is not one."""
    try:
        number = int(value)
    except (TypeError, ValueError):
        return None
    return 0 if number < 0 else number if number < _MAX_COUNT else _MAX_COUNT


def plain(value: Any) -> str:
    """Any JSON value as `key: value` lines, strings unescaped, so that they are found as they were typed."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return "\n".join([f"{key}: {plain(item)}" for key, item in value.items()])
    if isinstance(value, list):
        words = all(isinstance(item, str) and "\n" not in item for item in value)
        return (" " if words else "\n").join(map(plain, value))
    if isinstance(value, int):
        return str(value).lower()
    return "" if value is None else json.dumps(value)


def placeholder(what: object) -> str:
    """Stands in for an image or other payload, which stays in the archive.

    A text block whose words were not found gets none, which would hide that its format has changed.
    """
    return "" if what in ("text", "output text") else f"[{what or 'attachment'}]"
