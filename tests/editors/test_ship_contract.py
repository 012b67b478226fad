"""What must hold for every editor once its fixture has been through the shipper."""

import io
import json

import pytest

from memhouse_engine.editors import REGISTRY, editor
from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.house import archive, schema
from memhouse_engine.ship import worker
from memhouse_engine.ship.roots import roots_setting
from tests.fixtures import GROWN, LOGIN_TOKEN
from tests.support.readers import SAMPLES, copy_sample, fixture, needs_samples, read_home

PUBLIC = [name for name in REGISTRY if (SAMPLES / "public" / name).is_dir()]
RECORDED = [name for name in REGISTRY if (SAMPLES / "recorded" / name).is_dir()]


def choose(instance, name, roots=None):
    instance.env["MEMHOUSE_EDITORS"] = name
    if hasattr(fixture(name), "ROOTS"):
        folders = roots or [instance.home / root for root in fixture(name).ROOTS]
        instance.env[f"MEMHOUSE_{roots_setting(name)}"] = ",".join(map(str, folders))
        return folders
    return None


def stored_rows(instance):
    counts = (
        f"(SELECT count() FROM {instance.house.table(t)})" for t in (schema.PARTS, schema.CALLS, schema.USAGE)
    )
    return instance.house.client.rows(tuple, f"SELECT {', '.join(counts)}")


def from_archive(instance, name):
    sessions = {}
    for archived in archive.generations(instance.house, "1", {}):
        entries = archived.manifest.entries
        data = {e.name: b"".join(archive.read_entry(instance.house, archived.source, e)) for e in entries}
        assert not any(LOGIN_TOKEN.encode() in content for content in data.values())
        streams = {e.name: lambda d=data[e.name]: io.BytesIO(d) for e in entries if not e.companion}
        editor(name).derive(capture := Capture(archived.manifest.id, streams, data.get))
        sessions |= {id: (s.parts, s.usages) for id, s in capture.transcripts.items() if s.parts or s.usages}
    return sessions


@pytest.mark.parametrize("name", REGISTRY)
def test_a_store_ships_once_grows_is_derived_from_the_archive_and_gets_corrupted(name, instance, monkeypatch):
    monkeypatch.setattr(worker, "SMALL_SOURCE", 0)
    expected = fixture(name)
    expected.build(instance.home)
    roots = choose(instance, name)

    assert instance.ship().problems == []
    for id, words in expected.WORDS.items():
        assert [hit.within.native_id for hit in instance.search(words[-1]).hits] == [id]
    assert instance.totals() == (expected.USAGE or dict.fromkeys(instance.totals(), 0))

    before = stored_rows(instance)
    assert instance.ship().sessions == 0
    assert instance.ship(full=True).sessions == 0
    assert stored_rows(instance) == before

    expected.grow(instance.home)
    assert instance.ship().sessions == 1
    assert [hit.within.native_id for hit in instance.search(GROWN).hits] == [next(iter(expected.WORDS))]
    on_disk = read_home(name, instance.home, roots=roots).sessions
    assert from_archive(instance, name) == {id: (s.parts, s.usages) for id, s in on_disk.items()}
    held = sorted((name, id, len(session.parts)) for id, session in on_disk.items())
    assert sorted(instance.select("editor, native_id, parts", "sessions")) == held

    check_that_corruption_is_reported_and_harms_nothing(instance, name, held)


def check_that_corruption_is_reported_and_harms_nothing(instance, name, held):
    other = "codex" if name == "claude-code" else "claude-code"
    for path in instance.home.rglob("*"):
        if path.is_file() and path.suffix != ".md":
            path.write_bytes(b'{"torn": [1, 2\n\xff\x00 not what the editor wrote\n' * 40)
        elif path.is_file():
            path.write_bytes(b"")
    fixture(other).build(instance.home)
    instance.env["MEMHOUSE_EDITORS"] += f",{other}"

    report = instance.ship()

    assert {problem.editor for problem in report.problems} == {name}
    now = instance.select("editor, native_id, parts", "sessions")
    assert sorted(row for row in now if row[0] == name) == held
    assert {id for editor, id, _ in now if editor == other} >= set(fixture(other).WORDS)


@needs_samples
@pytest.mark.parametrize("name", RECORDED)
def test_every_marker_of_a_recorded_store_finds_its_session(name, instance):
    expected = json.loads((SAMPLES / "recorded" / name / "expected.json").read_text())
    copy_sample(f"recorded/{name}/home", instance.home)
    choose(instance, name, [instance.home / "src"])

    assert [problem for problem in instance.ship().problems if problem.kind != "vanished"] == []
    for conversation in expected["conversations"]:
        if text := " ".join(word for words in conversation["markers"].values() for word in words):
            assert (conversation["parent_id"] or conversation["native_id"]) in instance.found(text), text
    if instance.select("max(estimated)", "usage") == [(False,)]:
        assert instance.totals() == expected["usage_served"]


@needs_samples
@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_sample_ships(name, instance):
    for case in (SAMPLES / "public" / name).iterdir():
        if case.is_dir():
            instance.env["HOME"] = str(home := copy_sample(case, instance.home / case.name))
            choose(instance, name, [home])
            del instance.env["MEMHOUSE_EDITORS"]
            assert [problem for problem in instance.ship().problems if problem.failed] == [], case.name
    assert instance.select("count() > 0", "parts") == [(True,)]
