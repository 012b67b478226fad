"""The command that reopens a session in its editor, and whether it will work.

From the wrong folder or with no transcript an editor opens a new session, and with a stale transcript it
goes on from an earlier point. Both look like success.
"""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import msgspec

from memhouse_engine.base.files import real_path
from memhouse_engine.base.home import staging_folder, working_folder
from memhouse_engine.continuity.clones import is_another_repository, is_folder, suggested_folders
from memhouse_engine.continuity.launch import Launch, is_printable
from memhouse_engine.continuity.newer_copy import NewerCopy, ShippedCopies
from memhouse_engine.continuity.staged_files import StagedFiles, archived_files, existing, files_on_disk
from memhouse_engine.continuity.transcript_merge import Standing
from memhouse_engine.editors import REGISTRY, editor
from memhouse_engine.editors.kit.editor import Command, Editor, NoCommand
from memhouse_engine.editors.kit.layout import StoreLayout, StoreProject
from memhouse_engine.errors import MemhouseError
from memhouse_engine.house import schema
from memhouse_engine.house.archive import Archived
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow, session_rows
from memhouse_engine.query.export import originals
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.session import Session
from memhouse_engine.secrets.rule import MARK
from memhouse_engine.settings import Settings
from memhouse_engine.ship.roots import machine_of, roots_of

Subject = Literal["machine", "folder", "store", "transcript", "latest", "program"]
Side = Literal["here", "house"]
"""Of two copies, this machine's or the one that another machine shipped."""

OBSTACLES = ("folder", "store", "program")
"""The checks that restoring files cannot fix."""
READ_ONLY = "read only"
_HAND_OVER = "`memhouse-tui handoff` carries it on in a new session, and `export` gives all of it."


class CannotResume(MemhouseError):
    """No command would reopen this session. It can still be read, exported and handed over."""


@dataclass(frozen=True)
class Check:
    subject: Subject
    ok: bool
    detail: str


class PlanJson(msgspec.Struct):
    """A plan, under its public JSON keys."""

    ref: str
    command: str
    ready: bool
    checks: list[Check]
    notes: list[str]
    standing: Standing | None
    other_command: str | None
    other_folders: list[str]


@dataclass
class Plan:
    session: Session
    folder: str
    argv: list[str]
    env: dict[str, str]
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    restore: list[str] = field(default_factory=list)
    """Steps to run first, which put files into the editor's store and keep any that they replace."""
    other_folders: list[str] = field(default_factory=list)
    """If the folder is gone, ones that exist, a clone of the same repository first."""
    newer: NewerCopy | None = None
    """A copy with messages that this machine's lacks."""
    side: Side = "here"
    """Which of the two the command resumes."""
    other_restore: list[str] = field(default_factory=list)
    """The steps for the other one."""
    only_elsewhere: bool = False
    """The command is for the machine whose editor has the session in its store."""

    @property
    def ready(self) -> bool:
        return all(check.ok for check in self.checks)

    @property
    def obstacle(self) -> str:
        """Why the command cannot be run here, even with its steps. It is empty if it can be."""
        if self.only_elsewhere:
            return "the session is in another machine's store"
        return next((c.detail for c in self.checks if not c.ok and c.subject in OBSTACLES), "")

    @property
    def launch(self) -> Launch:
        return Launch(self.folder, self.argv, self.env, self.restore)

    @property
    def command(self) -> str:
        return self.launch.command

    def taking(self, side: Side) -> "Plan":
        """The plan that resumes the chosen copy."""
        if not self.newer or side == self.side:
            return self
        return replace(self, side=side, restore=self.other_restore, other_restore=self.restore)

    @property
    def other(self) -> "Plan":
        return self.taking("house" if self.side == "here" else "here")

    def facts(self) -> PlanJson:
        return PlanJson(
            ref=self.session.ref,
            command=self.command,
            ready=self.ready,
            checks=self.checks,
            notes=self.notes,
            standing=self.newer.standing if self.newer else None,
            other_command=self.other.command if self.newer else None,
            other_folders=self.other_folders,
        )


def out_of_reach(house: House, sessions: Iterable[Session]) -> set[str]:
    """Find the sessions in a store that their editor's resume command does not open, in at most one query."""
    partial = {
        session.ref: command
        for session in sessions
        if session.editor in REGISTRY
        and isinstance(command := editor(session.editor).resume, Command)
        and command.instead
    }
    if not partial:
        return set()
    sql = f"SELECT ref, path FROM {house.table(schema.SESSIONS)} FINAL WHERE ref IN {{refs:Array(String)}}"
    rows = house.client.rows(tuple[str, str], sql, {"refs": list(partial)})
    return partial.keys() - {ref for ref, path in rows if partial[ref].opens(path)}


