"""A throwaway instance of the product: its own HOME, its own MEMHOUSE_HOME, and nothing else inherited."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from click.testing import CliRunner

from memhouse_engine.base.faults import log_file
from memhouse_engine.base.roles import app_shipper_role, daemon_role, warm_role
from memhouse_engine.bundled.launch import BundledHouse
from memhouse_engine.connect.connection import open_house
from memhouse_engine.house import resolved
from memhouse_engine.house.client import Client
from memhouse_engine.query.request import Request
from memhouse_engine.query.search.searcher import search
from memhouse_engine.query.sessions.catalog import CachedHouse
from memhouse_engine.service import autostart
from memhouse_engine.settings import Settings
from memhouse_engine.ship.shipper import ship
from memhouse_tui.cli import root
from tests.support import engine

BASE_ENV = {
    "PATH": "/usr/bin:/bin",
    "PYTHONPATH": str(Path(__file__).parents[2]),  # Child processes run this checkout, whatever is installed.
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "USER": "ada",
    "MEMHOUSE_WARM_SECONDS": "0",
    "MEMHOUSE_AUTOSHIP": "off",
    "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
}


ROUNDS = int(os.environ.get("MEMHOUSE_TEST_FUZZ") or 60)
"""Of each property test. Raise it for a longer hunt."""


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Instance:
    def __init__(self, folder, **env):
        engine.needed()
        self.home = Path(folder) / "home"
        """Where the editors keep their stores."""
        self.home.mkdir(parents=True, exist_ok=True)
        self.env = BASE_ENV | {"HOME": str(self.home), "MEMHOUSE_HOME": str(Path(folder) / "memhouse")} | env

    @property
    def settings(self):
        return Settings.load(self.env)

    @cached_property
    def house(self):
        return open_house(self.settings, create=True)

    @cached_property
    def cached(self):
        self.house.keep_vocabulary()
        return CachedHouse(self.house)

    @cached_property
    def admin(self):
        """A client with every right in this instance's bundled house."""
        return Client(lambda: BundledHouse(self.settings).endpoint(admin=True))

    def ship(self, **options):
        return ship(self.settings, **options)

    def search(self, text, **options):
        return search(self.cached, Request(text, **options))

    def found(self, text, **options):
        """The native ids that a search lists as typed, in order."""
        results = self.search(text, **options)
        return [] if results.corrections else [hit.session.native_id for hit in results.hits]

    def select(self, columns, view, rest=""):
        """Rows, as tuples, of the member's resolved `sessions`, `parts`, `calls` or `usage`."""
        inner = getattr(resolved, view)(self.house, [self.house.member])
        return self.house.client.rows(tuple, f"SELECT {columns} FROM ({inner}) {rest}")

    def totals(self):
        sums = "sum(input), sum(output), sum(cache_read), sum(cache_write_5m) + sum(cache_write_1h)"
        names = ("input", "output", "cache_read", "cache_write")
        return {name: total or 0 for name, total in zip(names, self.select(sums, "usage")[0], strict=True)}

    def cli(self, *arguments, input=None, may_crash=False, **env):
        """Run a command in this process. A bug in it fails the test, unless it `may_crash`."""
        whole = dict.fromkeys(os.environ) | self.env | env
        words = list(map(str, arguments))
        result = CliRunner().invoke(root, words, input, whole, False, prog_name="memhouse-tui")
        if not may_crash:
            assert "memhouse-tui has a bug" not in result.stderr, log_file(self.settings.home).read_text()
        return Ran(result.exit_code, result.stdout, result.stderr)

    def spawn(self, *arguments, **options):
        """Run a command as a process of its own."""
        argv = [sys.executable, "-m", "memhouse_tui", *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(argv, env=self.env, text=True, **({"cwd": self.home} | pipes | options))

    def serve(self, *options):
        """Open the gate of this instance's bundled house on a free port, and return its URL."""
        return self.cli("serve", "--listen", "127.0.0.1:0", "--json", *options).json["url"]

    def closed_url(self):
        """A loopback port that this instance holds and does not listen on."""
        self._held_port = socket.socket()
        self._held_port.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{self._held_port.getsockname()[1]}"

    def stop(self):
        home = Path(self.env["MEMHOUSE_HOME"])
        autostart.cancel(home)
        for role in (daemon_role, app_shipper_role, warm_role):
            role(home).stop()
        BundledHouse(Settings(home, {}, {})).stop()
