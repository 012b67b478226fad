"""`rederive` needs only the archive."""

import shutil
from dataclasses import replace

from memhouse_engine.editors import REGISTRY, editor
from memhouse_engine.house import schema
from memhouse_engine.imports import claude_ai
from memhouse_engine.upkeep.rederive import outdated_sessions
from tests.fixtures import goose
from tests.fixtures.claude_code import FIRST, SECOND, USAGE, append, build, path, user
from tests.fixtures.exports import rich_chat, unpacked
from tests.support.readers import fixture, write_jsonl
from tests.upkeep.houses import everything, texts


def thorough(derive):
    """A reader that finds one more part in every session."""

    def better(capture):
        derive(capture)
        capture.session().summary("overlooked", None)

    return better


def improve(monkeypatch):
    reader = editor("claude-code")
    monkeypatch.setattr(reader, "derive", thorough(reader.derive))
    monkeypatch.setattr(reader, "revision", reader.revision + 1)


def test_with_the_same_readers_no_row_of_any_editor_changes(instance):
    for name in REGISTRY:
        fixture(name).build(instance.home)
    instance.ship()
    shutil.rmtree(instance.home)
    before = everything(instance)
    report = instance.cli("rederive", "--json").json
    assert (report["sessions"], report["problems"]) == (0, [])
    assert report["sources"] > len(REGISTRY)
    assert everything(instance) == before


def test_a_better_reader_reaches_sessions_whose_files_are_gone(instance, second_host, monkeypatch):
    build(instance.home)
    instance.ship()
    path(instance.home, SECOND).unlink()
    instance.ship()
    improve(monkeypatch)
    assert outdated_sessions(instance.house) == {"claude-code": 2}

    assert second_host.cli("rederive", "--editor", "goose", "--json").json["sources"] == 0
    assert second_host.cli("rederive", "--editor", "claude", "--json").json["sessions"] == 2
    assert sorted(instance.found("overlooked")) == [FIRST, SECOND]
    assert instance.found("spilledtail") == [FIRST]
    assert instance.totals() == USAGE
    assert instance.select("native_id", "sessions", "WHERE gone") == [(SECOND,)]
    assert instance.select("DISTINCT host", "sessions") == [(instance.settings.host,)]
    assert outdated_sessions(instance.house) == {}
    assert instance.ship(full=True).sessions == 0


def test_a_source_that_no_reader_could_read_is_read_later(instance, monkeypatch):
    goose.build(instance.home)
    with monkeypatch.context() as patch:
        patch.setattr(editor("goose"), "derive", lambda _: 1 / 0)
        instance.ship()
        failed = instance.cli("rederive", "--json")
    assert (failed.code, len(failed.json["problems"]), texts(instance)) == (1, 2, [])
    shutil.rmtree(instance.home)
    assert instance.cli("rederive").code == 0
    assert instance.found("scouting") == ["20260301_1"]
    assert instance.totals() == goose.USAGE


def test_todays_masks_apply_and_it_says_where_the_secret_still_is(instance):
    instance.env["MEMHOUSE_MASK"] = "off"
    file = write_jsonl(path(instance.home), [user("use glpat-" + "a" * 24)])
    instance.ship()
    del instance.env["MEMHOUSE_MASK"]
    said = instance.cli("rederive").out
    assert "Newly masked: 1 secret" in said and "forget" in said
    append(file, [user("next")])
    instance.ship()
    assert texts(instance) == ["use [masked:gitlab-token]", "next"]


def test_a_damaged_archive_is_reported_and_its_session_left_alone(instance, monkeypatch):
    build(instance.home)
    instance.ship()
    lose = f"ALTER TABLE {instance.house.table(schema.UNITS)} DELETE WHERE source = 'claude-code:{SECOND}'"
    instance.house.client.command(lose, settings={"mutations_sync": 2})
    improve(monkeypatch)
    ran = instance.cli("rederive")
    assert (ran.code, "damaged" in ran.out) == (1, True)
    assert (instance.found("overlooked"), instance.found("invoices")) == ([FIRST], [SECOND])


def test_imports_are_read_again_by_their_own_reader(instance, tmp_path, monkeypatch):
    export = unpacked(tmp_path / "export", {"conversations.json": [rich_chat()]})
    instance.cli("import", "claude-ai", export, "--write")
    before = everything(instance)
    assert instance.cli("rederive", "--json").json == {
        "sources": 1,
        "sessions": 0,
        "masked": 0,
        "problems": [],
    }
    assert everything(instance) == before

    reader = claude_ai.READER
    monkeypatch.setattr(claude_ai, "READER", replace(reader, derive=thorough(reader.derive), revision=99))
    assert outdated_sessions(instance.house) == {"claude-ai": 1}
    assert instance.cli("rederive", "--editor", "claude-ai", "--json").json["sessions"] == 1
    assert (instance.found("overlooked"), outdated_sessions(instance.house)) == (["rich"], {})
    assert instance.cli("rederive", "--editor", "claude-ia").code != 0
