"""The engine's process: `clickhouse-local` from the chdb-core wheel, made to listen on HTTP."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType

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
        # This private entry point is the only one in the wheel that can listen.
        _extension().query(BOOT, "TSV", path=str(folder / "data"))


def _extension() -> ModuleType:
    """Load the compiled engine without `chdb/__init__.py`, which starts another and imports pyarrow."""
    if package := find_spec("chdb"):
        sys.modules["chdb"] = module_from_spec(package)
    # As chdb does on Linux, so that the engine keeps its own allocator beside a preloaded one.
    sys.setdlopenflags(sys.getdlopenflags() | getattr(os, "RTLD_DEEPBIND", 0))
    return import_module("chdb._chdb")


if __name__ == "__main__":
    main()
