"""The cooking game as an `Env`."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hexjax.envs.env import Env, Timestep
from hexjax.envs.graphs import graph_of
from hexjax.envs.vocabulary import Vocabulary
from hexjax.games.commands import SLOT
from hexjax.knowledge import Turn
from hexjax.models import Inputs
from hexjax.worlds import sight
from hexjax.worlds.arrays import at
from hexjax.worlds.cooking import observation, rules
from hexjax.worlds.cooking.generator import LEVELS, PRACTICE, Settings, draw_game, highest_score
from hexjax.worlds.cooking.observation import BOOK
from hexjax.worlds.cooking.rules import TEMPLATES, Game, State
from hexjax.worlds.cooking.sizes import LARGEST, Sizes, sizes_for
from hexjax.worlds.cooking.tables import CATALOGUE, NOWHERE, SPLITS
from hexjax.worlds.cooking.turns import NODE_NAMES, outcome_of, turn_of
from hexjax.worlds.cooking.tw_make import read_file
from runjax import UserError
from runjax.names import UNNAMED, Named, is_unnamed, name_of, unwrapped

Draw = Callable[[Array], Game]
VOCABULARY = Vocabulary(TEMPLATES, CATALOGUE.words, BOOK.tokeniser)
_NODES = VOCABULARY.nodes(NODE_NAMES)
_RELATIONS = np.array([0, *(VOCABULARY.relations[name] for name in sight.RELATIONS)], np.int32)


class Cooking(Env):
    """TextWorld's cooking game. `reset(key)` draws a whole new game, on the device.

    Args:
        level: 1 to 5, or several to mix evenly. With no level, settings or file, all five, and
            on the train split some games of other sizes too.
        split: "train"; "valid" or "test", with foods and preparations of their own; or "all".
        draw: your own function from a key to a `Game`, usually an edit of another `Cooking`'s
            `draw`. The level or the settings then only say how large its games are.
        file: a `.json` that tw-make wrote. Every episode is that game.
        max_commands: an episode is truncated after so many: by default 100, or 200 in 12 rooms.
        sizes: of an observation, if the `counts` of a timestep say that yours do not fit.
        settings: in place of a level, TextWorld's recipe, take, go, open, cook, cut and drop.
    """

    vocabulary, spec = VOCABULARY, VOCABULARY.spec
    texts, outcome = staticmethod(observation.texts), staticmethod(outcome_of)

    def __init__(
        self,
        level: int | Sequence[int] | None = None,
        split: str = "train",
        *,
        draw: Draw | Named[Draw] | None = None,
        file: str | Path | None = None,
        max_commands: int | None = None,
        sizes: Sizes | None = None,
        **settings: int,
    ) -> None:
        if split not in (*SPLITS, "all"):
            raise UserError(f"split must be train, valid, test or all, got {split!r}")
        if max_commands is not None and max_commands < 1:
            raise UserError(f"max_commands must be at least 1, got {max_commands}")
        if (level is not None) + bool(settings) + bool(file) > 1 or (file and draw):
            raise UserError("give a level, or settings such as recipe=3, or a file, but only one")
        self.split, self.max_commands = split, max_commands
        if file:
            game, self.highest_score = read_file(file)
            self.name, self.sizes = str(Path(file).expanduser().resolve()), LARGEST
            self.draw: Draw = lambda key: jax.tree.map(jnp.asarray, game)
        else:
            mix, name = _checked(settings) if settings else _levels(level, split)
            self.name = "-".join(["cooking", *name, *[split] * (split != "train")])
            self.sizes = Sizes(*np.max(list(map(sizes_for, mix)), axis=0).tolist())
            self.highest_score = max(map(highest_score, mix))
            self.draw = functools.partial(_draw_among, mix, split)
        self.name += f"-limit{max_commands}" if max_commands else ""
        if draw:
            self.draw, own = unwrapped(draw), name_of(draw)
            self.name = f"{UNNAMED * is_unnamed(own)}{self.name} by {own.removeprefix(UNNAMED)}"
        self.sizes = sizes or self.sizes

    def reset(self, key: Array) -> tuple[State, Timestep]:
        """Draws a game and opens it."""
        return self.start(self.draw(key))

    def start(self, game: Game) -> tuple[State, Timestep]:
        """Opens a given game, such as an edit of `draw(key)`."""
        state = rules.start(game)
        return state, self.observe(state)

    def step(self, state: State, action: Any) -> tuple[State, Timestep]:
        """Plays an `action` [3]. One that is not admissible changes nothing but the count."""
        if np.shape(action) != (3,):
            raise UserError(f"an action is three ids, as from env.encode; got {action!r:.80}")
        after = rules.step(state, jnp.asarray(action))
        timestep = self.observe(after)
        return after, timestep.replace(reward=jnp.where(state.is_over, 0.0, timestep.reward))

    def observe(self, state: State) -> Timestep:
        """The timestep that goes with a state."""
        tokens, lengths, lost_tokens = BOOK.tokens(observation.texts(state), self.sizes.tokens)
        nodes, edges, lost_triples = observation.graph(state, *self.sizes[:2])
        subjects, relations, objects = jnp.maximum(edges + np.array([0, 1, 0]), 0).T
        graph = graph_of(
            jax.tree.map(lambda table: at(table, nodes), _NODES),
            jnp.stack([subjects, at(_RELATIONS, relations), objects], axis=1),
        )
        admissible = rules.admissible(state.game)
        lost_actions = admissible.total() > self.sizes.actions
        inputs = Inputs(
            tokens=tokens,
            lengths=lengths,
            score=state.score,
            graph=graph,
            is_first=state.last.number == 0,
        )
        is_largest = state.game.house.place[CATALOGUE.rooms[-1]] != NOWHERE
        limit = self.max_commands or jnp.where(is_largest, 200, 100)
        return Timestep(
            observation=inputs,
            reward=state.last.reward.astype(jnp.float32),
            terminated=state.is_over,
            truncated=~state.is_over & (state.last.number >= limit),
            valid_actions=admissible.actions(self.sizes.actions),
            counts={"tokens": lost_tokens, "triples": lost_triples, "actions": lost_actions},
        )

    def max_score(self, state: State) -> Array:
        """What winning this episode's game pays in all. No game pays more than `highest_score`."""
        return state.max_score

    def encode(self, command: str) -> np.ndarray:
        """The action [3] that plays a command."""
        if not (readings := VOCABULARY.readings(command)):
            forms = ", ".join(TEMPLATES).replace(SLOT, "_")
            raise UserError(f"{command!r:.80} is not a command; name things in full, in: {forms}")
        return np.array(readings[0], np.int32)

    def decode(self, action: Any) -> str:
        """The command that an `action` [3] plays, or "" for padding."""
        return VOCABULARY.decode(action)

    def turn(self, state: State) -> Turn:
        """The texts, admissible commands and graph of one state, outside compiled code."""
        return turn_of(state, self.sizes)


