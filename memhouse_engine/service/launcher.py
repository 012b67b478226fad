"""The short process that does the slow part of an automatic start, so that no read waits for it."""

import sys
from contextlib import suppress

from memhouse_engine.base.roles import AlreadyRunning, launcher_role
from memhouse_engine.connect.connection import open_house
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house.house import NotSetUp
from memhouse_engine.service import autostart, control
from memhouse_engine.settings import Settings
from memhouse_engine.ship.daemon import Daemon
from memhouse_engine.ship.shipper import HOSTS
from memhouse_engine.ship.state import record_failure

SERVER_SECONDS = 15


def is_own_house(settings: Settings) -> bool:
    """Whether the house is the bundled one, or a server that this home has shipped to before."""
    if not settings.url:
        return True
    try:
        return settings.host in open_house(settings, timeout=SERVER_SECONDS).meta(HOSTS)
    except NotSetUp:
        return False


def start_daemon(settings: Settings) -> None:
    """Start the daemon. If that fails, `status` and the next answer say why."""
    try:
        Daemon(settings)  # It refuses bad settings, in words that `status` can show.
        control.start(settings, unasked=True)
    except MemhouseError as error:
        record_failure(settings.home, error)
        raise


def main() -> None:
    try:
        settings = Settings.load()
        request = autostart.request_file(settings.home)
        if not request.exists():  # `stop` has called it off, or the home is gone.
            return
        if not is_own_house(settings):
            sys.exit("This home has never shipped to that server.")
        with suppress(AlreadyRunning), launcher_role(settings.home).hold(doing="the shipper's start"):
            if request.exists():
                start_daemon(settings)
                request.unlink(missing_ok=True)
    except MemhouseError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
