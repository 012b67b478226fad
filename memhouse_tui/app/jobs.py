"""Running the engine off the event loop."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Protocol, TypeVar, cast

from textual.message_pump import MessagePump

from memhouse_engine.base.faults import explained
from memhouse_engine.errors import MemhouseError
from memhouse_tui.connection import Connection

T = TypeVar("T")

MAX_CONCURRENT = 2
"""Jobs of one name: a slow one does not hold up the next, and a held key does not pile them up."""


class Connected(Protocol):
    """An app that has a connection to the house."""

    connection: Connection


class Replaced(Exception):
    """A job raises this to give up, once a newer one has made its answer useless."""


class Jobs:
    """A widget's engine calls. They run on daemon threads, so quitting never waits for one."""

    def __init__(self, owner: MessagePump) -> None:
        self._owner = owner
        self._tickets: dict[str, object] = {}
        self._slots: dict[str, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(MAX_CONCURRENT))

    def run(
        self,
        name: str,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[MemhouseError], object] | None = None,
        *,
        delay: float = 0,
    ) -> None:
        """Call `work` on a thread, then `done` or `failed` on the event loop.

        A newer job of the same name replaces this one: its answer is dropped, and within `delay` seconds it
        never starts. Without `failed`, the error is shown above the hints. `work` must not touch a widget;
        to report progress it can use the widget's `call_later`.
        """
        ticket = self._tickets[name] = object()
        slots = self._slots[name]
        app = cast(Connected, self._owner.app)

        def deliver(handler: Callable[[T], object], value: T) -> object:
            if self._tickets.get(name) is not ticket:
                return None
            del self._tickets[name]
            return handler(value)

        def in_thread() -> None:
            time.sleep(delay)
            with slots:
                if self._tickets.get(name) is not ticket:
                    return
                try:
                    self._owner.call_later(deliver, done, work())
                except Replaced:
                    return
                except Exception as error:
                    failure = explained(error, app.connection.settings.home, f"in the app's job {name!r}")
                    self._owner.call_later(deliver, failed or self._show, failure)

        threading.Thread(target=in_thread, name=name, daemon=True).start()

    def cancel(self, name: str) -> None:
        self._tickets.pop(name, None)

    def running(self, name: str | None = None) -> bool:
        """Whether an answer is still to come, to the named job or to any."""
        return name in self._tickets if name else bool(self._tickets)

    def _show(self, error: MemhouseError) -> None:
        self._owner.app.notify(str(error), severity="error")


class WaitNotifier(logging.Handler):
    """Shows in the app what a job is waiting for. Add it to `locks.waiting`."""

    def __init__(self, owner: MessagePump) -> None:
        super().__init__()
        self._app = owner.app

    def emit(self, record: logging.LogRecord) -> None:
        severity = "information" if getattr(record, "is_progress", False) else "warning"
        self._app.call_later(self._app.notify, record.getMessage(), severity=severity)
