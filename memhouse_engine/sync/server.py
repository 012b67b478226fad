"""The far end of `sync HOST`. It answers a `Peer`'s calls on its standard input and output."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from memhouse_engine.base.faults import explained
from memhouse_engine.errors import MemhouseError
from memhouse_engine.settings import Settings
from memhouse_engine.sync import machines, registry, validation, wire
from memhouse_engine.sync.house_peer import OwnHouse
from memhouse_engine.sync.peer import Summary
from memhouse_engine.sync.registry import KnownPeer, Policy
from memhouse_engine.sync.wire import Channel, LinkLost, RemoteCall, Reply


class _Visit:
    """One caller's sync."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._side: OwnHouse | None = None

    def answer(self, request: RemoteCall) -> object:
        if request.method == "summary":
            return self._summary(*wire.decoded(request.arguments, tuple[str]))
        if not self._side or request.method not in wire.METHODS:
            raise MemhouseError("The other side made a request that is not part of a sync.")
        arguments = wire.decoded(request.arguments, wire.METHODS[request.method].arguments)
        home = self.settings.home
        if request.method != "listing" and not registry.at_host(home, self._caller.host):
            registry.save(home, self._caller)  # It has gone past the preview.
        result = getattr(self._side, request.method)(*arguments)
        if request.method == "finish":
            machines.note_success(self._side, self._caller)
        return result

    def _summary(self, host: str) -> Summary:
        if not validation.is_name(host):
            raise MemhouseError("The other side has no valid name.")
        if not self._side:
            home = self.settings.home
            self._caller = _admitted(home, host)
            house = machines.shipped_house(self.settings, unless_running=True)
            self._side = OwnHouse(house, self._caller.policy, self._caller.ledger_file(home))
        return self._side.summary()


def _admitted(home: Path, host: str) -> KnownPeer:
    """A new machine has the user's login here, and is sent everything."""
    peer = registry.at_host(home, host)
    if peer and host not in {known.host for known in registry.known_peers(home)}:
        remedy = f"To sync again, run `memhouse-tui sync {peer.address or peer.name}` there."
        raise MemhouseError("This machine was removed from its peers.", remedy)
    return peer or KnownPeer(address="", host=host, policy=Policy())


def serve(settings: Settings, channel: Channel) -> None:
    """Answer until the caller hangs up."""
    visit = _Visit(settings)
    with suppress(LinkLost):
        channel.write(wire.GREETING)
        while True:
            request = channel.receive(RemoteCall)
            try:
                with _heartbeat(channel):
                    reply = Reply(wire.raw(visit.answer(request)))
            except Exception as error:
                failure = explained(error, settings.home, "in a sync")
                reply = Reply(wire.raw(None), (failure.cause, failure.remedy))
            channel.send(reply)


def serve_standard_streams(settings: Settings) -> None:
    """Whatever else this process or its children print goes to stderr, where it cannot spoil a frame."""
    sys.stdout.flush()
    with suppress(BrokenPipeError), os.fdopen(os.dup(1), "wb") as output:
        os.dup2(2, 1)
        serve(settings, Channel(sys.stdin.buffer, output))


@contextmanager
def _heartbeat(channel: Channel) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        with suppress(LinkLost):
            while not done.wait(wire.HEARTBEAT_SECONDS):
                channel.send(None)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
