"""`install`, `whoami` and `passwd`: this instance's own login."""

import sys
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from memhouse_tui.cli import passwords
from memhouse_tui.cli.common import answer, command, note, settings, table
from memhouse_tui.cli.joining import Joining, warn_of_overrides

_SENDING = {"only", "everything", "pull", "direct"}
# The options that each way of installing takes.
_WAYS = {
    "env_file": {"yes", "keep_password", "no_keyring", "keep_shares", *_SENDING},
    "bundled": {"yes", "keep_shares"},
    "print_sql": {"url", "user", "db", "password_file", "admin_user", "replicated", "yes"},
}


@command()
@click.option(
    "--env",
    "env_file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Join with this invitation file.",
)
@click.option(
    "--keep-password", is_flag=True, help="Keep the invitation's password, so that its file still logs in."
)
@click.option("--only", multiple=True, metavar="SCOPE", help="Send only these sessions, as for `share`.")
@click.option("--everything", is_flag=True, help="Send every session, those of later repositories too.")
@click.option("--pull", is_flag=True, help="Receive sessions, but send none.")
@click.option("--direct", is_flag=True, help="Keep no house here: ship everything straight to that one.")
@click.option("--url", metavar="URL", help="The HTTP(S) address of a ClickHouse, or of a served house.")
@click.option("--user", metavar="NAME", help="Your member name.")
@click.option("--db", metavar="NAME", help="The house's database.  [default: mem]")
@click.option("--fingerprint", metavar="SHA256", help="The fingerprint that `serve` printed.")
@passwords.password_option("--password", "Read the member's password.")
@passwords.admin_options
@click.option("--keep-admin", is_flag=True, help="Save the administrator's login too, for later invites.")
@click.option("--adopt", is_flag=True, help="Give the new member the existing tables of that name.")
@click.option("--replicated", is_flag=True, help="Make Replicated databases and tables, for a cluster.")
@click.option("--print-sql", is_flag=True, help="Change nothing; print what a DBA has to run.")
@click.option("--no-keyring", is_flag=True, help="Keep passwords in a mode-600 file.")
@click.option("--bundled", is_flag=True, help="Forget the saved login and use the bundled house.")
@click.option("--keep-shares", is_flag=True, help="Drop the old login despite its shares or unsent erasures.")
@click.option("--yes", is_flag=True, help="Do not ask. If nothing has been chosen, send everything.")
@click.pass_context
def install(
    ctx: click.Context,
    env_file: Path | None,
    keep_password: bool,
    only: tuple[str, ...],
    everything: bool,
    pull: bool,
    direct: bool,
    url: str | None,
    user: str | None,
    db: str | None,
    fingerprint: str | None,
    password_file: Path | None,
    admin_user: str | None,
    admin_password_file: Path | None,
    keep_admin: bool,
    adopt: bool,
    replicated: bool,
    print_sql: bool,
    no_keyring: bool,
    bundled: bool,
    keep_shares: bool,
    yes: bool,
) -> None:
    """Join a team's house, and choose what to send to it.

    Your own house stays on this machine. Run it again to change the choice: what you leave out is withdrawn.
    With --admin-user the member is created too. The bundled house needs no install.
    """
    from memhouse_engine.base.generated_secrets import new_secret
    from memhouse_engine.house.client import check_url
    from memhouse_engine.teams import administrators, invites, json_output, setup
    from memhouse_engine.upkeep.joining import even_if_away

    _refuse_mixed_options(ctx)
    instance = settings().overridden(KEYRING="off") if no_keyring else settings()
    known = instance.shared
    url = (url or known.url).strip().rstrip("/")
    user = user or known.get("USER")
    db = db or known.database
    joining = Joining(instance, only, everything, pull, direct, yes, keep_shares)
    if env_file:
        login, _ = invites.read_login(env_file)
        joining.confirm(login.url, login.user, always=sys.stdin.isatty())
        setup.check_invitation(joining.target, env_file)
        joining.run(login, partial(setup.join, file=env_file, keep_password=keep_password))
        if keep_password:
            note(setup.PASSWORD_KEPT)
        return
    if bundled or not (url or user or print_sql or admin_user or replicated):
        if only or everything or pull or direct:
            raise click.UsageError("This machine has joined no team. Give --env FILE or --url URL as well.")
        joining.leave()
        return
    if not user or not (url or print_sql):
        raise click.UsageError(f"Give {'--url URL' if user else '--user NAME'} as well.")
    if url:
        check_url(url)
    password = passwords.from_file(password_file) or administrators.known_password(known, url, user)
    sources = (f"The password of {user}", "--password-file FILE|-", "MEMHOUSE_PASSWORD")
    if print_sql:
        password = password or (passwords.prompt(*sources, twice=True) if sys.stdin.isatty() else "")
        sql = setup.provision_sql(db, user, password, replicated=replicated)
        answer(json_output.Script(sql), [sql])
        return
    joining.confirm(url, user)
    if admin_user or admin_password_file or keep_admin or replicated:
        if not (admin_user := admin_user or known.get("ADMIN_USER")):
            raise click.UsageError("Give --admin-user NAME as well.")
        admin = passwords.server_administrator(known.overridden(DB=db), url, admin_user, admin_password_file)
        admin = replace(admin, replicated=replicated)
        password = password or (passwords.prompt(*sources) if user in admin.users() else new_secret())
        login = invites.Login(url, user, password, db)
        setup.check_provision(admin, login, adopt=adopt)
        joining.run(
            login, partial(setup.provision, admin=admin, login=login, adopt=adopt, keep_admin=keep_admin)
        )
    else:
        login = invites.Login(url, user, password or passwords.prompt(*sources), db, fingerprint or "")
        login = setup.with_known_fingerprint(known, login)
        with nullcontext() if joining.is_direct else even_if_away(instance, login):
            setup.connect(known, login)
        joining.run(login, partial(setup.install, login=login))


