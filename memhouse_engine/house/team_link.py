"""Reading a team's house without letting it hold up the member's own sessions."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from memhouse_engine.base.parallel import on_daemon_thread
from memhouse_engine.errors import HouseUnreachable, LoginRefused, MemhouseError
from memhouse_engine.house.house import House, Wait

T = TypeVar("T")

TEAM_WAIT_MS = 500
"""How long a brief read waits for the team's house to show that it is there. A query gets twice as long."""
SLOW_FILE = "team-slow"
"""In the home. Its time of change is when the team's house last ran out of time."""
SLOW_MEMORY_SECONDS = 60
SLOW_SHARE = 0.4
"""How much of each wait is left to a house that was slow a moment ago."""
MOST_WAITS = 3
"""How many times that wait a house gets in all, if it goes on answering."""
POLL_SECONDS = 0.02


class TeamAway(HouseUnreachable):
    """The team's house is out of reach or too slow, so the read should go on without teammates."""


class Teammates(NamedTuple):
    names: list[str]
    failure: MemhouseError | None = None


@dataclass
class _Read:
    wait: Wait
    teammates: Teammates | None
    """Those that it sees, once it has asked."""


_current_read: ContextVar[_Read | None] = ContextVar("read", default=None)


class TeamLink:
    """Safe to share between threads."""

    def __init__(self, house: House) -> None:
        self.house = house
        self._seconds = house.settings.number("TEAM_WAIT_MS", TEAM_WAIT_MS) / 1000
        self._slow_file = house.settings.home / SLOW_FILE
        self._lock = threading.Lock()
        self._progressed_at = 0.0
        self._own_requests: set[object] = set()
        self._requests: set[Future[Any]] = set()
        self._latest: Teammates | None = None
        self._check = on_daemon_thread(self._run_check)

    @property
    def is_busy(self) -> bool:
        return bool(self._requests) or not self._check.done()

    @property
    def known_teammates(self) -> Teammates:
        """Those that the current or the last read found. It never waits."""
        read = _current_read.get()
        return (read.teammates if read else None) or self._latest or Teammates([])

    def start_check(self) -> None:
        """Begin to ask again who shares with the member. Only `teammates` waits for the answer."""
        with self._lock:
            if self._check.done():
                self._check = on_daemon_thread(self._run_check)
                self._latest = None
                # They are looked up again, as after a revoke. A read that has left them out stays so.
                if (read := _current_read.get()) and read.teammates and read.teammates.names:
                    read.teammates = None

    def teammates(self) -> Teammates:
        if not (read := _current_read.get()):
            return self._checked("briefly")
        read.teammates = read.teammates or self._checked(read.wait)
        return read.teammates

    def read(self, ask: Callable[[], T], wait: Wait) -> T:
        """Run a read, and again without teammates if their house fails it. The outermost read decides."""
        if _current_read.get():
            return ask()
        read = _Read(wait, Teammates([]) if wait == "never" else None)
        token = _current_read.set(read)
        try:
            return ask()
        except TeamAway as error:
            read.teammates = self._latest = Teammates([], error)
            return ask()
        finally:
            _current_read.reset(token)

    def request(self, send: Callable[[], T]) -> T:
        """Make a request. Within a read, one that is late or cannot be made raises `TeamAway`."""
        if not (read := _current_read.get()):
            return send()
        answer = on_daemon_thread(send)
        self._requests.add(answer)
        answer.add_done_callback(self._requests.discard)
        self._wait_for(answer, read.wait, 2 * self._seconds)
        try:
            return answer.result()
        except (HouseUnreachable, LoginRefused) as error:
            raise TeamAway(error.cause, error.remedy) from error

    @contextmanager
    def own_request(self) -> Iterator[None]:
        """While the member's own house is at work, waiting for the team's holds up nothing."""
        self._own_requests.add(request := object())
        try:
            yield
        finally:
            self._own_requests.discard(request)

    def _run_check(self) -> None:
        """Each of its requests has its own time, so that a house far away does not count as slow."""
        from memhouse_engine.house.client.transport import report_requests

        report_requests(self._note_progress)
        self.house.check()

    def _note_progress(self) -> None:
        self._progressed_at = time.monotonic()

    def _wait_for(self, answer: Future[Any], patience: Wait, seconds: float) -> None:
        if patience == "long":
            seconds = self.house.client.timeout
        elif self._was_slow():
            seconds *= SLOW_SHARE
        since = time.monotonic()
        while not wait([answer], POLL_SECONDS).done:
            now = time.monotonic()
            if self._own_requests:
                since = now
            elif now - max(since, self._progressed_at) > seconds or now - since > MOST_WAITS * seconds:
                raise self._too_slow()

    def _checked(self, patience: Wait) -> Teammates:
        check = self._check
        if patience != "long" and (latest := self._latest):
            return latest
        try:
            self._wait_for(check, patience, self._seconds)
            check.result()
            found = Teammates(self.house.owners[1:])
        except MemhouseError as error:
            found = Teammates([], error)
        self._latest = found
        return found

    def _too_slow(self) -> TeamAway:
        if not self._was_slow():
            with suppress(OSError):
                self._slow_file.touch(mode=0o600)
        cause = f"The team's house at {self.house.settings.url} did not answer in time."
        return TeamAway(cause, "A search with user:NAME waits for it.")

    def _was_slow(self) -> bool:
        try:
            return 0 <= time.time() - self._slow_file.stat().st_mtime < SLOW_MEMORY_SECONDS
        except OSError:
            return False
