"""`forget` erases all of one session, and no host brings it back."""

from pathlib import Path

import pytest

from memhouse_engine.base import past_queries
from memhouse_engine.house import deletion, schema
from memhouse_engine.ingest.sink import ORDER, Sink
from memhouse_engine.ship import worker
from memhouse_engine.upkeep.erase import forget
from tests.fixtures import amp
from tests.fixtures.claude_code import FIRST, SECOND, append, build, grow, path, user
from tests.support.readers import write_jsonl

REF = f"claude-code:{FIRST}"


def key(table):
    return "source" if table.archive else "family"


def refs_anywhere(house):
    """Of every stored row, replaced ones included."""
    selects = (f"SELECT {key(t)} FROM {house.table(t)}" for t in ORDER)
    return set(house.client.column(str, " UNION ALL ".join(selects)))


def test_it_shows_counts_asks_and_erases_every_host_epoch_and_subagent(instance, second_host):
    for host in (instance, second_host):
        build(host.home)
        host.ship()
    write_jsonl(path(instance.home), [user("rewritten")])
    instance.ship()

    asked = instance.cli("forget", "1111")
    assert (asked.code, "1 subagent" in asked.err, "session_units" in asked.err) == (1, True, True)
    assert instance.found("checkout", earlier=True) == [FIRST]

    said = instance.cli("forget", "1111", "--yes", "--json").json
    assert (said["ref"], said["subagents"]) == (REF, [f"{REF}/a1b2c3d"])
    assert all(said["rows"][table.suffix] for table in ORDER if table.role == "kept")
    assert said["rows"]["turns"]
    assert all(str(path(host.home)) in str(said["out_of_reach"]) for host in (instance, second_host))
    assert "backups" in str(said["out_of_reach"])
    assert refs_anywhere(instance.house) == {f"claude-code:{SECOND}"}

    grow(second_host.home)
    assert [host.ship(full=True).sessions for host in (instance, second_host)] == [0, 0]
    assert refs_anywhere(instance.house) == {f"claude-code:{SECOND}"}

    [listed] = instance.cli("forget", "--list", "--json").json["forgotten"]
    assert (listed["ref"], listed["subagents"]) == (REF, 1)
    assert instance.cli("forget", "--undo", "claude:1111", "--json").json == {"ref": REF}
    assert instance.cli("forget", "--list").out == "Nothing is forgotten.\n"
    second_host.ship()
    assert instance.found("scouted") == [FIRST]
    kinds = instance.house.client.column(str, f"SELECT kind FROM {instance.house.table(schema.EVENTS)}")
    assert sorted(kinds) == ["forget", "unforget"]


def test_a_host_that_was_in_the_middle_of_a_pass_takes_its_rows_back(instance, second_host, monkeypatch):
    build(second_host.home)
    second_host.ship()
    grow(second_host.home)
    flush = Sink.flush

    def forget_first(sink):
        forget.forget(instance.house, forget.plan(instance.house, REF))
        flush(sink)
        assert REF in refs_anywhere(instance.house)

    monkeypatch.setattr(Sink, "flush", forget_first)
    second_host.ship()
    assert refs_anywhere(instance.house) == {f"claude-code:{SECOND}"}


def test_no_byte_of_it_stays_on_disk(bundled, monkeypatch):
    monkeypatch.setattr(worker, "SMALL_SOURCE", 0)  # So that a bookmark holds its first prompt.
    word, home = "qzjxvkwq7391", bundled.settings.home
    file = write_jsonl(path(bundled.home), [user(word)])
    write_jsonl(path(bundled.home, SECOND), [user("neighbour")])
    bundled.ship()
    append(file, [user("more")])
    bundled.ship()
    holding = " UNION ALL ".join(
        f"SELECT '{t.suffix}', _part FROM {bundled.house.table(t)} WHERE {key(t)} = '{REF}'" for t in ORDER
    )
    sql = f"SELECT path FROM system.parts WHERE (replaceOne(table, 'ada_', ''), name) IN ({holding})"
    folders = [Path(folder) for folder in bundled.admin.column(str, sql)]

    def readable_in():
        return {f.name for f in home.rglob("*") if f.is_file() and word.encode() in f.read_bytes()}

    assert folders and all(folder.exists() for folder in folders)
    assert readable_in() > {"checkpoints.db"}

    assert bundled.cli("forget", FIRST, "--yes").code == 0
    assert not any(folder.exists() for folder in folders)
    assert readable_in() == set()
    assert bundled.found("neighbour") == [SECOND]


def test_an_erasure_that_was_cut_short_fails_and_can_be_finished(instance, monkeypatch):
    build(instance.home)
    instance.ship()
    with monkeypatch.context() as patch:
        patch.setattr(deletion, "erase", lambda *_: None)
        failed = instance.cli("forget", REF, "--yes")
    assert (failed.code, "still has rows" in failed.err) == (1, True)
    assert instance.cli("forget", REF, "--yes").code == 0
    assert REF not in refs_anywhere(instance.house)


