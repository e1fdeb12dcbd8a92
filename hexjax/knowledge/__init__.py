"""What the agent believes about the world, as triples drawn from what it reads."""

from hexjax.knowledge.accuracy import score_extractor
from hexjax.knowledge.checking import GameCheck, check_game
from hexjax.knowledge.facts import Extractor, Facts, Triple
from hexjax.knowledge.graph import SUBGRAPHS, KnowledgeGraph
from hexjax.knowledge.labelling import make_questions
from hexjax.knowledge.playing import Turn, first_turns, next_turns, play, with_valid_actions
from hexjax.knowledge.questions import QAExtractor
from hexjax.knowledge.rules import extract_by_rules

__all__ = [
    "SUBGRAPHS",
    "Extractor",
    "Facts",
    "GameCheck",
    "KnowledgeGraph",
    "QAExtractor",
    "Triple",
    "Turn",
    "check_game",
    "extract_by_rules",
    "first_turns",
    "make_questions",
    "next_turns",
    "play",
    "score_extractor",
    "with_valid_actions",
]
