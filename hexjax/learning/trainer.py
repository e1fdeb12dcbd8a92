"""The loop between the emulators and the compiled agent: play a window, then update."""

import collections
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hexjax.games import Action, Game
from hexjax.knowledge import Extractor
from hexjax.language import Subwords
from hexjax.learning.compiled import CompiledAgent
from hexjax.learning.config import TrainConfig
from hexjax.learning.environments import Environments, Episode
from hexjax.learning.observations import Encoder
from hexjax.learning.parts import AgentFactory
from hexjax.models import Inputs
from runjax import DivergedError, hosts
from runjax.timing import Stopwatch

_SCORED_EPISODES = 100


class Trainer:
    """With several processes, each plays its share of the environments and calls every method."""

    def __init__(
        self,
        game: Game,
        subwords: Subwords,
        config: TrainConfig,
        factory: AgentFactory,
        extractor: Extractor,
    ) -> None:
        self._game, self._config = game, config
        self.encoder = Encoder(game.info, subwords, config.model)
        self.agent = CompiledAgent(factory(self.encoder.spec), self.encoder, config)
        self._own = self.agent.layout.own
        self.environments = Environments(game, extractor, config, self._own.stop - self._own.start)
        self._inputs = self._encode(self.environments.episodes)
        self.updates = self.episodes = 0
        self.scores: collections.deque[int] = collections.deque(maxlen=_SCORED_EPISODES)
        self.stopwatch = Stopwatch()

    @property
    def env_steps(self) -> int:
        return self.updates * self._config.window * self._config.environments

    def step(self) -> dict[str, Any]:
        """Plays a window in every environment, learns from it, and returns a line of metrics."""
        carry = self.agent.carry
        played, outcomes = self.play_window()
        with self.stopwatch("learning"):
            losses = self.agent.update(carry, played)
        if not all(map(math.isfinite, losses.values())):
            raise DivergedError(
                f"the loss stopped being finite after {self.env_steps:,} steps; the last "
                "checkpoint is kept. Try a lower learning rate in another --out"
            )
        self.updates += 1
        by_step = zip(*hosts.gather(outcomes), strict=True)
        rewards, changes, finals = zip(
            *(o for step in by_step for part in step for o in part), strict=True
        )
        ended = [score for score in finals if score is not None]
        self.scores += ended
        self.episodes += len(ended)
        return {
            "env_steps": self.env_steps,
            "episodes": self.episodes,
            "mean_score": float(np.mean(self.scores)) if self.scores else None,
            "valid_share": float(np.mean(changes)),
            "reward": float(np.mean(rewards)),
        } | losses

    def play_window(self) -> tuple[dict[str, np.ndarray], list[list[tuple]]]:
        """The arrays [T, B, ...] to learn from, and each step's (reward, changed, final score)."""
        first, length = self.updates * self._config.window, self._config.window
        steps, outcomes = zip(*map(self._play, range(first, first + length)), strict=True)
        played = {name: np.stack([step[name] for step in steps]) for name in steps[0]}
        goes_on = ~played["is_cut"][-1]
        played["values_after"][-1, goes_on] = self._values(self._inputs, first + length)[goes_on]
        played["is_cut"][-1] = True
        return played, list(outcomes)

    def save(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, np.ndarray]]:
        """The device's arrays, and the host's state as JSON and arrays."""
        records, arrays = self.environments.save()
        host = {
            "updates": self.updates,
            "episodes": self.episodes,
            "scores": list(self.scores),
            "environments": [record for part in hosts.gather(records) for record in part],
            "learning": hosts.gather(self._game.save_learning()),
            "tallies": self.tallies(),
        }
        arrays = {name: hosts.concatenate(array) for name, array in arrays.items()}
        return self.agent.arrays(), host, arrays

    def restore(
        self, arrays: dict[str, Any], host: dict[str, Any], host_arrays: dict[str, np.ndarray]
    ) -> None:
        self.agent.restore(arrays)
        self.updates, self.episodes = host["updates"], host["episodes"]
        self.scores = collections.deque(host["scores"], _SCORED_EPISODES)
        own_arrays = {name: array[self._own] for name, array in host_arrays.items()}
        self.environments.restore(host["environments"][self._own], own_arrays)
        self._game.restore_learning(host["learning"][hosts.place()[0] % len(host["learning"])])
        self._inputs = self._encode(self.environments.episodes)
        for name, counter in self._counters().items():
            counter.clear()
            counter.update(host["tallies"][name] if hosts.is_leader() else {})

    def tallies(self) -> dict[str, dict[str, int]]:
        """The game's `counts` and the encoder's `overflows`, summed over processes."""
        totals = {name: collections.Counter[str]() for name in self._counters()}
        for part in hosts.gather(self._counters()):
            for name, counter in part.items():
                totals[name].update(counter)
        return {name: dict(counter) for name, counter in totals.items()}

    def _counters(self) -> dict[str, collections.Counter[str]]:
        return {"counts": self._game.counts, "overflows": self.encoder.overflows}

    def _play(self, step: int) -> tuple[dict[str, np.ndarray], list[tuple]]:
        timed, observations = self.stopwatch, [e.observation for e in self.environments.episodes]
        with timed("acting"):
            rows = self.agent.rows(self._inputs, step)
            chosen = self.agent.act(rows)
        with timed("valid_actions"):  # only the loss needs them, so the device works meanwhile
            valid = self._game.valid_actions_all(observations)
        with timed("acting"):
            ids = np.asarray(chosen)
        with timed("emulator"):
            commands = list(map(self.encoder.command, ids.tolist(), observations))
            reached = self._game.step_all(observations, commands)
        with timed("graph"):
            transitions = self.environments.absorb(reached)
            self._inputs = self._encode(self.environments.episodes)
            templates, words = self._targets(valid, ids[:, 0])

        values_after = np.zeros(len(transitions), np.float32)
        if any(transition.timed_out for transition in transitions):
            last = [
                self._encode([transition.reached])[0] if transition.timed_out else following
                for transition, following in zip(transitions, self._inputs, strict=True)
            ]
            values_after = self._values(last, step + 1)
        played = {
            "rows": rows,
            "commands": ids,
            "rewards": np.array([transition.reward for transition in transitions], np.float32),
            "terminated": np.array([transition.terminated for transition in transitions]),
            "is_cut": np.array([transition.timed_out for transition in transitions]),
            "values_after": values_after,
            "valid_templates": templates,
            "valid_words": words,
        }
        return played, [(t.reward, t.reached.idle == 0, t.final_score) for t in transitions]

    def _targets(
        self, valid: list[list[Action]], chosen_templates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The valid templates [B, A], and the valid words [B, 2, V] for each slot.

        The words are those of the chosen template if it is valid, and otherwise those of any.
        """
        spec = self.encoder.spec
        templates = np.zeros((len(valid), len(spec.slots)), bool)
        words = np.zeros((len(valid), 2, spec.num_words), bool)
        for index, (actions, chosen) in enumerate(
            zip(valid, chosen_templates.tolist(), strict=True)
        ):
            commands = [ids for ids in map(self.encoder.ids, actions) if ids]
            templates[index, [ids[0] for ids in commands]] = True
            fitting = [ids for ids in commands if ids[0] == chosen] or commands
            for slot in range(2):
                fillers = [ids[1 + slot] for ids in fitting if spec.slots[ids[0]] > slot]
                words[index, slot, fillers] = True
        return templates, words

    def _encode(self, episodes: Sequence[Episode]) -> list[Inputs]:
        return [self.encoder.encode(episode.observation, episode.graph) for episode in episodes]

    def _values(self, inputs: Sequence[Inputs], step: int) -> np.ndarray:
        with self.stopwatch("acting"):
            return self.agent.values(self.agent.rows(inputs, step))