def readiness(settings: Settings, catalog: Catalog, session: Session) -> tuple[bool, str]:
    """A quick verdict in a few words, for a list. `plan` makes the full checks."""
    try:
        _, command = _command(catalog, session)
    except CannotResume:
        return False, READ_ONLY
    local = catalog.local_copy(session)
    if local and local.folder and not is_folder(local.folder):
        return False, "folder is gone"
    if command.own_folder and not session.folder:
        return False, "folder is unknown"
    if command.needs == "unarchived state" and (not local or local.gone):
        return False, READ_ONLY if local else "on another machine"
    if command.needs != "server":
        if not local or local.gone:
            return False, "restore from archive"
        if session.host != local.host and (session.ended, session.parts) > (local.ended, local.parts):
            return False, "went on elsewhere"
    if not _program(settings, command):
        return False, f"{command.argv[0]} not on PATH"
    return True, "ready to resume"


def plan(
    house: House, catalog: Catalog, session: Session, folder: str | None = None, here: Path | None = None
) -> Plan:
    """Check a session and stage whatever files it lacks. A subagent resumes as its parent.

    `folder` is where to resume in place of the session's own, and `here` is where the user is.
    """
    settings = house.settings
    session = catalog.family(session).head
    reader, command = _command(catalog, session)
    local = catalog.local_copy(session)
    copy = local or session
    where = "ref = {ref:String} AND host = {host:String} AND batch = ''"
    row = session_rows(house, where, {"ref": copy.ref, "host": copy.host})[0]
    roots = roots_of(reader, settings)
    is_own_store = bool(local) and (Path(row.root) in roots or is_folder(row.root))
    root = Path(row.root) if is_own_store else next(iter(roots), Path(row.root))
    folder = folder or _moved_folder(reader.layout, row, root)
    machine = machine_of(settings)
    result = Plan(session, folder or copy.folder, [], reader.resume_env(root, machine))
    _set_argv(result, command, copy, row.path)
    if not command.opens(row.path):
        cause = f"`{command.argv[0]}` is not known to open sessions from the store that this one is in."
        raise CannotResume(cause, f"{command.instead.replace('{id}', copy.native_id)} {_HAND_OVER}")
    can_move = not command.own_folder or reader.layout is not None
    if not can_move and copy.folder and real_path(result.folder) != real_path(copy.folder):
        raise CannotResume(f"{reader.label} finds this session only from {copy.folder}.", _HAND_OVER)

    present = bool(local) and not copy.gone and Path(row.path).exists()
    has_folder = not result.folder or is_folder(result.folder)
    program = _program(settings, command)
    result.checks = [
        Check("machine", bool(local), "this machine" if local else f"it ran on {copy.host}"),
        Check("folder", has_folder, result.folder + ("" if has_folder else " does not exist here")),
        Check("transcript", present, row.path if present else "not on this machine's disk"),
        Check("program", bool(program), program or f"{command.argv[0]} is not on PATH"),
    ]
    if command.note:
        result.notes.append(command.note)
    if has_folder and result.folder and not folder and is_another_repository(house, copy, result.folder):
        has_folder = False
        result.checks[1] = Check("folder", False, f"{result.folder} holds another repository here")
    if command.own_folder and not result.folder:
        result.checks[1] = Check("folder", False, "its folder was not recorded, and only that one will do")
    if (not has_folder and can_move) or (command.own_folder and not result.folder):
        result.other_folders = suggested_folders(house, copy, here or working_folder())
    if command.needs == "server":
        result.checks = [check for check in result.checks if check.subject in ("folder", "program")]
        return result
    usual = {real_path(str(place)) for place in reader.roots(machine)}
    if usual and real_path(str(root)) not in usual and not result.env and "{path}" not in command.argv:
        result.checks.append(Check("store", False, f"{command.argv[0]} does not look in {root}"))
    alone = len(catalog.copies_of[session.owner, session.ref]) == 1
    if present and alone and not folder and _is_only_transcript(reader.layout, copy, root, Path(row.path)):
        return result
    archived = originals(house, copy)
    if archived.manifest.entries[0].is_file and command.needs == "archived files":
        moved = bool(folder) and not (present and folder == copy.folder)
        layout = reader.layout
        project = _store_project(layout, archived, root, result.folder, moved=moved, local=is_own_store)
        _stage(ShippedCopies(house, catalog, copy, project), archived, root, result)
        files = archived_files(house, archived, project)
        transcript = next(path for path, file in files.items() if file.is_transcript)
        _set_argv(result, command, copy, str(root / transcript))
    else:
        _explain_unrestorable(copy, result, local=bool(local), present=present)
    is_behind = result.newer and result.newer.standing == "behind" and not result.newer.was_cut
    return result.taking("house") if is_behind else result


def _moved_folder(layout: StoreLayout | None, row: SessionRow, root: Path) -> str | None:
    """If a session's folder is gone, find the later one under which its editor now files it."""
    if not layout or is_folder(row.folder):
        return None
    project = layout.name_in(row.path.removeprefix(f"{row.root}/"))
    return next((cwd for cwd in row.cwds if layout.name_for(root, cwd) == project and is_folder(cwd)), None)


