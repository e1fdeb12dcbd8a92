"""Published solutions. They tune language models on other games, and never reach an agent."""

from collections.abc import Iterator

from hexjax.games.game import Game, Observation
from runjax import UserError


def play_walkthrough(game: Game) -> Iterator[Observation]:
    """The opening, and the game after each command that it accepts."""
    if not (commands := game.walkthrough()):
        raise UserError(f"Jericho has no walkthrough of {game.story.path}; leave that game out")
    yield (seen := game.start())
    for command in commands:
        if not (seen := game.step(seen, command)).error:
            yield seen
