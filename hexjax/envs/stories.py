"""A story's vocabulary, and whether another vocabulary can play it."""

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
    """By default, of the story's templates and dictionary."""
    info = game.info
    lists = templates or info.templates, words or info.dictionary
    return Vocabulary(*lists, subwords, relations, _WORDS_PER_NODE, lambda w: w[: info.word_length])


def require_fit(vocabulary: Vocabulary, game: Game, extractor: Extractor) -> None:
    """The story must know the vocabulary's commands, and the vocabulary the story's things."""
    info = game.info
    if vocabulary.words == info.dictionary:
        return
    known = {*info.dictionary, SLOT, *(word for each in info.templates for word in each.split())}
    words = {word for template in vocabulary.templates for word in template.split()}
    if foreign := sorted(word for word in words if not {word, word[: info.word_length]} & known):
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
