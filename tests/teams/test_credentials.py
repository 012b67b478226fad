import subprocess
import sys
import threading

import keyring
import keyring.backends.null
import pytest

from memhouse_engine.connect import credentials
from memhouse_engine.connect.credentials import forget_login, member_password, password_place, save_login
from memhouse_engine.errors import MemhouseError
from tests.support.instance import Instance

LOGIN = ("https://house.example:8443", "bob", "it's a pass word", "mem")


class Remembering(keyring.backend.KeyringBackend):
    priority = 0

    def __init__(self):
        self.entries, self.unlocked = {}, threading.Event()
        self.unlocked.set()

    def get_password(self, service, username):
        self.unlocked.wait()
        return self.entries.get(username)

    def set_password(self, service, username, password):
        self.unlocked.wait()
        self.entries[username] = password

    def delete_password(self, service, username):
        del self.entries[username]


@pytest.fixture
def ring(monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", backend := Remembering())
    yield backend
    backend.unlocked.set()


@pytest.fixture
def settings(tmp_path):
    return Instance(tmp_path).settings


def test_a_login_goes_into_the_keyring_and_leaves_nothing_when_replaced_or_forgotten(settings, ring):
    saved = save_login(save_login(settings, *LOGIN[:2], "older", "mem"), *LOGIN)
    assert (member_password(saved), password_place(saved)) == (LOGIN[2], "the keyring")
    assert list(ring.entries.values()) == [LOGIN[2]]
    assert "pass word" not in (settings.home / "env").read_text()
    assert not forget_login(saved).saved
    assert not ring.entries


@pytest.mark.parametrize("kind", ["missing", "discarding", "locked", "switched off"])
def test_without_a_usable_keyring_the_password_goes_into_a_private_file(settings, ring, monkeypatch, kind):
    monkeypatch.setattr(credentials, "KEYRING_SECONDS", 0.05)
    if kind == "locked":
        ring.unlocked.clear()
    elif kind == "switched off":
        settings = settings.save(KEYRING="off")
    else:
        backend = keyring.backends.null if kind == "discarding" else keyring.backends.fail
        monkeypatch.setattr(keyring.core, "_keyring_backend", backend.Keyring())
    saved = save_login(settings, *LOGIN)
    assert member_password(saved) == LOGIN[2]
    assert password_place(saved).startswith("mode-600 file")
    assert (settings.home / "env").stat().st_mode & 0o777 == 0o600


def test_a_keyring_that_is_locked_later_gives_a_remedy(settings, ring, monkeypatch):
    saved = save_login(settings, *LOGIN)
    monkeypatch.setattr(credentials, "KEYRING_SECONDS", 0.05)
    ring.unlocked.clear()
    with pytest.raises(MemhouseError, match="--no-keyring"):
        member_password(saved)


def test_at_a_terminal_it_waits_for_the_keyrings_dialog_and_says_so(settings, ring, monkeypatch):
    saved = save_login(settings, *LOGIN)
    monkeypatch.setattr(credentials, "KEYRING_SECONDS", 0)
    monkeypatch.setattr(credentials, "QUIET_SECONDS", 0)
    monkeypatch.setattr(credentials, "_has_terminal", lambda: True)
    said = []
    monkeypatch.setattr(credentials.waiting, "warning", lambda text: (said.append(text), ring.unlocked.set()))
    ring.unlocked.clear()
    assert member_password(saved) == LOGIN[2]
    assert "Waiting for the keyring" in said[0]


def test_the_keyring_is_not_imported_unless_it_holds_the_password(tmp_path):
    code = (
        "import sys; from memhouse_engine import settings; from memhouse_engine.connect import credentials;"
        "print(credentials.member_password(settings.Settings.load()), 'keyring' in sys.modules)"
    )
    env = Instance(tmp_path, MEMHOUSE_PASSWORD="given").env
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "given False\n"


@pytest.mark.parametrize("data", [b" p w ", b" p w \n", b"\xef\xbb\xbf p w \r\n", b" p w \n\n"])
def test_a_password_file_may_be_saved_by_any_editor(tmp_path, data):
    (file := tmp_path / "password").write_bytes(data)
    file.chmod(0o600)
    assert credentials.read_password_file(file) == " p w "


@pytest.mark.parametrize("data", [b"", b"one\ntwo\n", b"x" * 5000, "pw".encode("utf-16")])
def test_anything_but_one_line_is_refused(data):
    with pytest.raises(MemhouseError):
        credentials.password_in(data, "the file")


def test_a_file_that_others_can_read_is_refused_unless_a_container_mounted_it(tmp_path, monkeypatch):
    (file := tmp_path / "my password").write_text("secret")
    file.chmod(0o644)
    with pytest.raises(MemhouseError, match=f"chmod 600 '{file}'"):
        credentials.read_password_file(file)
    monkeypatch.setattr(credentials, "SECRET_MOUNTS", [tmp_path])
    assert credentials.read_password_file(file) == "secret"
