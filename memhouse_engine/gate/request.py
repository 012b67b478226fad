"""What a caller asks for, taken from any of the forms in which ClickHouse's HTTP interface accepts it."""

import re
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from memhouse_engine.house.allowlist.rules import STATEMENT_BYTES, Refused

REQUEST_BYTES = 256 << 20
FORM_BYTES = 1 << 20

# Only a guess at where the data starts: the engine's tree decides whether what comes before it may pass.
_INSERT = re.compile(rb"\s*+INSERT\s.*?\bFORMAT\s++\w++[ \t]*+\r?\n?", re.IGNORECASE | re.DOTALL)


class TooLarge(Refused):
    def __init__(self, limit: int) -> None:
        super().__init__(f"a request of over {limit >> 20} MB")


@dataclass(frozen=True)
class ParsedRequest:
    text: str
    fields: dict[str, str]
    """From the URL and the form: settings, parameters and the like."""
    data: IO[bytes]
    """An insert's rows, from where the file stands to its end."""


@asynccontextmanager
async def read(request: Request, scratch: Path) -> AsyncIterator[ParsedRequest]:
    """The body is taken whole, so that a caller who breaks off has inserted nothing."""
    if encoding := request.headers.get("content-encoding"):
        raise Refused(f"a request in the encoding {encoding}", "Turn the client's compression off.")
    is_form = request.headers.get("content-type", "").startswith("multipart/form-data")
    fields = dict(request.query_params) | (await _form(request) if is_form else {})
    with tempfile.SpooledTemporaryFile(1 << 20, dir=str(scratch)) as body:
        if query := fields.pop("query", ""):  # As in ClickHouse, the body continues it.
            body.write(f"{query}\n".encode())
        if not is_form:
            async for piece in _at_most(request, REQUEST_BYTES):
                body.write(piece)
        body.seek(0)
        start = body.read(STATEMENT_BYTES + 1)
        if insert := _INSERT.match(start):
            start = insert[0]
            body.seek(insert.end())
        elif len(start) > STATEMENT_BYTES:
            raise Refused(f"a statement of over {STATEMENT_BYTES >> 10} KB")
        try:
            text = start.decode()
        except UnicodeDecodeError:
            raise Refused("a statement that is not UTF-8 text") from None
        yield ParsedRequest(text, fields, body)


async def _form(request: Request) -> dict[str, str]:
    """The driver sends long parameters this way."""
    try:
        form = await MultiPartParser(request.headers, _at_most(request, FORM_BYTES), max_files=0).parse()
    except (MultiPartException, ValueError):
        raise Refused("a form that holds anything but text fields") from None
    return {name: str(value) for name, value in form.items()}


async def _at_most(request: Request, limit: int) -> AsyncGenerator[bytes, None]:
    if int(request.headers.get("content-length", 0)) > limit:
        raise TooLarge(limit)
    size = 0
    async for piece in request.stream():
        if (size := size + len(piece)) > limit:
            raise TooLarge(limit)
        yield piece
