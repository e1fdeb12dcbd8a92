"""Playing a trained agent, and writing down each command with its reasons."""

import dataclasses
import functools
import json
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hexjax.algorithms import act
from hexjax.algorithms.base import at_precision
from hexjax.config.training import EvaluateConfig
from hexjax.envs.environments import Episode, advance, begin
from hexjax.envs.packing import Packer
from hexjax.envs.timesteps import unstacked
from hexjax.explain.immediate.attention import all_reasons, attended_substrings
from hexjax.explain.immediate.because import Decision, ReasonFinder
from hexjax.explain.immediate.recall import recalled_steps
from hexjax.explain.immediate.rivals import Choice, find_rivals
from hexjax.explain.immediate.substitutes import find_substitutes
from hexjax.explain.report.page import write_report
from hexjax.explain.temporal.purposes import purposes
from hexjax.explain.trajectories import EXPLANATIONS, TRAJECTORIES, read_trajectories
from hexjax.games import Game
from hexjax.games.game import MAX_SEED
from hexjax.games.records import Plan
from hexjax.models.importance import edge_weights, filled_slots
from hexjax.training.loading import TrainedAgent, load, without_mask_dropout
from hexjax.training.running import open_game
from runjax import UserError
from runjax.figures import BLUE, Figure
from runjax.files import replacing, replacing_folder
from runjax.notebook import records_table
from runjax.progress import progress_bar
from runjax.settings import given_or

BATCH_SIZE = 10
_ALTERNATIVES = 5  # that are recorded
_SURVEY_BATCHES, _SURVEY_COMMANDS = 2, 20
_LIKELIEST = 8  # among which a command's rivals are sought


@dataclasses.dataclass(frozen=True)
class Evaluation:
    path: Path
    """Of `trajectories.jsonl`."""
    scores: list[int]
    ends: list[str]
    """Why each episode ended: "victory", "death" or "limit"."""
    overflows: dict[str, int]
    """How many steps lost tokens, triples or actions to the limits of `ModelConfig`."""
    emulator_seeds: list[int]
    earlier: Path | None
    """The folder that now holds the evaluation before this one, if there was one."""

    def trajectories(self) -> Iterator[dict[str, Any]]:
        """Reads the episodes back, one at a time."""
        return read_trajectories(self.path)

    def records(self) -> list[dict[str, Any]]:
        """A row for each step of each episode, for a DataFrame."""
        return [
            {"episode": number} | row
            for number, episode in enumerate(self.trajectories())
            for row in _rows(episode)
        ]

    def plot(self) -> Figure:
        """Each episode's score, step by step."""
        figure = Figure(figsize=(7, 2.6))
        axes = figure.add_subplot(xlabel="Step", ylabel="Game score")
        for episode in self.trajectories():
            scores = [step["score"] for step in episode["steps"]]
            axes.plot(scores, drawstyle="steps-post", color=BLUE, alpha=0.5)
        axes.spines[["top", "right"]].set_visible(False)
        return figure

    def _repr_html_(self) -> str:
        title = f"Episode 0 of {len(self.scores)}, whose mean score is {np.mean(self.scores):.1f}"
        return records_table(_rows(next(self.trajectories())), title)


def _rows(episode: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"step": number, "command": step["command"]}
        | {"why": step.get("because") or " ".join(r["sentence"] for r in step["explanation"])}
        | {name: step[name] for name in ("text", "score", "value")}
        for number, step in enumerate(episode["steps"])
    ]


class _Outputs(NamedTuple):
    commands: Any  # [1 + M, 3] the one drawn, then the likeliest
    log_probabilities: Any  # [1 + M]
    probabilities: Any  # [M] of the likeliest; 0 where the agent has no more
    value: Any  # []
    edge_weights: Any  # [E' + E]
    token_weights: Any  # [K], or [0] for an agent with no attention on tokens
    memory: Any  # read weights [R, N] and write weights [N], or () for an agent with no memory


def evaluate(
    run: str | Path | TrainedAgent, config: EvaluateConfig | None = None, *, progress: bool = False
) -> Evaluation:
    """Plays episodes with no dropout drawn, and writes the run's `trajectories.jsonl` and report.

    The files of the evaluation before it move to a numbered folder in `evaluations`.
    """
    config = given_or(config, EvaluateConfig())
    trained = run if isinstance(run, TrainedAgent) else load(run)
    path, scores, ends = trained.path / TRAJECTORIES, list[int](), []
    if (archive := trained.path / "evaluations").is_symlink():
        raise UserError(f"{archive} is a link; put what it points to in its place")
    trained.encoder.overflows.clear()
    with (
        open_game(trained.story, dataclasses.replace(trained.config, workers=1)) as game,
        replacing(path) as stream,
        progress_bar("episodes", config.episodes, shown=progress) as show,
    ):
        for trajectory in play_episodes(game, trained, config):
            if not scores:  # the episode that is printed; `hexjax explain` does them all
                for step, line in zip(trajectory["steps"], purposes(game, trajectory), strict=True):
                    step["purpose"] = line
            stream.write(f"{json.dumps(trajectory)}\n".encode())
            scores.append(trajectory["score"])
            ends.append(trajectory["end"])
            show(len(scores), f"score {np.mean(scores):.1f}")
        earlier = _keep_evaluation(archive) if path.exists() else None
        (trained.path / EXPLANATIONS).unlink(missing_ok=True)  # it points into the old episodes
    write_report(trained.path)
    overflows = dict(trained.encoder.overflows)
    return Evaluation(path, scores, ends, overflows, _emulator_seeds(trained, config), earlier)


