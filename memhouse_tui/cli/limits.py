"""`limits`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.text import plural
from memhouse_tui.cli import admin_rights, passwords
from memhouse_tui.cli.common import answer, command, confirm, note, settings, table

if TYPE_CHECKING:
    from memhouse_engine.teams.limits import LimitsReport


@command()
@click.argument("member", required=False)
@click.option("--quota", metavar="SIZE|off", help="The disk that each member, or MEMBER, may fill: 20GB.")
@click.option("--retention", metavar="DAYS|off", help="Erase every session this long after its last turn.")
@click.option("--dry-run", is_flag=True, help="Show what the new limits would do, and change nothing.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@passwords.admin_options
def limits(
    member: str | None,
    quota: str | None,
    retention: str | None,
    dry_run: bool,
    yes: bool,
    admin_user: str | None,
    admin_password_file: Path | None,
) -> None:
    """Show or set members' quotas, and how long sessions are kept.

    A house starts with neither. `MEMBER --quota default` puts a member back on everyone's quota.
    """
    from memhouse_engine.connect.connection import open_house
    from memhouse_engine.teams import limits, members

    if member is not None and (quota is None or retention is not None):
        raise click.UsageError("A MEMBER goes with --quota alone. Retention is the same for everyone.")
    instance = settings().shared
    if quota is None and retention is None:
        if admin := passwords.administrator(instance, admin_user, admin_password_file):
            survey = limits.survey(instance, admin, admin.limits())
        else:
            survey = limits.own_survey(open_house(instance))
        answer(survey, _lines(survey))
        return
    admin = admin_rights.administrator(instance, admin_user, admin_password_file)
    if member is not None:
        members.find_member(admin, member)
    survey = limits.survey(instance, admin, limits.changed(admin.limits(), quota, retention, member))
    if dry_run:
        answer(survey, [*_lines(survey), "Dry run. Nothing was changed."])
        return
    if retention is not None and survey.limits.retention_days:
        note("\n".join(_lines(survey)))
        confirm(f"Turn retention on, and erase {plural(survey.expired, 'expired session')}?", yes)
    limits.set_limits(instance, admin, survey.limits)
    if admin.limits_note:
        note(admin.limits_note)
    answer(survey, _lines(survey))


def _lines(survey: "LimitsReport") -> list[str]:
    rows = [(use.member, use.used, use.allowed, f"{use.expired:,}") for use in survey.members]
    return [*table(rows, ("member", "uses", "quota", "too old"), right=[1, 3]), survey.retention]
