"""`ship`, `start`, `stop`, `status` and `discover`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.text import one_line, plural
from memhouse_tui.cli.common import answer, command, note, settings, style, table
from memhouse_tui.cli.progress import progress_bar

if TYPE_CHECKING:
    from memhouse_engine.base.problems import Problem
    from memhouse_engine.settings import Settings
    from memhouse_engine.ship.shipper import Report
    from memhouse_engine.status import Discovery, Status
    from memhouse_engine.sync.lag import PeerStatus

SHOWN_PROBLEMS = 12
COLOURS = {"failed": "red", "skipped": "yellow", "note": None}


@dataclass
class Started:
    pid: int
    started: bool
    """It was not running already."""
    log: Path


@dataclass
class Stopped:
    """Which of them had been running."""

    shipper: bool
    house: bool


@dataclass
class Discovered:
    editors: list["Discovery"]


def problem_lines(problems: Sequence["Problem"]) -> Iterator[str]:
    from memhouse_engine.base.problems import grouped

    groups = grouped(problems)
    for group in groups[:SHOWN_PROBLEMS]:
        severity = group.first.severity
        label = style(f"{severity:<7}", fg=COLOURS[severity], dim=severity == "note")
        yield f"{label}  {group}"
    if len(groups) > SHOWN_PROBLEMS:
        yield f"… and {len(groups) - SHOWN_PROBLEMS:,} more, which --json lists."


@command()
@click.option("--full", is_flag=True, help="Reread every file, even if it has not changed.")
def ship(full: bool) -> None:
    """Ship everything new, once."""
    instance = settings()
    report, lines = ship_once(instance, full=full)
    if instance.team:
        from memhouse_engine.sync.team import catch_up

        with progress_bar("Sending"):
            synced = catch_up(instance)
        if synced and synced.error:
            note(f"The team's house has not been sent all of it yet. {synced.error}")
        elif synced and synced.sent:
            lines.append(f"Sent {plural(synced.sent, 'session')} to the team's house.")
    answer(report, lines)


def ship_once(instance: "Settings", *, full: bool = False) -> tuple["Report", list[str]]:
    """Run a pass with a progress bar, and return its report with the lines that tell it."""
    from memhouse_engine.ship import shipper

    with progress_bar("Shipping") as advance:
        report = shipper.ship(
            instance,
            full=full,
            on_progress=lambda s: advance(s.done_bytes, s.total_bytes, f"{s.done:,} of {s.total:,}"),
        )
    extras = {
        "secrets masked": report.masked,
        "marked gone": report.gone,
        "excluded": report.excluded,
        "forgotten": report.forgotten,
    }
    summary = f"Shipped {plural(report.sessions, 'new or changed session')} in {report.seconds:.1f} s"
    summary += "".join(f"; {what}: {count:,}" for what, count in extras.items() if count) + "."
    if not report.sources:
        summary = "No sessions were found. `memhouse-tui discover` shows where it looked."
    return report, [summary, *problem_lines(report.problems)]


@command()
def start() -> None:
    """Keep shipping in the background."""
    from memhouse_engine.service import control
    from memhouse_engine.ship.daemon import log_file

    pid, started = control.start(instance := settings())
    log = log_file(instance)
    state = "is running" if started else "was already running"
    answer(Started(pid, started, log), [f"The shipper {state} (process {pid}). Log: {log}"])


@command()
def stop() -> None:
    """Stop the background shipper and the bundled house."""
    from memhouse_engine.service import control
    from memhouse_engine.settings import Settings

    stopped = control.stop(Settings.without_file())
    names = " and ".join(f"the {name}" for name, was_running in stopped.items() if was_running)
    answer(Stopped(**stopped), [f"Stopped {names}." if names else "Nothing was running."])


@command()
def status() -> None:
    """Say whether your sessions are being kept. Exits 1 if it is not."""
    from memhouse_engine.status import status

    found = status(settings())
    answer(found, _status_lines(found))
    if not found.healthy:
        raise SystemExit(1)


def _status_lines(found: "Status") -> Iterator[str]:
    from memhouse_engine.base.timespan import ago

    state = found.shipper
    if found.daemon:
        shipper = f"running, version {found.daemon_version or 'unknown'}, process {found.daemon}"
        shipper += f". {found.daemon_notice}" if found.daemon_notice else ""
    elif found.uninstalled:
        shipper = "off since `uninstall`, as are agents' briefs and tools (`memhouse-tui start`)"
    else:
        shipper = "running with the app" if found.app_is_shipping else "not running (`memhouse-tui start`)"
    under_way = f"; now at {state.done:,} of {state.total:,}" if state.shipping else ""
    behind = (
        f"{plural(found.behind, 'session')} not shipped yet, the oldest written {ago(found.behind_since)}"
    )
    held = (
        "unknown"
        if found.sessions is None
        else f"{found.sessions:,}, {plural(found.masked or 0, 'secret')} masked"
    )
    yield from table(
        [
            ("House", f"{found.url} (bundled)".strip() if found.bundled else found.url),
            *([("Gate", found.gate)] if found.gate else []),
            ("Member", f"{found.user} on {found.host}"),
            ("Password", found.password),
            ("Sessions", held),
            ("Shipper", shipper),
            ("Last pass", ago(state.last_pass) + under_way),
            *([("Behind", behind)] if found.behind else []),
            *(("Peer", _peer_line(peer)) for peer in found.peers),
            ("Home", found.home),
        ]
    )
    yield from problem_lines(state.problems)
    for failure in found.failures:
        yield f"{style('Not healthy:', fg='red', bold=True)} {one_line(failure, 2000)}"
    if found.healthy:
        yield style("Healthy.", fg="green", bold=True)


def _peer_line(peer: "PeerStatus") -> str:
    words = [peer.summary]
    words += ["an erasure to send"] if peer.erasures_to_send else []
    words += [f"is sent {peer.sends}"] if peer.sends != "everything" else []
    words += [f"last try: {peer.error}"] if peer.error else []
    return " · ".join(words)


@command()
def discover() -> None:
    """Show where memhouse looked for each agent's files."""
    from memhouse_engine.status import discover

    instance = settings()
    found = sorted(discover(instance), key=lambda entry: entry.state == "not installed")
    lines = []
    for entry in found:
        state = plural(entry.sessions, "session") if entry.state == "found" else entry.state
        facts = [state, "records usage" if entry.records_usage else "no usage"]
        facts += [] if entry.chosen else ["left out by MEMHOUSE_EDITORS"]
        places = ", ".join(entry.roots or entry.looked).replace(f"{instance.user_home}/", "~/")
        lines += [
            f"{style(entry.editor, bold=entry.state != 'not installed')}: {', '.join(facts)}",
            style(
                f"  {'in' if entry.roots else 'looked in'}: {one_line(places, 2000) or 'no usual place'}",
                dim=True,
            ),
            style(f"  moved by: {' or '.join(filter(None, (entry.variable, entry.setting)))}", dim=True),
            *([f"  {entry.caveat}"] if entry.caveat else []),
            *(f"  {line}" for line in problem_lines(entry.problems)),
        ]
    answer(Discovered(found), lines)
