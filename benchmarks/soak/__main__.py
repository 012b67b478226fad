"""Two hosts ship changing stores into one house and a third syncs with it, under random faults.

    python -m benchmarks.soak [--faults 200] [--seed 1] [--minutes 40]

Linux only. It runs in namespaces of its own, so the disks that it fills are small ones that it mounted, and
its only network is loopback. `docs/soak.md` has the method and the last result.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

from benchmarks.soak.faults import LASTING, PASSING, Faults, Host, Relay
from benchmarks.soak.stores import EDITORS, Session, Turn
from memhouse_engine.base.faults import log_file
from memhouse_engine.base.processes import wait_until
from memhouse_engine.bundled.launch import BundledHouse
from memhouse_engine.errors import MemhouseError
from memhouse_engine.gate.launch import open_gate
from memhouse_engine.house import schema
from memhouse_engine.sync.machines import MAX_RETRY_SECONDS, sync_role
from memhouse_engine.upkeep.rederive import rederive
from tests.fixtures import claude_code
from tests.support.instance import BASE_ENV
from tests.support.machines import Network

UNSHARE = ["unshare", "--map-root-user", "--mount", "--net", "--pid", "--mount-proc", "--kill-child"]
AT_ONCE = (2, 14)
FAULTS_TO_A_DAMAGE = 100
CHANGES = {"grown": 20, "created": 3, "rewritten": 6, "deleted": 2, "copied": 1}
SEARCHES = 200
"""How many current words, and how many replaced ones, are searched for. Every text is compared."""
COMPARED = {"sessions": "ref, host, title, gone", "parts": "ref, seq, text", "usage": "ref, input, output"}


class Soak:
    def __init__(self, folder, seed):
        self.random = random.Random(seed)
        self.owner = Host(folder / "owner")
        self.house = BundledHouse(self.owner.settings)
        relay = Relay(open_gate(self.owner.settings))
        login = self.house.endpoint()
        guest = Host(
            folder / "guest",
            MEMHOUSE_URL=relay.url,
            MEMHOUSE_USER=login.user,
            MEMHOUSE_PASSWORD=login.password,
        )
        network = Network(folder / "network")
        network.join("owner", self.owner)
        self.laptop = network.join("laptop", Host(folder / "laptop"))
        assert self.laptop.cli("sync", "owner", "--yes").code == 0
        self.hosts = (self.owner, guest, self.laptop)
        self.faults = Faults(self.owner, guest, self.laptop, relay, self.random)
        self.sessions = []
        self.turns = 0
        self.replaced = {}
        """Words that the house had shown before a rewrite took them away, each with its session's id."""
        self.changes = Counter()
        self.brought = Counter()
        self.mid_pass = 0
        self.mid_sync = 0
        self.synced_at = set()
        for host in self.hosts:
            for editor in EDITORS:
                self.create(host, editor)
        # These are never deleted: a store that loses every session is reported, and not believed.
        self.permanent = list(self.sessions)

    def create(self, host, editor):
        self.sessions.append(Session(editor, f"soak-session-{len(self.sessions):05}", host))
        self.grow(self.sessions[-1], 0)

    def grow(self, session, kept):
        for _ in range(self.random.randint(1, 2)):
            self.turns += 1
            session.turns.append(Turn(self.turns, self.random.choice((0, 0, 5, 5, 50, 50, 50, 2000))))
        session.write(kept)

    def change_a_store(self, kinds=CHANGES):
        [kind] = self.random.choices(list(kinds), list(kinds.values()))
        session = self.random.choice([s for s in self.sessions if not s.deleted])
        if kind == "created":
            self.create(self.random.choice(self.hosts), self.random.choice(EDITORS))
        elif kind == "grown":
            self.grow(session, len(session.turns))
        elif kind == "rewritten":
            shown = self.shown(session)
            cut = self.random.randrange(len(session.turns))
            self.replaced |= {turn.word: session.id for turn in session.turns[cut:] if turn.texts[1] in shown}
            del session.turns[cut:]
            self.grow(session, 0)
        elif kind == "copied" and session.editor == "claude-code":
            other = next(host for host in self.hosts if host is not session.host)
            shutil.copy(*(claude_code.path(host.home, session.id) for host in (session.host, other)))
        elif kind == "deleted" and session not in self.permanent and self.shown(session) == session.texts:
            session.delete()
        else:
            return
        self.changes[kind] += 1

    def shown(self, session):
        """Fetch what the house has of a session: nothing, if it cannot say just now."""
        with suppress(MemhouseError, OSError):
            if self.house.running():
                rows = self.owner.select("text", "parts", f"WHERE ref = '{session.ref}' ORDER BY seq")
                return [text for (text,) in rows]
        return []

    def round(self):
        """Change the stores, let a pass begin, and bring several faults on it at once."""
        for _ in range(3):
            self.change_a_store()
        wait_until(self.is_shipping, 1.5)
        time.sleep(self.random.uniform(0, 0.1))
        with ExitStack() as under_way:
            for kind, host in self.choose_faults():
                self.mid_pass += self.is_shipping()
                self.mid_sync += bool(sync_role(self.laptop.settings).pid())
                under_way.enter_context(getattr(self.faults, kind)(host))
                self.brought[kind] += 1
            self.change_a_store({"grown": 1})  # The others ask the house, which may be frozen.
            self.wait(lambda: False, self.random.uniform(0.1, 0.8))
        healed = time.time()
        for host in self.hosts:
            if host.state.error:
                host.cut_pause_short()
        self.laptop.sync_again_soon()
        self.synced_at.add(self.laptop.synced_at)
        # Otherwise the next faults land on the recovery from these.
        if (chance := self.random.random()) < 0.25:
            self.wait(lambda: all((host.state.last_pass or 0) > healed for host in self.hosts), 6)
        if chance < 0.1:
            self.wait(lambda: self.laptop.synced_at > healed, 30)
        damages = sum(self.brought[kind] for kind in LASTING)
        if self.brought.total() >= (damages + 0.5) * FAULTS_TO_A_DAMAGE:
            kind = LASTING[damages % len(LASTING)]
            getattr(self.faults, kind)()
            self.brought[kind] += 1

    def choose_faults(self):
        """Choose several, each with its host. They share one recovery, which is what costs time."""
        places = {"engine": (self.owner, self.laptop), "house": (self.owner,), "sync": (self.laptop,)}
        kinds = self.random.choices(list(PASSING), list(PASSING.values()), k=self.random.randint(*AT_ONCE))
        hosts = (self.random.choice(places.get(kind.partition("_")[0], self.hosts)) for kind in kinds)
        return list(dict.fromkeys(zip(kinds, hosts, strict=True)))

    def is_shipping(self):
        return any(host.state.shipping for host in self.hosts)

    def wait(self, condition, seconds):
        deadline = time.monotonic() + seconds
        while True:
            for host in self.hosts:
                host.supervise()
            if condition() or time.monotonic() > deadline:
                return
            time.sleep(0.05)

    def settle(self):
        """The daemons must catch up by themselves: nothing is shipped by hand, or with --full."""
        quiet = time.time() + 25
        self.wait(lambda: all((host.state.last_pass or 0) > quiet for host in self.hosts), 300)
        for _ in range(2):  # The first may have begun before the last pass ended.
            self.wait_for_a_sync()
        for host in self.hosts:
            host.daemon.terminate()
            host.daemon.wait()

    def wait_for_a_sync(self):
        began = time.time()
        self.wait(lambda: self.laptop.synced_at > began, MAX_RETRY_SECONDS + 300)

    def audit(self):
        """Give each measure as [what was written, what the house says]."""
        owner = self.owner
        sessions = self.sessions
        current = {turn.word: s.id for s in sessions for turn in s.turns}
        held = {}
        for ref, text in owner.select("ref, text", "parts", "ORDER BY ref, seq"):
            held.setdefault(ref, []).append(text)
        gone = {c.ref for c in owner.cached.catalog().copies if c.gone}
        sought = self.random.sample(list(current), min(SEARCHES, len(current)))
        sought_earlier = self.random.sample(list(self.replaced), min(SEARCHES, len(self.replaced)))
        every_word = f"SELECT DISTINCT extract(text, 'planted[0-9]+x') FROM {owner.house.table(schema.PARTS)}"
        kept_words = set(owner.house.client.column(str, every_word))
        measures = {
            "sessions": [len(sessions), owner.select("count()", "sessions")[0][0]],
            "sessions whole and in order": [len(sessions), sum(held.get(s.ref) == s.texts for s in sessions)],
            "sessions marked gone": [self.changes["deleted"], len(gone)],
            "parts": [2 * len(current), sum(map(len, held.values()))],
            "responses": [len(current), owner.select("count()", "usage")[0][0]],
            "input tokens": [10 * len(current), owner.totals()["input"]],
            "output tokens": [sum(t.number for s in sessions for t in s.turns), owner.totals()["output"]],
            "words found": [len(sought), sum(owner.found(word) == [current[word]] for word in sought)],
            "replaced words kept": [len(self.replaced), len(self.replaced.keys() & kept_words)],
            "replaced words found only with --earlier": [
                len(sought_earlier),
                sum(
                    owner.found(word, earlier=True) == [self.replaced[word]] and not owner.found(word)
                    for word in sought_earlier
                ),
            ],
            "tables that read otherwise on the laptop": [
                [],
                [view for view, columns in COMPARED.items() if self.differs_on_the_laptop(columns, view)],
            ],
            "the exit code of doctor --deep on the laptop": [0, self.laptop.cli("doctor", "--deep").code],
            "damage that status did not report": [0, self.faults.unnoticed],
            "repairs that failed or lost something": [[], self.faults.unrepaired],
            "the exit code of doctor --deep": [0, owner.cli("doctor", "--deep").code],
            "hosts that logged a bug": [0, sum(log_file(host.disk).exists() for host in self.hosts)],
            "problems": [0, sum(len(host.state.problems) + bool(host.state.error) for host in self.hosts)],
        }
        again = rederive(owner.house)
        return measures | {
            "sessions that the archive tells otherwise": [0, again.sessions + len(again.problems)]
        }

    def differs_on_the_laptop(self, columns, view):
        ours, theirs = (host.select(columns, view, "ORDER BY ALL") for host in (self.owner, self.laptop))
        return ours != theirs