def _keep_evaluation(archive: Path) -> Path:
    """Copies, so that at every moment each file is whole and beside the others in some folder."""
    numbers = [int(kept.name) for kept in archive.glob("*") if kept.name.isdecimal()]
    folder, draft = archive / str(max(numbers, default=0) + 1), archive / ".draft"
    with replacing_folder(folder, draft):
        for name in (TRAJECTORIES, EXPLANATIONS, "report.html"):
            if (file := archive.with_name(name)).exists():
                shutil.copyfile(file, draft / name)
    return folder


def _emulator_seeds(trained: TrainedAgent, config: EvaluateConfig) -> list[int]:
    if config.emulator_seeds == "training" and trained.config.emulator_seed is not None:
        return [trained.config.emulator_seed] * config.episodes
    return np.random.default_rng(config.seed).integers(MAX_SEED, size=config.episodes).tolist()


class Player:
    """Plays episodes on from where they stand, ten at a time."""

    def __init__(self, game: Game, trained: TrainedAgent, config: EvaluateConfig) -> None:
        self._game, self._trained, self._config = game, trained, config
        self._packer = Packer(trained.encoder.blank())
        self._decide = jax.jit(at_precision(functools.partial(_decide, trained, self._packer)))

    def play(
        self,
        starts: Sequence[Episode],
        carry: Any,
        first: int,
        finder: ReasonFinder | None = None,
        max_commands: int | None = None,
    ) -> tuple[list[Episode], list[list[dict[str, Any]]]]:
        """Their ends, and the record of each step. `first` numbers the batch, for its keys."""
        trained, config, episodes = self._trained, self._config, list(starts)
        records: list[list[dict[str, Any]]] = [[] for _ in episodes]
        memories: list[list[tuple]] = [[] for _ in episodes]
        inputs = [trained.encoder.blank()] * BATCH_SIZE
        for step in range(min(config.max_commands, max_commands or config.max_commands)):
            playing = [
                index
                for index, episode in enumerate(episodes)
                if not (episode.observation.done or trained.encoder.has_stopped(episode))
            ]
            if not playing:
                break
            before = [episodes[index] for index in playing]
            encoded = trained.encoder.encode_all(self._game, before)
            for index, own in zip(playing, encoded, strict=True):
                inputs[index] = own
            counters, carries = np.array([config.seed, first, step], np.int32), carry
            carry, batch = self._decide(trained.params, carry, self._packer.pack(inputs), counters)
            outputs, carries = (unstacked(jax.device_get(each)) for each in (batch, carries))
            described = [self._describe(episodes[i], outputs[i]) for i in playing]
            new, choices = zip(*self._game.run(described), strict=True)
            if finder:
                decisions = {
                    first + i: Decision(episodes[i], inputs[i], carries[i], choice)
                    for i, choice in zip(playing, choices, strict=True)
                }
                for record, told in zip(new, finder(decisions).values(), strict=True):
                    record |= told
            commands = [entry["command"] for entry in new]
            observations = self._game.step_all([e.observation for e in before], commands)
            reached = advance(trained.extractor, before, observations)
            for index, record, episode in zip(playing, new, reached, strict=True):
                episodes[index] = episode
                records[index].append(record | seen_after(episode))
                memories[index] += filter(None, [outputs[index].memory])
        for steps, weights in zip(records, memories, strict=True):
            recalls = recalled_steps(*map(np.stack, zip(*weights, strict=True))) if weights else []
            for record, recalled in zip(steps, recalls, strict=False):
                record["recalled"] = recalled
        return episodes, records

    def _describe(self, episode: Episode, outputs: _Outputs) -> Plan[tuple[dict[str, Any], Choice]]:
        """The record of a step up to its command, with attention as its explanation."""
        trained, top_k, seen = self._trained, self._config.top_k, episode.observation
        commands = [trained.encoder.command(ids, seen) for ids in outputs.commands.tolist()]
        choice = yield from find_rivals(
            episode, commands, outputs.commands, outputs.log_probabilities
        )
        drawn, *likeliest = (
            {"command": command} | ({"wording": wording} if wording != command else {})
            for command, wording in zip(commands, choice.wordings, strict=True)
        )
        alternatives = zip(likeliest, outputs.probabilities[:_ALTERNATIVES].tolist(), strict=False)
        why = all_reasons(trained.encoder, episode.graph, outputs.edge_weights)
        substrings = attended_substrings(trained.encoder, seen, outputs.token_weights, top_k)
        weights, before = {reason.triple: reason.weight for reason in why}, seen_before(episode)
        record = {
            "value": float(outputs.value) / trained.reward_scale,
            **drawn,
            "probability": choice.probability,
            "alternatives": [said | {"probability": p} for said, p in alternatives if p > 0],
            "explanation": [reason._asdict() for reason in why[:top_k]],
            "attention": [weights.get(triple, 0) for triple in before["triples"]],
            "substrings": [{"text": text, "weight": weight} for text, weight in substrings],
        }
        return before | record, choice


