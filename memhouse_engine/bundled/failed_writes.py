"""Catching the writes that the engine loses, as on a full disk.

Where ClickHouse fails the statement, chdb-core only counts the failed write and goes on. So an insert or a
merge can succeed with short files. Here an insert is confirmed only while that count is 0, and the keeper
restarts an engine that has counted one. It does so before the sources of a merge are removed
(`old_parts_lifetime`), and the new engine reads those again in place of the broken part.
"""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.errors import FREE_SPACE, DiskFull, HouseError
from memhouse_engine.house.client import KEY_HEADER, Client, Endpoint

MIN_FREE_BYTES = 1 << 20
"""The engine asks this much for an insert, and nothing for a deletion or a new table."""
CONFIRM_SECONDS = 30
LOOK_SECONDS = 1
NOTICED_WITHIN_SECONDS = 10
_COUNT = "SELECT count() FROM system.events WHERE event = 'WriteBufferFromFileDescriptorWriteFailed'"
_BROKEN = "broken-on-start_"


def checked_endpoint(folder: HouseFolder, port: int, *, admin: bool = False) -> Endpoint:
    """Give the engine's endpoint, with its writes confirmed."""
    identity = folder.identity()
    writing = partial(_confirmed, folder, identity.endpoint(port, admin=True))
    return replace(identity.endpoint(port, admin=admin), writing=writing)


def note_failure(folder: HouseFolder, admin: Endpoint, timeout: float = LOOK_SECONDS) -> bool:
    """Ask whether the engine has lost a write, and record it if so. Raises if it does not say."""
    try:
        has_failed = _ask(admin, timeout)
    except ConnectionError:  # It has ended, and its count with it.
        has_failed = folder.free_bytes() < MIN_FREE_BYTES
    if has_failed:
        folder.failed_write_file.touch()
    return has_failed


@contextmanager
def _confirmed(folder: HouseFolder, admin: Endpoint) -> Iterator[None]:
    """Raise unless what the engine writes meanwhile has reached the disk."""
    full = DiskFull("The disk is full where the house keeps its data.", FREE_SPACE)
    if folder.free_bytes() < MIN_FREE_BYTES:
        raise full
    before = _last_failure(folder)
    try:
        yield
    except Exception:  # Reading back a short file fails in many ways.
        with suppress(HouseError):
            note_failure(folder, admin)
        if _last_failure(folder) == before:
            raise
    else:
        note_failure(folder, admin, CONFIRM_SECONDS)
    if _last_failure(folder) != before:  # The keeper may have noted it, and restarted the engine.
        raise full


def _ask(admin: Endpoint, timeout: float) -> bool:
    """Not through a `Client`, whose login costs more than a small insert."""
    from http.client import HTTPConnection, HTTPException

    headers = {KEY_HEADER: admin.key, "X-ClickHouse-User": admin.user, "X-ClickHouse-Key": admin.password}
    with closing(HTTPConnection(urlsplit(admin.url).netloc, timeout=timeout)) as engine:
        try:
            engine.request("POST", "/", _COUNT, headers)
            return bool(int(engine.getresponse().read()))
        except HTTPException as error:
            raise ConnectionError from error
        except (TimeoutError, ValueError) as error:
            raise HouseError("The bundled house did not confirm a write.", "Try again.") from error


def remove_cut_statements(folder: HouseFolder) -> None:
    """Remove the deletions and new tables that were not written whole. The engine cannot start with one."""
    data = folder.path / "data"
    for mutation in data.glob("store/*/*/mutation_*.txt"):
        if not mutation.read_bytes().endswith(b"\n"):
            mutation.unlink()
    for table in data.glob("metadata/*/*.sql"):
        if not table.stat().st_size and not any(data.glob(f"data/{table.parent.name}/{table.stem}/all_*")):
            table.unlink()


def remove_cut_parts(folder: HouseFolder, admin: Client) -> None:
    """Of the parts that a new engine has set aside, remove those that hold no confirmed row of their own."""
    failed_at = _changed_at(folder.failed_write_file)
    sql = f"SELECT path FROM system.detached_parts WHERE startsWith(name, '{_BROKEN}')"
    for part in map(Path, admin.column(str, sql)):
        with suppress(FileNotFoundError, ValueError):
            checksums = (part / "checksums.txt").stat()  # It is written last.
            was_noted = -1 < failed_at - checksums.st_mtime < NOTICED_WITHIN_SECONDS
            is_unconfirmed_insert = was_noted and _name(part)[2:] == [0]
            is_failed_merge = (was_noted or not checksums.st_size) and _has_sources(part)
            if is_unconfirmed_insert or is_failed_merge:
                shutil.rmtree(part)
    if failed_at:  # A part that breaks later is damage.
        folder.failed_write_file.replace(_dealt_with(folder))


def _has_sources(part: Path) -> bool:
    first, last, *_ = _name(part)
    others = [_name(other) for other in part.parents[1].glob("all_*")]
    within = [other for other in others if first <= other[0] and other[1] <= last]
    return any(other[0] == first for other in within) and any(other[1] == last for other in within)


def _name(part: Path) -> list[int]:
    """Parse a part's first and last insert, its merge level and, if it has one, its mutation."""
    return list(map(int, part.name.removeprefix(_BROKEN).removeprefix("all_").split("_")))


def _last_failure(folder: HouseFolder) -> float:
    return _changed_at(folder.failed_write_file) or _changed_at(_dealt_with(folder))


def _dealt_with(folder: HouseFolder) -> Path:
    return folder.failed_write_file.with_suffix(".done")


def _changed_at(file: Path) -> float:
    with suppress(FileNotFoundError):
        return file.stat().st_mtime
    return 0
