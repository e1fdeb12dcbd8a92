"""A text game as pure JAX functions. The saved game travels in the state."""

import collections
import dataclasses
import functools
import json
import threading
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from hexjax.config.training import ModelConfig, TrainConfig
from hexjax.envs.callbacks import call_host
from hexjax.envs.env import Timestep
from hexjax.envs.environments import Episode, Reward, game_reward
from hexjax.envs.host import HostEnv
from hexjax.envs.observations import Encoder
from hexjax.envs.packing import stacked, unstacked
from hexjax.envs.stories import story_vocabulary, train_subwords
from hexjax.games import Game
from hexjax.games.game import SearchMode
from hexjax.games.objects import ObjectTable
from hexjax.games.things import WORD
from hexjax.knowledge import Extractor, extract_by_rules
from hexjax.models import AgentSpec, hex_rl
from hexjax.models.base import needs_of
from hexjax.models.structures import sized
from runjax import UserError
from runjax.settings import given_or

_RECORD_BYTES = 2**15  # compressed; a long walkthrough fills a third


class EnvState(struct.PyTreeNode):
    """A whole episode as it stands. It can be copied, stored and stepped from again."""

    record: Array  # [S] bytes: the texts, the graph and the counts, as compressed JSON
    memory: Array  # [S'] bytes of the emulator
    stack: Array  # [S''] likewise


class TextEnv:
    """`reset`, `step` and `restart` are pure, and work under `jit`, `vmap` and `scan`.

    They call the emulator on the host, so use the environment in a `with` block, or `close` it.

    Args:
        game: a path, or a name from `list_games`.
        model: the sizes of the observations, and of `spec`.
        agent: a function from `spec` to your agent. Observations hold what that agent needs.
        encoder: a trained agent's, in place of `model` and `agent`.
        reward: from the `Turn`s before and after a command to a number.
        emulator_seed: pins the game's random numbers, which the key draws otherwise.
        max_changes: an episode is truncated after so many commands that changed the world,
        max_idle: or so many in a row that did not.
        valid_actions: the search for them: "fast", "exact", or "off" to save its cost.
    """

    def __init__(
        self,
        game: str | Path,
        model: ModelConfig | None = None,
        *,
        agent: Callable[[AgentSpec], Any] = hex_rl,
        encoder: Encoder | None = None,
        extractor: Extractor = extract_by_rules,
        reward: Reward = game_reward,
        emulator_seed: int | None = None,
        max_changes: int = TrainConfig.max_changes,
        max_idle: int = TrainConfig.max_idle,
        valid_actions: SearchMode = "fast",
        workers: int = 1,
    ) -> None:
        model = given_or(model, ModelConfig())
        self.game = Game(game, valid_actions=valid_actions, workers=workers, revise=False)
        self._lock, self._is_closed = threading.RLock(), False
        self._error: BaseException | None = None
        try:
            if encoder is None:
                words = story_vocabulary(self.game, train_subwords(self.game, model.max_pieces))
                encoder = Encoder(words, model, needs_of(agent(sized(words.spec, model))))
            limits = emulator_seed, max_changes, max_idle
            self.host = HostEnv(self.game, encoder, extractor, reward, *limits)
            """The same episodes, kept on the host. `collect` is faster on it, outside `jit`."""
            self.encoder, self.spec, self.name = encoder, encoder.spec, str(game)
            self.vocabulary = encoder.vocabulary
            (self._like,) = unstacked(_packed(*self.host.reset(jax.random.key(0)[None])))
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        cause = self._error
        self.close()
        if error and cause and repr(cause).partition("(")[0] in str(error):
            raise cause from None  # XLA has turned it into the text of an error of its own

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self.game.close()

    def reset(self, key: Array) -> tuple[EnvState, Timestep]:
        """Opens an episode."""
        return self._call(lambda keys: _packed(*self.host.reset(keys)), jax.random.key_data(key))

    def step(self, state: EnvState, action: Any) -> tuple[EnvState, Timestep]:
        """Plays an `action` [3]: a template and two words. After an ending it changes nothing."""
        if np.shape(action) != (3,):
            raise UserError(f"an action is three ids, as from env.encode; got {action!r:.80}")
        return self._call(self._step, state, jnp.asarray(action))

    def restart(self, state: EnvState, timestep: Timestep, key: Array) -> tuple[EnvState, Timestep]:
        """Opens the next episode if this one is over, and otherwise returns what it was given."""
        is_over = timestep.terminated | timestep.truncated
        return self._call(self._restart, state, timestep, jax.random.key_data(key), only_if=is_over)

    def encode(self, command: str) -> np.ndarray:
        """The action [3] that plays a command."""
        if not (readings := self.encoder.vocabulary.readings(command)):
            raise UserError(
                f"no template of {self.game.name} spells {command!r}; name each thing by one word, "
                "and see env.game.info.templates"
            )
        return np.array(readings[0], np.int32)

    def decode(self, action: Any) -> str:
        """The command that an `action` [3] plays, or "" for padding."""
        return self.encoder.vocabulary.decode(action, self._whole_words)

    def turn(self, state: EnvState) -> Episode:
        """The texts, valid actions and graph of one state, outside compiled code."""
        episode = _unpacked(state)
        return dataclasses.replace(episode, graph=self.encoder.ordered(episode.graph))

    @functools.cached_property
    def _whole_words(self) -> dict[str, str]:
        """The dictionary cuts long words; this has the story's commonest for each."""
        texts = *self.game.story.prose(), *ObjectTable.of(self.game.story).names
        counts = collections.Counter(WORD.findall(" ".join(texts).lower()))
        counts.subtract(self.game.info.dictionary)  # which is part of the story's text
        return {self.encoder.vocabulary.cut(word): word for word, _ in counts.most_common()[::-1]}

    def _call(
        self, function: Callable[..., Any], *arguments: Any, only_if: Array | None = None
    ) -> tuple[EnvState, Timestep]:
        def guarded(*rows: Any) -> Any:
            with self._lock:
                try:
                    if self._is_closed:
                        raise UserError("the TextEnv is closed; wait for results inside its `with`")
                    return function(*rows)
                except BaseException as error:
                    self._error = error
                    raise

        return call_host(guarded, self._like, *arguments, only_if=only_if)

    def _step(self, states: EnvState, actions: Array) -> tuple[EnvState, Timestep]:
        return _packed(*self.host.step(list(map(_unpacked, unstacked(states))), actions))

    def _restart(self, states: EnvState, timesteps: Timestep, keys: Array) -> Any:
        return _packed(*self.host.restart(list(map(_unpacked, unstacked(states))), timesteps, keys))


def _packed(episodes: Sequence[Episode], timesteps: Timestep) -> tuple[EnvState, Timestep]:
    states = []
    for record, memory, stack in (episode.save() for episode in episodes):
        packed = zlib.compress(json.dumps(record).encode(), 1)
        if len(packed) > _RECORD_BYTES:
            raise UserError(f"an episode's texts and triples outgrew {_RECORD_BYTES:,} bytes")
        parts = packed.ljust(_RECORD_BYTES, b"\0"), memory, stack
        arrays: Any = [np.frombuffer(part, np.uint8) for part in parts]
        states.append(EnvState(*arrays))
    return stacked(states), timesteps


def _unpacked(state: EnvState) -> Episode:
    record, memory, stack = (np.asarray(part).tobytes() for part in vars(state).values())
    return Episode.restore(json.loads(zlib.decompress(record)), memory, stack)
