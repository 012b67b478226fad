"""`redact`."""

import sys

import click

from memhouse_engine.base.text import plural
from memhouse_tui.cli.common import answer, command, confirm, listed, note, patient_house, table
from memhouse_tui.cli.progress import progress_bar
from memhouse_tui.text import erasure


# Words are taken only to be refused here, since click's own refusal would print them.
@command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.option("--found", is_flag=True, help="Erase every secret that `scan` is sure of.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@click.option("--undo", is_flag=True, help="Let the text be shipped again.")
def redact(found: bool, yes: bool, undo: bool) -> None:
    """Erase a secret from every session, and mask it from now on.

    The text is read from a hidden prompt, or from stdin. It is never an argument, which the shell's history
    and the list of processes would keep. The rest of each session stays.
    """
    from memhouse_engine.errors import UsageError
    from memhouse_engine.upkeep.erase import redact as engine

    if click.get_current_context().args:
        remedy = "Give the text at the prompt or on stdin, and clear it from your shell's history."
        raise UsageError("`redact` takes no arguments, and no options but those of its --help.", remedy)
    if found and undo:
        raise click.UsageError("--undo is for one text, and does not go with --found.")
    text = "" if found else _read_text()
    house = patient_house()
    if undo:
        engine.undo(house, text)
        return answer(
            {"blocked": False},
            ["The text is no longer blocked. `memhouse-tui ship --full` brings it back."],
        )
    with progress_bar("Searching"):
        redaction = engine.plan_found(house) if found else engine.plan_text(house, text)
    counts = redaction.counts
    if found and redaction.found.is_clean:
        # It still runs, since a killed run may have left replaced files on the disk.
        return answer(
            engine.redact(house, redaction), ["`scan` is sure of no secret, so there was nothing to erase."]
        )
    what = plural(redaction.secrets, "secret") if found else "The text"
    note(f"{what}: in {erasure.extent(counts)}.")
    for line in table(((name, f"{rows:,}") for name, rows in counts.rows.items()), right=[1]):
        note(f"  {line}")
    if redaction.found.is_clean:
        confirm("It is not in the house. Keep it from being shipped all the same?", yes)
    else:
        confirm("Erase it? The house cannot bring back what it erases.", yes)
    with progress_bar("Erasing"):
        result = engine.redact(house, redaction)
    done = f"{erasure.redacted(result)} No host will ship it again."
    return answer(
        result, [done, *listed("Rotate the secret, since this does not reach:", result.out_of_reach)]
    )


def _read_text() -> str:
    from memhouse_engine.errors import UsageError
    from memhouse_engine.secrets.redactions import MAX_LENGTH

    if sys.stdin.isatty():
        return str(click.prompt("Text to erase (hidden)", hide_input=True, err=True))
    # Past the limit even at four bytes a character, which is enough to refuse it.
    data = sys.stdin.buffer.read(4 * MAX_LENGTH + 8)
    if not data.strip():
        raise UsageError(
            "No text came on stdin.", "Pipe the text in, run this at a terminal, or use --found."
        )
    return data.decode(errors="replace")