def _draw_among(mix: list[Settings], split: str, key: Array) -> Game:
    if len(mix) == 1:
        return draw_game(key, mix[0], split)
    level_key, game_key = jax.random.split(key)
    level = jax.random.bits(level_key, dtype=jnp.uint32) % len(mix)
    return draw_game(game_key, jax.tree.map(lambda *each: at(np.array(each), level), *mix), split)


def _levels(level: int | Sequence[int] | None, split: str) -> tuple[list[Settings], list[str]]:
    """The settings to mix, and the parts of their name."""
    if level is None:
        return [*LEVELS.values(), *PRACTICE * (split == "train")], []
    levels = np.atleast_1d(level).tolist()
    if not levels or any(each not in LEVELS for each in levels):
        raise UserError(f"level must be from 1 to 5, or a list of those, got {level!r}")
    return [LEVELS[each] for each in levels], list(map(str, levels))


def _checked(given: dict[str, int]) -> tuple[list[Settings], list[str]]:
    """As `_levels`, for TextWorld's settings."""
    values = Settings()._asdict() | given
    if unknown := given.keys() - Settings._fields:
        raise UserError(f"{min(unknown)} is not among the settings: {', '.join(Settings._fields)}")
    choices: dict[str, Sequence[int]] = {"recipe": range(1, 6), "go": (1, 6, 9, 12)}
    for name, value in values.items():
        allowed = choices.get(name, (False, True))
        if value not in allowed:
            raise UserError(f"{name} must be one of {', '.join(map(str, allowed))}, got {value!r}")
        choices.setdefault("take", range(int(value) + 1))  # the recipe comes first
    counts = {name: int(values.pop(name)) for name in ("recipe", "take", "go")}
    skills = {name: bool(value) for name, value in values.items()}
    parts = [f"{name}{count}" for name, count in counts.items()] + list(filter(skills.get, skills))
    return [Settings._make([*counts.values(), *skills.values()])], parts
