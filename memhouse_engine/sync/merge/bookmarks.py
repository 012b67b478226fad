"""Where the reader stopped in each long log that a peer has sent, so that only new lines are derived."""

import time
from collections.abc import Iterable
from pathlib import Path

import msgspec
from xxhash import xxh3_64_hexdigest

from memhouse_engine.editors.kit.capture import Progress
from memhouse_engine.house.archive import Archived
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow
from memhouse_engine.ship.checkpoints import Bookmark, Checkpoint, Checkpoints

SMALL_SOURCE_BYTES = 128 << 10
"""Deriving this much again is cheaper than keeping a bookmark for it."""
KEPT_SECONDS = 7 * 86400
"""After the log last changed."""


class Bookmarks(Checkpoints):
    """They quote their sessions, so they are kept in the shipper's file, where erasures reach them."""

    def __init__(self, home: Path, house: House) -> None:
        super().__init__(home, f"{house.id} from peers")

    def progress(self, held: Archived, rows: Iterable[SessionRow], revision: int) -> Progress | None:
        """Return the reader's state at the end of a generation, if the house has just what it gave then."""
        bookmark = self.bookmark(_key(held))
        return bookmark.progress if bookmark and bookmark.house == _digest(held, rows, revision) else None

    def keep(self, read: Archived, rows: Iterable[SessionRow], revision: int, progress: Progress) -> None:
        """It may be saved before the rows are, since it holds only once the house matches it."""
        size = sum(entry.size for entry in read.manifest.entries if entry.log)
        checkpoint = Checkpoint("", ended=read.manifest.modified / 1000)
        if progress.state and size > SMALL_SOURCE_BYTES and not _is_dormant(checkpoint):
            self.save([(_key(read), checkpoint, Bookmark(_digest(read, rows, revision), {}, progress))])
            self.drop([key for key, other in self.known.items() if _is_dormant(other)])

    def clear(self) -> None:
        self.drop(list(self.known))


def _is_dormant(checkpoint: Checkpoint) -> bool:
    return checkpoint.has_expired(time.time() - KEPT_SECONDS)


def _key(generation: Archived) -> str:
    return f"{generation.source} {generation.host}"


def _digest(generation: Archived, rows: Iterable[SessionRow], revision: int) -> str:
    sessions = sorted((row.ref, row.segments[-1], row.parts, row.responses) for row in rows)
    return xxh3_64_hexdigest(msgspec.json.encode((revision, sessions, generation.manifest.entries)))
