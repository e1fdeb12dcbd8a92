"""The loop between the emulators and the compiled agent: play a window, then update."""

import collections
import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hexjax.games import Action, Game
from hexjax.knowledge import extract_by_rules
from hexjax.language import Subwords
from hexjax.learning.a2c import A2C, Learner, Window
from hexjax.learning.config import TrainConfig
from hexjax.learning.environments import Environments, Episode
from hexjax.learning.observations import Encoder, Packer
from hexjax.models import AgentSpec, HexAgent
from runjax import DivergedError

AgentFactory = Callable[[AgentSpec], HexAgent]
SCORED_EPISODES = 100
_COMPILE_QUICKLY = {"xla_backend_optimization_level": 0}  # for what runs once


def initial_learner(a2c: A2C, encoder: Encoder, key: Array | None) -> Learner:
    """Fresh parameters and optimiser; with no key, zeros of their shapes, which compile nothing."""
    inputs = jax.tree.map(lambda array: array[None, None], encoder.blank())
    if key is None:
        shapes = jax.eval_shape(a2c.init, jax.random.key(0), inputs)
        return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
    return jax.jit(A2C.init, compiler_options=_COMPILE_QUICKLY)(a2c, key, inputs)


class Trainer:
    def __init__(
        self, game: Game, subwords: Subwords, config: TrainConfig, factory: AgentFactory
    ) -> None:
        self._game, self._config = game, config
        self.encoder = Encoder(game.info, subwords, config.model)
        self.environments = Environments(game, extract_by_rules, config)
        self._a2c = jax.device_put(A2C.of(factory(self.encoder.spec), config.a2c))
        self._packer = Packer(self.encoder.blank())
        self._rows = self._encode(self.environments.episodes)
        init_key, self._key = jax.random.split(jax.random.key(config.seed))
        self.learner = initial_learner(self._a2c, self.encoder, init_key)
        self.carry = self._a2c.agent.initial_carry(config.environments)
        self.updates = self.episodes = 0
        self.scores: collections.deque[int] = collections.deque(maxlen=SCORED_EPISODES)
        self.seconds = collections.Counter[str]()
        """Time on the clock, by the part of the loop."""
        self._act = jax.jit(self._pure_act)
        self._update = jax.jit(self._pure_update, donate_argnums=0)

    @property
    def env_steps(self) -> int:
        return self.updates * self._config.window * self._config.environments

    def step(self) -> dict[str, Any]:
        """Plays a window in every environment, learns from it, and returns a line of metrics."""
        carry, first = self.carry, self.updates * self._config.window
        steps = [self._play(first + offset) for offset in range(self._config.window)]
        played = {name: np.stack([step[name] for step in steps]) for name in steps[0]}
        played["values_after"][-1] = np.where(
            played["is_cut"][-1],
            played["values_after"][-1],
            self._values(self._rows, first + self._config.window),
        )
        played["is_cut"][-1] = True
        changes = played.pop("changed")
        with self._timing("learning"):
            self.learner, metrics = self._update(
                self.learner, self._a2c, carry, self._key, first, played
            )
            losses = {name: float(value) for name, value in jax.device_get(metrics).items()}
        if not all(map(math.isfinite, losses.values())):
            raise DivergedError(
                f"the loss stopped being finite after {self.env_steps:,} steps; the last "
                "checkpoint is kept. Try a lower learning rate in another --out"
            )
        self.updates += 1
        return {
            "env_steps": self.env_steps,
            "episodes": self.episodes,
            "mean_score": float(np.mean(self.scores)) if self.scores else None,
            "valid_share": float(changes.mean()),
            "reward": float(played["rewards"].mean()),
        } | losses

    def save(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, np.ndarray]]:
        """The device's arrays, and the host's state as JSON and arrays."""
        environments, arrays = self.environments.save()
        host = {
            "updates": self.updates,
            "episodes": self.episodes,
            "scores": list(self.scores),
            "overflows": self.encoder.overflows,
            "environments": environments,
            "game": self._game.save_learning(),
        }
        return self.arrays(), host, arrays

    def arrays(self) -> dict[str, Any]:
        learner = self.learner
        return {"params": learner.params, "optimiser": learner.optimiser, "carry": self.carry}

    def restore(
        self, arrays: dict[str, Any], host: dict[str, Any], host_arrays: dict[str, np.ndarray]
    ) -> None:
        self.learner, self.carry = Learner(arrays["params"], arrays["optimiser"]), arrays["carry"]
        self.updates, self.episodes = host["updates"], host["episodes"]
        self.scores = collections.deque(host["scores"], SCORED_EPISODES)
        self.environments.restore(host["environments"], host_arrays)
        self._game.restore_learning(host["game"])
        self._rows = self._encode(self.environments.episodes)
        self.encoder.overflows = collections.Counter(host["overflows"])

    def _play(self, step: int) -> dict[str, np.ndarray]:
        rows, observations = self._rows, [e.observation for e in self.environments.episodes]
        with self._timing("acting"):
            self.carry, chosen, _ = self._act(
                self.learner.params, self.carry, rows, self._key, step
            )
        with self._timing(
            "valid_actions"
        ):  # only the loss needs them, so the device works meanwhile
            valid = self._game.valid_actions_all(observations)
        with self._timing("acting"):
            ids = np.asarray(chosen)
        with self._timing("emulator_and_graph"):
            commands = list(map(self.encoder.command, ids.tolist(), observations))
            transitions = self.environments.step(commands)
        with self._timing("arrays"):
            self._rows = self._encode(self.environments.episodes)
            templates, words = self._targets(valid, ids[:, 0])

        timed_out = np.array([transition.timed_out for transition in transitions])
        values_after = np.zeros(len(transitions), np.float32)
        if timed_out.any():
            last_rows = self._rows.copy()
            last_rows[timed_out] = self._encode([t.reached for t in transitions if t.timed_out])
            values_after = self._values(last_rows, step + 1)
        ended = [t.reached.observation.score for t in transitions if t.terminated or t.timed_out]
        self.scores += ended
        self.episodes += len(ended)
        return {
            "rows": rows,
            "commands": ids,
            "rewards": np.array([transition.reward for transition in transitions], np.float32),
            "terminated": np.array([transition.terminated for transition in transitions]),
            "is_cut": timed_out,
            "values_after": values_after,
            "valid_templates": templates,
            "valid_words": words,
            "changed": np.array([transition.reached.idle == 0 for transition in transitions]),
        }

    def _targets(
        self, valid: list[list[Action]], chosen_templates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The valid templates [B, A], and for each slot the valid words [B, 2, V]."""
        spec = self.encoder.spec
        templates = np.zeros((len(valid), len(spec.slots)), bool)
        words = np.zeros((len(valid), 2, spec.num_words), bool)
        for index, (actions, chosen) in enumerate(zip(valid, chosen_templates, strict=True)):
            commands = [ids for ids in map(self.encoder.ids, actions) if ids]
            templates[index, [ids[0] for ids in commands]] = True
            fitting = [ids for ids in commands if ids[0] == chosen] or commands
            for slot in range(2):
                fillers = [ids[1 + slot] for ids in fitting if spec.slots[ids[0]] > slot]
                words[index, slot, fillers] = True
        return templates, words

    def _encode(self, episodes: Sequence[Episode]) -> np.ndarray:
        return self._packer.pack([self.encoder.encode(e.observation, e.graph) for e in episodes])

    def _values(self, rows: np.ndarray, step: int) -> np.ndarray:
        with self._timing("acting"):
            return np.asarray(self._act(self.learner.params, self.carry, rows, self._key, step)[2])

    @contextlib.contextmanager
    def _timing(self, part: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[part] += time.perf_counter() - start  # type: ignore[assignment]

    def _keys(self, key: Array, step: Array) -> Array:
        """[2, B] for dropout and for drawing. They follow from the step, so none is stored."""
        return jax.random.split(jax.random.fold_in(key, step), (2, self._config.environments))

    def _pure_act(
        self, params: Any, carry: Array, rows: Array, key: Array, step: Array
    ) -> tuple[Array, Array, Array]:
        agent, (dropout_keys, draw_keys) = self._a2c.agent, self._keys(key, step)
        inputs = self._packer.unpack(rows[None])
        carry, beliefs, _ = agent.apply(params, carry, inputs, dropout_keys[None])
        beliefs = jax.tree.map(lambda array: array[0], beliefs)
        return carry, agent.apply(params, beliefs, draw_keys, method="sample"), beliefs.value

    def _pure_update(
        self,
        learner: Learner,
        a2c: A2C,
        carry: Array,
        key: Array,
        first: Array,
        played: dict[str, Array],
    ) -> tuple[Learner, dict[str, Array]]:
        steps = first + jnp.arange(self._config.window)
        keys = jax.vmap(self._keys, (None, 0))(key, steps)[:, 0]
        inputs = self._packer.unpack(played.pop("rows"))
        return a2c.step(learner, Window(carry=carry, inputs=inputs, keys=keys, **played))
