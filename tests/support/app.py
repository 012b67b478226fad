"""Driving the app as a user does: press keys, wait for the answers, read the screen."""

import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from textual.events import Key
from textual.keys import _character_to_key

from memhouse_tui.app.main import MemhouseApp
from memhouse_tui.connection import Connection

NOW = datetime(2026, 6, 17, 15, 30, tzinfo=UTC)


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.lines)

    async def press(self, *keys):
        """Each key waits for what the one before it started."""
        for key in keys:
            await self.pilot.press(key)
            await self.settle()

    async def type(self, text):
        for character in text:
            self.app.post_message(Key(_character_to_key(character), character))
        await self.settle()

    async def go(self, pane):
        await self.app.show_pane(pane)
        await self.settle()

    async def settle(self):
        """Until no job is waiting for its answer."""
        await self.until(lambda: not self._busy())
        await self.pilot.pause(0)
        if self._busy():
            await self.settle()

    async def sees(self, text):
        await self.until(lambda: text in self.text)

    async def until(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        await self.pilot.pause(0.01)
        while not condition():
            assert time.monotonic() < deadline, f"Still waiting, with this on screen:\n{self.text}"
            await self.pilot.pause(0.02)

    def _busy(self):
        nodes = [self.app, *(n for s in self.app.screen_stack for n in s.walk_children(with_self=True))]
        return any(node.jobs.running() for node in nodes if hasattr(node, "jobs"))


@asynccontextmanager
async def using(instance, pane=None, *, size=(80, 24), now=NOW, folder=None, **options):
    """`async with using(instance, "Usage") as user:` opens the app on an instance, with a stopped clock."""
    connection = Connection(instance.settings, folder or instance.settings.user_home, lambda: now)
    async with MemhouseApp(connection, **options).run_test(size=size) as pilot:
        user = User(pilot)
        await (user.go(pane) if pane else user.settle())
        yield user
