"""The engine's process: `clickhouse-local` from the chdb-core wheel, made to listen on HTTP."""

import os
import tempfile
from pathlib import Path

from memhouse_engine.base.processes import die_with_parent
from memhouse_engine.base.roles import Singleton

# The second statement never ends, which is what keeps the listener open.
BOOT = (
    "SYSTEM START LISTEN HTTP; "
    "SELECT sleepEachRow(1) FROM system.numbers SETTINGS max_block_size = 1 FORMAT Null"
)


def main() -> None:
    folder = Path.cwd()
    with Singleton(folder, "engine").hold(wait=10):
        die_with_parent()
        # Importing chdb starts a throwaway engine, which would load our config.xml from this folder.
        with tempfile.TemporaryDirectory(dir=folder) as empty:
            os.chdir(empty)
            from chdb import _chdb

            os.chdir(folder)
        # This private entry point is the only one in the wheel that can listen.
        _chdb.query(BOOT, "TSV", path=str(folder / "data"))  # type: ignore[attr-defined]


if __name__ == "__main__":
    main()
