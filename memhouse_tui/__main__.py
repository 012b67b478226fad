"""Where the `memhouse-tui` command starts. It loads the program only if the warm process cannot answer."""

import io
import os
import sys

from memhouse_tui.warm.client import ask, is_eligible


def main() -> None:
    _make_output_safe()
    arguments = sys.argv[1:]
    uses_warm_process = is_eligible(arguments)
    if uses_warm_process:
        _exit_if_answered(arguments)
    from memhouse_tui import cli

    try:
        cli.main()
    except SystemExit as ending:
        if uses_warm_process and not ending.code:
            from memhouse_tui.warm import launch

            launch.start()
        raise


def _make_output_safe() -> None:
    """Let any text be printed. Windows gives a pipe its legacy code page, which lacks most characters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.encoding.lower().startswith("utf"):
            use_utf8 = sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ
            stream.reconfigure(encoding="utf-8" if use_utf8 else None, errors="backslashreplace")


def _exit_if_answered(arguments: list[str]) -> None:
    """Ctrl+C and a closed pipe end the command as they do under click."""
    try:
        code = ask(arguments)
    except KeyboardInterrupt:
        sys.exit("\nAborted!")
    except BrokenPipeError:
        os._exit(1)  # An orderly exit would try to write the rest, and complain.
    except OSError as error:
        sys.exit(f"memhouse-tui: The answer could not be written: {error.strerror}.")
    if code is not None:
        os._exit(code)  # All is flushed, and an orderly exit takes several milliseconds.


if __name__ == "__main__":
    main()