def _refuse_mixed_options(ctx: click.Context) -> None:
    given = {name for name, value in ctx.params.items() if value}
    flags = {param.name: param.opts[0] for param in ctx.command.params}
    for way in given & _WAYS.keys():
        if others := sorted(given - _WAYS[way] - {way}):
            raise click.UsageError(f"{flags[way]} does not go with {flags[others[0]]}.")
    if len(given & _SENDING) > 1:
        raise click.UsageError("Give only one of --only, --everything, --pull and --direct.")
    if "keep_password" in given and "env_file" not in given:
        raise click.UsageError("--keep-password goes with --env.")
    if ctx.params["password_file"] == ctx.params["admin_password_file"] == Path("-"):
        raise click.UsageError("Only one password can come from stdin.")


@command()
def whoami() -> None:
    """Say who you are to the house, and whose sessions you read."""
    from memhouse_engine.connect.connection import open_house
    from memhouse_engine.teams import account

    me = account.whoami(open_house(settings().shared))
    pending = (
        "; a change was cut short, which `memhouse-tui passwd` finishes" if me.password_change_pending else ""
    )
    rows = [
        ("Member", f"{me.user} on {me.host}"),
        ("House", f"{me.url}, database {me.database}{' (bundled)' if me.bundled else ''}"),
        ("Administrator", "yes" if me.administrator else "no"),
        ("Groups", ", ".join(f"@{group}" for group in me.groups) or "none"),
        ("Password", me.password + pending),
        ("Reads", ", ".join(me.reads) or "only your own sessions"),
        ("Read by", ", ".join(me.read_by) or "nobody"),
    ]
    answer(me, table(rows))


@command(context_settings={"allow_extra_args": True})
@passwords.password_option("--password", "Read the new password.")
@click.option("--random", "at_random", is_flag=True, help="Generate one, which only this machine will have.")
@click.pass_context
def passwd(ctx: click.Context, password_file: Path | None, at_random: bool) -> None:
    """Change your password.

    Choose one before you join from a second machine. Each of your other machines then needs
    `memhouse-tui install --password-file FILE`.
    """
    from memhouse_engine.connect.credentials import password_place
    from memhouse_engine.teams.account import change_password
    from memhouse_engine.teams.json_output import PasswordChanged

    if ctx.args or (password_file and at_random):
        raise click.UsageError("Give either --password-file or --random. A password is never an argument.")
    options = ("--password-file FILE|-", "--random")
    password = None
    if not at_random:
        password = passwords.from_file(password_file) or passwords.prompt(
            "A new password", *options, twice=True
        )
    place = password_place(changed := change_password(settings().shared, password))
    if changed.url:
        warn_of_overrides()
    answer(PasswordChanged(True, place), [f"The password is changed. Where it is kept: {place}."])
