"""Transcripts that grow, tear, get rewritten, move and disappear."""

import json
import shutil
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memhouse_engine.base.compression import zstd
from memhouse_engine.editors.kit import capture, transcript
from memhouse_engine.house import archive, schema
from memhouse_engine.ingest import intake, lineage
from memhouse_engine.ship.shipper import Shipper
from tests.fixtures import codex, qwen_code
from tests.fixtures.claude_code import FIRST, SECOND, append, assistant, build, path, user
from tests.support.readers import jsonl, write, write_jsonl


def texts(instance, id=FIRST):
    return [text for (text,) in instance.select("text", "parts", f"WHERE ref LIKE '%:{id}' ORDER BY seq")]


def stored(instance, table=schema.PARTS):
    return instance.house.client.column(int, f"SELECT count() FROM {instance.house.table(table)}")[0]


@pytest.fixture
def bytes_read(monkeypatch):
    """The size of everything that the shipper reads past its checks of what it had read before."""
    sizes, real = [], intake._chunks
    monkeypatch.setattr(intake, "_chunks", lambda file: (sizes.append(len(c)) or c for c in real(file)))
    return sizes


def test_a_half_written_line_waits_and_then_ships_once(instance):
    late = jsonl([user("late " + "x" * 300_000)])
    file = write(path(instance.home), jsonl([user("early")]) + late[:-200])
    assert instance.ship().problems == []
    assert texts(instance) == ["early"]

    with file.open("a") as log:
        log.write(late[-200:])
    instance.ship()
    assert [text[:5] for text in texts(instance)] == ["early", "late "]
    assert stored(instance) == 2


def test_a_whole_last_line_ships_without_its_line_end(instance):
    file = write(path(instance.home), jsonl([user("one")]).rstrip())
    instance.ship()
    assert texts(instance) == ["one"]
    with file.open("a") as log:
        log.write("\n" + jsonl([user("two")]))
    assert instance.ship().problems == []
    assert texts(instance) == ["one", "two"]


@pytest.mark.parametrize(
    "save", [lambda t: "\ufeff" + t, lambda t: t.replace("\n", "\r\n"), lambda t: t + "\n\n"]
)
def test_a_resaved_transcript_reads_the_same(instance, save):
    write(path(instance.home), save(jsonl([user("one"), assistant("two")])))
    assert instance.ship().problems == []
    assert texts(instance) == ["one", "two"]


def test_a_rewrite_that_looks_like_an_append_keeps_the_old_line_as_earlier(instance):
    first = user("alpha")
    write_jsonl(path(instance.home), [first, user("bravo")])
    instance.ship()
    write_jsonl(path(instance.home), [first, user("charlie"), user("delta")])
    instance.ship()

    assert texts(instance) == ["alpha", "charlie", "delta"]
    assert instance.found("bravo") == []
    [hit] = instance.cli("search", "bravo", "--earlier", "--json").json["hits"]
    shown = instance.cli("show", hit["ref"], "--version", hit["version"], "--json").json
    assert hit["earlier"] and [part["text"] for part in shown["parts"]] == ["alpha", "bravo"]
    assert "has only 2 versions" in instance.cli("show", hit["ref"], "--version", 3).err
    assert stored(instance) == 4, "the unchanged start is not written again"
    oldest = archive.generations(instance.house, "1", {}, latest=False)[-1]
    assert b"bravo" in b"".join(archive.read_entry(instance.house, oldest.source, oldest.manifest.entries[0]))


def test_a_change_in_the_middle_of_a_large_log_is_seen_unless_it_also_grew_a_little(instance):
    lines = [user(f"{'filler ' * 3000}{word}") for word in ["pad"] * 60 + ["before"] + ["pad"] * 60]
    file = write_jsonl(path(instance.home), lines)
    instance.ship()
    file.write_bytes(file.read_bytes().replace(b"before", b"behind"))
    instance.ship()
    assert instance.found("behind") == [FIRST]

    file.write_bytes(file.read_bytes().replace(b"behind", b"beyond") + jsonl([user("more")]).encode())
    instance.ship(full=True)
    assert instance.found("beyond more") == [FIRST]


def test_a_shortened_or_emptied_source_removes_no_row(instance):
    first = user("alpha")
    file = write_jsonl(path(instance.home), [first, user("bravo")])
    instance.ship()
    write_jsonl(file, [first])
    instance.ship()
    append(file, [user("charlie")])
    instance.ship()
    write(file, "")
    instance.ship()
    assert texts(instance) == ["alpha", "charlie"]
    assert instance.found("bravo", earlier=True) == [FIRST]
    for command in ("search", "recall"):
        said = instance.cli(command, "bravo").err
        assert "search --earlier" in said and "Found nowhere" not in said
        assert "Found nowhere: zulu\n" in instance.cli(command, "bravo", "zulu").err


