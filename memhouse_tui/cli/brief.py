"""`brief`."""

import os
import select
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.home import working_folder
from memhouse_engine.editors import canonical
from memhouse_tui.cli.common import answer, cached_house, command, keep_shipping, settings

if TYPE_CHECKING:
    from memhouse_engine.continuity.brief import Brief
    from memhouse_engine.plugins.hooks import Event

EVENT_SECONDS = 0.2
"""How long the hook waits for an agent to say which folder it is in."""
MAX_EVENT_BYTES = 16 << 20
SPARE_SECONDS = 0.2
"""Of the hook's time, what is set aside for its process to start and end."""


@command()
@click.option("--folder", type=click.Path(file_okay=False), help="The folder, in place of this one.")
@click.option("--tokens", type=int, default=600, show_default=True, help="The size limit, in tokens.")
@click.option("--team", is_flag=True, help="Also list the sessions that teammates share.")
@click.option("--hook", "agent", metavar="AGENT", help="Answer as this agent's hook.")
def brief(folder: str | None, tokens: int, team: bool, agent: str | None) -> None:
    """Print where work stands in this repository.

    It gives what is unfinished or not committed, a failed check, the usual commands and your starred notes.
    `plugins install AGENT --brief` has an agent read it at the start of each session.
    """
    if agent:
        _answer_hook(agent, folder, tokens, team)
    else:
        keep_shipping()
        found = _brief(folder, tokens, team)
        answer(found, found.text.splitlines())


def _brief(folder: str | None, tokens: int, team: bool, *, injected: bool = False) -> "Brief":
    from memhouse_engine.continuity.brief import Brief, brief, brief_limit
    from memhouse_engine.house.house import NotSetUp

    brief_limit(tokens)  # A bad budget is refused before the house is started.
    place = Path(folder).resolve() if folder else working_folder()
    try:
        return brief(cached_house(), str(place), tokens, team=team, injected=injected)
    except NotSetUp:
        if settings().url:
            raise
        return Brief("", [])  # Nothing has been shipped yet.


def _answer_hook(agent: str, folder: str | None, tokens: int, team: bool) -> None:
    """Print the brief or the recap if it is ready in time. Whatever goes wrong, print nothing and succeed."""
    from memhouse_engine.errors import MemhouseError
    from memhouse_engine.plugins import hooks
    from memhouse_engine.service import autostart

    try:
        instance = settings()
    except MemhouseError:
        return
    event = hooks.Event.parse(agent, _event())
    if autostart.is_uninstalled(instance.home) or (
        event.name != "SessionStart" and event.wanted == "nothing"
    ):
        return
    texts: list[str] = []

    def work() -> None:
        with suppress(Exception):
            texts.append(
                _hook_text(agent, event, lambda: _brief(folder or event.folder, tokens, team, injected=True))
            )

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    seconds = hooks.SERVER_SECONDS if instance.url and event.wanted != "recap" else hooks.SECONDS
    worker.join(seconds - SPARE_SECONDS - time.process_time())
    if any(texts):
        sys.stdout.buffer.write(hooks.reply(agent, event, texts[0]).encode(errors="replace") + b"\n")
        sys.stdout.flush()
    with suppress(Exception):  # Only now, so that the brief has the processor to itself.
        from memhouse_engine.plugins.install import Plugins

        autostart.before_read(instance)
        Plugins(instance).upgrade()
    if worker.is_alive():
        os._exit(0)  # An orderly exit could wait for the threads that are asking the house.


def _hook_text(agent: str, event: "Event", write_brief: Callable[[], "Brief"]) -> str:
    if event.wanted in ("recap", "either"):
        from memhouse_engine.continuity.recap import recap

        text = recap(settings(), canonical(agent), event.session_id, if_compacted=event.wanted == "either")
        if text or event.wanted == "recap":
            return text
    if event.wanted == "nothing":
        return ""
    from memhouse_engine.bundled.migration_process import waiting_at_most

    with waiting_at_most(1):
        return write_brief().text


def _event() -> bytes:
    """Read what the agent writes to stdin, which it may never close. A prompt in it can be long."""
    data = bytearray()
    with suppress(OSError, TypeError):  # There may be no stdin.
        while len(data) < MAX_EVENT_BYTES and select.select([sys.stdin], [], [], EVENT_SECONDS)[0]:
            if not (chunk := os.read(sys.stdin.fileno(), 1 << 16)):
                break
            data += chunk
    return bytes(data)
