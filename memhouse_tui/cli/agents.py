"""`mcp`, `plugins` and `prompt`."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.home import working_folder
from memhouse_engine.base.text import plural
from memhouse_tui.cli.common import Group, answer, command, note, settings, table, wants_json
from memhouse_tui.cli.service import offer_service

if TYPE_CHECKING:
    from memhouse_engine.plugins.install import Plugin

_target = click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    callback=lambda _, __, folders: [folder.expanduser() for folder in folders],
    help="The agent's config folder, instead of the detected ones. May be repeated.",
)


@command()
@click.option("--folder", metavar="FOLDER", help="The agent's project, if the server is not started in it.")
def mcp(folder: str | None) -> None:
    """Serve the house to an agent, read-only, over MCP on stdio.

    An agent runs this for itself; `plugins install` sets that up.
    """
    from memhouse_engine.plugins.install import Plugins
    from memhouse_tui.connection import Connection
    from memhouse_tui.mcp.server import build

    Plugins(settings()).upgrade()
    # With no project open, an editor passes its variable's name, or nothing.
    project = Path(os.path.expanduser(folder or working_folder()))  # noqa: PTH111 (`Path` raises for an unknown user)
    build(Connection(settings(), project.resolve() if project.is_dir() else working_folder())).run()


@click.group(cls=Group)
def plugins() -> None:
    """Give an agent the MCP server, skills and a brief at its start.

    AGENT is claude, codex, gemini, opencode, cursor, copilot or qwen.
    """


@plugins.command()
@click.argument("agent")
@_target
@click.option("--brief/--no-brief", default=None, help="Give each new session a `brief`, or stop doing so.")
def install(agent: str, targets: list[Path], brief: bool | None) -> None:
    """Add them, or bring them up to date.

    AGENT is claude, codex, gemini, opencode, cursor, copilot or qwen.
    """
    from memhouse_engine.plugins.install import Plugins
    from memhouse_engine.service import autostart

    instance = settings()
    found = Plugins(instance).install(agent, targets, brief=brief)
    autostart.uninstalled_marker(instance.home).unlink(missing_ok=True)
    _report(found, "New sessions of the agent will have them.")
    offer_service()


@plugins.command()
@click.argument("agent", required=False)
@_target
def remove(agent: str | None, targets: list[Path]) -> None:
    """Take out what `install` added, for one agent or all."""
    from memhouse_engine.plugins.agents import AGENTS
    from memhouse_engine.plugins.install import Plugins

    _report(Plugins(settings()).remove([agent] if agent else AGENTS, targets))


@plugins.command("list")
def list_plugins() -> None:
    """Show each config folder, and whether it is up to date."""
    from memhouse_engine.plugins.install import Plugins

    _print(found := Plugins(settings()).listed())
    for agent in sorted({plugin.agent for plugin in found if plugin.state == "outdated"}):
        note(f"`memhouse-tui plugins install {agent}` brings it up to date.")


def _print(found: list["Plugin"]) -> None:
    rows = [(plugin.agent, plugin.folder, _state(plugin)) for plugin in found]
    answer({"plugins": found}, table(rows) or ["No agent's config folder was found."])
    for plugin in found:
        if plugin.message:
            note(plugin.message)


def _state(plugin: "Plugin") -> str:
    state = f"{plugin.state}, with the brief" if plugin.brief else plugin.state
    return f"{state} ({plural(len(plugin.changed), 'file')} changed)" if plugin.changed else state


def _report(found: list["Plugin"], afterwards: str = "") -> None:
    _print(found)
    if any(plugin.state == "blocked" for plugin in found):
        raise SystemExit(1)
    if said := afterwards if any(plugin.changed for plugin in found) else "Nothing had to change.":
        note(said)


@command()
def prompt() -> None:
    """Print instructions to paste into any other agent's rules."""
    from memhouse_engine.plugins.templates import Templates

    templates = Templates(settings().home)
    servers = {"mcpServers": {"memhouse": templates.server}}
    answer({"prompt": templates.prompt(), **servers}, templates.prompt().splitlines())
    if not wants_json():
        note(f"\nIf the agent speaks MCP, add this to its settings too:\n{json.dumps(servers)}")
