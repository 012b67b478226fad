"""Where the money went. A million tokens cost $0.30 to read from the cache and $3.75 to write."""

from datetime import UTC, datetime

import pytest

from memhouse_engine.usage.expenses import POLL_COMMAND
from memhouse_engine.usage.tally import Tally
from memhouse_tui.connection import Connection
from memhouse_tui.mcp.tools import Tools
from memhouse_tui.text import amounts
from tests.fixtures import claude_code as claude
from tests.support.app import using
from tests.support.instance import Instance
from tests.usage.test_stats import THIRD, response, session

FILE = "x = 1\n" * 2000
POLL = "gh pr checks 7 --watch=false"


def step(minute, tool, given, output, *, error=False, **tokens):
    made = response(minute=minute, **tokens)
    made["message"]["content"] = [{"type": "tool_use", "id": f"c{minute}", "name": tool, "input": given}]
    return [made, claude.result(f"c{minute}", output, error=error, minute=minute)]


def read(minute, text=FILE, **tokens):
    output = f"Wall time: {minute}\nOutput:\n{text}"
    return step(minute, "Read", {"file_path": "/src/shop/db/pool.py", "wait": minute}, output, **tokens)


def make(minute, *, error=True, command="make", output="", **tokens):
    given = {"command": command, "description": f"Try {minute}"}
    return step(minute, "Bash", given, output, error=error, **tokens)


def piped(minute, **tokens):
    """It fails, and its exit status is that of `head`."""
    return make(minute, error=False, command="make | head", output="make: *** [all] Error 1", **tokens)


@pytest.fixture(scope="module")
def spent(server, tmp_path_factory):
    instance = Instance(tmp_path_factory.mktemp("expenses"), **server.login())
    session(
        instance,
        *read(1, short=100_000),
        *read(2, read=100_000, short=3000),  # seq 3
        *piped(3, read=103_000, short=3000),  # seq 5
        *piped(4, read=106_000),
        *piped(5, read=106_000),
        response(minute=6, read=106_000),
        claude.user("Back from lunch", minute=40),  # seq 12
        response(minute=41, short=106_000),
        claude.user("So far: the pool.", minute=42, isCompactSummary=True),
        response(minute=43, short=20_000),
    )
    # None of this is waste: the file changed or was compacted away, the command passed, the cache held.
    session(
        instance,
        *read(1, long=100_000),
        *read(2, FILE.replace("1", "2"), read=100_000, long=3000),
        *make(3, read=103_000, long=3000),
        *make(4, read=106_000),
        *make(5, error=False, read=106_000),
        *make(30, read=106_000),
        *read(31, long=20_000),
        response(minute=32, read=20_000, long=3000),
        # Nor is waiting for CI a failure.
        *(record for minute in (33, 34, 35) for record in make(minute, command=POLL, read=23_000)),
        response(minute=36, read=23_000),
        id=THIRD,
        prompt="Be thrifty",
    )
    instance.ship()
    return instance


def test_each_expense_has_its_cost_and_place(spent):
    found = spent.cli("stats", "--costly", "--json").json["costly"]
    waste = {each["kind"]: each for each in found if each["kind"] != "turn"}
    assert {each["ref"] for each in found if each["kind"] != "turn"} == {f"claude-code:{claude.FIRST}"}
    assert {kind: (each["seq"], each["times"], each["cost_usd"]) for kind, each in waste.items()} == {
        "expired_cache": (12, 1, pytest.approx(0.106 * (3.75 - 0.3))),
        "reread": (3, 2, pytest.approx(0.003 * (3.75 + 4 * 0.3))),
        "repeated_failure": (5, 3, pytest.approx(2 * 0.106 * 0.3)),
    }
    turns = [each for each in found if each["kind"] == "turn"]
    assert [turn["subject"] for turn in turns] == ["Be thrifty", "Fix it", "Back from lunch"]
    assert sum(turn["cost_usd"] for turn in turns) == pytest.approx(
        spent.cli("stats", "--json").json["cost_usd"]
    )
    assert "Read 2 times unchanged: pool.py in db" in spent.cli("stats", "--costly").out
    tools = Tools(Connection(spent.settings, spent.home))
    assert '"kind": "expired_cache"' in tools.stats(scope="all", costly=True)


async def test_the_pane_opens_an_expense_in_the_reader_which_prices_each_turn(spent):
    cost = "$0.47 · context 20k, compacted from 106k"
    assert f"seq 12  {cost}" in spent.cli("show", claude.FIRST).out
    async with using(spent, "Usage", now=datetime(2026, 3, 2, tzinfo=UTC)) as user:
        await user.press("down")
        assert "› Cache expired over 35 min: 106k tokens sent again" in user.text
        await user.press("enter")
        assert f"❯ ┃ you  01 Mar 10:40 · {cost}" in user.text and "── compacted ──" in user.text
        await user.press("g")
        assert "✓ Read  db/pool.py" in user.text and user.text.count("✗ Bash  make | head") == 3


def test_a_page_counts_a_failed_check_whatever_its_exit_status(spent):
    assert "5 tool calls, 3 failed" in spent.cli("export", claude.FIRST, "--format", "html").out


@pytest.mark.parametrize(
    ("command", "is_poll"),
    [
        ("sleep 30 && gh run view 12 --exit-status", True),
        ("GH_PAGER= gh -R a/b pr checks", True),
        ("glab ci status", True),
        ("kubectl rollout status deploy/api", True),
        ("curl -fs localhost:80/healthz", True),
        ("pgrep -f server", True),
        ("git fetch && git status", False),
        ("cargo test status", False),
        ("pytest tests/status.py", False),
        ("gh pr create", False),
    ],
)
def test_a_poll_asks_after_something_else(command, is_poll):
    assert bool(POLL_COMMAND.search(command)) is is_poll


def test_an_estimate_that_adds_less_than_a_cent_is_left_out():
    assert amounts.cost(Tally(cost=213.02, uncounted_cost=0.001, unpriced=1)) == "at least $213.02"


def test_a_turn_with_placeholder_counts_has_an_estimate_wherever_it_is_shown(instance):
    long = response(read=100_000, output=1, minute=1)
    long["message"]["content"] = [{"type": "text", "text": "word " * 60_000}]
    session(instance, long)
    instance.ship()
    assert "seq 0  at least $0.03 (about $1.53)" in instance.cli("show", claude.FIRST).out
    assert "$0.03  Turn of 1 response (at least; about $1.53)" in instance.cli("stats", "--costly").out
