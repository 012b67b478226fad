"""The agents that take a plugin: where each one's config folder is, and which of its files hold what."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from memhouse_engine.editors import editor
from memhouse_engine.editors.kit.store import Machine
from memhouse_engine.plugins.config_edits import ConfigEdit, HookEntry, MarkdownBlock, ServerEntry, WholeFile
from memhouse_engine.plugins.hooks import SECONDS
from memhouse_engine.plugins.settings_files import JSON, JSON_WITH_COMMENTS, TOML
from memhouse_engine.plugins.templates import RULES_SKILL, SKILLS, Templates

# Codex hides all but a few variables from a server. These reach the keyring, name the house, or
# limit what the daemon that the server starts may ship.
_CODEX_VARIABLES = ["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"]
_CODEX_VARIABLES += [f"MEMHOUSE_{name}" for name in ("URL", "USER", "PASSWORD", "DB")]
_CODEX_VARIABLES += [f"MEMHOUSE_{name}" for name in ("AUTOSHIP", "EXCLUDE", "EDITORS")]
_TIMEOUT = SECONDS + 1
"""Seconds after which the agent ends a hook that has not ended itself."""


@dataclass(frozen=True)
class ConfigFolder:
    path: Path
    templates: Templates
    machine: Machine
    adding: bool
    """Where an agent has several possible files, adding chooses one, and removing looks in all."""

    def skill(self, name: str) -> ConfigEdit:
        file = self.path / f"skills/memhouse-{name}/SKILL.md"
        return WholeFile(file, self.templates.mark, self.templates.skill(name))

    def combined_skills(self) -> list[ConfigEdit]:
        file = self.path / "skills/memhouse/SKILL.md"
        return [
            WholeFile(file, self.templates.mark, self.templates.combined_skill()),
            self.skill(RULES_SKILL),
        ]

    def grouped_hook(self, agent: str, timeout: int = _TIMEOUT) -> dict[str, Any]:
        """A hook in Claude Code's shape, which several agents have adopted."""
        return {"hooks": [{"type": "command", "command": self.templates.hook(agent), "timeout": timeout}]}


@dataclass(frozen=True)
class PluginEdits:
    server: list[ConfigEdit]
    skills: list[ConfigEdit]
    hooks: list[ConfigEdit]
    """These are added only when the user asks for the brief."""
    rules: list[ConfigEdit] = field(default_factory=list)
    """Lines in the user's own instructions file."""


@dataclass(frozen=True)
class Agent:
    editor: str
    edits: Callable[[ConfigFolder], PluginEdits]
    config_folder: Callable[[Machine], Path] | None = None
    """For an agent whose settings are not in the root of its store."""
    trust_advice: str = ""
    """For an agent that runs a new or changed hook only once the user has trusted it."""

    @property
    def label(self) -> str:
        return editor(self.editor).label


def _claude(folder: ConfigFolder) -> PluginEdits:
    templates = folder.templates
    files = _claude_server_files(folder)[: 1 if folder.adding else None]
    return PluginEdits(
        server=[ServerEntry(file, JSON, {"type": "stdio", **templates.server}) for file in files],
        skills=[folder.skill(name) for name in (*SKILLS, RULES_SKILL)],
        hooks=[HookEntry(folder.path / "settings.json", JSON, templates, folder.grouped_hook("claude"))],
    )


def _claude_server_files(folder: ConfigFolder) -> list[Path]:
    """List where Claude Code may look for a folder's servers, with the file that it reads now first."""
    home = folder.machine.home
    files = [folder.path / ".claude.json"]
    if folder.path.resolve() == (home / ".claude").resolve():
        named = folder.machine.path("CLAUDE_CONFIG_DIR")
        is_named = named is not None and named.resolve() == folder.path.resolve()
        files.insert(1 if is_named else 0, home / ".claude.json")
    return [legacy, *files] if (legacy := folder.path / ".config.json").exists() else files


def _codex(folder: ConfigFolder) -> PluginEdits:
    templates = folder.templates
    entry = templates.server | {"env_vars": _CODEX_VARIABLES}
    return PluginEdits(
        server=[ServerEntry(folder.path / "config.toml", TOML, entry, "mcp_servers")],
        skills=folder.combined_skills(),
        hooks=[HookEntry(folder.path / "hooks.json", JSON, templates, folder.grouped_hook("codex"))],
        rules=[MarkdownBlock(folder.path / "AGENTS.md", templates.mark, templates.prompt())],
    )