def test_an_append_reads_and_archives_only_its_own_bytes(instance, bytes_read):
    file = write_jsonl(path(instance.home), [user(f"line {n} " * 50) for n in range(500)])
    instance.ship()
    bytes_read.clear()
    instance.ship()
    assert bytes_read == []

    line = user("newcomer")
    append(file, [line])
    instance.ship()
    assert sum(bytes_read) == len(jsonl([line]))
    [archived] = archive.generations(instance.house, "1", {}, latest=False)
    [entry] = archived.manifest.entries
    assert entry.units[-1][1] == len(jsonl([line]))
    assert b"".join(archive.read_entry(instance.house, archived.source, entry)) == file.read_bytes()


def test_an_append_looks_at_other_sessions_only_if_it_works_somewhere_new(instance, monkeypatch):
    file = write_jsonl(path(instance.home), [user("start"), assistant("Started.")])
    linked = []
    with closing(Shipper(instance.settings)) as shipper:
        shipper.sweep()
        monkeypatch.setattr(lineage, "link", lambda _, families: linked.append(families))
        for line in (user("more"), user("elsewhere", cwd="/srv/other")):
            append(file, [line])
            assert shipper.update([], list(shipper.sources)).sessions == 1
    assert linked == [{f"claude-code:{FIRST}"}]


def test_an_old_session_gets_a_bookmark_only_once_it_has_grown(instance, bytes_read, monkeypatch):
    monkeypatch.setattr("memhouse_engine.ship.worker.SMALL_SOURCE", 1000)
    file = write_jsonl(path(instance.home), [user(f"line {n}", day="2020-01-01") for n in range(20)])
    instance.ship()

    def read_for(line):
        bytes_read.clear()
        append(file, [line])
        instance.ship()
        return sum(bytes_read)

    first, second = user("first", day="2020-01-02"), user("second", day="2020-01-02")
    assert read_for(first) == file.stat().st_size
    assert read_for(second) == len(jsonl([second]))
    assert texts(instance)[-3:] == ["line 19", "first", "second"]


def test_one_reply_in_several_lines_and_passes_counts_once(instance):
    file = write_jsonl(path(instance.home), [user("go")])
    for text, output in (("one", 2), ("two", 2), ("three", 140)):
        append(file, [assistant(text, id="msg-1", output=output)])
        instance.ship()
    assert instance.totals() == {"input": 10, "output": 140, "cache_read": 900, "cache_write": 50}
    assert texts(instance) == ["go", "one", "two", "three"]


def test_a_fork_is_credited_only_with_what_it_added(instance):
    reply = assistant("shared", id="msg-1", output=100)
    write_jsonl(path(instance.home), [user("go"), reply])
    copied = reply | {"sessionId": SECOND, "requestSessionId": FIRST}
    write_jsonl(
        path(instance.home, SECOND), [user("go"), copied, assistant("own", output=30, day="2026-03-05")]
    )
    instance.ship()
    by_day = instance.select("ref, toString(toDate(ts)) AS day, output", "usage", "ORDER BY day")
    assert by_day == [
        (f"claude-code:{FIRST}", "2026-03-01", 100),
        (f"claude-code:{SECOND}", "2026-03-05", 30),
    ]


def test_a_deleted_source_is_marked_gone_and_unmarked_when_it_returns(instance):
    build(instance.home)
    instance.ship()
    totals, file = instance.totals(), path(instance.home, SECOND)
    content = file.read_bytes()
    file.unlink()

    assert instance.ship(full=True).gone == 1
    assert [hit.session.gone for hit in instance.search("invoices").hits] == [True]
    assert instance.totals() == totals
    file.write_bytes(content)
    instance.ship()
    assert [hit.session.gone for hit in instance.search("invoices").hits] == [False]


@pytest.mark.parametrize("folder", [".claude", ".claude/projects"])
def test_a_store_that_lists_nothing_is_refused(instance, folder):
    build(instance.home)
    instance.ship()
    shutil.rmtree(instance.home / folder)
    [problem] = instance.ship().problems
    assert (problem.kind, problem.failed) == ("vanished", True)
    assert f"--confirm-empty-store claude-code:{instance.home}/.claude" in problem.remedy
    assert instance.select("max(gone)", "sessions") == [(False,)]


def test_a_spill_file_that_was_cleaned_away_stays_whole(instance):
    build(instance.home)
    instance.ship()
    shutil.rmtree(path(instance.home).with_suffix("") / "tool-results")
    assert instance.ship(full=True).sessions == 0
    assert instance.found("spilledtail") == [FIRST]


