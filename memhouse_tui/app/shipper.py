"""Shipping while the app is open, and saying how it goes."""

import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol, cast

from textual.content import Content
from textual.message_pump import MessagePump

from memhouse_engine.base.processes import last_output_line
from memhouse_engine.base.roles import SHIPPING, is_shipper_running, pass_role
from memhouse_engine.base.timespan import ago
from memhouse_engine.settings import Settings
from memhouse_engine.ship.state import ShipState
from memhouse_engine.sync.registry import KnownPeer, known_peers
from memhouse_tui.app.jobs import Jobs
from memhouse_tui.app.keys import key_for
from memhouse_tui.app.messages import HouseChanged
from memhouse_tui.app.theme import line
from memhouse_tui.connection import Connection

POLL_SECONDS = 1
BAR_CELLS = 14


@dataclass
class ShipperStatus:
    state: ShipState = field(default_factory=ShipState)
    running: bool = True
    waiting_for: str = ""
    """The work that keeps the shipper from its next pass, such as "a restore"."""
    peers: list[KnownPeer] = field(default_factory=list)


class ShippingApp(Protocol):
    """What `Shipping` needs of the app."""

    connection: Connection

    def show_shipping(self, texts: tuple[Content, ...]) -> None:
        """Put the longest of these that fits in the header."""

    def pane_is_idle(self) -> bool:
        """Return whether a pane is open and has no answer still to come."""


