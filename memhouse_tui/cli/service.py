"""`service`."""

import sys

import click

from memhouse_engine.base.text import clean
from memhouse_tui.cli.common import Group, answer, confirm, note, settings, style, wants_json


def _report() -> bool:
    """Every subcommand ends by saying how the service stands. True if it is running."""
    from memhouse_engine.service.installer import status

    found = status(settings())
    if not found.installed:
        answer(found, ["No service is installed. `memhouse-tui service install` sets one up."])
        return False
    state = f"running: version {found.version}, process {found.pid}" if found.running else "stopped"
    warnings = (f"{style('Note:', fg='yellow')} {clean(warning)}" for warning in found.warnings)
    answer(found, [f"{found.name} is {state}.", f"File: {clean(found.file)}", *warnings])
    return found.running


@click.group(cls=Group)
def service() -> None:
    """Keep shipping across reboots, under systemd or launchd."""


@service.command()
@click.option(
    "--yes", is_flag=True, help="If a service cannot read the password, keep it in a mode-600 file."
)
def install(yes: bool) -> None:
    """Set the service up from this shell's settings, and start it."""
    _install(yes)


def _install(yes: bool) -> None:
    from memhouse_engine.service import installer

    instance = settings()
    try:
        installer.install(instance, password_to_file=yes)
    except installer.PasswordUnavailable as error:
        if not sys.stdin.isatty():
            raise
        confirm(f"{error.cause} Keep it in the mode-600 file {instance.home / 'env'}?", yes)
        installer.install(instance, password_to_file=True)
    _report()


def offer_service() -> None:
    """Ask at a terminal whether to install the service. Elsewhere, name the command."""
    from memhouse_engine.service import installer

    if not installer.is_worth_offering(settings()):
        return
    if wants_json() or not sys.stdin.isatty():
        note(f"{installer.OFFER} `memhouse-tui service install` sets it up.")
    elif click.confirm(f"{installer.OFFER} Install it?", default=True, err=True):
        _install(yes=False)


@service.command()
def status() -> None:
    """Say whether the service is running. Exits 1 if it is not."""
    if not _report():
        raise SystemExit(1)


@service.command()
def start() -> None:
    """Start the service, in place of a shipper started by hand."""
    from memhouse_engine.service import installer

    installer.start(settings())
    _report()


@service.command()
def stop() -> None:
    """Stop the service until the next login."""
    from memhouse_engine.service import installer
    from memhouse_engine.settings import Settings

    installer.stop(Settings.without_file())
    _report()


@service.command()
def restart() -> None:
    """Stop the service and start it again."""
    from memhouse_engine.service import installer

    installer.stop(instance := settings())
    installer.start(instance)
    _report()


@service.command()
def uninstall() -> None:
    """Stop the service and remove it."""
    from memhouse_engine.service import installer

    removed = installer.uninstall(settings())
    answer({"removed": removed}, ["The service was removed." if removed else "No service was installed."])
