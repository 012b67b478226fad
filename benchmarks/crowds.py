"""The same reads in a house of very many sessions, and over the shares of many owners."""

from benchmarks import commands, launch, searching
from benchmarks.corpus import write_corpus
from benchmarks.measuring import MB, throwaway
from benchmarks.shipping import settle
from memhouse_engine.bundled import roster
from memhouse_engine.bundled.launch import BundledHouse
from memhouse_engine.house import plan
from memhouse_engine.house.scope import Scope

SESSIONS = 2000
COPIES = 100
OWNERS = 20


def many_sessions(figures):
    """The sessions are short. The house copies them, as if another machine had shipped as many more."""
    with throwaway() as instance:
        write_corpus(instance.home, 8 * MB, SESSIONS)
        instance.ship()
        queries = searching.mix(instance)
        _lists(figures.under("2,000 sessions"), instance, queries)
        for table in plan.SHARED:
            _multiply(instance, table)
        settle(instance)
        _lists(figures.under("200,000 sessions"), instance, queries)


def _lists(figures, instance, queries):
    commands.reading(figures, instance, queries)
    figures.add("launch", launch.median_launch(instance), "s")


def _multiply(instance, table):
    name = instance.house.table(table)
    changed = {column: f"t.{column} || '-' || toString(number)" for column in ("ref", "family", "source")}
    changed |= {
        "native_id": "toString(number) || '-' || t.native_id",
        "host": "'elsewhere'",
        "ended": "t.ended - INTERVAL number HOUR",
        "response": "cityHash64(t.response, number)",
        "call_id": "t.call_id || toString(number)",
        "segment": "cityHash64(t.segment, number)",
        "segments": "arrayMap(segment -> cityHash64(segment, number), t.segments)",
    }
    values = ", ".join(changed.get(column, f"t.{column}") for column in table.columns)
    for first in range(1, COPIES, 11):
        instance.admin.command(
            f"INSERT INTO {name} ({', '.join(table.columns)}) SELECT {values}"
            f" FROM (SELECT * FROM {name} WHERE host != 'elsewhere') AS t, numbers({first}, 11) AS n"
        )


def many_owners(figures, instance, queries):
    """Deal the member's sessions out to teammates, who share them through a row filter. None is left."""
    house = instance.house
    bundled = BundledHouse(instance.settings)
    names = [f"mate{number}" for number in range(OWNERS)]
    with roster.editing(bundled.folder) as members:
        for name in names:
            members.accounts[name] = plan.Account(name, plan.digest_of("benchmark-password"))
            share = plan.Share(name, house.member, Scope(editor=("claude-code", "codex")))
            members.set_share(name, house.member, share)
    bundled.restart()
    for table in plan.SHARED:
        for number, name in enumerate(names):
            dealt = f"SELECT * FROM {house.table(table)} WHERE cityHash64(family) % {OWNERS} = {number}"
            instance.admin.command(f"INSERT INTO {house.table(table, name)} {dealt}")
        instance.admin.command(f"TRUNCATE TABLE {house.table(table)}")
    settle(instance)
    mixed = {kind: queries[kind] for kind in searching.MIXED}
    searching.in_app(figures, instance, mixed, "20 owners, app search")