def test_files_that_are_deleted_from_a_session_are_read_from_the_archive(instance):
    def state():
        assert instance.ship().problems == []
        latest = archive.generations(instance.house, "1", {})
        files = {(each.source, entry.name, entry.size) for each in latest for entry in each.manifest.entries}
        return instance.totals(), instance.select("ref, path, parts", "sessions", "ORDER BY ref"), files

    build(instance.home)
    qwen_code.build(instance.home)
    before = state()
    folders = list(instance.home.rglob("subagents"))
    side_files = {file: file.read_bytes() for folder in folders for file in folder.rglob("*.json*")}
    for folder in folders:
        shutil.rmtree(folder)
    assert state() == before

    append(path(instance.home), [user("more")])
    grown = state()
    assert grown[0] == before[0] and len(grown[2] - before[2]) == 1
    for file, content in side_files.items():
        write(file, content)
    assert state() == grown, "they are back, and are not read twice"
    path(instance.home).unlink()
    assert state() == grown, "the transcript may be the one to go"


def test_a_rollout_that_moves_and_is_compressed_stays_one_session(instance):
    codex.build(instance.home)
    instance.ship()
    before = instance.select("count(), max(gone)", "sessions"), instance.totals(), stored(instance)
    for file in list((instance.home / ".codex/sessions").rglob("*.jsonl")):
        write(
            instance.home / ".codex/archived_sessions" / f"{file.name}.zst", zstd.compress(file.read_bytes())
        )
    for _ in ("while both exist", "after the move"):
        assert instance.ship().problems == []
        assert (
            instance.select("count(), max(gone)", "sessions"),
            instance.totals(),
            stored(instance),
        ) == before
        shutil.rmtree(instance.home / ".codex/sessions", ignore_errors=True)


def test_strange_records_are_counted_with_their_line_and_the_rest_ships(instance):
    lines = [
        json.dumps(user("one")),
        '{"type":"new_kind"}',
        "[]",
        "not json",
        "also not",
        json.dumps(user("two")),
    ]
    file = write(path(instance.home), "\n".join(lines) + "\n")
    write(path(instance.home, SECOND), "nothing but noise\n")
    instance.ship()
    append(file, [{"type": "new_kind"}])
    problems = instance.ship().problems

    assert texts(instance) == ["one", "two"]
    here = [(p.kind, p.line, p.count, p.failed) for p in problems if p.path == str(file)]
    assert here == [("unknown", 2, 2, False), ("malformed", 3, 1, False), ("malformed", 4, 2, False)]
    assert [p.failed for p in problems if SECOND in p.path] == [True]
    assert instance.cli("status", "--json").json["healthy"] is False


def test_broken_unicode_becomes_a_replacement_character(instance):
    lines = jsonl([user("cut HALF here"), user("raw BYTE here"), user("after")]).encode()
    write(path(instance.home), lines.replace(b"HALF", rb"\ud83d").replace(b"BYTE", b"\xb2"))
    assert instance.ship().problems == []
    assert texts(instance) == ["cut \ufffd here", "raw \ufffd here", "after"]


def test_a_record_past_the_limit_is_reported_and_an_image_is_a_placeholder(instance, monkeypatch):
    monkeypatch.setattr(capture, "RECORD_LIMIT", 5000)
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD" * 500}}
    write_jsonl(path(instance.home), [user([image]), user("y" * 6000), user("after")])
    assert [(p.kind, p.line) for p in instance.ship().problems] == [("too_large", 2)]
    assert texts(instance) == ["[image/png]", "after"]


def test_a_session_too_large_to_hold_is_written_in_pieces(instance, monkeypatch):
    monkeypatch.setattr(transcript, "DRAIN_BYTES", 500)
    monkeypatch.setattr(intake, "BLOCK", 700)
    lines = [user(f"part {n}", cwd="/src/late" if n > 10 else None) for n in range(30)]
    write_jsonl(path(instance.home), lines)
    instance.ship()
    assert texts(instance) == [f"part {n}" for n in range(30)]
    assert instance.select("DISTINCT folder", "parts") == [("/src/late",)]
    assert stored(instance) == 30


EDITS = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 3), st.booleans()), min_size=1, max_size=5)


@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(EDITS)
def test_after_any_edits_the_house_shows_the_file_and_has_lost_nothing(instance, edits):
    id = f"model-{len(list(instance.home.rglob('*.jsonl')))}"
    lines, ever = [user("start")], set()
    for keep, add, lose_checkpoints in edits:
        lines = lines[: keep + 1] + [assistant(f"{id}w{len(ever) + n}w") for n in range(add)]
        expected = ["start"] + [line["message"]["content"][0]["text"] for line in lines[1:]]
        ever.update(expected[1:])
        write_jsonl(path(instance.home, id), lines)
        for lost in instance.settings.home.glob("checkpoints.db*") if lose_checkpoints else ():
            lost.unlink()
        instance.ship()
        assert texts(instance, id) == expected
        assert instance.select("count()", "usage", f"WHERE ref LIKE '%:{id}'") == [(len(lines) - 1,)]
    assert not ever or instance.found(" ".join(ever), earlier=True) == [id]
