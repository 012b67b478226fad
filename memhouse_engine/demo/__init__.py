"""A throwaway instance full of invented sessions, written in editors' own formats and really shipped."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from memhouse_engine.base.files import write_private
from memhouse_engine.base.roles import app_shipper_role, daemon_role
from memhouse_engine.bundled.launch import BundledHouse
from memhouse_engine.demo import download, stores
from memhouse_engine.demo.repository import commit_history
from memhouse_engine.demo.stories import source_files, stories
from memhouse_engine.settings import Settings
from memhouse_engine.ship.shipper import ship

PROJECT = "src/shop-api"
"""Where, under the demo's HOME, its user is working."""

_STAND_IN = '#!/bin/sh\necho "Outside the demo, this would reopen the session: ${0##*/} $*"\n'


@contextmanager
def demo(now: datetime, parent: str | None = None) -> Iterator[Settings]:
    """Its settings inherit only where the code is. On the way out its house stops and its files go."""
    with tempfile.TemporaryDirectory(prefix="demo-", dir=parent) as folder:
        home = Path(folder).resolve()
        env = {
            "HOME": str(home),
            "MEMHOUSE_HOME": str(home / "memhouse"),
            "MEMHOUSE_AUTOSHIP": "off",
            "USER": "ada",
            "PATH": f"{home / 'bin'}{os.pathsep}{os.defpath}",
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
            "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
        }
        settings = Settings.load(env)
        try:
            _fill(settings, now)
            yield settings
        finally:
            for role in (app_shipper_role, daemon_role):
                role(settings.home).stop()
            BundledHouse(settings).stop()


def _fill(settings: Settings, now: datetime) -> None:
    here = settings.user_home
    away = here / "studio"
    doomed = []
    for story in stories(now):
        transcript = stores.write(story, away if story.remote else here, now)
        doomed += [transcript] * story.archived
    for path, text in source_files().items():
        write_private(here / "src" / path, text)
    download.write(here, now)
    for program in ("claude", "codex", "gemini", "pi"):
        write_private(here / "bin" / program, _STAND_IN)
        (here / "bin" / program).chmod(0o700)
    for host, home in (("studio-7c1e90ab", away), ("laptop-3f9a21c4", here)):
        write_private(settings.home / "host", host)
        ship(Settings.load({**settings.env, "HOME": str(home)}))
    commit_history(settings, here / PROJECT, next(iter(stories(now))), now)
    for transcript in doomed:
        transcript.unlink()
    ship(settings)
