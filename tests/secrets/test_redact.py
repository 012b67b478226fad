"""`scan` finds what got in, and `redact` erases it for good while the session stays whole."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memhouse_engine.base import past_queries
from memhouse_engine.house import deletion, schema
from memhouse_engine.house.client import Client
from memhouse_engine.house.ledger import share_entry
from memhouse_engine.house.plan import Share
from memhouse_engine.house.scope import Scope
from memhouse_engine.ingest import archive_writer, stored
from memhouse_engine.ingest.sink import Sink
from memhouse_engine.secrets import patterns
from memhouse_engine.secrets.eraser import Eraser
from memhouse_engine.secrets.normalization import normalized
from memhouse_engine.secrets.redactions import Redactions
from memhouse_engine.ship import worker
from memhouse_engine.teams.shares import ledger_of
from memhouse_engine.upkeep.erase import redact
from tests.fixtures.claude_code import FIRST, SECOND, append, assistant, call, path, result, user
from tests.secrets.every_byte import files_holding
from tests.support.readers import write_jsonl

REF = f"claude-code:{FIRST}"
TEXT = "Zq3vT8" + "mK1xW5jd"
OTHER = "Hb7nR2" + "pL9cY4fs"


def leaky_session(text=TEXT):
    return [
        user(f"{'long ' * 22}{text} is what the title is cut in"),
        call("t1", f"deploy {text} --wait"),
        result("t1", f'ключ "{text}" accepted', toolUseResult={"stdout": text}, cwd=f"/src/shop/{text}"),
        assistant("All wrapped up."),
    ]


def everything_stored(house):
    """Join every row that the member can read, replaced ones too, and the expanded archive."""
    rows = (house.client.raw(f"SELECT * FROM {house.table(table)}", "JSONEachRow") for table in schema.TABLES)
    return b"".join([*rows, *(unit.data for unit in stored.units(house))]).decode(errors="replace")


def extent(instance):
    """Count what a rewrite, or shipping twice, would add to."""
    house = instance.house
    tables = (schema.PARTS, schema.CALLS, schema.SOURCES, schema.UNITS)
    rows = [house.client.column(int, f"SELECT count() FROM {house.table(t)} FINAL") for t in tables]
    return rows, instance.select("ref, epoch, title", "sessions", "ORDER BY ref")


def redacted(instance, text=TEXT):
    return instance.cli("redact", "--yes", "--json", input=f"{text}\n").json


def test_it_counts_asks_erases_everywhere_and_no_host_ships_it_back(instance, second_host):
    records = leaky_session()
    for host in (instance, second_host):
        write_jsonl(path(host.home), [user(f"first try {TEXT}")])
        host.ship()
        write_jsonl(path(host.home), records)
        host.ship()
    assert instance.cli("mark", FIRST, "--note", f"mind {TEXT}", "--tag", "keep").code == 0
    assert instance.cli("mark", FIRST, "--star").code == 0

    asked = instance.cli("redact", input=TEXT)
    assert (asked.code, "3 parts of 1 session" in asked.err, TEXT in asked.err) == (1, True, False)
    assert instance.found(TEXT) == [FIRST]

    said = redacted(instance)
    assert (said["sessions"], said["parts"]) == (1, 3)
    assert TEXT[:8] not in everything_stored(instance.house)
    shown = [part["text"] for part in instance.cli("show", FIRST, "--json").json["parts"]]
    assert shown[1:] == [
        "command: deploy [masked:redacted] --wait",
        'ключ "[masked:redacted]" accepted',
        "All wrapped up.",
    ]
    assert instance.found("ключ deploy") == instance.found('"first try"', earlier=True) == [FIRST]
    assert instance.select("arguments", "calls") == [('{"command":"deploy [masked:redacted] --wait"}',)]
    marks = instance.cli("mark", FIRST, "--json").json
    assert (marks["note"], marks["tags"], marks["starred"]) == ("mind [masked:redacted]", ["keep"], True)
    raw = instance.cli("export", FIRST, "--format", "raw").out
    assert raw == path(instance.home).read_text().replace(TEXT, "[masked:redacted]")

    before = extent(instance)
    second_host.env["MEMHOUSE_MASK"] = "off"
    assert [host.ship(full=True).sessions for host in (instance, second_host)] == [0, 0]
    assert extent(instance) == before
    append(path(second_host.home), [user(f"again{TEXT}")])
    write_jsonl(path(second_host.home, SECOND), [user(f"elsewhere {TEXT}")])
    assert second_host.ship().sessions == 2
    assert TEXT[:8] not in everything_stored(instance.house)

    assert instance.cli("redact", "--undo", input=TEXT).code == 0
    append(path(second_host.home, SECOND), [user(f"allowed {TEXT}")])
    second_host.ship()
    assert instance.found(TEXT) == [SECOND]
    second_host.ship(full=True)
    assert sorted(instance.found(TEXT)) == [FIRST, SECOND]


class Killed(BaseException):
    pass


def test_it_can_be_killed_at_any_write_and_run_again(instance, monkeypatch):
    monkeypatch.setattr(archive_writer, "LOG_UNIT", len(TEXT) * 20)
    write_jsonl(path(instance.home), [*leaky_session(), user(f"{TEXT} " * 60)])
    instance.ship()
    expected = path(instance.home).read_text().replace(TEXT, "[masked:redacted]")
    done = set()

    def killing(write):
        def once(first, table, *rest, **options):
            write(first, table, *rest, **options)
            step = (write, getattr(table, "suffix", table), len(done) if "meta" in str(table) else 0)
            if step not in done and len(done) < 14:
                done.add(step)
                raise Killed

        return once

    monkeypatch.setattr(Client, "insert", killing(Client.insert))
    monkeypatch.setattr(deletion, "delete", killing(deletion.delete))
    while True:
        try:
            redact.redact(instance.house, redact.plan_text(instance.house, TEXT))
            break
        except Killed:
            assert (len(instance.select("seq", "parts")), len(instance.select("seq", "calls"))) == (5, 1)
            assert instance.cli("export", FIRST, "--format", "raw").code == 0

    assert len(done) > 6
    everything = everything_stored(instance.house)
    assert TEXT[:7] not in everything and TEXT[7:] not in everything
    assert instance.cli("export", FIRST, "--format", "raw").out == expected


def test_a_host_that_was_in_the_middle_of_a_pass_takes_the_text_back(instance, second_host, monkeypatch):
    write_jsonl(path(second_host.home), leaky_session()[1:])
    flush = Sink.flush

    def redact_first(sink):
        monkeypatch.setattr(Sink, "flush", flush)
        redacted(instance)
        flush(sink)
        assert TEXT in everything_stored(instance.house)

    monkeypatch.setattr(Sink, "flush", redact_first)
    second_host.ship()
    assert TEXT not in everything_stored(instance.house)


@pytest.mark.parametrize(
    "spelling",
    [
        r"Zq3v\u002BT8/mK1é5jd",
        r"Zq3v\\u002bT8\\/mK1\\u00e95jd",
        "Zq3v%2BT8%2FmK1%C3%A95jd",
        "ZQ3V+T8/MK1E5JD",
    ],
)
def test_it_is_erased_however_it_is_escaped_or_cased(instance, spelling):
    def write(session):
        file = write_jsonl(path(instance.home, session), [user("use SPELLING now")])
        file.write_text(file.read_text().replace("SPELLING", spelling))

    write(FIRST)
    instance.ship()
    assert redacted(instance, "Zq3v+T8/mK1é5jd")["parts"] == 1
    write(SECOND)
    instance.ship()
    for session in (FIRST, SECOND):
        raw = json.loads(instance.cli("export", session, "--format", "raw").out)
        assert raw["message"]["content"] == "use [masked:redacted] now"
    assert "zq3v" not in everything_stored(instance.house).lower()


@given(
    st.text(min_size=8, max_size=30).filter(lambda text: len(normalized(text.encode())) > 7),
    st.integers(1, 3),
)
def test_any_text_is_found_in_json_that_escapes_every_character(text, depth):
    text = f"Zq3{text}vT8"
    units = text.encode("utf-16-be").hex(" ", 2).split()
    document = '{"said": "before ' + "".join(f"\\u{unit}" for unit in units) + ' after"}'
    for _ in range(depth - 1):
        document = json.dumps({"said": document})
    clean = Eraser(Redactions().fingerprints_for([text])).erased(document)
    for _ in range(depth):
        clean = json.loads(clean)["said"]
    assert clean == "before [masked:redacted] after"


def test_the_check_does_not_rely_on_the_eraser(instance, monkeypatch):
    file = write_jsonl(path(instance.home), [user("hello", toolUseResult=json.dumps({"key": TEXT}))])
    file.write_text(file.read_text().replace("vT8", r"\\u0076T8"))
    instance.ship()
    monkeypatch.setattr(Eraser, "find", lambda *_: [])
    failed = instance.cli("redact", "--yes", input=TEXT)
    assert (failed.code, "still in the archive" in failed.err, REF in failed.err) == (1, True, True)


def test_it_reaches_tags_and_derived_rows(instance):
    write = {
        "type": "tool_use",
        "id": "w",
        "name": "Write",
        "input": {"file_path": "/src/shop/a", "content": TEXT},
    }
    records = [user(f"é {TEXT}"), assistant([write]), result("w", "Done"), call("t", f"pytest -k {TEXT}")]
    write_jsonl(path(instance.home), [*records, result("t", "1 passed"), assistant(f"Used {TEXT}")])
    instance.ship()
    instance.cli("mark", FIRST, "--tag", TEXT)
    house = instance.house

    def derived():
        return [house.client.raw(f"SELECT * FROM {house.table(t)}", "TSV").decode() for t in schema.ACTIVITY]

    assert all(TEXT in rows for rows in derived())
    redacted(instance)
    assert TEXT.lower() not in everything_stored(house).lower()
    assert all("[masked:redacted]" in rows for rows in derived())


def test_files_staged_for_a_resume_are_masked_and_kept(instance):
    file = write_jsonl(path(instance.home), leaky_session())
    instance.ship()
    expected = file.read_text().replace(TEXT, "[masked:redacted]")
    file.unlink()
    instance.cli("resume", FIRST, "--json")
    redacted(instance)
    [staged] = (instance.settings.home / "restore").rglob("*.jsonl")
    assert staged.read_text() == expected

    staged.write_text(expected + json.dumps(user(TEXT)))  # As when this machine's own lines are joined in.
    instance.ship()
    assert staged.read_text().startswith(expected) and TEXT not in staged.read_text()


def test_matching_nothing_is_not_reported_as_an_erasure(instance):
    write_jsonl(path(instance.home), [user("use Pq7wE4rT1yU8"), user("or Lk3jH6gF9dS2\nZx5cV8bN2mQ4")])
    instance.ship()
    refused = instance.cli("redact", "--yes", input="Pq7wE4rT1yU8\nLk3jH6gF9dS2\n")
    assert refused.code == 1 and "once for each secret" in refused.err
    together = [instance.cli("redact", "--yes", input="Lk3jH6gF9dS2\nZx5cV8bN2mQ4") for _ in range(2)]
    assert "Redacted 1 part" in together[0].out and "nothing was erased" in together[1].out


def test_a_text_that_would_damage_the_house_is_refused(instance):
    write_jsonl(path(instance.home), [user("the connection pool") for _ in range(101)])
    instance.ship()
    before = everything_stored(instance.house)
    for text, reason in {
        "abc12": "too short",
        "password": "too common",
        "connection pool": "101 parts",
        "gitBranch": "format",
        "2026-03-01T10": "format",
        FIRST: "session's id",
        "a1b" * 9000: "over 16,384",
    }.items():
        refused = instance.cli("redact", "--yes", input=text)
        assert (refused.code, reason in refused.err) == (1, True), text
    for arguments in ([TEXT], [f"--text={TEXT}"], []):
        misused = instance.cli("redact", "--yes", *arguments)
        assert (misused.code, TEXT in misused.err) == (2, False)
    assert everything_stored(instance.house) == before


def test_scan_lists_without_printing_and_found_erases_only_the_sure(instance):
    records = [
        user(f"DB_PASSWORD={TEXT}"),
        assistant(f"Using {TEXT} now; password, I think Maple2024x"),
        user("PGPASSWORD=falcon psql, a falcon flew", toolUseResult={"originalFile": f"API_KEY={OTHER}"}),
    ]
    write_jsonl(path(instance.home), records)
    write_jsonl(path(instance.home, SECOND), [user("nothing here")])
    instance.env["MEMHOUSE_MASK"] = "off"
    instance.ship()

    member = instance.house.member
    ledger_of(instance.house).publish(share_entry("bob", Share(member, "bob", Scope(project=("shop",)))))
    as_json = instance.cli("scan", "--json")
    readers = {finding["place"]: finding["shared_with"] for finding in as_json.json["findings"]}
    assert readers == {"message": ["bob"], "title": ["bob"], "archive": []}
    found = {(f["ref"], f["place"], f["seq"], f["kind"], f["sure"]) for f in as_json.json["findings"]}
    assert found == {
        (REF, "message", 0, "password", True),
        (REF, "title", None, "password", True),
        (REF, "message", 1, "near-password", False),
        (REF, "message", 2, "password", True),
        (REF, "archive", None, "api-key", True),
    }
    as_text = instance.cli("scan", "psql")
    printed = as_json.out + as_json.err + as_text.out + as_text.err
    assert "part 2" in as_text.out and "shared with bob: rotate it" in as_text.out
    assert not any(secret in printed for secret in (TEXT, OTHER, "Maple2024x", "falcon"))
    assert instance.cli("scan", "nothing", "--json").json == {"findings": []}

    said = instance.cli("redact", "--found", "--yes", "--json").json
    assert (said["sessions"], said["parts"]) == (1, 3)
    everything = everything_stored(instance.house)
    assert not any(secret in everything for secret in (TEXT, OTHER, "=falcon"))
    assert "a falcon flew" in everything
    assert [f["sure"] for f in instance.cli("scan", "--json").json["findings"]] == [False]
    assert instance.ship(full=True).sessions == 0
    assert "=falcon" not in everything_stored(instance.house)


def test_better_masks_rewrite_nothing_and_ship_nothing_twice(instance):
    url = f"postgres://app:{TEXT}@{OTHER}@db/shop"
    records = [user(f"DB_PASSWORD={TEXT} {'long ' * 30}"), call("t", f"psql {url}"), user("badge-77")]
    write_jsonl(path(instance.home), records)
    assert instance.cli("ship", MEMHOUSE_MASK="off").code == 0
    rows, [(_, epoch, title)] = extent(instance)
    # A value that is known to be a secret is masked in place, in the title too.
    before = (rows, [(REF, epoch, title.replace(TEXT, "[masked:password]"))])
    (instance.settings.home / patterns.FILE).write_text(r"mask badge-\d+")

    again = instance.ship(full=True)
    assert (again.sessions, again.masked, extent(instance)) == (0, 0, before)

    append(path(instance.home), [user("SECRET_KEY=Wn4tB6xQ8zK2 badge-78")])
    grown = instance.ship(full=True)
    assert (grown.sessions, grown.masked) == (1, 2)
    assert extent(instance) == ([[4], [1], [1], [2]], before[1])
    assert "Wn4tB6" not in everything_stored(instance.house)

    (instance.settings.home / patterns.FILE).write_text("# ours\nmask (")
    refused = instance.cli("ship")
    assert (refused.code, "line 2" in refused.err) == (1, True)


@pytest.mark.parametrize("command", ["redact", "forget"])
def test_nothing_lingers_under_the_home(bundled, monkeypatch, command):
    monkeypatch.setattr(worker, "SMALL_SOURCE", 0)  # So that a bookmark holds its first prompt.
    home = bundled.settings.home
    file = write_jsonl(path(bundled.home), [user(f"use {TEXT}"), *leaky_session()])
    write_jsonl(path(bundled.home, SECOND), [user("neighbour")])
    bundled.ship()
    write_jsonl(file, [user(f"use {TEXT}"), call("t", f"cat > a.txt <<EOF\n{TEXT}\nEOF")])
    bundled.ship()
    assert bundled.cli("mark", FIRST, "--note", TEXT).code == 0
    assert bundled.cli("saved", "leak", TEXT).code == 0
    assert bundled.cli("saved", "next door", "neighbour").code == 0
    for query in (TEXT, f"{TEXT[2:].lower()} project:shop", "neighbour"):
        past_queries.remember(home, query)
    (home / "shipper.log").write_text(f"{file}: Unknown record type {TEXT!r}.\nShipped 1 session.\n")
    file.unlink()
    bundled.cli("resume", FIRST, "--json")

    places = json.dumps(sorted(files_holding(home, TEXT[2:])))
    assert all(place in places for place in ("house/", "checkpoints.db", "queries.json", "restore/", ".log"))
    arguments = [FIRST] if command == "forget" else []
    assert bundled.cli(command, *arguments, "--yes", input=TEXT).code == 0

    assert files_holding(home, TEXT[2:]) == set()
    assert past_queries.past(home) == ["neighbour"]
    assert "next door" in bundled.cli("saved").out
    assert "Shipped" in (home / "shipper.log").read_text()
    assert bundled.found("neighbour") == [SECOND]
