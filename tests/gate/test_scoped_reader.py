"""What a scoped reader can learn through the gate about rows outside the scope, and what is written down."""

import re
import socket
from contextlib import ExitStack
from http.client import HTTPConnection, IncompleteRead
from urllib.parse import urlencode, urlsplit

import pytest

from memhouse_engine.bundled.folder import HouseFolder
from memhouse_engine.gate import answers, audit, connections
from memhouse_engine.house import plan, schema
from memhouse_engine.house.scope import Scope
from tests.fixtures import claude_code as claude
from tests.support.readers import write_jsonl
from tests.support.team import Team

COUNTS = re.compile(r"rows_read|read_rows|bytes_read|statistics|elapsed|from mark|total_rows|would use", re.I)
PARTS = "mem.ada_session_parts"


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    team = Team(tmp_path_factory.mktemp("scoped"), "bob")
    write_jsonl(claude.path(team.ada.home, claude.FIRST), [claude.user("12345")])
    write_jsonl(claude.path(team.ada.home, claude.SECOND), [claude.user("hiddenword", cwd="/src/private")])
    team.ada.ship()
    team.share(plan.Share("ada", "bob", Scope(project=("shop",))))
    yield team
    team.stop()


def everything_said(team, sql, **fields):
    """The headers and as much of the body as comes."""
    connection = HTTPConnection(urlsplit(team.url).netloc, timeout=60)
    login = {"X-ClickHouse-User": "bob", "X-ClickHouse-Key": team.passwords["bob"]}
    connection.request("POST", f"/?{urlencode(fields)}", sql, login)
    answer = connection.getresponse()
    try:
        body = answer.read()
    except IncompleteRead as broken_off:
        body = broken_off.partial
    connection.close()
    return f"{answer.headers}{body.decode()}"


@pytest.mark.parametrize("form", ["JSON", "JSONCompact", "TSV"])
def test_no_answer_counts_the_rows_that_were_read(team, form):
    sql = f"SELECT count() FROM {PARTS} WHERE hasAllTokens(text, 'hiddenword') FORMAT {form}"
    assert not COUNTS.search(everything_said(team, sql, send_progress_in_http_headers=1))


def test_no_error_says_how_far_the_query_got(team):
    late = "SELECT number, intDiv(1, number - 900000) FROM numbers(1000000)"
    said = {
        "MEMORY_LIMIT": everything_said(
            team, "SELECT groupArray(number) FROM numbers(1e15)", max_memory_usage=20 << 20
        ),
        "TIMEOUT": everything_said(team, "SELECT sum(number) FROM numbers(1e15)", max_execution_time=0.1),
        "ILLEGAL_DIVISION": everything_said(team, late)[-300:],
    }
    for name, text in said.items():
        assert name in text
        assert not COUNTS.search(text)
        assert "while executing" not in text.lower()


def test_an_error_keeps_its_cause_and_drops_its_place():
    said = (
        b"Code: 153. DB::Exception: Division by zero: (while reading column text): (while reading from part"
        b" all_1_1_0 from mark 12 with max_rows_to_read = 128). (ILLEGAL_DIVISION) (version 26.11.1.1)\n"
    )
    assert answers.error_text(said) == (
        153,
        "Code: 153. DB::Exception: Division by zero. (ILLEGAL_DIVISION)\n",
    )


@pytest.mark.parametrize("final", ["", "FINAL"])
@pytest.mark.parametrize("clause", ["WHERE", "PREWHERE"])
def test_a_condition_that_would_fail_on_a_hidden_row_never_meets_it(team, final, clause):
    assert team.rows("bob", f"SELECT text FROM {PARTS} {final} {clause} toUInt32(text) > 0") == ["12345"]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT total_rows FROM system.tables",
        "SELECT * FROM system.tables",
        "SELECT COLUMNS('bytes') FROM system.columns",
        "SELECT name FROM system.tables AS t(a, b, name)",
        "SELECT name FROM system.tables NATURAL JOIN (SELECT 2 AS total_rows) AS guess",
        f"SELECT _part_offset FROM {PARTS}",
    ],
)
def test_a_tables_size_cannot_be_asked_for(team, sql):
    assert team.denied("bob", sql)


def test_the_owner_is_told_who_read(team):
    team.rows("bob", f"SELECT count() FROM {PARTS}")
    team.rows("ada", f"SELECT count() FROM {PARTS}")
    reads = f"SELECT id FROM {team.table('ada', schema.ACCESS)} WHERE kind = 'read'"
    assert team.rows("ada", reads) == ["bob"]


def test_wrong_passwords_are_logged_and_do_not_lock_out_a_member_who_is_logged_in(team):
    assert team.rows("bob", "SELECT 1") == ["1"]
    assert [team.ask("bob", "SELECT 1", f"guess-{n}")[0] for n in range(11)] == [401] * 10 + [429]
    assert team.rows("bob", "SELECT 1") == ["1"]
    assert team.denied("bob", "SELECT file('notes')")

    log = audit.log_file(HouseFolder(team.ada.settings.home).path).read_text()
    assert log.count(" login bob from 127.0.0.1") == 1
    assert log.count(" wrong-login bob ") == 10
    assert " locked-out bob " in log
    assert " refused bob from 127.0.0.1 The bundled house does not allow the function file." in log
    assert "guess-" not in log


def test_idle_connections_shut_nobody_out(team):
    gate = urlsplit(team.url)
    with ExitStack() as idle:
        for number in range(connections.MAX_CONNECTIONS + 50):
            opened = idle.enter_context(socket.create_connection((gate.hostname, gate.port)))
            if number % 2:
                opened.sendall(b"POST / HTTP/1.1\r\nHost: slow")
        assert team.rows("bob", "SELECT 1") == ["1"]
