"""The hosts of the soak test, the network between them, and what can go wrong with each."""

import os
import select
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.soak.stores import EDITORS
from memhouse_engine.base.processes import last_output_line, wait_until
from memhouse_engine.base.roles import Singleton
from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.bundled.gate_process import GateFolder
from memhouse_engine.house import schema
from memhouse_engine.ship.state import ShipState
from memhouse_engine.sync import registry
from tests.support import damage
from tests.support.instance import Instance

DISK_BYTES = 1 << 30
PAGE_BYTES = 4096

PASSING = {
    "house_unreachable": 8,
    "disk_full": 8,
    "checkpoint_zeroed": 5,
    "checkpoint_deleted": 4,
    "engine_frozen": 6,
    "sync_cut": 2,
    "shipper_killed": 2,
    "engine_killed": 1,
}
"""The faults that the product must get over by itself, and how often each comes. Restarts are costly."""
LASTING = ("part_halved", "part_zeroed", "archive_zeroed")
"""The faults that need `doctor --repair`."""


class Host(Instance):
    """Its MEMHOUSE_HOME is a small disk, and its daemon is restarted as a supervisor would."""

    def __init__(self, folder, **env):
        super().__init__(folder, MEMHOUSE_EDITORS=",".join(EDITORS), MEMHOUSE_SWEEP_SECONDS="20", **env)
        self.env["MEMHOUSE_SYNC_SECONDS"] = "1"
        self.disk = Path(self.env["MEMHOUSE_HOME"])
        self.output = folder / "daemon.out"
        self.daemon = None
        self.exits = Counter()
        self.disk.mkdir()
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES},mode=700", "soak", self.disk], check=True
        )
        (self.disk / "env").touch(mode=0o600)

    @property
    def state(self):
        return ShipState.load(self.disk)

    def supervise(self):
        if self.daemon and self.daemon.poll() is None:
            return
        if self.daemon and self.daemon.returncode != -signal.SIGKILL:
            self.exits[last_output_line(self.output)] += 1
        with self.output.open("ab") as output:
            self.daemon = self.spawn("--ship", stdout=output, stderr=output)

    def cut_pause_short(self):
        """A daemon that has failed pauses for up to a minute, and faults would meet no pass meanwhile."""
        (self.disk / "env").touch()

    def sync_again_soon(self):
        """Nor would they meet a sync while it backs off."""
        with suppress(OSError):
            for peer in registry.known_peers(self.disk):
                with registry.updated(self.disk, peer) as current:
                    current.retry_at = 0

    @property
    def synced_at(self):
        return min(peer.synced_at or 0 for peer in registry.known_peers(self.disk))

    def resize_disk(self, size):
        """Say whether it worked: a disk cannot be made smaller than what is on it."""
        remount = ["mount", "-o", f"remount,size={size}", self.disk]
        return subprocess.run(remount, capture_output=True).returncode == 0


class Relay(socketserver.ThreadingTCPServer):
    """The guest's network. While `losing` requests or answers, it hangs up as soon as one comes."""

    daemon_threads = True
    losing = ""

    def __init__(self, gate):
        super().__init__(("127.0.0.1", 0), None)
        self.gate = gate
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, guest, _):
        with suppress(OSError), socket.create_connection((self.gate.host, self.gate.port)) as gate:
            for end in (guest, gate):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            routes = {guest: (gate, "requests"), gate: (guest, "answers")}
            while True:
                sender = select.select(list(routes), [], [])[0][0]
                receiver, carried = routes[sender]
                data = sender.recv(1 << 20)
                if not data or self.losing == carried:
                    return
                receiver.sendall(data)