def _gemini(folder: ConfigFolder) -> PluginEdits:
    file = folder.path / "settings.json"
    entry = folder.templates.server
    # It hides variables that are named like a password from a server, unless the entry asks for them.
    entry["env"]["MEMHOUSE_PASSWORD"] = "$MEMHOUSE_PASSWORD"
    hook = folder.grouped_hook("gemini", _TIMEOUT * 1000)
    return PluginEdits(
        server=[ServerEntry(file, JSON_WITH_COMMENTS, entry)],
        skills=folder.combined_skills(),
        # No hook runs after a compaction, so the next prompt's gives the recap.
        hooks=[
            HookEntry(file, JSON_WITH_COMMENTS, folder.templates, hook, event)
            for event in ("SessionStart", "BeforeAgent")
        ],
    )


def _qwen(folder: ConfigFolder) -> PluginEdits:
    file = folder.path / "settings.json"
    # Its earlier releases count milliseconds, and its later ones still do from 1,000 up.
    hook = folder.grouped_hook("qwen", _TIMEOUT * 1000)
    return PluginEdits(
        server=[ServerEntry(file, JSON_WITH_COMMENTS, folder.templates.server)],
        skills=folder.combined_skills(),
        hooks=[HookEntry(file, JSON_WITH_COMMENTS, folder.templates, hook)],
    )


def _opencode(folder: ConfigFolder) -> PluginEdits:
    templates = folder.templates
    entry = {"type": "local", "command": [*templates.argv, "mcp"], "environment": templates.server["env"]}
    files = [folder.path / "opencode.json", folder.path / "opencode.jsonc"]
    if folder.adding:
        files = [next((file for file in files if file.exists()), files[0])]
    script = templates.opencode_plugin(_TIMEOUT)
    return PluginEdits(
        server=[ServerEntry(file, JSON_WITH_COMMENTS, entry, "mcp") for file in files],
        skills=folder.combined_skills(),
        hooks=[WholeFile(folder.path / "plugins/memhouse-brief.js", templates.mark, script)],
    )


def _cursor(folder: ConfigFolder) -> PluginEdits:
    templates = folder.templates
    entry = {"type": "stdio", **templates.server}
    entry["args"] += ["--folder", "${workspaceFolder}"]  # It may start a server in the home folder.
    hook = {"command": templates.hook("cursor"), "timeout": _TIMEOUT}
    file = folder.path / "hooks.json"
    return PluginEdits(
        server=[ServerEntry(folder.path / "mcp.json", JSON_WITH_COMMENTS, entry)],
        skills=folder.combined_skills(),
        hooks=[HookEntry(file, JSON_WITH_COMMENTS, templates, hook, "sessionStart", versioned=True)],
    )


def _copilot(folder: ConfigFolder) -> PluginEdits:
    templates = folder.templates
    entry = {"type": "local", **templates.server, "tools": ["*"]}
    hook = {"type": "command", "bash": templates.hook("copilot"), "timeoutSec": _TIMEOUT}
    file = folder.path / "hooks/memhouse.json"
    return PluginEdits(
        server=[ServerEntry(folder.path / "mcp-config.json", JSON_WITH_COMMENTS, entry)],
        skills=folder.combined_skills(),
        hooks=[HookEntry(file, JSON, templates, hook, "sessionStart", versioned=True)],
    )


AGENTS = {
    "claude": Agent("claude-code", _claude),
    "codex": Agent(
        "codex", _codex, trust_advice="Codex runs a new hook only once you trust it, under /hooks."
    ),
    "gemini": Agent("gemini-cli", _gemini),
    "opencode": Agent(
        "opencode", _opencode, lambda m: m.path("OPENCODE_CONFIG_DIR") or m.xdg_config / "opencode"
    ),
    "cursor": Agent("cursor", _cursor, lambda m: m.home / ".cursor"),
    "copilot": Agent("copilot-cli", _copilot),
    "qwen": Agent("qwen-code", _qwen, lambda m: m.path("QWEN_HOME") or m.home / ".qwen"),
}
