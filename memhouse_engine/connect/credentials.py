"""Where passwords come from, and where a login is kept: the keyring, or else the mode-600 settings file."""

import os
import secrets
import stat
import sys
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from memhouse_engine.base.locks import QUIET_SECONDS, waiting
from memhouse_engine.base.parallel import on_daemon_thread
from memhouse_engine.errors import MemhouseError
from memhouse_engine.settings import PREFIX, Settings

KEYRING_SERVICE = "memhouse-tui"
KEYRING_SECONDS = 5.0
"""How long a keyring may take to answer when there is no terminal."""
PASSWORD_BYTES = 4096
# A container's runtime, not its user, chooses the mode of the files here.
SECRET_MOUNTS = ("/run/secrets", "/var/run/secrets")

Kept = Literal["PASSWORD", "NEXT_PASSWORD", "ADMIN_PASSWORD"]
"""NEXT_PASSWORD is one that the house has been asked for, and may or may not have taken yet."""


class KeyringUnusable(MemhouseError):
    pass


def kept_password(settings: Settings, name: Kept) -> str:
    """The variable, else what this install keeps, else nothing."""
    entry = settings.saved.get(f"{PREFIX}{name}_KEYRING")
    if settings.get(name) or not entry:
        return settings.get(name)
    if entry not in _read:
        if not (password := _ask_keyring(lambda keyring: keyring.get_password(KEYRING_SERVICE, entry))):
            raise KeyringUnusable("The keyring no longer has the password.", "Run `memhouse-tui install`.")
        _read[entry] = password
    return _read[entry]


def member_password(settings: Settings) -> str:
    return kept_password(settings, "PASSWORD")


def fingerprint(settings: Settings) -> str:
    """The pinned certificate's. A saved one counts only for the house that it was saved with."""
    if settings.url == settings.as_saved().url:
        return settings.get("FINGERPRINT")
    return settings.env.get(f"{PREFIX}FINGERPRINT", "")


def password_place(settings: Settings) -> str:
    """For `status`: where the password in use comes from, in words."""
    if not settings.url:
        return f"mode-600 file in {settings.home / 'house'}"
    if settings.env.get(f"{PREFIX}PASSWORD"):
        return f"{PREFIX}PASSWORD"
    if settings.get("PASSWORD"):
        return f"mode-600 file {settings.home / 'env'}"
    return "the keyring" if settings.get("PASSWORD_KEYRING") else "none is saved"


def keep(settings: Settings, passwords: dict[Kept, str | None], **others: str | None) -> Settings:
    """Save passwords, or drop those given as None, along with other settings. It all happens or none does.

    Each password gets a new keyring entry, which the settings file then names, so the old one holds until
    that file is replaced. MEMHOUSE_KEYRING=off keeps them in the file, for a service that has no keyring.
    """
    changes = dict(others)
    usable = settings.switch("KEYRING", True)
    for name, password in passwords.items():
        entry = _into_keyring(settings, password) if password and usable else None
        usable = usable and bool(entry or not password)
        changes |= {name: None if entry else password, f"{name}_KEYRING": entry}
    saved = settings.save(**changes)
    for name in passwords:
        if replaced := settings.saved.get(f"{PREFIX}{name}_KEYRING"):
            _drop_from_keyring(replaced)
    return saved


def save_login(
    settings: Settings, url: str, user: str, password: str, database: str, fingerprint: str = ""
) -> Settings:
    """Make a server this instance's house. An administrator kept for another server is dropped."""
    if url != settings.saved.get(f"{PREFIX}URL"):
        settings = keep(settings, {"ADMIN_PASSWORD": None}, ADMIN_USER=None)
    passwords: dict[Kept, str | None] = {"PASSWORD": password, "NEXT_PASSWORD": None}
    return keep(settings, passwords, URL=url, USER=user, DB=database, FINGERPRINT=fingerprint or None)


def forget_login(settings: Settings) -> Settings:
    """Drop the server and every password kept for it, which leaves the bundled house."""
    passwords: dict[Kept, str | None] = {"PASSWORD": None, "NEXT_PASSWORD": None, "ADMIN_PASSWORD": None}
    return keep(settings, passwords, URL=None, USER=None, DB=None, ADMIN_USER=None, FINGERPRINT=None)


def read_password_file(path: Path) -> str:
    with path.open("rb") as file:
        mode = os.fstat(file.fileno()).st_mode
        mounted = any(path.resolve().is_relative_to(Path(mount).resolve()) for mount in SECRET_MOUNTS)
        if stat.S_ISREG(mode) and mode & 0o044 and os.name == "posix" and not mounted:
            import shlex

            raise MemhouseError(
                f"Other accounts can read {path}.", f"Run: chmod 600 {shlex.quote(str(path))}"
            )
        return password_in(file.read(PASSWORD_BYTES + 1), str(path))


def password_in(data: bytes, origin: str) -> str:
    """The one line that `data` holds. Spaces count as part of a password; line ends do not."""
    try:
        password = data.decode("utf-8-sig").strip("\r\n")
    except UnicodeDecodeError:
        raise MemhouseError(f"{origin} is not UTF-8 text.", "Save it again as UTF-8.") from None
    if not password or len(data) > PASSWORD_BYTES or "\n" in password or "\r" in password:
        raise MemhouseError(f"{origin} does not hold a password.", "Put the password alone on one line.")
    return password


# An entry never changes, so a process asks the keyring for each only once.
_read: dict[str, str] = {}


def _into_keyring(settings: Settings, password: str) -> str | None:
    """The new entry's name. It is read back, because some keyrings take a password and discard it."""
    entry = f"{settings.home.name}-{secrets.token_hex(8)}"

    def store(keyring: Any) -> object:
        keyring.set_password(KEYRING_SERVICE, entry, password)
        return keyring.get_password(KEYRING_SERVICE, entry)

    with suppress(KeyringUnusable):
        if _ask_keyring(store) == password:
            return entry
    return None


def _drop_from_keyring(entry: str) -> None:
    with suppress(KeyringUnusable):
        _ask_keyring(lambda keyring: keyring.delete_password(KEYRING_SERVICE, entry))


def _ask_keyring(request: Callable[[Any], Any]) -> Any:
    """A locked keyring waits for a dialog. Only someone at a terminal is likely to be there to answer it."""
    import keyring

    answer = on_daemon_thread(lambda: request(keyring))
    if not wait([answer], QUIET_SECONDS if _has_terminal() else KEYRING_SECONDS).done and _has_terminal():
        waiting.warning("Waiting for the keyring: answer its dialog about the password of memhouse-tui.")
        wait([answer])
    if not answer.done() or answer.exception():  # Each back end fails in its own way.
        raise KeyringUnusable(
            "The password is in the keyring, which is locked or out of reach here.",
            "Unlock it, or set MEMHOUSE_PASSWORD. To keep it in a mode-600 file instead,"
            " run `memhouse-tui install --no-keyring` where the keyring works.",
        )
    return answer.result()


def _has_terminal() -> bool:
    return any(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
