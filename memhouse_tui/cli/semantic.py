"""`semantic`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memhouse_engine.base.text import clean
from memhouse_tui.cli.common import answer, cached_house, command, note, settings

if TYPE_CHECKING:
    from memhouse_engine.query.recall.json_output import SemanticFacts


@command()
@click.option("--on", is_flag=True, help="Fetch the model if need be, and use it.")
@click.option("--off", is_flag=True, help="Stop using the model.")
@click.option(
    "--from",
    "source",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="With --on, take the model's files from here instead of the network.",
)
@click.option("--wait", is_flag=True, hidden=True, expose_value=False)
def semantic(on: bool, off: bool, source: Path | None) -> None:
    """Rerank recall's answers with a local model.

    With no option, say whether it is on. It runs on this machine, and sends nothing anywhere.
    """
    from memhouse_engine.errors import UsageError
    from memhouse_engine.query.recall.json_output import semantic_facts
    from memhouse_engine.query.recall.model import store, switch

    if on and off:
        raise UsageError("Give --on or --off, not both.")
    if source and not on:
        raise UsageError("--from goes with --on.")
    instance = settings()
    if on:
        announcement = f"Downloading a model from Hugging Face: {store.MEGABYTES} MB, once."
        instance = switch.turn_on(instance, source, lambda: note(announcement))
    elif off:
        instance = switch.turn_off(instance)
    facts = semantic_facts(instance, cached_house)
    answer(facts, _lines(facts))
    if (on or off) and facts.on != on:
        note("That is saved, but MEMHOUSE_SEMANTIC in the environment overrides it.")


def _lines(facts: "SemanticFacts") -> Iterator[str]:
    if not facts.on:
        yield "Off. Recall ranks by words only. `memhouse-tui semantic --on` adds a local model."
    elif facts.problem:
        yield f"On, but not working. {clean(facts.problem)}"
    else:
        yield "On. The model reads the best passages of each recall."
    if facts.folder.exists():
        yield f"The model is in {clean(str(facts.folder))}."
