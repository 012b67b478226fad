"""`rederive` and `migrate`."""

from contextlib import nullcontext
from pathlib import Path

import click

from memhouse_engine.base.text import plural
from memhouse_tui.cli import passwords
from memhouse_tui.cli.common import answer, command, listed, patient_house, settings
from memhouse_tui.cli.progress import progress_bar


@command()
@click.option(
    "--editor", "--harness", "editor", default="", metavar="NAME", help="Only this editor's sessions."
)
def rederive(editor: str) -> None:
    """Parse and mask the archived files again with this version."""
    from memhouse_engine.upkeep.rederive import rederive
    from memhouse_tui.cli.ship import problem_lines

    house = patient_house()
    with progress_bar("Deriving") as advance:
        report = rederive(house, editor, lambda done, total: advance(done, total, f"{done:,} of {total:,}"))
    lines = [f"Read {plural(report.sources, 'source')} again; {plural(report.sessions, 'session')} changed."]
    if report.masked:
        lines += [
            f"Newly masked: {plural(report.masked, 'secret')}. The house keeps the old text too:",
            "`search --earlier`, `export --format raw`, backups and anyone you share with can still read it.",
            "Only `memhouse-tui forget` removes it. Change any secret that was shared.",
        ]
    answer(report, [*lines, *problem_lines(report.problems)])
    if report.problems:
        raise SystemExit(1)


@command()
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@passwords.admin_options
def migrate(dry_run: bool, admin_user: str | None, admin_password_file: Path | None) -> None:
    """Bring the house's tables up to this version.

    The bundled house does so by itself when it is opened. On a server, an administrator runs it for every
    member, which also extends their grants and shares to the new tables.
    """
    from memhouse_engine.house import schema
    from memhouse_engine.upkeep.migration.command import Migrated, migrate

    instance = settings().shared
    admin = passwords.named_administrator(instance, admin_user, admin_password_file) if instance.url else None
    with progress_bar("Migrating") if instance.url else nullcontext(lambda *_: None) as advance:
        pending = migrate(
            instance, admin, dry_run=dry_run, on_progress=lambda done, step: advance(done, 1, step)
        )
    verb = "Would migrate" if dry_run else "Migrated"
    lines = []
    for entry in pending:
        formats = f" from format {entry.format} to {schema.FORMAT}" if entry.format < schema.FORMAT else ""
        lines += listed(f"{verb} {entry.member}{formats}:", entry.steps)
    answer(
        Migrated(schema.FORMAT, dry_run, pending),
        lines or [f"The house is in format {schema.FORMAT}, as this version needs."],
    )
