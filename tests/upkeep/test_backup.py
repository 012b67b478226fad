"""`backup` and `restore`."""

import hashlib
import json
import zipfile
from datetime import UTC, datetime

import pytest

from memhouse_engine.base.compression import zstd
from memhouse_engine.house import deletion, retention, schema
from memhouse_engine.house.client import Client
from memhouse_engine.upkeep.backup import backup
from tests.fixtures import goose
from tests.fixtures.claude_code import FIRST, SECOND, append, assistant, build, grow, path, user
from tests.fixtures.exports import chat, unpacked
from tests.support.readers import write_jsonl
from tests.upkeep.houses import everything, texts


@pytest.fixture
def saved(instance, tmp_path):
    build(instance.home)
    instance.ship()
    return backup(instance.house, tmp_path / "saved.zip").path


def test_a_restored_house_is_the_same_and_restoring_again_adds_nothing(instance, elsewhere, tmp_path):
    build(instance.home)
    goose.build(instance.home)
    instance.ship()
    write_jsonl(path(instance.home, SECOND), [user("Ünïcode \\ 'quoted' \u2028 \x1b[2J 缓存")])
    instance.ship()
    said = instance.cli("backup", f"{tmp_path}/backups/", "--json").json
    [file] = tmp_path.glob("backups/memhouse-*.zip")
    assert (said["path"], said["sessions"], file.stat().st_mode & 0o777) == (str(file), 4, 0o600)

    assert elsewhere.cli("restore", file).code == 1, "it asks first"
    assert texts(elsewhere) == []
    assert elsewhere.cli("restore", file, "--yes", "--json").json["new"] == 4
    assert everything(elsewhere) == everything(instance)
    assert elsewhere.found("Where are the invoices", earlier=True)[0] == SECOND
    assert elsewhere.house.id != instance.house.id
    assert elsewhere.cli("rederive", "--json").json["problems"] == [], "the archive came too"
    again = elsewhere.cli("restore", file, "--yes", "--json").json
    assert (again["new"], again["already"], again["rows"]) == (0, 4, {})


def test_common_tools_can_read_and_check_it(saved):
    with zipfile.ZipFile(saved) as archive:
        files = json.loads(archive.read("manifest.json"))["files"]
        for name, stated in files.items():
            assert hashlib.sha256(archive.read(name)).hexdigest() == stated["sha256"]
            assert zstd.decompress(archive.read(name)).count(b"\n") == stated["rows"]
        parts = zstd.decompress(archive.read("session_parts.jsonl.zst")).splitlines()
    assert "Fix the checkout test" in [json.loads(line)["text"] for line in parts]
    assert len(files) == sum(table.backed_up for table in schema.TABLES)


def test_a_backup_taken_while_shipping_holds_one_moment(instance, elsewhere, tmp_path):
    file = write_jsonl(path(instance.home), [user("before")])
    instance.ship()

    def ship_more(done, _, table):
        if done:
            append(file, [assistant(f"during {table}")])
            instance.ship()

    result = backup(instance.house, tmp_path / "b.zip", ship_more)
    assert (result.rows["session_parts"], result.incomplete) == (1, [])
    elsewhere.cli("restore", result.path, "--yes")
    assert texts(elsewhere) == ["before"]
    assert elsewhere.cli("rederive").code == 0
    elsewhere.cli("restore", backup(instance.house, tmp_path / "c.zip").path, "--yes")
    assert texts(elsewhere) == texts(instance)


@pytest.mark.parametrize("during", ["session_parts", "session_units", "marks"])
def test_a_backup_that_meets_a_redact_is_whole_and_clean(instance, elsewhere, tmp_path, during):
    secret = "Zq3vT8" + "mK1xW5jd"
    write_jsonl(path(instance.home), [user(f"use {secret}")])
    instance.ship()
    due = [during]

    def redact(_, __, table):
        if table in due:
            due.clear()
            assert instance.cli("redact", "--yes", input=secret).code == 0

    result = backup(instance.house, tmp_path / "b.zip", redact)
    assert (due, result.incomplete) == ([], [])
    with zipfile.ZipFile(result.path) as archive:
        assert secret.encode() not in zstd.decompress(archive.read("session_parts.jsonl.zst"))
    elsewhere.cli("restore", result.path, "--yes")
    assert "use [masked:redacted]" in elsewhere.cli("export", FIRST, "--format", "raw").out


