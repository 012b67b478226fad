"""One corpus with known totals, added up by every route."""

import json
import os
import random
from collections import Counter
from pathlib import Path

import pytest

from memhouse_tui.text import amounts
from tests.fixtures import claude_code as claude
from tests.fixtures import codex
from tests.support.app import using
from tests.support.readers import write_jsonl
from tests.usage.test_stats import response

KINDS = ("input", "output", "cache_read", "cache_write")


def generate(home):
    """Replies split over lines, forks that repeat their parent, and running totals said twice."""
    draw, used, sessions, history = random.Random(6), Counter(), Counter(), []
    for n in range(40):
        id, day = f"{n:08}-aaaa-4000-8000-000000000000", f"2026-{1 + n // 8:02}-{1 + n % 8:02}"
        if n % 4:
            history = [*(history if n % 4 == 3 else []), claude.user("Go on", day=day)]
            for reply in range(draw.randint(1, 9)):
                counts = {
                    kind: draw.randrange(40_000) for kind in ("input", "output", "read", "short", "long")
                }
                history += [response(id=f"{n}-{reply}", day=day, **counts) for _ in range(draw.randint(1, 3))]
                used.update(input=counts["input"], output=counts["output"], cache_read=counts["read"])
                used.update(cache_write=counts["short"] + counts["long"])
            write_jsonl(claude.path(home, id), history)
        else:
            calls = draw.randint(1, 9)
            counts = [
                codex.count(1 + twice // 2, at=f"10:{n:02}:{twice:02}.000") for twice in range(calls * 2)
            ]
            write_jsonl(codex.path(home, id), [codex.meta(id), codex.turn(), codex.user("Go on"), *counts])
            used.update(input=200 * calls, cache_read=900 * calls, output=40 * calls)
        sessions["claude-code" if n % 4 else "codex"] += 1
    return {"sessions": sessions, "usage": used}


async def test_the_pane_stats_and_sql_all_give_the_true_totals(instance):
    """MEMHOUSE_TEST_CORPUS names another home to use, with its totals in a truth.json."""
    if corpus := os.environ.get("MEMHOUSE_TEST_CORPUS"):
        instance.env["HOME"], truth = corpus, json.loads(Path(corpus, "truth.json").read_text())
    else:
        truth = generate(instance.home)
    instance.ship()

    def sql(query):
        return instance.cli("sql", query, "--json").json["rows"]

    stats = instance.cli("stats", "--by", "editor", "--json").json
    assert stats["usage"] == truth["usage"]
    assert {row["editor"]: row["sessions"] for row in stats["rows"]} == truth["sessions"]
    assert sum(row["cost_usd"] for row in stats["rows"]) == pytest.approx(stats["cost_usd"])

    sums = "sum(input), sum(output), sum(cache_read), sum(cache_write_5m) + sum(cache_write_1h)"
    assert dict(zip(KINDS, sql(f"SELECT {sums} FROM usage")[0].values(), strict=True)) == truth["usage"]
    counted = sql("SELECT editor, count() AS n FROM sessions GROUP BY editor")
    assert {row["editor"]: row["n"] for row in counted} == truth["sessions"]

    async with using(instance, "Usage", size=(100, 24)) as user:
        await user.press("p", "p", "p", "tab", "tab", "tab")
        cost, tokens = amounts.dollars(stats["cost_usd"]), amounts.short(sum(truth["usage"].values()))
        assert f"{cost} estimated cost   {tokens} tokens   {stats['sessions']:,} sessions" in user.text
        for row in stats["rows"]:
            (shown,) = (line for line in user.lines if f" {row['editor']} " in line)
            assert shown.split()[-2:] == [f"{row['sessions']:,}", amounts.dollars(row["cost_usd"])]
