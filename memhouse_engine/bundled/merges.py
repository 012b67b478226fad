"""Pausing merges while a backlog is shipped.

A merge builds the text index of its data parts anew. During a long ship the same rows are merged several
times over, on the cores that the ship needs. Afterwards they are merged about once.

The small tables of sessions go on merging: a search reads them several times, and pays for each data part.
"""

import logging
import time
from dataclasses import dataclass

from memhouse_engine.base.roles import SHIPPING, Singleton
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import schema
from memhouse_engine.house.client import Client
from memhouse_engine.house.house import table_formats, table_owners

log = logging.getLogger(__name__)

BACKLOG_SECONDS = 20
"""A pass that lasts this long has a backlog."""
MAX_DATA_PARTS = 700
"""From 1,000 in one table, the engine slows inserts down."""
LOOK_SECONDS = 1

# A deletion is carried out as a merge, and whoever asked for it is waiting.
_CANNOT_WAIT = """
SELECT (SELECT count() FROM system.mutations WHERE NOT is_done) > 0
    OR (SELECT max(active_parts) FROM system.tables) > {most:UInt32}
"""


@dataclass
class MergePause:
    """Lasts as long as one engine does. A new engine merges, whatever the last was told."""

    admin: Client
    database: str
    pass_role: Singleton
    is_paused: bool = False
    _next_look: float = 0
    _spared_pass: int = 0
    """When that pass began during which merges could wait no longer. They are not paused for it again."""

    def tend(self) -> None:
        """Pause or resume the merges, if it is time to."""
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + LOOK_SECONDS
        try:
            should_pause = self._should_pause()
            if should_pause != self.is_paused:
                self.is_paused = True  # If the answer is lost, they may be.
                self.admin.command(f"SYSTEM {'STOP' if should_pause else 'START'} MERGES")
                if should_pause:
                    self._resume_sessions()
                self.is_paused = should_pause
        except MemhouseError as error:
            log.warning("Merges were neither paused nor resumed: %s", error)

    def _resume_sessions(self) -> None:
        for owner in table_owners(table_formats(self.admin, self.database)):
            sessions = schema.qualified(self.database, owner, schema.SESSIONS)
            self.admin.command(f"SYSTEM START MERGES {sessions}")

    def _should_pause(self) -> bool:
        began = self.pass_role.taken_at()
        is_long = time.time() - began / 1e9 >= BACKLOG_SECONDS
        if began == self._spared_pass or not is_long or self.pass_role.doing() != SHIPPING:
            return False
        [cannot_wait] = self.admin.column(int, _CANNOT_WAIT, {"most": MAX_DATA_PARTS})
        if cannot_wait:
            self._spared_pass = began
        return not cannot_wait
