"""What the gate does with a request, asked over plain HTTP."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from http.client import IncompleteRead

import pytest

from memhouse_engine.bundled.folder import ADMIN, HouseFolder
from memhouse_engine.gate import logins, request
from memhouse_engine.gate.logins import FailedLogins, LockedOut, Login
from memhouse_engine.house.allowlist import rules
from tests.support.http import Reply, ask, form


def test_a_statement_may_come_in_the_url_the_body_or_a_form(send):
    seven = Reply(200, "7\n")
    assert send("SELECT 7") == seven
    assert send(query="SELECT 7", method="GET") == seven
    assert send("+ 4", query="SELECT 3") == seven
    assert send("SELECT {n:UInt8}", param_n=7) == seven
    assert send(**form(query="SELECT length({s:String}) - 9993", param_s="é" * 5000)) == seven


@pytest.mark.parametrize("key", ["\n first", "PARALLEL WITH SELECT 1", "-- a comment", "/* open", "'"])
def test_rows_arrive_as_they_were_sent(send, key):
    insert = "INSERT INTO ada_meta (key, value) FORMAT RowBinary"
    rows = bytes([len(key)]) + key.encode() + b"\x02\xff\x00"
    assert send(f"{insert}\n".encode() + rows).status == send(rows, query=insert).status == 200
    stored = "SELECT DISTINCT hex(value) FROM ada_meta WHERE key = unhex({key:String})"
    assert send(stored, param_key=key.encode().hex()).text == "FF00\n"


def test_the_engines_own_answers_come_back(send):
    assert send("SELECT 1 AS a", default_format="JSONEachRow") == Reply(200, '{"a":1}\n')
    assert "Syntax error" in send("SELEC 1").text
    assert "Not enough privileges" in send("ALTER TABLE ada_events DELETE WHERE 1").text
    # It says so before it has read the data.
    assert "UNKNOWN_TABLE" in send(b"INSERT INTO missing FORMAT TSV\n" + b"x\n" * (8 << 20)).text


def test_an_answer_that_fails_part_of_the_way_does_not_look_whole(send):
    with pytest.raises(IncompleteRead):
        send("SELECT number, intDiv(1, number - 900000) FROM numbers(1000000)")


def test_get_only_reads(send):
    assert send(query="DELETE FROM ada_meta WHERE 1", method="GET").status == 403
    assert send("SELECT 1", method="PUT").status == send("SELECT 1", path="/play").status == 403


@pytest.mark.parametrize("wanted", ["0", "-1", "0.0000001", "1e9", "999999999999", "nan", "", "5G"])
def test_limits_cannot_be_lifted(send, wanted):
    names = ("max_execution_time", "max_memory_usage", "max_result_bytes")
    query = f"SELECT value FROM system.settings WHERE name IN {names} ORDER BY name"
    found = send(query, wait_end_of_query=1, **dict.fromkeys(names, wanted))
    assert found.text.split() == ["300", str((1400 << 20) * 2 // 3), str(1 << 30)]


def test_limits_can_be_lowered_and_are_enforced(send):
    endless = "SELECT {} FROM numbers(1e15)"
    assert "TIMEOUT_EXCEEDED" in send(endless.format("sum(number)"), max_execution_time=0.1).text
    assert "MEMORY_LIMIT" in send(endless.format("groupArray(number)"), max_memory_usage=20 << 20).text


def test_large_requests_are_refused(send):
    # The length alone is enough: the body never comes.
    assert send("", headers={"Content-Length": str(request.REQUEST_BYTES + 1)}).status == 413
    parts = form(query="SELECT 1", **{f"param_{n}": "x" * 100_000 for n in range(11)})
    assert send(iter([parts["body"]]), headers=parts["headers"]).status == 413
    assert "over 256 KB" in send("SELECT 1" + " " * rules.STATEMENT_BYTES + ", 2").text
    assert send("SELECT length('" + "\\'" * 130_000 + "')") == Reply(200, "130000\n")


def test_many_queries_at_once_take_turns(send):
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda n: send(f"SELECT {n}").text, range(12)))
    assert answers == [f"{n}\n" for n in range(12)]


def test_a_login_may_come_in_any_of_its_three_places(served, login):
    user, password = login
    headers = {"X-ClickHouse-User": user, "X-ClickHouse-Key": password}
    assert ask(served.url, None, "SELECT currentUser()", headers=headers).text == "ada\n"
    assert ask(served.url, None, "SELECT currentUser()", user=user, password=password).text == "ada\n"
    assert password not in (HouseFolder(served.settings.home).path / "gate.log").read_text()


def test_the_login_is_checked_before_anything_else(served):
    identity = HouseFolder(served.settings.home).identity()
    strangers = [None, ("ada", "wrong"), ("nobody", ""), ("default", ""), (ADMIN, identity.admin_password)]
    huge = {"Content-Length": str(request.REQUEST_BYTES + 1)}
    replies = [ask(served.url, login, "", headers=huge, query="SELEC", bogus=1) for login in strangers]
    replies.append(ask(served.url, None, "SELECT 1", headers={"Authorization": "Basic \xff"}))
    assert replies == [Reply(401, replies[0].text)] * 6
    assert ask(served.url, None, method="GET", path="/ping") == Reply(200, "Ok.\n")


def test_guessing_locks_one_name_whatever_address_is_claimed(served, send):
    statuses = [
        ask(served.url, ("eve", f"guess-{n}"), "SELECT 1", headers={"X-Forwarded-For": f"client-{n}"}).status
        for n in range(11)
    ]
    assert statuses == [401] * 10 + [429]
    assert send("SELECT 1").status == 200


def test_only_different_wrong_logins_count_and_only_for_a_while():
    guesses, right = FailedLogins(), Login("bob", "right")
    for n in range(50):
        guesses.begin("here", Login("bob", f"old-{n % 9}"), 0)
        guesses.begin("here", right, 0)
        guesses.withdraw("here", right)
    guesses.begin("here", Login("bob", "the tenth"), 1)
    with pytest.raises(LockedOut, match="in 200 seconds"):
        guesses.begin("here", right, 100)
    guesses.begin("elsewhere", right, 100)
    guesses.begin("here", right, logins.WINDOW_SECONDS)


def test_trying_many_names_locks_the_address():
    guesses = FailedLogins()
    with pytest.raises(LockedOut):
        for n in itertools.count():
            guesses.begin("here", Login(f"user{n}", "guess"), 0)
    assert n == 100
