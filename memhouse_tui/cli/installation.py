"""`update`, `uninstall` and `completion`."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.text import clean
from memhouse_tui.cli.common import answer, command, confirm, note, settings, style

if TYPE_CHECKING:
    from memhouse_engine.upkeep.update import Update


@command()
@click.option("--check", is_flag=True, help="Only say whether there is anything newer.")
def update(check: bool) -> None:
    """Upgrade memhouse-tui, and restart what was running."""
    from memhouse_engine.upkeep import update as upgrading
    from memhouse_engine.upkeep.installation import this_installation

    instance = settings()
    copy = this_installation()
    result = upgrading.check(instance, copy) if check else upgrading.update(instance, copy, note)
    answer(result, map(clean, _update_lines(result)))
    if result.failures:
        raise SystemExit(1)


def _update_lines(result: "Update") -> Iterator[str]:
    origin = f"{result.source} ({result.kind})"
    if result.channel:
        origin = f"the channel {result.channel} of {origin}"
    if result.updated:
        was = f" from {result.previous}" if result.previous != result.version else ""
        yield f"Updated{was} to the latest of {origin}: version {result.version}."
        if result.restarted:
            yield f"Restarted the {' and the '.join(result.restarted)}."
        yield from (f"But: {failure}" for failure in result.failures)
    elif result.available:
        yield f"{origin} has something newer than this {result.version}."
        yield f"`memhouse-tui update` would take {result.revision}, at commit {(result.commit or '')[:12]}."
    elif result.available is None:
        yield f"{origin} cannot say whether it is newer. `memhouse-tui update` installs it again."
    else:
        yield f"Version {result.version} is up to date with {origin}."


@command()
@click.option("--credentials", is_flag=True, help="Also forget the server and its saved passwords.")
@click.option("--full-removal", is_flag=True, help="Also remove plugins, settings, logs and host identity.")
@click.option("--delete-memory", is_flag=True, help="With --full-removal: erase the bundled house, for good.")
@click.option("--keep-shares", is_flag=True, help="Drop the login despite its shares or unsent erasures.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def uninstall(
    credentials: bool, full_removal: bool, delete_memory: bool, keep_shares: bool, yes: bool
) -> None:
    """Stop everything and remove the service. Your sessions stay."""
    from memhouse_engine.errors import MemhouseError
    from memhouse_engine.teams.setup import COPIES_STAY
    from memhouse_engine.upkeep.installation import this_installation
    from memhouse_engine.upkeep.uninstall import bundled_memory, uninstall

    instance = settings()
    house = bundled_memory(instance)
    if full_removal:
        question = (
            f"Remove the agents' plugins, and the settings, passwords and host identity in {instance.home}"
        )
        if delete_memory and house:
            question += ", and ERASE the bundled house, the only copy of sessions whose files are gone"
        confirm(f"{question}?", yes)
    done = uninstall(
        instance, login=credentials, home=full_removal, memory=delete_memory, keep_shares=keep_shares
    )

    lines = [f"Stopped the {' and the '.join(done.stopped)}." if done.stopped else "Nothing was running."]
    lines += ["Removed the service."] * done.service
    if done.forgotten:
        lines += [f"Forgot the login to {done.forgotten}. To use it again, ask for a new invitation."]
        lines += filter(None, [COPIES_STAY, done.warning])
    if not full_removal:
        lines += [f"The settings and host identity are still in {instance.home}."]
    elif done.removed:
        lines += [f"Removed {'its own files from ' if done.kept else ''}{instance.home}."]
    if others := [path for path in done.kept if path != str(house)]:
        lines += [f"Left alone: {', '.join(others[:8])}{', …' * (len(others) > 8)}"]
    if house:
        lines += [f"The bundled house {'is still in' if house.exists() else 'was erased from'} {house}."]
    if instance.shared.url and not done.forgotten:
        lines += ["Nothing on the server was changed."]
    lines = list(map(clean, lines))
    with suppress(MemhouseError):
        if removal := this_installation().removal():
            lines += [style(f"To remove the program itself: {clean(shlex.join(removal))}", dim=True)]
    answer(done, lines)


@command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands in a shell.

    \b
    In ~/.bashrc:                   eval "$(memhouse-tui completion bash)"
    In ~/.zshrc, after compinit:    eval "$(memhouse-tui completion zsh)"
    In ~/.config/fish/config.fish:  memhouse-tui completion fish | source
    """
    from click import shell_completion as shells

    kind = {"bash": shells.BashComplete, "zsh": shells.ZshComplete, "fish": shells.FishComplete}[shell]
    root = click.get_current_context().find_root().command
    script = kind(root, {}, "memhouse-tui", "_MEMHOUSE_TUI_COMPLETE").source()
    answer({"script": script}, [script])
