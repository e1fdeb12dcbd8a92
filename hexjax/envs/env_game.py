"""Any `Env` as a game of texts, to play by hand, replay and explain."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence

import jax
import numpy as np

from hexjax.envs.env import Env
from hexjax.envs.packing import Tree, by_rows
from hexjax.games import Action, Observation, Outcome
from hexjax.games.game import MAX_SEED
from hexjax.knowledge import Turn
from runjax import UserError


@dataclasses.dataclass(eq=False)
class Position:
    """What an `EnvGame` keeps in an observation's `state`."""

    arrays: Tree
    env: Env

    @functools.cached_property
    def turn(self) -> Turn:
        return self.env.turn(self.arrays)


class EnvGame:
    """The `Playable` of an `Env`. Seed `s` opens the episode of `jax.random.key(s)`.

    A `turn` for each command that is tried is slow. An `Env` may spare them by having
    `texts(state)`, which runs in batches on the device, and `outcome(state, texts)`.
    """

    default_seed = 0
    templates: Sequence[str] = ()  # its valid actions miss nothing

    def __init__(self, env: Env) -> None:
        self.env, self.name = env, env_name(env)
        self.idle = "wait" if _can_say(env, "wait") else "look"
        self._reset = by_rows(lambda seed: env.reset(jax.random.key(seed))[0])
        texts = getattr(env, "texts", lambda _: ())
        self._step = by_rows(lambda *row: (state := env.step(*row)[0], texts(state)))

    def start(self, seed: int | None = None) -> Observation:
        if not 0 <= (seed := seed or 0) <= MAX_SEED:
            raise UserError(f"the seed must be between 0 and {MAX_SEED}, got {seed}")
        (state,) = self._reset([np.int32(seed)])
        return self.turn(state).observation

    def step_all(
        self, observations: Sequence[Observation], commands: Sequence[str]
    ) -> list[Observation]:
        reached = self.observe_all(self.try_all(observations, commands))
        pairs = zip(reached, commands, strict=True)
        return [dataclasses.replace(seen, command=command) for seen, command in pairs]

    def try_all(
        self,
        origins: Sequence[Outcome | Observation],
        commands: Sequence[str],
        luck: Sequence[Outcome | Observation] | None = None,
    ) -> list[Outcome]:
        """An `Env` keeps its random numbers in its state, so `luck` changes nothing."""
        outcomes, states, actions = {}, {}, []
        for at, (origin, command) in enumerate(zip(origins, commands, strict=True)):
            try:
                if origin.ending:
                    raise UserError("the game is over")
                actions.append(self.env.encode(command))
                states[at] = origin.state.arrays
            except UserError as error:
                kept = origin.score, origin.ending, origin.world, origin.state
                outcomes[at] = Outcome("", *kept, error=str(error))
        reached = self._step(list(states.values()), actions)
        outcomes |= dict(zip(states, itertools.starmap(self._outcome, reached), strict=True))
        return [outcomes[at] for at in range(len(origins))]

    def observe_all(self, outcomes: Sequence[Outcome]) -> list[Observation]:
        return [
            dataclasses.replace(self._seen(outcome.state), text=outcome.text, error=outcome.error)
            for outcome in outcomes
        ]

    def valid_actions_all(self, observations: Sequence[Observation]) -> list[list[Action]]:
        return [list(seen.state.turn.valid_actions) for seen in observations]

    def walkthrough(self) -> list[str]:
        return []

    def close(self) -> None:
        """The `Env` stays open: it is its maker's."""

    def turn(self, state: Tree) -> Turn:
        """As `Env.turn`, with an observation that this game can play on from."""
        position = Position(state, self.env)
        return dataclasses.replace(position.turn, observation=self._seen(position))

    def _seen(self, position: Position) -> Observation:
        seen, triples = position.turn.observation, tuple(position.turn.graph.triples())
        most = getattr(self.env, "max_score", lambda _: seen.max_score)(position.arrays)
        return dataclasses.replace(seen, state=position, triples=triples, max_score=int(most))

    def _outcome(self, state: Tree, texts: Tree) -> Outcome:
        position, read = Position(state, self.env), getattr(self.env, "outcome", None)
        outcome = read(state, texts) if read else position.turn.observation.outcome
        return outcome._replace(state=position)


def env_name(env: Env) -> str:
    return getattr(env, "name", type(env).__name__)


def _can_say(env: Env, command: str) -> bool:
    try:
        env.encode(command)
    except UserError:
        return False
    return True
