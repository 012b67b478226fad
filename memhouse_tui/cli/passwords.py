"""Getting passwords at the command line, and logging in as the administrator."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from memhouse_engine.settings import Settings
    from memhouse_engine.teams.backend import Administrator
    from memhouse_engine.teams.server import ServerAdministrator

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(allow_dash=True, path_type=Path, readable=False)


def password_option(flag: str, help: str) -> Callable[[F], F]:
    """Add `FLAG-file`, and a hidden `FLAG` that is refused before anything could repeat its value."""

    def refuse(ctx: click.Context, _: click.Parameter, value: str | None) -> None:
        if value is not None:
            cause = "A password is never taken on the command line, where other accounts can see it."
            raise click.UsageError(f"{cause} Use {flag}-file FILE, or {flag}-file - for stdin.", ctx)

    trap = click.option(
        flag, hidden=True, is_flag=False, flag_value="", is_eager=True, expose_value=False, callback=refuse
    )
    file = click.option(f"{flag}-file", type=FILE, metavar="FILE|-", help=help)
    return lambda command: file(trap(command))


def admin_options(command: F) -> F:
    user = click.option("--admin-user", metavar="NAME", help="The administrator of a standalone server.")
    return user(password_option("--admin-password", "Read the administrator's password.")(command))


def from_file(file: Path | None) -> str:
    from memhouse_engine.connect.credentials import PASSWORD_BYTES, password_in, read_password_file

    if file == Path("-"):
        return password_in(sys.stdin.buffer.read(PASSWORD_BYTES + 1), "Standard input")
    return read_password_file(file) if file else ""


def prompt(what: str, *options: str, twice: bool = False) -> str:
    """Ask for a password. `options` are the other ways to give it, for when there is no terminal."""
    from memhouse_engine.errors import MemhouseError

    if not sys.stdin.isatty():
        raise MemhouseError(f"{what} is needed, and there is no terminal.", f"Use {', or '.join(options)}.")
    return str(click.prompt(what, hide_input=True, confirmation_prompt=twice, err=True))


def server_administrator(
    settings: "Settings", url: str, user: str, file: Path | None
) -> "ServerAdministrator":
    from memhouse_engine.teams import administrators

    options = ("--admin-password-file FILE|-", "MEMHOUSE_ADMIN_PASSWORD", "`install --keep-admin` to save it")
    password = (
        from_file(file)
        or administrators.known_password(settings, url, user, admin=True)
        or prompt(f"The password of the administrator {user}", *options)
    )
    return administrators.server_administrator(settings, url, user, password)


def administrator(
    settings: "Settings", user: str | None, file: Path | None, url: str = ""
) -> "Administrator | None":
    """Log in as the administrator, or give a plain member None. `url` is for one who has joined no server."""
    from memhouse_engine.bundled.folder import ADMIN
    from memhouse_engine.teams import administrators

    if not settings.url and user in (None, ADMIN):
        return administrators.bundled_administrator(
            settings, from_file(file) or settings.get("ADMIN_PASSWORD")
        )
    return named_administrator(settings, user, file, url)


def named_administrator(
    settings: "Settings", user: str | None, file: Path | None, url: str = ""
) -> "ServerAdministrator | None":
    """Log in as the server's administrator, if the options or the settings name one."""
    from memhouse_engine.errors import UsageError

    if not (user := user or settings.get("ADMIN_USER")):
        if file:
            raise UsageError("--admin-password-file needs --admin-user.")
        return None
    if not (url := settings.url or url):
        raise UsageError("--admin-user is for a standalone server.", "Set MEMHOUSE_URL to its address.")
    return server_administrator(settings, url, user, file)
