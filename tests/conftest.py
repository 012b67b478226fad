import gc
import os
import tempfile
import time

import pytest
from hypothesis import settings

from memhouse_engine import demo as demos
from tests.support import engine
from tests.support.instance import BASE_ENV, ROUNDS, Instance
from tests.support.server import LocalServer, named_server
from tests.support.statements import Statements

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=ROUNDS, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Skip the tests that need the engine.")


def pytest_configure(config):
    engine.ALLOWED = not config.getoption("--quick")


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk every test and every module.


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_real_home():
    """Nothing that a test runs can see the developer's stores, settings or keyring."""
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if not name.startswith(("PYTEST_", "MEMHOUSE_TEST_", "TMPDIR", "TEXTUAL_SNAPSHOT")):
                patch.delenv(name)
        for name, value in (BASE_ENV | {"HOME": home}).items():
            patch.setenv(name, value)
        time.tzset()
        yield


@pytest.fixture(scope="session", autouse=True)
def _statements_pass_the_gate(tmp_path_factory, _away_from_the_real_home):
    """A failure here is reported with the last test, and names the code that sent the statement."""
    with pytest.MonkeyPatch.context() as patch:
        statements = Statements(patch)
        yield
    if not statements.noted:
        return
    parser = Instance(tmp_path_factory.mktemp("parser"))
    try:
        refusals = statements.refusals(parser.admin)
    finally:
        parser.stop()
    assert not refusals, "\n".join(refusals)


@pytest.fixture(scope="session")
def server(tmp_path_factory, _away_from_the_real_home):
    engine.needed()
    running = named_server() or LocalServer(tmp_path_factory.mktemp("server"))
    with pytest.MonkeyPatch.context() as patch:
        running.reuse_drivers(patch)
        yield running
    running.stop()


@pytest.fixture
def instance(tmp_path, server):
    """A member with empty tables on the shared server."""
    login = server.login()
    made = Instance(tmp_path / "instance", **login)
    yield made
    made.stop()
    server.drop(login)


@pytest.fixture
def second_host(tmp_path, instance):
    """Another machine of the same member."""
    login = {k: v for k, v in instance.env.items() if k.startswith("MEMHOUSE_") and k != "MEMHOUSE_HOME"}
    made = Instance(tmp_path / "second-host", **login)
    yield made
    made.stop()


@pytest.fixture
def bundled(tmp_path):
    """An instance with a bundled house of its own, which takes a second or two to start."""
    made = Instance(tmp_path / "bundled")
    yield made
    made.stop()


@pytest.fixture(scope="module")
def served(tmp_path_factory, _away_from_the_real_home):
    """An instance whose bundled house has its gate open at `served.url`, shared by a module's tests."""
    made = Instance(tmp_path_factory.mktemp("served"))
    made.url = made.serve()
    yield made
    made.stop()


@pytest.fixture(scope="session")
def demo(_away_from_the_real_home):
    """The settings of the demo, which many tests share: change nothing in it."""
    from tests.support.app import NOW

    engine.needed()
    with demos.demo(NOW, "/tmp") as settings:
        yield settings
