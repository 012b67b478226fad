"""The request that the engine gets, written afresh: no header, URL or form of the caller's is passed on."""

import base64
import os
import re
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from urllib.parse import urlencode, urlsplit

from memhouse_engine.errors import HouseUnreachable
from memhouse_engine.gate.request import ParsedRequest
from memhouse_engine.house import plan
from memhouse_engine.house.allowlist import rules
from memhouse_engine.house.client import KEY_HEADER, Client

ANSWER_BYTES = 1 << 30

# Drivers send these unasked, and work without them.
_DROPPED = (
    "user",
    "password",
    "query_id",
    "session_id",
    "client_protocol_version",
    "enable_http_compression",
    "send_progress_in_http_headers",
    "http_headers_progress_interval_ms",
)
_PARAMETER = re.compile(r"param_\w+", re.ASCII)
# Until a merge, these shared tables also hold the rows that were replaced, which a reader must not get.
_REPLACED = tuple(f"_{table.suffix}" for table in plan.SHARED if "written" in table.columns)


def ceilings(query_seconds: int, memory_mb: int) -> dict[str, int]:
    """Settings that a caller may lower in the URL, and never raise."""
    return {
        "max_execution_time": query_seconds,
        "max_memory_usage": (memory_mb << 20) * 2 // 3,
        "max_threads": os.cpu_count() or 1,
        "max_block_size": 65409,
    }


def url_fields(fields: Mapping[str, str], database: str, limits: Mapping[str, int]) -> dict[str, str]:
    """The engine's URL parameters, for those that the caller sent."""
    # The engine keeps such an answer on disk until the query ends.
    held = {"max_result_bytes": ANSWER_BYTES} if fields.get("wait_end_of_query", "0") != "0" else {}
    limits = {**limits, **held}
    passed = {name: str(most) for name, most in limits.items()}
    passed["database"] = database
    # The JSON formats would end with how many rows were read, hidden ones included.
    passed["output_format_write_statistics"] = "0"
    passed["http_write_exception_in_output_format"] = "0"
    for name, value in fields.items():
        if name in limits:
            passed[name] = value if _is_within(value, limits[name]) else passed[name]
        elif name == "database":
            if value != database:
                raise rules.Refused(f"the database {value}", f"Its own is {database}.")
        elif name not in _DROPPED:
            if name == "default_format":
                rules.check_format(value)
            elif name not in ("wait_end_of_query", "max_result_bytes") and not _PARAMETER.fullmatch(name):
                rules.check_setting(name)
            passed[name] = value
    return passed


def _replaced_tables(member: str) -> list[str]:
    return [member + suffix for suffix in _REPLACED]


def _is_within(value: str, most: int) -> bool:
    """To the engine 0 is no limit, and so is a number that it rounds to 0."""
    return bool(re.fullmatch(r"[0-9]{1,18}(\.[0-9]{1,3})?", value)) and 0 < float(value) <= most


def forward(
    client: Client, asked: ParsedRequest, database: str, limits: Mapping[str, int], *, may_write: bool
) -> tuple[rules.Statement, HTTPResponse]:
    """Check what was asked and send it under the caller's own login. Closing the answer ends the query."""
    fields = url_fields(asked.fields, database, limits)
    statement = rules.check(client, asked.text, database)
    if statement.kind != "select" and not may_write:
        raise rules.Refused(f"this {statement.kind} by GET", "Use POST.")
    endpoint = client.locate()
    if any(
        name.endswith(_REPLACED) and name not in _replaced_tables(endpoint.user) for name in statement.tables
    ):
        fields["final"] = "1"
    login = base64.b64encode(f"{endpoint.user}:{endpoint.password}".encode()).decode()
    headers = {KEY_HEADER: endpoint.key, "Authorization": f"Basic {login}", "Connection": "close"}
    if inserting := statement.kind == "insert":
        # The parser must not see the data, or it would run rows that start with PARALLEL WITH as SQL.
        fields |= {"query": statement.text, "max_query_size": str(len(statement.text) + 1)}
    body = asked.data if inserting else statement.text.encode()
    # Past the engine's own limit on the query, since a delete is not bound by it.
    patience = limits["max_execution_time"] + 10
    engine = HTTPConnection(urlsplit(endpoint.url).netloc, timeout=patience, blocksize=1 << 18)
    try:
        with nullcontext() if statement.kind == "select" else endpoint.writing():
            with suppress(BrokenPipeError, ConnectionResetError):  # It may refuse before it reads the data.
                engine.request("POST", f"/?{urlencode(fields)}", body, headers)
            return statement, engine.getresponse()
    except (OSError, HTTPException) as error:
        engine.close()
        raise HouseUnreachable("The house stopped answering.", "Try again.") from error
