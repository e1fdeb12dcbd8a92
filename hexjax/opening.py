"""Any game by its name."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from hexjax import worlds
from hexjax.games import Game, Playable
from hexjax.games.game import SearchMode

if TYPE_CHECKING:
    from hexjax.envs.env import Env


@contextlib.contextmanager
def open_game(
    game: "str | Path | Env",
    *,
    valid_actions: SearchMode = "fast",
    workers: int = 1,
    revise: bool = True,
) -> Iterator[Playable]:
    """A story's name or path, a world's name or an `Env`, to play and replay in a `with` block.

    The other arguments are for a story, as in `Game`.
    """
    env = worlds.find_world(str(game)) if isinstance(game, str | Path) else game
    if env is None:
        with Game(str(game), valid_actions=valid_actions, workers=workers, revise=revise) as story:
            yield story
    else:
        from hexjax.envs.env_game import EnvGame  # a story needs no JAX

        yield EnvGame(env)
