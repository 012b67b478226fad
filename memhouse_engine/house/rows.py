"""A session's row in the house, and the forms that times and text take in any row."""

import re
from bisect import bisect_left, bisect_right
from datetime import UTC, datetime, timedelta
from time import time_ns

import msgspec

from memhouse_engine.house import schema
from memhouse_engine.house.folding import folded_labels
from memhouse_engine.house.house import House

EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)
NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


class SessionRow(msgspec.Struct, kw_only=True):
    """One copy of a session: as one host shipped it from one source, or as one batch imported it."""

    ref: str
    """The editor's name and the session's id, as `editor:id`."""
    family: str
    """The ref of the top-level session that this one belongs to, which may be itself."""
    editor: str
    host: str
    project: str
    folder: str
    started: datetime
    batch: str = ""
    """The import that wrote it. A shipped copy has none."""
    origin: str = "ship"
    native_id: str
    birth: str = ""
    """What tells it from another session with the same id, where there is one."""
    source: str
    """The ref under which its bytes are archived."""
    parent: str = ""
    forked_from: str = ""
    title: str = ""
    repo: str = ""
    """The folder of the repository's main checkout."""
    repository: str = ""
    """The identity of the repository in which it began. See `base.repositories`."""
    entered: list[str] = []
    """The identities of all that it has worked in, by working folder or by a tool's path, its own first."""
    folders: list[str] = []
    """The normalised folders that it has worked in, `repo` first. Both lists cover its whole family."""
    ancestors: list[str] = []
    """For a fork's family, the sessions whose history it repeats. See `ingest.lineage`."""
    unlinked: bool = False
    """Those three lists may yet gain from a relative in the same pass, so no scoped share gives it."""
    cwds: list[str] = []
    """The working folders that it moved to, in order. Until the first, it is in `folder`."""
    cwd_starts: list[int] = []
    """The `seq` of the first part in each."""
    branch: str = ""
    root: str = ""
    path: str = ""
    ended: datetime
    ts_estimated: bool = False
    automated: bool = False
    """A program started it, through an SDK or a non-interactive mode."""
    turns: int = 0
    parts: int = 0
    responses: int = 0
    models: list[str] = []
    tools: list[str] = []
    masked: int = 0
    gone: bool = False
    """Its files are no longer in the editor's store."""
    reader: int = 0
    """The revision of the reader that derived it."""
    segments: list[int] = []
    """Where its other rows are. `house.segments` says which of them count."""
    part_ends: list[int] = []
    usage_ends: list[int] = []
    written: int = 0
    """The row's version. Of two rows of one copy, the higher is kept."""
    folded_labels: dict[str, str] = {}

    def __post_init__(self) -> None:
        self.refold()

    def refold(self) -> None:
        """Bring `folded_labels` up to date with the other fields."""
        self.folded_labels = folded_labels(msgspec.structs.asdict(self))

    def cwd_at(self, seq: int) -> str:
        """Return the working folder of a part."""
        moves = bisect_right(self.cwd_starts, seq)
        return self.cwds[moves - 1] if moves else self.folder

    def set_cwd(self, seq: int, folder: str) -> None:
        """Set the working folder of every part from `seq` on."""
        kept = bisect_left(self.cwd_starts, seq)
        del self.cwds[kept:], self.cwd_starts[kept:]
        if folder != self.cwd_at(seq):
            self.cwds.append(folder)
            self.cwd_starts.append(seq)


def session_rows(
    house: House, where: str, params: dict[str, object], owner: str | None = None
) -> list[SessionRow]:
    """List every copy that matches, not only the ones that reads resolve to."""
    table = house.table(schema.SESSIONS, owner)
    # FINAL reads every column of every row that the key does not rule out.
    sql = f"SELECT * FROM {table} FINAL WHERE ref IN (SELECT ref FROM {table} WHERE {where}) AND ({where})"
    return house.client.rows(SessionRow, sql, params)


def later_than(written: int) -> int:
    """Give a row version that wins over `written` even if the clock has gone back."""
    return max(written + 1, time_ns())


def believable_until() -> int:
    """Give the epoch milliseconds past which a recorded time is from a wrong clock, not just a wrong zone."""
    return to_millis(datetime.now(UTC) + timedelta(days=1))


def to_time(millis: int) -> datetime:
    return EPOCH + _MILLISECOND * millis


def to_millis(moment: datetime) -> int:
    return (moment - EPOCH) // _MILLISECOND
