"""Ships, marks, erasures, kills and syncs in random order over three homes, held against a model.

MEMHOUSE_TEST_FUZZ sets the seed, and the number of steps.
"""

import random
from collections import Counter
from contextlib import suppress
from itertools import count

import pytest

from memhouse_engine.house.client import Client
from memhouse_engine.house.marks import mark_rows
from memhouse_engine.sync.merge import bookmarks
from tests.fixtures import claude_code
from tests.support.instance import ROUNDS
from tests.support.machines import exchange
from tests.support.readers import write
from tests.sync.sessions import file, holds, names, ref, say, view

STEPS = {"write": 6, "carry_on": 1, "mark": 3, "forget": 1, "redact": 1, "sync": 4, "killed_sync": 3}


class Killed(BaseException):
    pass


class World:
    def __init__(self, homes, seed):
        self.homes = homes
        self.random = random.Random(seed)
        self.numbers = count(1)
        self.files = {}
        """The words of each session on each machine, by its name and home."""
        self.titles = {}
        self.forgotten = set()
        self.redacted = set()

    def write(self, home):
        own = [name for name, where in self.files if where is home]
        name = self.random.choice([*own, f"a-long-generated-id-{next(self.numbers)}"])
        word = f"w{self.random.getrandbits(64):x}Z"
        say(home, name, f"Say {word} now")
        claude_code.append(file(home, name), [claude_code.assistant("Done")])
        self.files.setdefault((name, home), []).append(word)
        home.ship()

    def carry_on(self, home):
        """Take another machine's file, as `resume` does, so that the session goes on in two places."""
        if others := [(name, where) for name, where in self.files if (name, home) not in self.files]:
            name, where = self.random.choice(others)
            write(file(home, name), file(where, name).read_text())
            self.files[name, home] = list(self.files[name, where])
            home.ship()

    def mark(self, home):
        if name := self._held(home):
            self.titles[name] = f"Title {next(self.numbers)}"
            assert home.cli("mark", ref(name), "--title", self.titles[name]).code == 0

    def forget(self, home):
        if name := self._held(home):
            self.forgotten.add(name)
            assert home.cli("forget", ref(name), "--yes").code == 0

    def redact(self, home):
        if self.files:
            word = self.random.choice(self.random.choice(list(self.files.values())))
            self.redacted.add(word)
            ran = home.cli("redact", "--yes", input=word)
            assert ran.code == 0, ran.err

    def sync(self, home):
        outcome = exchange(home, self.random.choice([other for other in self.homes if other is not home]))
        assert not outcome.sent.problems + outcome.received.problems

    def killed_sync(self, home):
        """Both sides die, just before one of their writes."""
        left = self.random.randrange(10)

        def dying(method):
            def call(*arguments, **named):
                nonlocal left
                if (left := left - 1) < 0:
                    raise Killed
                return method(*arguments, **named)

            return call

        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            for name in ("insert", "command"):
                patch.setattr(Client, name, dying(getattr(Client, name)))
            self.sync(home)

    def _held(self, home):
        return self.random.choice(sorted(names(home)) or [None])

    def check(self, home):
        kept = {key: words for key, words in self.files.items() if key[0] not in self.forgotten}
        assert names(home) == {name for name, _ in kept}
        titles = {row.ref: row.value for row in mark_rows(home.house)}
        assert titles == {ref(name): text for name, text in self.titles.items() if name not in self.forgotten}
        prompts = home.select("ref, text", "parts", "WHERE role = 'user' ORDER BY seq")
        for name in names(home):
            copies = [list(map(self._prompt, words)) for (other, _), words in kept.items() if other == name]
            assert [text for of, text in prompts if of == ref(name)] in copies
        said = {(ref(name), word) for (name, _), words in kept.items() for word in words}
        assert Counter(of for (of,) in home.select("ref", "usage")) == Counter(of for of, _ in said)
        alive = {word for words in kept.values() for word in words} - self.redacted
        for word in {word for words in self.files.values() for word in words}:
            assert holds(home, word) == (word in alive), word

    def _prompt(self, word):
        return f"Say {'[masked:redacted]' if word in self.redacted else word} now"


def test_three_homes_converge_on_the_model(machine, monkeypatch):
    monkeypatch.setattr(bookmarks, "SMALL_SOURCE_BYTES", 0)
    world = World([machine(name) for name in ("a", "b", "c")], seed=ROUNDS)
    for step in world.random.choices(list(STEPS), list(STEPS.values()), k=ROUNDS * 2 // 3):
        getattr(world, step)(world.random.choice(world.homes))
    hub, *others = world.random.sample(world.homes, 3)
    for other in (*others, others[0]):
        exchange(other, hub)
    for home in world.homes:
        world.check(home)
        assert view(home) == view(hub)
