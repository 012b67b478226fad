"""Recall: finding the passage that answers a question, of which no one word has to be in it."""

from memhouse_engine.query.recall.results import Recalled, RecallHit
from memhouse_engine.query.recall.retrieval import recall, related
from memhouse_engine.query.recall.similar import similar

__all__ = ["RecallHit", "Recalled", "recall", "related", "similar"]