def _set_argv(result: Plan, command: Command, copy: Session, transcript: str) -> None:
    result.argv = [
        transcript if word == "{path}" else word.replace("{id}", copy.native_id) for word in command.argv
    ]
    if copy.native_id.startswith("-") or not is_printable(result.command):
        raise CannotResume("Its id or folder has characters that are not safe in a command.", _HAND_OVER)


def _command(catalog: Catalog, session: Session) -> tuple[Editor, Command]:
    if session.owner != catalog.member:
        raise CannotResume(f"This session is {session.owner}'s, and a share is read-only.", _HAND_OVER)
    if session.origin == "import":
        raise CannotResume("This session was imported, so no editor has its files.", _HAND_OVER)
    if session.editor not in REGISTRY:
        raise CannotResume(
            f"This version does not know the editor {session.editor}.", "Run `memhouse-tui update`."
        )
    reader = editor(session.editor)
    if isinstance(reader.resume, Command):
        return reader, reader.resume
    if isinstance(reader.resume, NoCommand):
        cause = f"{reader.label} has no command that takes a session's id."
        raise CannotResume(cause, f"{reader.resume.instead} {_HAND_OVER}")
    cause = f"No resume command has been verified for {reader.label}, and a wrong one opens a new session."
    raise CannotResume(
        cause, f"See `{reader.resume.program} --help`; the id is {session.native_id}. {_HAND_OVER}"
    )


def _is_only_transcript(layout: StoreLayout | None, copy: Session, root: Path, transcript: Path) -> bool:
    """Whether the editor would open this transcript, and not another copy in the folder's project."""
    if not layout or not copy.folder:
        return True
    name = str(transcript).removeprefix(f"{root}/")
    return existing(root, layout.project_for(root, copy.folder).path_of(name, name)) in (None, transcript)


def _store_project(
    layout: StoreLayout | None, archived: Archived, root: Path, folder: str, *, moved: bool, local: bool
) -> StoreProject:
    """Choose the project of this machine's store in which the editor will look."""
    if not layout:
        return StoreProject()
    transcript = archived.manifest.entries[0].name
    if folder:
        wanted = layout.project_for(root, folder)
        if moved or (layout.marker and not local) or existing(root, wanted.path_of(transcript, transcript)):
            return wanted
    name = layout.name_in(transcript)
    return StoreProject(layout, name) if name else StoreProject()


def _stage(copies: ShippedCopies, archived: Archived, root: Path, result: Plan) -> None:
    house = copies.house
    project = copies.project
    own = files_on_disk(root, archived, project) if archived.host == house.settings.host else {}
    staging = staging_folder(house.settings.home, result.session.ref)
    ours = StagedFiles(root, project, staging / "files", own)
    ours.add_missing(own)
    on_disk = ours.transcript_among(archived_files(house, archived, project))
    if on_disk:  # It may have been restored here, and not shipped yet.
        result.checks[2] = Check("transcript", True, str(on_disk))
    if not on_disk and not any(file.is_transcript for file in own.values()):
        longest = copies.longest()
        ours.add_missing(longest)
        if any(file.entry.masked for file in longest.values()):
            result.notes.append(f"Secrets in the restored files read {MARK}…].")
        if uncut := copies.before_cut(longest):
            theirs = StagedFiles(root, project, staging / "caught-up", own)
            theirs.add_missing(uncut.files)
            result.newer = uncut
            result.notes.append(uncut.explanation)
            result.other_restore = theirs.steps
    elif newer := copies.newer_than(ours):
        theirs = StagedFiles(root, project, staging / "caught-up", own)
        theirs.catch_up(newer.files)
        result.newer = newer
        result.checks.insert(3, Check("latest", False, newer.summary))
        result.notes.append(newer.explanation)
        result.notes += [f"Taking that copy keeps this one as {kept}" for kept in theirs.set_aside.values()]
        result.restore = ours.steps
        result.other_restore = theirs.steps
        return
    result.restore = ours.steps
    if result.restore:
        result.notes.append(f"The session's files are in {ours.staging}; the command copies them in first.")


def _explain_unrestorable(copy: Session, result: Plan, *, local: bool, present: bool) -> None:
    if not local:
        result.env = {}
        result.only_elsewhere = True
        result.notes.append(f"Run this on {copy.host}: the session is in the editor's store there.")
    elif not present:
        cause = "It is gone from the editor's store, and the editor cannot open what the archive holds."
        raise CannotResume(cause, _HAND_OVER)
    elif result.session.host != copy.host:
        result.notes.append(f"The copy on {result.session.host} is further along. {_HAND_OVER}")


def _program(settings: Settings, command: Command) -> str | None:
    return shutil.which(command.argv[0], path=settings.env.get("PATH"))
