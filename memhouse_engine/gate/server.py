"""The gate's process. It speaks ClickHouse's HTTP interface, so that clients take it for a server."""

import asyncio
import logging
import os
import socket
import sys
from collections import Counter, defaultdict
from http import HTTPStatus
from http.client import HTTPException

import uvicorn
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from memhouse_engine.base.files import save_state
from memhouse_engine.base.processes import die_with_parent
from memhouse_engine.bundled.gate_process import GateFolder, Options, Outcome
from memhouse_engine.bundled.keeper import MEMORY_MB
from memhouse_engine.bundled.launch import BundledHouse
from memhouse_engine.errors import (
    AccessDenied,
    Damaged,
    DiskFull,
    HouseStuck,
    HouseUnreachable,
    LoginRefused,
    MemhouseError,
)
from memhouse_engine.gate import answers, forward, request
from memhouse_engine.gate.answers import CODE_HEADER
from memhouse_engine.gate.audit import Audit
from memhouse_engine.gate.connections import EvictingConnection
from memhouse_engine.gate.logins import LockedOut, Login, Logins
from memhouse_engine.house.client import Client
from memhouse_engine.house.failures import STUCK_CODE
from memhouse_engine.settings import Settings

MAX_CONCURRENT_QUERIES = 4
MAX_CONCURRENT_REQUESTS = 40
"""Of one member, waiting or running, so that no member can take every connection."""
HEAD_BYTES = 512 << 10

# The HTTP status and ClickHouse's error code for each failure; the first that fits counts.
_FAILURES = (
    (LoginRefused, 401, 516),
    (LockedOut, 429, 201),
    (request.TooLarge, 413, 497),
    (AccessDenied, 403, 497),
    (HouseStuck, 500, STUCK_CODE),
    (DiskFull, 500, 243),
    (Damaged, 500, answers.DAMAGED_CODE),
    (MemhouseError, 400, 62),
)


class Gate:
    """An ASGI application."""

    def __init__(self, settings: Settings, options: Options) -> None:
        self._house = BundledHouse(settings)
        self._database = settings.database
        self._logins = Logins(self._house)
        self._audit = Audit(self._house)
        self._requests = Counter[str]()
        self._limits = forward.ceilings(options.query_seconds, settings.number("MEMORY_MB", MEMORY_MB))
        self._turns: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(MAX_CONCURRENT_QUERIES)
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call = Request(scope, receive)
        try:
            if call.method == "GET" and scope["path"] in ("/", "/ping") and not scope["query_string"]:
                await PlainTextResponse("Ok.\n")(scope, receive, send)
            else:
                await self._answer(call, send)
        except MemhouseError as error:
            await _failure(error)(scope, receive, send)
        except (ClientDisconnect, HTTPException):
            # Either end broke off. The answer is left unfinished, so that it cannot pass for a whole one.
            return

    async def _answer(self, call: Request, send: Send) -> None:
        login = Login.of(call)
        address = call.client.host if call.client else ""
        try:
            client = await run_in_threadpool(self._logins.admit, address, login)
            self._audit.login(address, login.user)
            await self._take_turn(call, send, client, login.user)
        except LoginRefused:
            self._audit.note("wrong-login", address, login.user)
            raise
        except LockedOut:
            self._audit.note("locked-out", address, login.user)
            raise
        except AccessDenied as refusal:
            self._audit.note("refused", address, login.user, refusal.cause)
            raise

    async def _take_turn(self, call: Request, send: Send, client: Client, user: str) -> None:
        if call.scope["path"] != "/" or call.method not in ("GET", "POST"):
            raise AccessDenied("The gate takes only GET and POST, at /.")
        if self._requests[user] >= MAX_CONCURRENT_REQUESTS:
            raise HouseUnreachable("This member has too many requests under way.")
        self._requests[user] += 1
        try:
            async with self._turns[user], request.read(call, self._house.folder.path) as asked:
                await self._pass_on(call, send, client, user, asked)
        finally:
            self._requests[user] -= 1

    async def _pass_on(
        self, call: Request, send: Send, client: Client, user: str, asked: request.ParsedRequest
    ) -> None:
        statement, answer = await run_in_threadpool(
            forward.forward, client, asked, self._database, self._limits, may_write=call.method == "POST"
        )
        with answer:
            headers = answers.headers(answer)
            response: Response
            if answer.status == HTTPStatus.OK:
                await run_in_threadpool(self._audit.read, user, statement.tables)
                response = StreamingResponse(answers.body(answer), answer.status, headers)
            else:
                code, text = answers.error_text(await run_in_threadpool(answer.read, answers.ERROR_BYTES))
                response = PlainTextResponse(text, answer.status, {CODE_HEADER: str(code)})
            await response(call.scope, call.receive, send)


def _failure(error: MemhouseError) -> Response:
    if isinstance(error, HouseUnreachable) and not isinstance(error, HouseStuck):
        # With no code, which tells a client to try again.
        return PlainTextResponse("The house behind the gate is not answering.\n", 503)
    status, code = next((status, code) for kind, status, code in _FAILURES if isinstance(error, kind))
    said = "The user or the password is wrong, or has expired." if isinstance(error, LoginRefused) else error
    return PlainTextResponse(f"Code: {code}. DB::Exception: {said}\n", status, {CODE_HEADER: str(code)})


def serve(settings: Settings, folder: GateFolder, options: Options) -> None:
    config = uvicorn.Config(
        Gate(settings, options),
        http=EvictingConnection,
        ws="none",
        lifespan="off",
        ssl_context_factory=(lambda *_: options.tls()) if options.certificate else None,
        # A URL may hold a password, and what strangers send must not fill the disk.
        access_log=False,
        log_level=logging.ERROR,
        # Failed logins are counted by address, so a caller must not be able to name their own.
        proxy_headers=False,
        server_header=False,
        h11_max_incomplete_event_size=HEAD_BYTES,
        timeout_graceful_shutdown=1,
    )
    config.load()
    listener = options.listener()
    # Without it, each piece of an answer waits for the last one to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    save_state(folder.outcome_file, Outcome(options, os.getpid()))
    uvicorn.Server(config).run([listener])


def main() -> None:
    die_with_parent()
    try:
        settings = Settings.load()
        folder = GateFolder(settings.home)
        with folder.role.hold(wait=10):
            if options := folder.wanted():
                serve(settings, folder, options)
    except MemhouseError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
