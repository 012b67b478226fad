"""The engine's answer, less what it says about the rows that it went through.

A scoped reader's query also meets rows that are hidden from them. How many it read, or where it was when it
failed, would tell whether a guessed word occurs in those rows.
"""

import re
from collections.abc import Iterator
from functools import partial
from http.client import HTTPException, HTTPResponse, IncompleteRead

from memhouse_engine.errors import Damaged
from memhouse_engine.house import failures

CODE_HEADER = "X-ClickHouse-Exception-Code"
TAG_HEADER = "X-ClickHouse-Exception-Tag"
ERROR_BYTES = 64 << 10
DAMAGED_CODE = 246

# Not the summary and progress headers, which count rows.
_HEADERS = ("Content-Type", CODE_HEADER, TAG_HEADER, "X-ClickHouse-Format", "X-ClickHouse-Timezone")
_ERROR = re.compile(r"Code: (\d+)\. .*?(\([A-Z_]+\))?(?: \(version .*)?\s*\Z", re.S)
_WHEREABOUTS = re.compile(r"[:,]? \(?[Ww]hile (?:reading|executing)\b.*", re.S)
# The engine's own words for these give the rows or bytes that it had reached.
_LIMITS = {
    158: "The query reached a limit on rows.",
    159: "The query took too long.",
    160: "The query would take too long.",
    241: "The query needs too much memory.",
    307: "The query reached a limit on bytes.",
}


def headers(answer: HTTPResponse) -> dict[str, str]:
    return {name: answer.headers[name] for name in _HEADERS if name in answer.headers}


def error_text(said: bytes) -> tuple[int, str]:
    """Return the code and the words of an error, without how far the query got."""
    text = said.decode(errors="replace")
    if not (error := _ERROR.search(text)):
        return 0, "The house failed.\n"
    code = int(error[1])
    if isinstance(failures.from_server(code, text, "", ""), Damaged):
        return DAMAGED_CODE, f"Code: {DAMAGED_CODE}. DB::Exception: A data file cannot be read.\n"
    if code in _LIMITS:
        return code, f"Code: {code}. DB::Exception: {_LIMITS[code]} {error[2] or ''}\n"
    if whereabouts := _WHEREABOUTS.search(error[0]):
        return code, f"{error[0][: whereabouts.start()]}. {error[2] or ''}\n"
    return code, error[0]


def body(answer: HTTPResponse) -> Iterator[bytes]:
    """Yield the rows. If the query fails part of the way, yield its error and then raise."""
    tag = answer.headers.get(TAG_HEADER, "")
    opening = f"\r\n__exception__\r\n{tag}\r\n".encode()
    held = b""
    for piece in iter(partial(answer.read1, 1 << 20), b""):
        rows, failed, said = (held + piece).partition(opening)
        if failed:
            yield rows + opening + _framed(said + _rest(answer), tag)
            raise HTTPException("The query failed.")
        held = rows[-len(opening) :]  # The opening may be split between two pieces.
        yield rows[: -len(opening)]
    yield held


def _rest(answer: HTTPResponse) -> bytes:
    try:
        return answer.read(ERROR_BYTES)
    except IncompleteRead as broken_off:
        return broken_off.partial


def _framed(said: bytes, tag: str) -> bytes:
    """Write an error as ClickHouse does inside an answer: its words, their length and the tag."""
    _, text = error_text(said.rpartition(f" {tag}".encode())[0].rstrip(b"0123456789"))
    words = text.encode()
    return words + f"{len(words)} {tag}\r\n__exception__\r\n".encode()