def test_one_that_was_killed_is_finished_by_the_same_short_ref(instance, monkeypatch):
    build(instance.home)
    instance.ship()
    delete = deletion._delete

    def killed_after_one_table(*arguments):
        delete(*arguments)
        raise OSError("killed")

    with monkeypatch.context() as patch:
        patch.setattr(deletion, "_delete", killed_after_one_table)
        assert instance.cli("forget", "1111", "--yes").code == 1
    assert REF in refs_anywhere(instance.house)
    assert instance.cli("forget", "1111", "--yes", "--json").json["ref"] == REF
    assert REF not in refs_anywhere(instance.house)


def test_a_filter_that_cannot_be_applied_erases_nothing(instance):
    build(instance.home)
    instance.ship()
    empty = ("project:", 'project:""', "project:shop,", "-dir:", "-")
    misspelt = ("-project:shopp", "-projct:shop", "-project=shop", "-dir:/src/shpo", "-branch:main,mainn")
    for bad in (*empty, *misspelt, "since:soonish", "is:nothing"):
        assert instance.cli("forget", "--query", f"{bad} until:2026-12-01", "--yes").code == 2, bad
    assert len(refs_anywhere(instance.house)) == 2


def test_it_blocks_no_other_log_of_the_same_name(instance):
    root = instance.home / "runs"
    instance.env["MEMHOUSE_CUSTOM_ROOTS"] = str(root)

    def run(folder, *texts):
        write_jsonl(root / folder / "session.jsonl", [{"type": "user", "text": text} for text in texts])
        instance.ship()
        return {text for (text,) in instance.select("text", "parts")} - {"start"}

    run("run1", "start", "regretted")
    instance.cli("forget", "session", "--yes")
    assert run("run2", "start", "second") == {"second"}
    assert run("copy", "start", "regretted", "and continued") == {"second"}
    (root / "run1").rename(root / "moved")
    assert run("run3", "third") == {"second", "third"}
    assert run("run1", "fourth") == {"second", "third", "fourth"}
    assert instance.cli("ship", "--json").json["forgotten"] == 1


def test_a_subagent_with_a_source_of_its_own_goes_with_its_parent(instance):
    amp.build(instance.home)
    amp.save(instance.home, "T-child", [amp.user("scouting")], mainThreadID="T-first")
    instance.ship()
    refused = instance.cli("forget", "T-child", "--yes")
    assert (refused.code, "forget amp:T-first" in refused.err) == (1, True)

    instance.cli("forget", "T-first", "--yes")
    amp.save(instance.home, "T-later", [amp.user("begun afterwards")], mainThreadID="T-first")
    instance.ship(full=True)
    assert refs_anywhere(instance.house) == {"amp:T-second"}
    instance.cli("forget", "--undo", "T-first")
    instance.ship()
    assert instance.found("scouting") == instance.found("afterwards") == ["T-first"]


@pytest.mark.parametrize(
    "arguments", [[], ["--undo"], ["--list", "x"], ["--list", "--undo"], ["project:shop"]]
)
def test_misuse(bundled, arguments):
    assert bundled.cli("forget", *arguments).code == 2


def test_several_refs_or_a_query_with_a_preview(instance, second_host):
    ids = [f"{digit * 8}-aaaa-4000-8000-000000000000" for digit in "3456"]
    for id, text in zip(ids, ["apples", "pears", "plums too", "plums again"], strict=True):
        write_jsonl(path(instance.home, id), [user(text)])
    instance.ship()
    past_queries.remember(second_host.settings.home, "aples", led_to=f"claude-code:{ids[0]}")

    assert instance.cli("forget", "3333", "nope", "--yes").code == 1
    assert instance.cli("forget", "--query", " ", "--yes").code == 2
    assert instance.cli("forget", "--query", "plumz", "--yes").code == 1
    asked = instance.cli("forget", "--query", "plums")
    assert (asked.code, "plums too" in asked.err, "plums again" in asked.err) == (1, True, True)
    assert len(refs_anywhere(instance.house)) == 4

    assert instance.cli("forget", "3333", "--query", "plums").code == 2
    assert instance.cli("forget", "3333", "5555", "33333", "--yes", "--json").json["sessions"] == 2
    assert (
        instance.cli("forget", "--query", "plums", "--yes", "--json").json["ref"] == f"claude-code:{ids[3]}"
    )
    assert refs_anywhere(instance.house) == {f"claude-code:{ids[1]}"}
    second_host.ship()
    assert past_queries.past(second_host.settings.home) == []


def test_a_query_covers_what_is_not_shipped_yet_or_says_that_it_may_not(instance):
    write_jsonl(path(instance.home), [user("payroll for March")])
    instance.ship()
    write_jsonl(path(instance.home, SECOND), [user("payroll for April")])
    assert "house is behind" in instance.cli("forget", "--query", "payroll").err
    said = instance.cli("forget", "--query", "payroll", "--yes", "--json", MEMHOUSE_AUTOSHIP="on").json
    assert sorted(said["refs"]) == sorted([REF, f"claude-code:{SECOND}"])
