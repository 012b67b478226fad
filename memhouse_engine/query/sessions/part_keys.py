"""Naming parts by their place in a statement, and the settings with which their text is read."""

from collections.abc import Iterable
from typing import NamedTuple

SEGMENTS_PER_QUERY = 2500
"""With more, a statement passes 128 KB, and the driver then puts its parameters into the URL."""

SETTINGS = {
    # By default the index gives up on short or common fragments, and all text is read.
    "text_index_like_max_postings_to_read": 1_000_000,
    "text_index_like_min_pattern_length": 1,
    # Asking the index before any read is planned spares a task for each stretch that has no match.
    "use_skip_indexes_on_data_read": 0,
    # Each keystroke reads much the same text as the one before.
    "use_uncompressed_cache": 1,
    "max_execution_time": 60,
    "cancel_http_readonly_queries_on_client_close": 1,
}
TEXT_SETTINGS = SETTINGS | {"merge_tree_min_rows_for_concurrent_read": 16_384}
"""For reading the text of some hundred parts, which by default are too few rows for a second thread."""


class PartKey(NamedTuple):
    segment: int
    seq: int


def at_places(places: Iterable[tuple[int, int]]) -> str:
    """Build the condition for some `PartKey`s. Two arrays are parsed far quicker than many tuples."""
    segments, seqs = ([int(number) for number in column] for column in zip(*places, strict=True))
    return f"(segment, seq) IN arrayZip({segments}, {seqs})"