def seen_before(episode: Episode) -> dict[str, Any]:
    seen = episode.observation
    return {"look": seen.look, "inventory": seen.inventory, "triples": episode.graph.triples()}


def seen_after(episode: Episode) -> dict[str, Any]:
    seen = episode.observation
    return {"text": seen.text, "score": seen.score} | ({"error": seen.error} if seen.error else {})


def episode_record(
    seed: int, end: Episode, opening: str, steps: list[dict[str, Any]], **more: Any
) -> dict[str, Any]:
    seen = end.observation
    outcome = {"emulator_seed": seed, "score": seen.score, "end": seen.ending or "limit"}
    final = {} if seen.ending else {"final_triples": end.graph.triples()}
    return outcome | more | {"opening": opening, "steps": steps} | final


def play_episodes(
    game: Game, trained: TrainedAgent, config: EvaluateConfig
) -> Iterator[dict[str, Any]]:
    """The lines of `trajectories.jsonl`."""
    trained = trained if config.mask_dropout else without_mask_dropout(trained)
    policy = {"trained_steps": trained.env_steps, "mask_dropout": config.mask_dropout}
    player, carry = Player(game, trained, config), trained.agent.initial_carry(BATCH_SIZE)
    seeds, needs, finder = _emulator_seeds(trained, config), trained.encoder.needs, None
    if config.explainer == "because" and (needs.graph or needs.subgraphs):
        finder = ReasonFinder(trained, config.top_k, _substitutes(game, trained, player))
    for first in range(0, config.episodes, BATCH_SIZE):
        batch = seeds[first : first + BATCH_SIZE]
        starts = [begin(game, trained.extractor, seed) for seed in batch]
        for seed, start, end, steps in zip(
            batch, starts, *player.play(starts, carry, first, finder), strict=True
        ):
            yield episode_record(seed, end, start.observation.text, steps, **policy)


def _substitutes(game: Game, trained: TrainedAgent, player: Player) -> dict[str, list[str]]:
    """From the beginnings of episodes that are played for this alone."""
    overflows, episodes = trained.encoder.overflows.copy(), []
    seeds = np.random.default_rng(MAX_SEED).integers(MAX_SEED, size=(_SURVEY_BATCHES, BATCH_SIZE))
    for number, batch in enumerate(seeds.tolist()):
        starts = [begin(game, trained.extractor, seed) for seed in batch]
        carry = trained.agent.initial_carry(BATCH_SIZE)
        episodes += player.play(starts, carry, number, max_commands=_SURVEY_COMMANDS)[1]
    trained.encoder.overflows = overflows
    return find_substitutes(episodes)


def _decide(
    trained: TrainedAgent, packer: Packer, params: Any, carry: Any, rows: Array, counters: Array
) -> tuple[Array, _Outputs]:
    """One step of a batch. `counters` [3] are the seed, the batch's first episode and the step."""
    key = functools.reduce(jax.random.fold_in, counters[1:], jax.random.key(counters[0]))
    agent, inputs, keys = trained.agent, packer.unpack(rows), jax.random.split(key, len(rows))
    carry, commands, beliefs, trace = act(agent, params, carry, inputs, keys)
    likeliest, probabilities = agent.apply(params, beliefs, _LIKELIEST, method="likeliest")
    listed = jnp.concatenate([commands[:, None], likeliest], axis=1)
    scores = agent.apply(params, beliefs, listed, method="score")
    filled = jax.vmap(functools.partial(filled_slots, trained.encoder.spec.slots))
    on_edges = jax.vmap(edge_weights)(trace, inputs, filled(commands))
    on_tokens = trace.token_attention
    on_tokens = rows[:, :0] if on_tokens is None else on_tokens.mean(axis=-1)
    memory = () if trace.read_weights is None else (trace.read_weights, trace.write_weights)
    return carry, _Outputs(
        listed, scores, probabilities, beliefs.value, on_edges, on_tokens, memory
    )
