"""A story's vocabulary, and whether another vocabulary can play it."""

import itertools
from collections.abc import Sequence

from hexjax.envs.vocabulary import Vocabulary
from hexjax.games import Game
from hexjax.games.commands import SLOT
from hexjax.knowledge import Extractor, first_turns
from hexjax.knowledge.facts import PLAYER, RELATIONS
from hexjax.language import Subwords
from runjax import UserError

_WORDS_PER_NODE = 8


def train_subwords(game: Game, max_pieces: int) -> Subwords:
    return Subwords.train([*game.story.prose(), *game.info.dictionary], max_pieces)


def story_vocabulary(
    game: Game,
    subwords: Subwords,
    templates: Sequence[str] | None = None,
    words: Sequence[str] | None = None,
    relations: Sequence[str] = RELATIONS,
) -> Vocabulary:
    """By default, of the story's lists. With a stored run's `words`, the game takes that run's."""
    if templates and words:  # the explorer's own templates begin at a bare slot
        game.use_lists(itertools.takewhile(SLOT.__ne__, templates), words)
    lists = templates or game.templates, game.info.dictionary
    return Vocabulary(*lists, subwords, relations, _WORDS_PER_NODE, game.info.charset.cut)


def require_fit(vocabulary: Vocabulary, game: Game, extractor: Extractor) -> None:
    """The story must know the vocabulary's commands, and the vocabulary the story's things."""
    info = game.info
    if vocabulary.words == info.dictionary:
        return
    known = {*info.dictionary, SLOT, *(word for each in info.templates for word in each.split())}
    words = {word for template in vocabulary.templates for word in template.split()}
    if foreign := sorted(word for word in words if not {word, info.cut(word)} & known):
        raise UserError(
            f"{game.name} does not know {len(foreign)} words of this agent's commands, such as "
            f"{', '.join(foreign[:3])}; give a game of the kind that the agent was trained on"
        )
    (opening,) = first_turns([game.start()], extractor)
    things = [s for s, relation, _ in opening.graph.edges if relation == "in" and s != PLAYER]
    if unnamed := [thing for thing in things if vocabulary.nodes([thing]).words.max() < 0]:
        raise UserError(
            f"this agent has no word for things of {game.name}, such as {', '.join(unnamed[:3])}; "
            "give a game of the kind that the agent was trained on"
        )