def test_a_backup_that_lacks_archived_bytes_says_so(instance, saved, tmp_path):
    deletion.delete(instance.house, schema.UNITS, ["source"], [(f"claude-code:{FIRST}",)])
    ran = instance.cli("backup", tmp_path / "short.zip", "--json")
    assert (ran.code, ran.json["incomplete"]) == (1, [f"claude-code:{FIRST}"])


def test_an_old_backup_takes_nothing_from_a_newer_house(instance, saved):
    grow(instance.home)
    write_jsonl(path(instance.home, SECOND), [user("rewritten")])
    instance.ship()
    before = everything(instance)
    assert instance.cli("restore", saved, "--yes", "--json").json["rows"] == {}
    assert everything(instance) == before


@pytest.mark.parametrize("now", [["alpha"], ["alpha", "other"], ["alpha", "other", "longer", "still"]])
def test_two_histories_of_one_session_are_both_kept(instance, server, tmp_path, now):
    """The house was lost, and shipped again from a file that had changed, before the restore."""
    first = user("alpha")
    file = write_jsonl(path(instance.home), [first, user("bravo"), user("charlie")])
    instance.ship()
    saved = backup(instance.house, tmp_path / "b.zip").path
    server.drop(instance.env)
    write_jsonl(file, [first, *map(user, now[1:])])
    instance.ship()

    instance.cli("restore", saved, "--yes")
    assert instance.cli("restore", saved, "--yes", "--json").json["rows"] == {}
    append(file, [user("next"), user("last")])
    instance.ship()
    assert texts(instance) == [*now, "next", "last"]
    assert instance.found("bravo", earlier=True) == instance.found("charlie", earlier=True) == [FIRST]
    assert instance.cli("rederive", "--json").json["sessions"] == 0


def test_a_restore_that_is_cut_short_shows_nothing_and_can_be_finished(
    instance, saved, elsewhere, monkeypatch
):
    insert = Client.insert

    def fail(client, table, *rest, **options):
        if "units" in table:
            raise OSError("cut short")
        insert(client, table, *rest, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Client, "insert", fail)
        assert elsewhere.cli("restore", saved, "--yes").code == 1
    assert texts(elsewhere) == []
    assert "session_parts" not in elsewhere.cli("restore", saved, "--yes", "--json").json["rows"]
    assert everything(elsewhere) == everything(instance)


def test_forgotten_sessions_stay_forgotten_whichever_side_forgot(instance, saved, elsewhere, tmp_path):
    elsewhere.cli("restore", saved, "--yes")
    instance.cli("forget", FIRST, "--yes")
    said = instance.cli("restore", saved, "--yes", "--json").json
    assert (said["forgotten"], said["rows"]) == (1, {})

    later = backup(instance.house, tmp_path / "later.zip").path
    assert elsewhere.cli("restore", later, "--yes", "--json").json["to_erase"] == [f"claude-code:{FIRST}"]
    assert everything(elsewhere) == everything(instance)

    instance.cli("forget", "--undo", FIRST)
    instance.cli("restore", saved, "--yes")
    instance.cli("restore", later, "--yes")
    assert instance.found("scouted") == [FIRST], "the undo is newer than the backup's block"


def repacked(saved, name, change):
    with zipfile.ZipFile(saved) as archive:
        files = {entry: archive.read(entry) for entry in archive.namelist()}
    files[name] = change(files[name])
    target = saved.with_name("repacked.zip")
    with zipfile.ZipFile(target, "w") as archive:
        for entry, data in files.items():
            if data:
                archive.writestr(entry, data)
    return target.read_bytes()


