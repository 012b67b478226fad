"""Keeping room for members, however many connections others leave idle."""

import asyncio
from collections import Counter
from typing import cast

from uvicorn.protocols.http.h11_impl import H11Protocol

MAX_CONNECTIONS = 200


class EvictingConnection(H11Protocol):
    """Once there are too many, each new one closes an idle one, of the address that has the most."""

    opened: float

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.opened = self.loop.time()
        if len(self.connections) > MAX_CONNECTIONS:
            self._close_an_idle_one()

    @property
    def address(self) -> str:
        return self.client[0] if self.client else ""

    @property
    def is_idle(self) -> bool:
        """Whether it has no request under way. One that is slow to send a request's headers has none."""
        return self.cycle is None or self.cycle.response_complete

    def _close_an_idle_one(self) -> None:
        idle = [other for other in cast(set[EvictingConnection], self.connections) if other.is_idle]
        by_address = Counter(other.address for other in idle)
        closed = max(idle, key=lambda other: (by_address[other.address], -other.opened))
        self.connections.discard(closed)
        closed.transport.abort()
