"""The real engine, set up as an ordinary server is: no key, and a login that may create tables.

Many tests share it, each in a database of its own, which is much quicker than starting a bundled house.

With MEMHOUSE_TEST_URL, MEMHOUSE_TEST_USER and MEMHOUSE_TEST_PASSWORD they use that server instead, as its
administrator. Name a throwaway one: the tests create and drop users and databases.

With MEMHOUSE_TEST_ENGINE_PYTHON they use the chdb-core of that interpreter, such as an older version. It has
no logins, so it suits only the tests of reads and writes.
"""

import os
import secrets
import socket
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

from memhouse_engine.base.files import write_private
from memhouse_engine.base.processes import python_module, spawn, wait_until
from memhouse_engine.bundled import config
from memhouse_engine.bundled.config import users_xml
from memhouse_engine.bundled.folder import ADMIN, Identity
from memhouse_engine.house.client import Client, Endpoint, link
from tests.support.instance import BASE_ENV

ENGINE_PYTHON = os.environ.get("MEMHOUSE_TEST_ENGINE_PYTHON")
PASSWORD = "test-server-password-1"
QUERY_LOG = "<query_log><database>system</database><table>query_log</table></query_log>"


class Server:
    def __init__(self, url, user, password):
        self.url = url
        self.admin = Client(Endpoint(url, user, password))

    def login(self):
        """Settings for a member in a new database."""
        endpoint = self.admin.locate()
        return {
            "MEMHOUSE_URL": self.url,
            "MEMHOUSE_USER": endpoint.user,
            "MEMHOUSE_PASSWORD": endpoint.password,
            "MEMHOUSE_DB": f"test_{secrets.token_hex(6)}",
        }

    def reuse_drivers(self, patch):
        """Most tests log in here several times, and each new driver reads all the server's settings."""
        connect, reuse, own = link._connect, cache(link._connect), self.admin.locate()
        patch.setattr(link, "_connect", lambda to, *more: (reuse if to == own else connect)(to, *more))

    def drop(self, login):
        for suffix in ("", "_archive"):
            self.admin.command(f"DROP DATABASE IF EXISTS {login['MEMHOUSE_DB']}{suffix}")


class NamedServer(Server):
    def __init__(self, *login):
        super().__init__(*login)
        self._logins = []

    def login(self):
        self._logins.append(super().login())
        return self._logins[-1]

    def stop(self):
        for login in self._logins:
            self.drop(login)


def named_server():
    """The one in MEMHOUSE_TEST_URL, if any."""
    url, user, password = (
        os.environ.get(f"MEMHOUSE_TEST_{name}", "") for name in ("URL", "USER", "PASSWORD")
    )
    return NamedServer(url.rstrip("/"), user or "default", password) if url else None


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _administrator_alone():
    users = ElementTree.fromstring(users_xml(Identity("ada", PASSWORD, PASSWORD, ""), "mem"))
    # The default of servers before 26.5, which reads no time zone in a time.
    ElementTree.SubElement(users.find("profiles/admin"), "date_time_input_format").text = "basic"
    return ElementTree.tostring(users)


class LocalServer(Server):
    def __init__(self, folder, users=None, *, query_log=False):
        port = _free_port()
        super().__init__(f"http://127.0.0.1:{port}", ADMIN, PASSWORD)
        self.folder = folder
        self.port = port
        self._is_embedded = ENGINE_PYTHON and not users
        settings = ElementTree.fromstring(config.server_xml(port, "", 2000))
        for unwanted in ("http_handlers", "merge_tree"):
            settings.remove(settings.find(unwanted))
        if query_log:
            settings.append(ElementTree.fromstring(QUERY_LOG))
        write_private(folder / "config.xml", ElementTree.tostring(settings))
        write_private(folder / "users.xml", users or _administrator_alone())
        self.start()

    def _command_line(self):
        if self._is_embedded:
            return [ENGINE_PYTHON, "-P", str(Path(__file__).with_name("embedded_server.py")), str(self.port)]
        return python_module("memhouse_engine.bundled.engine")

    def start(self):
        env = BASE_ENV | {"HOME": str(self.folder)}
        self.process = spawn(self._command_line(), self.folder / "engine.log", env, tethered=True)
        assert wait_until(lambda: self.process.poll() is not None or self._answers(), 60)
        assert self.process.poll() is None, (self.folder / "engine.log").read_text()

    def stop(self):
        self.process.kill()
        self.process.communicate()

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