def run(options):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    started = time.monotonic()
    soak = Soak(options.inside, options.seed)
    soak.wait(lambda: all(host.state.last_pass for host in soak.hosts), 120)
    while soak.brought.total() < options.faults and time.monotonic() - started < options.minutes * 60:
        soak.round()
        counts = f"{soak.brought.total()} faults and {len(soak.synced_at)} whole syncs"
        print(f"{counts} in {time.monotonic() - started:.0f} s", file=sys.stderr)
    soak.settle()
    measures = soak.audit()
    passed = soak.brought.total() >= options.faults and all(ours == its for ours, its in measures.values())
    result = {"passed": passed, "seed": options.seed, "seconds": round(time.monotonic() - started)}
    result |= {"faults": soak.brought, "faults during a pass": soak.mid_pass, "changes": soak.changes}
    result |= {"faults during a sync": soak.mid_sync, "syncs that were cut": soak.faults.syncs_cut}
    result |= {"syncs that finished": len(soak.synced_at)}
    result |= {"daemon exits": sum((host.exits for host in soak.hosts), Counter()), "measures": measures}
    print(json.dumps(result, indent=1), flush=True)
    soak.owner.stop()
    soak.laptop.stop()
    if not passed:  # The disks go with the namespace.
        for host in soak.hosts:
            shutil.copytree(host.disk, host.disk.with_name("memhouse-kept"))
    return not passed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1, help="of the choices; timing differs from run to run")
    parser.add_argument("--minutes", type=float, default=40, help="fail if the faults take longer than this")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        return run(options)
    folder = tempfile.mkdtemp(prefix="memhouse-soak-")
    argv = [*UNSHARE, sys.executable, "-m", "benchmarks.soak", *sys.argv[1:], "--inside", folder]
    env = BASE_ENV | {"HOME": folder, "PATH": "/usr/bin:/bin:/usr/sbin:/sbin"}
    if code := subprocess.run(argv, env=env, cwd=Path(__file__).parents[2]).returncode:
        print(f"The stores, homes and logs are in {folder}.", file=sys.stderr)
    else:
        shutil.rmtree(folder)
    return code


if __name__ == "__main__":
    sys.exit(main())
