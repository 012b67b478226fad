"""The environment that a service needs in order to ship what this shell would, with no password in it."""

import hashlib
import os
import re
import sys
from collections.abc import Mapping

from memhouse_engine.base.processes import ProgramFailed, output, python_module
from memhouse_engine.connect.credentials import member_password
from memhouse_engine.errors import MemhouseError
from memhouse_engine.settings import PREFIX, Settings
from memhouse_engine.ship.environment import store_variables
from memhouse_engine.ship.roots import windows_home

_NETWORK_VARIABLES = re.compile(r"(?i:https?|no)_(?i:proxy)|SSL_CERT_(FILE|DIR)|PYTHON_KEYRING_BACKEND")
_WITHHELD = re.compile(rf"{PREFIX}(.*(PASSWORD|ADMIN).*|HANDOVERS)")
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


def service_environment(settings: Settings) -> dict[str, str]:
    """What the settings file holds is left to it, so that editing the file still has its effect."""
    env = {
        name: value
        for name, value in settings.env.items()
        if value
        and (
            (name.startswith(PREFIX) and not _WITHHELD.fullmatch(name))
            or (
                _NETWORK_VARIABLES.fullmatch(name) and "@" not in value
            )  # Before an @ may be a proxy's password.
        )
    }
    env |= store_variables(settings, thorough=True)
    if windows := windows_home(settings):  # A service has neither the PATH nor the variables of WSL.
        env[f"{PREFIX}WINDOWS_HOME"] = str(windows)
    env |= {"HOME": str(settings.user_home), f"{PREFIX}HOME": str(settings.home), f"{PREFIX}SUPERVISED": "1"}
    for name, value in env.items():
        if _UNWRITABLE.search(name + value):
            raise MemhouseError(
                f"{name} holds a character that a service file cannot.", "Change or unset it."
            )
    return dict(sorted(env.items()))


def can_read_password(settings: Settings, env: Mapping[str, str]) -> bool:
    """Asked of a process that has only `env`: no desktop, no session bus, none of this shell's variables."""
    wanted = _digest(settings)
    try:
        return output(python_module(__name__), env) == wanted
    except ProgramFailed:
        return False


def _digest(settings: Settings) -> str:
    return hashlib.sha256(os.fsencode(member_password(settings))).hexdigest()


if __name__ == "__main__":
    sys.stdout.write(_digest(Settings.load().shared))