class Shipping:
    """Starts a shipper unless one runs already, and shows the status of whichever does."""

    def __init__(self, app: MessagePump, *, enabled: bool) -> None:
        self._app = app
        self._host = cast(ShippingApp, app)
        self._enabled = enabled
        self._jobs = Jobs(app)
        self._process: subprocess.Popen[bytes] | None = None
        self._status = ShipperStatus()
        self._begun = False
        self._announced: object = None
        self._offers_service = False
        self._is_only_reading = False
        """The house is a server that this home has neither joined nor shipped to."""

    @property
    def state(self) -> ShipState:
        return self._status.state

    @property
    def catching_up(self) -> bool:
        return self.state.is_catching_up

    @property
    def under_way(self) -> bool:
        """A pass is running, or the very first is about to."""
        about_to = self._enabled and self._status.running and self.state.last_pass is None
        return self.state.shipping or (about_to and not self.state.error)

    @property
    def caveat(self) -> Content:
        """Why a list may lack sessions, if it may."""
        if self.state.error:
            return line(f"Not shipping: {self.state.error}", "$warning", 400)
        if self.catching_up:
            return line("Still shipping, so these results are partial.", "$warning")
        screen = self._app.app.screen_stack[0]
        if self._is_only_reading:
            key = key_for(screen, "app.ship")
            return line(f"This machine's sessions are not on this server. {key} ships them there.", "dim")
        if self._offers_service:
            key = key_for(screen, "pane.house")
            return line(f"To keep shipping after a reboot, install the service in House ({key}).", "dim")
        return Content()

    def watch(self) -> None:
        self._poll()
        self._app.set_interval(POLL_SECONDS, self._poll)

    def begin(self) -> None:
        """Called after each list, so that the first one has the processor to itself."""
        if self._enabled and not self._begun:
            self.restart(unasked=True)

    def restart(self, *, announce: bool = False, unasked: bool = False) -> None:
        """A new shipper starts with a look at every store."""
        self._begun = True
        settings = self._host.connection.settings
        old = self._process

        def start() -> str:
            from memhouse_engine.service import autostart, installer, launcher
            from memhouse_engine.ship.daemon import ship_alongside

            if old:
                old.communicate()
            self._process = None
            offered = settings.home / "service-offered"
            self._offers_service = not offered.exists() and installer.is_worth_offering(settings)
            if self._offers_service:
                with suppress(OSError):
                    offered.touch(mode=0o600)
            if is_shipper_running(settings.home):
                return "The background shipper is running, and ships sessions as they change."
            is_joined = settings.url == settings.as_saved().url
            self._is_only_reading = unasked and not is_joined and not launcher.is_own_house(settings)
            if self._is_only_reading:
                return ""
            if autostart.is_enabled(settings):
                launcher.start_daemon(settings)
            else:
                self._process = ship_alongside(settings)
            return "Looking for new sessions."

        def started(message: str) -> None:
            if announce:
                self._app.app.notify(message)
            if self._offers_service or self._is_only_reading:
                self._app.post_message(HouseChanged())
            self._poll()

        if not self._jobs.running("start"):
            self._jobs.run("start", start, started)

    def reconnect(self) -> None:
        if self._begun:
            self.restart()

    def _poll(self) -> None:
        settings = self._host.connection.settings
        if not self._jobs.running("poll"):
            self._jobs.run("poll", lambda: self._read_status(settings), self._show, lambda _: None)

    def _read_status(self, settings: Settings) -> ShipperStatus:
        home = settings.home
        process = self._process
        state = ShipState.load(home)
        code = process.poll() if process else 0
        running = code is None or is_shipper_running(home)
        if code and not running:
            state.error = (
                last_output_line(home / "app-shipper.out") if code > 0 else "The shipper was killed."
            )
        doing = pass_role(home).doing()
        return ShipperStatus(
            state,
            running or not self._begun or self._jobs.running("start"),
            "" if doing == SHIPPING else doing,
            known_peers(home),
        )

    def _show(self, status: ShipperStatus) -> None:
        self._status = status
        self._host.show_shipping(self._header_texts())
        written = (status.state.last_write, [peer.received_at for peer in status.peers if peer.received_at])
        news = (written, status.state.error, self.catching_up, self.under_way)
        # A pane that is still answering is not interrupted, or a busy shipper could starve it.
        if self._announced is None:
            self._announced = (written, "", False, False)
        if news != self._announced and self._host.pane_is_idle():
            self._announced = news
            self._app.post_message(HouseChanged())

    def _header_texts(self) -> tuple[Content, ...]:
        """The header's words, the longest first."""
        state = self.state
        last = ago(state.last_pass, self._host.connection.now())
        brief = f" · {last.removesuffix(' ago').removeprefix('just ')}" if state.last_pass else ""
        if self.catching_up:
            share = state.done_bytes / max(state.total_bytes, 1)
            filled = round(share * BAR_CELLS)
            bar = Content.assemble(("━" * filled, "$primary"), ("╌" * (BAR_CELLS - filled), "dim"))
            counted = Content.assemble("shipping ", bar, f" {state.done:,} of {state.total:,}")
            return counted, line(f"shipping {share:.0%}", "$primary")
        if waiting_for := self._status.waiting_for:
            return line(f"shipping waits for {waiting_for}", "$warning"), line("shipping waits", "$warning")
        if state.error:
            style = "$error"
            texts = [f"✗ shipping fails; last pass {last}", f"✗ shipping fails{brief}"]
        elif not self._status.running:
            style = "$warning"
            texts = [f"○ shipper stopped; last pass {last}", f"○ shipper stopped{brief}"]
        elif drifted := state.drifted_editors:
            style = "$error"
            texts = [f"✗ {', '.join(drifted)} changed format: see House", "✗ format changed"]
        elif failed := sum(problem.failed for problem in state.problems):
            style = "$warning"
            texts = [f"{failed:,} not shipped: see House", f"{failed:,} not shipped"]
        else:
            style = "dim"
            texts = self._with_peers(f"shipped {last}" if state.last_pass else "")
        return tuple(line(text, style) for text in texts)

    def _with_peers(self, shipped: str) -> list[str]:
        """Add the peers. A narrow header has only the one that is furthest behind."""
        if not (peers := self._status.peers):
            return [shipped]
        now = self._host.connection.now()
        every = "   ".join(peer.summary(now) for peer in peers)
        behind = min(peers, key=lambda peer: peer.synced_at or 0)
        age = ago(behind.synced_at, now).removesuffix(" ago").removeprefix("just ")
        brief = f"{behind.name} · {age}"
        counted = f"{brief} · {behind.to_send:,} to send" if behind.to_send else brief
        return [f"{shipped}   {every}".strip(), every, behind.summary(now), counted, brief]
