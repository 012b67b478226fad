"""A proxy in front of the house that limits the size of a request."""

import random
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from tests.fixtures.claude_code import path, user
from tests.support.readers import write_jsonl

LIMIT = 40_000


@pytest.fixture
def proxied(instance):
    house = urlsplit(instance.env["MEMHOUSE_URL"])
    if house.scheme != "http":
        pytest.skip("The proxy of this test speaks plain HTTP.")

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if len(body) > LIMIT:
                self.send_error(413)
                return
            upstream = HTTPConnection(house.netloc)
            upstream.request(self.command, self.path, body, dict(self.headers))
            answer = upstream.getresponse()
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                if name.lower() not in ("transfer-encoding", "connection", "keep-alive"):
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.read())
            upstream.close()

        do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        instance.env["MEMHOUSE_URL"] = f"http://127.0.0.1:{proxy.server_port}"
        yield instance
        proxy.shutdown()


def incompressible(seed, words):
    numbers = random.Random(seed)
    return " ".join(str(numbers.randrange(10**6)) for _ in range(words))


def test_inserts_get_smaller_until_they_pass_and_a_row_that_cannot_holds_up_no_other(proxied):
    for number in range(12):
        write_jsonl(path(proxied.home, f"session-{number}"), [user(incompressible(number, 2500))])
    assert proxied.ship().sessions == 12
    assert len(proxied.select("seq", "parts")) == 12

    write_jsonl(path(proxied.home, "huge"), [user(incompressible(0, 30_000))])
    write_jsonl(path(proxied.home, "small"), [user("regardless")])
    [problem] = proxied.ship().problems
    assert problem.failed and problem.path.endswith("huge.jsonl") and "client_max_body_size" in str(problem)
    assert proxied.found("regardless") == ["small"]


def test_a_session_that_the_proxy_refuses_holds_up_no_other_on_its_way_to_the_team(proxied, bundled):
    texts = {"archive": incompressible(0, 30_000), "part": "again " * 20_000, "small": "one", "tiny": "two"}
    for name, text in texts.items():
        write_jsonl(path(bundled.home, f"{name}-session"), [user(text)])
    env = proxied.env
    login = ["--url", env["MEMHOUSE_URL"], "--user", env["MEMHOUSE_USER"], "--password-file", "-"]
    login += ["--db", env["MEMHOUSE_DB"]]
    ran = bundled.cli("install", *login, "--yes", input=env["MEMHOUSE_PASSWORD"])
    assert ran.code == 1, ran
    for name in ("archive", "part"):
        assert f"Not sent: claude-code:{name}-session: A proxy" in ran.out
    assert proxied.select("text", "parts", "ORDER BY text") == [("one",), ("two",)]

    write_jsonl(path(bundled.home, "later-session"), [user("three")])
    assert bundled.cli("sync", "--json").json["sent"] == 1
    [team] = bundled.cli("status", "--json").json["peers"]
    assert team["to_send"] == 2 and "client_max_body_size" in team["error"]
