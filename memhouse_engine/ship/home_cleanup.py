"""Taking forgotten sessions and redacted texts out of this machine's home."""

import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from memhouse_engine.base import past_queries
from memhouse_engine.base.files import write_private
from memhouse_engine.base.home import staging_folder
from memhouse_engine.ingest.derive import SHORT_ID
from memhouse_engine.ingest.intake import Masking
from memhouse_engine.ingest.quotations import ForgottenSessions, QuotationMasker
from memhouse_engine.secrets.eraser import Eraser
from memhouse_engine.ship.checkpoints import Checkpoints

LOGS = ("*.log", "*.log.*", "*.out", "house/*.log", "house/*.log.*", "house/*.out")


def remove_sessions(
    home: Path, checkpoints: Checkpoints, refs: Collection[str], forgotten: ForgottenSessions
) -> None:
    """Remove what the home has of `refs`, which are among the `forgotten`."""
    checkpoints.withhold(refs)
    for ref in refs:
        shutil.rmtree(staging_folder(home, ref), ignore_errors=True)
    mask_staged_files(home, QuotationMasker(forgotten, ()))
    past_queries.drop(home, lambda query: query.led_to in refs)
    ids = [ref.partition(":")[2].partition("~")[0].encode() for ref in refs]
    _rewrite_logs(home, lambda log: _without_lines(log, [id for id in ids if len(id) >= SHORT_ID]))


def remove_texts(home: Path, checkpoints: Checkpoints, eraser: Eraser) -> None:
    checkpoints.withhold_text(lambda body: bool(eraser.find(body)))
    past_queries.drop(home, lambda query: eraser.erased(query.text) != query.text)
    mask_staged_files(home, eraser)
    _rewrite_logs(home, lambda data: eraser.mask(data)[0])


def mask_staged_files(home: Path, masking: Masking, refs: Collection[str] = ()) -> None:
    """Mask those of `refs`, or all. They stay, since a command that `resume` printed may still be run."""
    folders = [staging_folder(home, ref) for ref in refs] or [staging_folder(home, "any").parent]
    for file in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        before = file.read_bytes()
        if (after := masking.mask(before)[0]) != before:
            write_private(file, after)


def _without_lines(log: bytes, ids: list[bytes]) -> bytes:
    """Drop the lines about these sessions, since the report of a problem may quote the source."""
    named = [id for id in ids if id in log]
    return b"".join(line for line in log.splitlines(keepends=True) if not any(id in line for id in named))


def _rewrite_logs(home: Path, clean: Callable[[bytes], bytes]) -> None:
    """Rewrite each log in place, since a running process may be appending to it."""
    for log in (file for pattern in LOGS for file in home.glob(pattern)):
        before = log.read_bytes()
        if (after := clean(before)) != before:
            log.write_bytes(after)
