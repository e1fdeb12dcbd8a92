"""Playing a trained agent, and writing down each command with its reasons."""

import dataclasses
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from hexjax.explain.immediate import attended_substrings, reasons, triple_weights
from hexjax.explain.report import write_report
from hexjax.games import Game
from hexjax.games.game import MAX_SEED
from hexjax.learning.config import EvaluateConfig
from hexjax.learning.environments import Episode, advance, begin
from hexjax.learning.observations import Packer
from hexjax.learning.training import TrainedAgent, load
from hexjax.models import HexAgent
from runjax.files import replacing
from runjax.progress import progress_bar

_BATCH_SIZE = 10
_ALTERNATIVES = 5


@dataclasses.dataclass(frozen=True)
class Evaluation:
    path: Path
    """Of `trajectories.jsonl`."""
    scores: list[int]
    ends: list[str]
    """Why each episode ended: "victory", "death" or "limit"."""
    overflows: dict[str, int]
    """How many steps lost tokens or triples to the limits of `ModelConfig`."""

    def trajectories(self) -> Iterator[dict[str, Any]]:
        """Reads the episodes back, one at a time."""
        with self.path.open() as stream:
            yield from map(json.loads, stream)


class _Decision(NamedTuple):
    command: Any  # [3]
    value: Any  # []
    alternatives: Any  # [5, 3]
    probabilities: Any  # [5]
    triple_weights: Any  # [E]
    token_weights: Any  # [K]


def evaluate(
    run: str | Path | TrainedAgent, config: EvaluateConfig | None = None, *, progress: bool = False
) -> Evaluation:
    """Plays episodes with dropout off, and writes the run's `trajectories.jsonl` and report."""
    trained = run if isinstance(run, TrainedAgent) else load(run)
    config = config or EvaluateConfig()
    path, scores, ends = trained.path / "trajectories.jsonl", [], []
    trained.encoder.overflows.clear()
    with (
        Game(trained.story, valid_actions="off") as game,
        replacing(path) as stream,
        progress_bar("episodes", config.episodes, shown=progress) as show,
    ):
        for trajectory in _trajectories(game, trained, config):
            stream.write(f"{json.dumps(trajectory)}\n".encode())
            scores.append(trajectory["score"])
            ends.append(trajectory["end"])
            show(len(scores), f"score {np.mean(scores):.1f}")
    write_report(trained.path)
    return Evaluation(path, scores, ends, dict(trained.encoder.overflows))


def _trajectories(
    game: Game, trained: TrainedAgent, config: EvaluateConfig
) -> Iterator[dict[str, Any]]:
    encoder = trained.encoder
    packer = Packer(encoder.blank())
    decide = jax.jit(functools.partial(_decide, trained.agent, packer))
    seeds = [trained.config.emulator_seed] * config.episodes
    if config.emulator_seeds == "fresh":
        seeds = np.random.default_rng(config.seed).integers(MAX_SEED, size=len(seeds)).tolist()

    for first in range(0, config.episodes, _BATCH_SIZE):
        batch = seeds[first : first + _BATCH_SIZE]
        episodes = [begin(game, trained.extractor, seed) for seed in batch]
        openings = [episode.observation.text for episode in episodes]
        records: list[list[dict[str, Any]]] = [[] for _ in batch]
        inputs = [encoder.blank()] * _BATCH_SIZE
        carry = trained.agent.initial_carry(_BATCH_SIZE)
        for step in range(config.max_commands):
            playing = [i for i, episode in enumerate(episodes) if not episode.observation.done]
            if not playing:
                break
            for index in playing:
                inputs[index] = encoder.encode(episodes[index].observation, episodes[index].graph)
            counters = np.array([config.seed, first, step], np.int32)
            carry, decided = decide(trained.params, carry, packer.pack(inputs), counters)
            decisions = list(map(_Decision._make, zip(*jax.device_get(decided), strict=True)))
            new = [_record(trained, episodes[i], decisions[i], config.top_k) for i in playing]
            before, commands = [episodes[i] for i in playing], [entry["command"] for entry in new]
            observations = game.step_all([episode.observation for episode in before], commands)
            reached = advance(trained.extractor, before, observations)
            for index, record, episode in zip(playing, new, reached, strict=True):
                episodes[index], seen = episode, episode.observation
                record |= {"text": seen.text, "score": seen.score}
                records[index].append(record | ({"error": seen.error} if seen.error else {}))
        for seed, episode, opening, steps in zip(batch, episodes, openings, records, strict=True):
            yield {
                "emulator_seed": seed,
                "score": episode.observation.score,
                "end": episode.observation.ending or "limit",
                "trained_steps": trained.env_steps,
                "opening": opening,
                "steps": steps,
            }


def _decide(
    agent: HexAgent, packer: Packer, params: Any, carry: Array, rows: Array, counters: Array
) -> tuple[Array, _Decision]:
    """One step of a batch. `counters` [3] are the seed, the batch's first episode and the step."""
    key = functools.reduce(jax.random.fold_in, counters[1:], jax.random.key(counters[0]))
    inputs = packer.unpack(rows[None])
    carry, *outputs = agent.apply(params, carry, inputs)
    (beliefs, trace), subgraphs = jax.tree.map(lambda array: array[0], (outputs, inputs.subgraphs))
    commands = agent.apply(params, beliefs, jax.random.split(key, len(rows)), method="sample")
    likeliest, probabilities = agent.apply(params, beliefs, _ALTERNATIVES, method="likeliest")
    on_triples, on_tokens = jax.vmap(triple_weights)(trace, subgraphs), trace.token_attention
    return carry, _Decision(
        commands, beliefs.value, likeliest, probabilities, on_triples, on_tokens.mean(axis=-1)
    )


def _record(
    trained: TrainedAgent, episode: Episode, decision: _Decision, top_k: int
) -> dict[str, Any]:
    encoder, seen = trained.encoder, episode.observation
    alternatives = zip(decision.alternatives, decision.probabilities.tolist(), strict=True)
    why = reasons(encoder, episode.graph, decision.triple_weights, top_k)
    substrings = attended_substrings(encoder, seen, decision.token_weights, top_k)
    return {
        "look": seen.look,
        "inventory": seen.inventory,
        "triples": episode.graph.triples(),
        "value": float(decision.value) / trained.config.a2c.reward_scale,
        "command": encoder.command(decision.command, seen),
        "alternatives": [
            {"command": encoder.command(ids, seen), "probability": probability}
            for ids, probability in alternatives
            if probability > 0
        ],
        "explanation": [reason._asdict() for reason in why],
        "substrings": [{"text": text, "weight": weight} for text, weight in substrings],
    }
