"""The instance's home, its folders and the working folder."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

WARM_FOLDER = "warm"
"""The folder in the home for the process that stays loaded to answer the command line."""
PEERS_FOLDER = "peers"
"""The folder in the home for the houses that it syncs with."""
TEAM_PEER = "team"
"""What the team's house is called among the peers, and how the names of its files there begin."""


def home_folder(env: Mapping[str, str]) -> Path:
    if named := env.get("MEMHOUSE_HOME"):
        return Path(named).expanduser().absolute()
    from platformdirs import user_data_path

    return user_data_path("memhouse-tui", appauthor=False)


def working_folder() -> Path:
    """Return the folder that the user is in, even if it has been deleted, as a finished worktree is."""
    return Path.cwd() if has_working_folder() else Path("/", os.environ.get("PWD", ""))


def has_working_folder() -> bool:
    try:
        Path.cwd()
    except FileNotFoundError:
        return False
    return True


def file_name(ref: str) -> str:
    return re.sub(r"[^\w.-]", "-", ref)[:120]


def staging_folder(home: Path, ref: str) -> Path:
    """Where `resume` writes a session's original files."""
    return home / "restore" / file_name(ref)
