"""Rehearsals as arrays, and batches drawn from them."""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from hexjax.algorithms.imitation import Demonstrations, Imitation
from hexjax.envs.packing import Packer
from hexjax.explorer.playing import CandidateEnv
from hexjax.explorer.rehearsal import Example

_ADVICE = 3  # columns
_POOL = 1000  # steps


class DemonstrationSet:
    """Episode 0 follows the path with no slip. A row is a step's advice, reward and packed inputs.

    A step is known by its episode's number and its place in that.
    """

    def __init__(self, env: CandidateEnv, has_memory: bool) -> None:
        self._env, self._has_memory = env, has_memory
        self._packer = Packer(env.blank())
        self.episodes: list[np.ndarray] = []

    def add(self, examples: Sequence[Example]) -> None:
        if examples:
            advice = [(*self._env.ids(each.advice), each.reward) for each in examples]
            inputs = self._packer.pack([example.inputs for example in examples])
            self.episodes.append(np.c_[advice, inputs].astype(np.int32))

    def pool(self, rng: np.random.Generator) -> np.ndarray:
        """[N, 2] the steps of the first episode, the latest, and some others."""
        count = len(self.episodes)
        numbers = list(dict.fromkeys([0, count - 1, *rng.permutation(count).tolist()]))
        before = np.cumsum([0] + [len(self.episodes[number]) for number in numbers[:-1]])
        numbers = numbers[: max(3, int((before < _POOL).sum()))]
        return np.array([(n, at) for n in numbers for at in range(len(self.episodes[n]))])

    def draw(
        self, rng: np.random.Generator, steps: np.ndarray, odds: np.ndarray, size: int
    ) -> dict[str, Any]:
        """A batch of `steps` [N, 2], by their `odds` [N]."""
        halves = []
        for _ in range(2):
            own = odds
            if self._has_memory:  # it has to read an episode from its opening, so it gets only two
                own = odds * (steps[:, 0] == rng.choice(steps[:, 0], p=odds / odds.sum()))
            halves.append(rng.choice(steps, size // 2, p=own / own.sum()))
        return self._batch(np.stack(halves, axis=1))

    def covering(self, steps: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, dict[str, Any]]]:
        """Batches of that shape which cover `steps` [N, 2], each after its places [Q, 2] there."""
        starts: Any = np.flatnonzero(steps[:, 1] == 0)[1:] if self._has_memory else []
        for places in np.split(np.arange(len(steps)), starts):
            for some in np.resize(places, (-(-len(places) // (size // 2 * 2)), size // 2, 2)):
                yield some, self._batch(steps[some])

    def examples(self, batch: dict[str, Any], key: Array | None) -> Demonstrations:
        """Unpacks a batch, inside a compiled function."""
        rows, past = batch["rows"], None
        if self._has_memory:
            whole = self._packer.unpack(batch["past"])
            past = whole.tokens, whole.lengths, batch["places"]
        keys = None if key is None else jax.random.split(key, rows.shape[:2])
        inputs = self._packer.unpack(rows[..., _ADVICE + 1 :])
        return Demonstrations(inputs, rows[..., :_ADVICE], batch["returns"], past, keys)

    def save(self) -> dict[str, np.ndarray]:
        return {f"lessons_{number}": rows for number, rows in enumerate(self.episodes)}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        count = sum(name.startswith("lessons_") for name in arrays)
        self.episodes = [arrays[f"lessons_{number}"] for number in range(count)]

    def _batch(self, steps: np.ndarray) -> dict[str, Any]:
        """Of `steps` [Q, 2, 2]."""
        rests = [self.episodes[number][place:] for number, place in steps.reshape(-1, 2)]
        returns = [r[:, _ADVICE] @ Imitation.discount ** np.arange(len(r)) for r in rests]
        batch = {
            "rows": np.stack([rest[0] for rest in rests]).reshape(len(steps), 2, -1),
            "returns": np.array(returns, np.float32).reshape(-1, 2),
        }
        if self._has_memory:
            longest = 2 ** max(map(len, self.episodes)).bit_length()  # few shapes to compile
            whole = (self.episodes[number][:, _ADVICE + 1 :] for number in steps[0, :, 0])
            padded = [np.pad(rows, ((0, longest - len(rows)), (0, 0))) for rows in whole]
            batch |= {"past": np.stack(padded, axis=1), "places": steps[..., 1]}
        return batch
