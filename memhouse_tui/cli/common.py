"""What every command shares: `--json`, exit codes, safe output and asking before acting.

Commands import the engine inside their bodies, so that `--help` stays quick.
"""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import click

from memhouse_engine.base.text import clean, one_line

if TYPE_CHECKING:
    from memhouse_engine.errors import MemhouseError
    from memhouse_engine.house.house import House
    from memhouse_engine.query.sessions.catalog import CachedHouse
    from memhouse_engine.settings import Settings

# So that `-word` and `--force` reach the query.
QUERY_COMMAND = {"ignore_unknown_options": True}
LONG_SECONDS = 3600
READING_COMMANDS = frozenset(
    [
        "search",
        "recall",
        "recent",
        "show",
        "export",
        "blame",
        "review",
        "changes",
        "digest",
        "resume",
        "handoff",
        "stats",
        "coverage",
        "sql",
        "scan",
    ]
)
"""These start the shipper, and say when the house is behind. `brief` and `mcp` do so by themselves."""


def _want_json(ctx: click.Context, _: click.Parameter, value: bool) -> None:
    ctx.meta["json"] = ctx.meta.get("json") or value


class Command(click.Command):
    """Takes `--json`, and turns the engine's errors into a message and exit code 1, or 2 for misuse."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        help = "Print one JSON object; messages go to stderr."
        self.params.append(
            click.Option(["--json"], is_flag=True, expose_value=False, callback=_want_json, help=help)
        )

    def invoke(self, ctx: click.Context) -> Any:
        from memhouse_engine.errors import MemhouseError, from_system

        try:
            with _noting_waits():
                if self.name in READING_COMMANDS:
                    keep_shipping()
                return super().invoke(ctx)
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except MemhouseError as error:
            _fail(error)
        except OSError as error:
            _fail(from_system(error))
        except Exception as error:
            from memhouse_engine.base.faults import explained

            _fail(explained(error, settings().home, f"in `{ctx.command_path}`"))


def _fail(error: "MemhouseError") -> NoReturn:
    from memhouse_engine.errors import UsageError

    if wants_json():
        print_json({"error": error.cause, "remedy": error.remedy})
    note(f"memhouse-tui: {error.cause}\n{error.remedy}".rstrip())
    click.get_current_context().exit(2 if isinstance(error, UsageError) else 1)


@contextmanager
def _noting_waits() -> Iterator[None]:
    """Print what the engine says that it is waiting for. The app and the daemon show that themselves."""
    if isinstance(click.get_current_context().command, Group):
        yield
        return
    import logging

    from memhouse_tui.cli.progress import WaitPrinter

    waiting = logging.getLogger("memhouse_engine.waiting")
    printer = WaitPrinter()
    waiting.addHandler(printer)
    try:
        yield
    finally:
        waiting.removeHandler(printer)


class Group(Command, click.Group):
    command_class = Command


def command(name: str | None = None, **attributes: Any) -> Callable[[Callable[..., Any]], click.Command]:
    return click.command(name, cls=Command, **attributes)


def settings() -> "Settings":
    from memhouse_engine.settings import Settings

    return Settings.load()


def keep_shipping() -> None:
    """Have the background shipper started, and say if the answer may lack this machine's latest sessions."""
    from memhouse_engine.service.autostart import before_read

    note_behind(before_read(settings()))


def note_behind(notice: str) -> None:
    if notice:
        click.get_current_context().meta["behind"] = notice
        note(notice)


def cached_house() -> "CachedHouse":
    """Open the house. The warm process puts a function that gives its own in the context."""
    from memhouse_engine.connect.connection import open_house, with_teammates
    from memhouse_engine.query.sessions.catalog import CachedHouse

    ctx = click.get_current_context(silent=True)
    kept: Callable[[], CachedHouse] | None = ctx.obj if ctx else None
    return kept() if kept else CachedHouse(with_teammates(open_house(settings())))


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("json"))


def print_json(value: object) -> None:
    """Print JSON in ASCII, so that stored text cannot act on a terminal."""
    import msgspec

    data = msgspec.to_builtins(value, enc_hook=str)
    if notice := click.get_current_context().meta.get("behind"):
        data["notices"] = [*data.get("notices", ()), notice]
    click.echo(json.dumps(data))


def answer(value: object, lines: Iterable[str]) -> None:
    """Print `value` with `--json`, else `lines`. Stored text in them must have been cleaned."""
    if wants_json():
        print_json(value)
    else:
        for line in lines:
            click.echo(line)


def note(message: str) -> None:
    """Print a message for the person, on stderr."""
    click.echo(clean(message), err=True)


def style(text: str, **styles: Any) -> str:
    """Styles are dropped when output is not a terminal, and colours under NO_COLOR."""
    import os

    return click.style(text, **(styles | {"fg": None} if os.environ.get("NO_COLOR") else styles))


def table(
    rows: Iterable[Sequence[object]], header: Sequence[str] = (), right: Iterable[int] = ()
) -> list[str]:
    """Lay out cleaned cells in aligned columns. `right` names the columns to align to the right."""
    from rich.cells import cell_len

    cells = [[one_line(str(cell), 1000) for cell in row] for row in ([header] if header else []) + list(rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    right = set(right)
    lines = []
    for row in cells:
        pads = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        padded = (
            pad + c if i in right else c + pad for i, (c, pad) in enumerate(zip(row, pads, strict=True))
        )
        lines.append("  ".join(padded).rstrip())
    return [style(lines[0], bold=True), *lines[1:]] if header else lines


def confirm(question: str, yes: bool) -> None:
    """Go on only with `--yes` or a yes at a terminal. The default is no."""
    from memhouse_engine.errors import MemhouseError

    if yes:
        return
    if not sys.stdin.isatty():
        raise MemhouseError("Nothing was changed: there is no terminal to ask on.", "Add --yes to go ahead.")
    if not click.confirm(clean(question), default=False, err=True):
        raise MemhouseError("Nothing was changed.")


def patient_house(instance: "Settings | None" = None, *, create: bool = False) -> "House":
    """Open the house for a command whose one statement may read or rewrite all of it."""
    from memhouse_engine.connect.connection import open_house

    return open_house(instance or settings(), create=create, timeout=LONG_SECONDS)


def listed(heading: str, items: list[str]) -> list[str]:
    return [heading, *(f"  {one_line(item, 1000)}" for item in items)] if items else []