class Faults:
    """Each passing fault is a context manager that takes the host to bring it on."""

    def __init__(self, owner, guest, laptop, relay, random):
        self.laptop = laptop
        self.syncs_cut = 0
        self.owner = owner
        self.guest = guest
        self.relay = relay
        self.random = random
        self.house = HouseFolder(owner.disk)
        self.unnoticed = 0
        self.unrepaired = []

    @contextmanager
    def shipper_killed(self, host):
        host.daemon.kill()
        host.daemon.wait()
        yield

    @contextmanager
    def sync_cut(self, _):
        """Kill either end of the laptop's sync, a moment after it has reached the other."""
        with suppress(psutil.Error):
            wait_until(self._sync_ends, 1)
            time.sleep(self.random.uniform(0, 0.3))
            if ends := self._sync_ends():
                self.random.choice(ends).kill()
                self.syncs_cut += 1
        yield

    def _sync_ends(self):
        if not (pid := Singleton(self.laptop.disk, "sync").pid()):
            return []
        caller = psutil.Process(pid)
        return [caller, *(child for child in caller.children() if "--serve" in child.cmdline())]

    @contextmanager
    def engine_killed(self, host):
        house = HouseFolder(host.disk)
        _signal(house.engine.pid(), signal.SIGKILL)
        if self.random.random() < 0.3:
            _signal(house.keeper.pid(), signal.SIGKILL)
        yield

    @contextmanager
    def engine_frozen(self, host):
        """Now and then it lasts until the shippers have given up on the requests that it then carries out."""
        engine = HouseFolder(host.disk).engine.pid()
        _signal(engine, signal.SIGSTOP)
        yield
        if self.random.random() < 0.02:
            time.sleep(12)
        _signal(engine, signal.SIGCONT)

    @contextmanager
    def house_unreachable(self, _):
        self.relay.losing = self.random.choice(("requests", "answers"))
        yield
        self.relay.losing = ""

    @contextmanager
    def disk_full(self, host):
        """The owner's disk holds the house too. Some room may be left, so that a write fails part way."""
        room = self.random.choice((0, 0, 20_000, 1_200_000))
        while not host.resize_disk(shutil.disk_usage(host.disk).used + room):
            pass
        yield
        assert host.resize_disk(DISK_BYTES)

    @contextmanager
    def checkpoint_deleted(self, host):
        for file in host.disk.glob(self.random.choice(("checkpoints.db", "checkpoints.db*"))):
            file.unlink(missing_ok=True)
        yield

    @contextmanager
    def checkpoint_zeroed(self, host):
        with suppress(OSError), (host.disk / "checkpoints.db").open("r+b", buffering=0) as file:
            pages = max(file.seek(0, os.SEEK_END) // PAGE_BYTES, 1)
            file.seek(self.random.randrange(pages) * PAGE_BYTES)
            file.write(bytes(PAGE_BYTES))
        yield

    def part_halved(self):
        self._damage(self._rebuildable_table(), damage.halve)
        self._repair()

    def part_zeroed(self):
        self._damage(self._rebuildable_table(), damage.zero)
        self._repair()

    def archive_zeroed(self):
        """Of files that were rewritten or deleted, only a backup has another copy."""
        saved = self.owner.home / "backup.zip"
        self.owner.cli("backup", saved)
        self._damage(schema.UNITS, damage.zero)
        wait_until(GateFolder(self.owner.disk).is_open, 120)
        for host in (self.owner, self.guest):
            host.cli("doctor", "--repair", "--yes")
        self.owner.cli("restore", saved, "--yes")
        saved.unlink()
        self._repair()

    def _rebuildable_table(self):
        return self.random.choice((schema.PARTS, schema.PARTS, schema.USAGE, schema.SESSIONS))

    def _damage(self, table, harm):
        # Otherwise the part might be merged away before it is harmed.
        self.owner.admin.command("SYSTEM STOP MERGES")
        harm(damage.largest_part(self.owner, table))
        self.owner.admin.command("SYSTEM START MERGES")
        if self.random.random() < 0.5:
            _signal(self.house.engine.pid(), signal.SIGKILL)
        if "doctor --repair" not in self.owner.cli("status").out:
            self.unnoticed += 1

    def _repair(self):
        ran = self.owner.cli("doctor", "--repair", "--yes")
        if ran.code:
            self.unrepaired.append(ran.out + ran.err)
            print(self.unrepaired[-1], file=sys.stderr)


def _signal(pid, number):
    if pid:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