def test_a_damaged_backup_is_refused_before_anything_is_written(saved, elsewhere, tmp_path):
    data = saved.read_bytes()
    middle = data.index(b"session_units.jsonl.zst") + 100
    cases = [
        (b"", "damaged"),
        (data[:-30], "damaged"),
        (data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :], "session_units"),
        (repacked(saved, "usage.jsonl.zst", lambda _: zstd.compress(b"")), "does not match its checksum"),
        (repacked(saved, "calls.jsonl.zst", lambda _: b""), "calls.jsonl.zst"),
        (repacked(saved, "manifest.json", lambda _: b"[]"), "not a backup"),
        (
            repacked(saved, "manifest.json", lambda m: m.replace(b'"format": ', b'"format": 9')),
            "is in format 9",
        ),
    ]
    for content, reason in cases:
        (tmp_path / "bad.zip").write_bytes(content)
        refused = elsewhere.cli("restore", tmp_path / "bad.zip", "--yes")
        assert refused.code == 1 and reason in refused.err
    assert "No such file" in elsewhere.cli("restore", tmp_path / "absent.zip", "--yes").err
    assert "is a folder" in elsewhere.cli("restore", tmp_path, "--yes").err
    assert "has no table" in elsewhere.cli("recent").err


def test_a_backup_replaces_no_file_and_leaves_none_when_it_fails(instance, saved, tmp_path, monkeypatch):
    assert "exists already" in instance.cli("backup", saved).err
    assert "no folder" in instance.cli("backup", tmp_path / "absent/b.zip").err
    stream = Client.stream
    monkeypatch.setattr(Client, "stream", lambda *a, **k: [*stream(*a, **k), b"Code: 241. DB::Exception"])
    assert "broke off" in instance.cli("backup", tmp_path / "b.zip").err
    assert list(tmp_path.glob("b.zip*")) == []


def test_a_restored_import_can_be_undone_even_if_it_was_before(instance, tmp_path):
    export = unpacked(tmp_path / "export", {"conversations.json": [chat("a", "otters")]})
    instance.cli("import", "claude-ai", export, "--write", "--batch", "one")
    undo = ("import", "claude-ai", "--undo", "one", "--write")
    with_it = backup(instance.house, tmp_path / "with.zip").path
    instance.cli(*undo)
    without = backup(instance.house, tmp_path / "without.zip").path
    for file in (with_it, without):
        instance.cli("restore", file, "--yes")
        assert texts(instance) == ["otters"]
    assert (instance.cli(*undo).code, texts(instance)) == (0, [])


def test_a_restore_leaves_out_what_is_older_than_the_retention(instance, elsewhere, tmp_path, monkeypatch):
    build(instance.home)
    write_jsonl(path(instance.home, "recent"), [user("kept", day="2026-09-01")])
    instance.ship()
    saved = backup(instance.house, tmp_path / "b.zip").path
    monkeypatch.setattr(retention, "cutoff", lambda _: datetime(2026, 6, 1, tzinfo=UTC))
    said = elsewhere.cli("restore", saved, "--yes", "--json").json
    assert (said["new"], said["expired"], said["forgotten"], texts(elsewhere)) == (1, 2, 0, ["kept"])
    assert said["rows"]["session_units"] == said["rows"]["session_sources"] == 1


def test_the_later_mark_wins(instance, saved, elsewhere, tmp_path):
    def mark(machine, *options):
        return machine.cli("mark", FIRST, *options, "--json").json

    mark(instance, "--star", "--title", "old")
    mark(instance, "--title", "saved")
    later = backup(instance.house, tmp_path / "later.zip").path
    elsewhere.cli("restore", saved, "--yes")
    mark(elsewhere, "--title", "newest")
    assert elsewhere.cli("restore", later, "--yes", "--json").json["rows"] == {"marks": 1}
    assert (mark(elsewhere)["starred"], mark(elsewhere)["title"]) == (True, "newest")
