"""`review`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.home import working_folder
from memhouse_engine.base.text import one_line
from memhouse_tui.cli.common import answer, cached_house, command, note, style, wants_json
from memhouse_tui.cli.filters import scope_option

if TYPE_CHECKING:
    from memhouse_engine.provenance.review.reviewer import Review
    from memhouse_engine.query.request import Scope

_COLOURS = {"failed": "red", "unchecked": "yellow", "overwrites": "magenta", "unaccounted": "yellow"}


@command()
@click.argument("target", metavar="[RANGE]", default="")
@click.option("--markdown", is_flag=True, help="Print a description for a pull request.")
@scope_option("all")
def review(target: str, markdown: bool, scope: "Scope") -> None:
    """Explain a branch: who asked, why, and what was checked.

    RANGE is A..B, a commit, a merge, a squash or a branch. Without one, it is this branch against its base,
    with uncommitted work.
    """
    from memhouse_engine.base.repositories import repository
    from memhouse_engine.provenance.review import reviewer
    from memhouse_engine.provenance.review.json_output import review_facts
    from memhouse_engine.query.request import Request
    from memhouse_tui.text.review import nothing

    here = working_folder()
    opened = cached_house()
    found = reviewer.review(opened, target, here, Request(scope=scope, repo=repository(str(here))))
    facts = review_facts(found) if wants_json() else None
    if not found.hunks:
        answer(facts, ())
        note(f"{nothing(found)} `review HEAD` takes the last commit.")
    elif markdown:
        from memhouse_tui.text.pull_request import description

        text = description(found, opened.house.settings)
        if facts:
            facts.markdown = text
        answer(facts, text.splitlines())
    else:
        answer(facts, _lines(found))
    for notice in opened.notices():
        note(notice)


def _lines(found: "Review") -> Iterator[str]:
    from memhouse_tui.text import review as wording

    yield f"{style(one_line(found.changeset.name), bold=True)}  {wording.size(found)}"
    for depth, text, concern in wording.summary(found):
        if not depth:
            yield ""
        yield ("", "  ", "     ")[depth] + style(
            text, bold=not depth, dim=depth == 2, fg=_COLOURS.get(concern or "")
        )
    for hunks in wording.by_file(found.hunks).values():
        yield ""
        yield style(wording.file_name(hunks[0]), bold=True)
        said: dict[str, str] = {}
        for group, notes in wording.alike(found, hunks):
            who = style(wording.author(found, group[0]), fg="cyan" if group[0].edit else "yellow")
            yield f"  {wording.spans(group, 12) or 'file'}  {who}"
            for label, text, concern in notes:
                shown = "as above" if said.get(label) == text and len(text) > 40 else one_line(text, 500)
                said[label] = text
                yield f"    {style(f'{label}:', dim=True)} {style(shown, fg=_COLOURS.get(concern or ''))}"
