"""Opening the app, and doing what it asked for once the terminal is restored."""

import gc
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.home import working_folder
from memhouse_engine.settings import Settings
from memhouse_tui.connection import Connection

if TYPE_CHECKING:
    from memhouse_engine.continuity.launch import Launch


def open_app(*, demo: bool) -> None:
    if demo:
        _open_demo()
        return
    settings = Settings.load()
    if launch := _run(Connection(settings, working_folder())):
        launch.run(settings.env)


def _open_demo() -> None:
    from memhouse_engine import demo

    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    click.echo("Shipping invented sessions into a throwaway house…", err=True)
    with demo.demo(datetime.now().astimezone()) as settings:
        if launch := _run(Connection(settings, settings.user_home / demo.PROJECT)):
            launch.prepare(settings.env)
            subprocess.run(launch.argv, cwd=launch.folder, env=settings.env)


def _run(connection: Connection) -> "Launch | None":
    """Run the app. If the user leaves with a command, print it, and return it if it is to be run."""
    # Importing makes many objects and no garbage, so collecting meanwhile only delays the first frame.
    gc.disable()
    threading.Thread(target=_warm_up, args=[connection], daemon=True).start()
    from memhouse_tui.app.main import MemhouseApp

    app = MemhouseApp(connection, ship=True)
    gc.freeze()
    gc.enable()
    departure = app.run(mouse=connection.settings.switch("MOUSE", True))
    if app.return_code:
        sys.exit(app.return_code)
    if not (departure and (launch := departure.plan.launch)):
        return None
    click.echo(launch.command)
    return launch if departure.run else None


def _warm_up(connection: Connection) -> None:
    """Start the house while Textual loads. The first search reports any failure."""
    with suppress(Exception):
        connection.cached_house()
