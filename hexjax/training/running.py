"""Training in a run folder."""

import collections
import dataclasses
import logging
import math
import time
from pathlib import Path
from typing import Any

import numpy as np

from hexjax.config.training import TrainConfig
from hexjax.envs.environments import HostEnv
from hexjax.envs.observations import train_subwords
from hexjax.explorer.encoder import CandidateEncoder
from hexjax.explorer.trainer import ExplorerTrainer
from hexjax.games import Game
from hexjax.knowledge import Extractor
from hexjax.language import Subwords
from hexjax.training.loading import SUBWORDS, WEIGHTS_ONLY, game_checksum, read_subwords
from hexjax.training.migrations import KIND, add_expectations, add_valid_actions, restated
from hexjax.training.parts import Parts, algorithm_for, assemble, named_extractor, resolved
from hexjax.training.trainer import Trainer
from runjax import DivergedError, UserError, checkpoints, hosts, runs
from runjax.devices import describe_device, usable_cpus
from runjax.errors import reading_damage
from runjax.files import expanded, replacing
from runjax.loops import run_chunks
from runjax.names import name_of
from runjax.notebook import Fields
from runjax.progress import progress_bar

AnyTrainer = Trainer | ExplorerTrainer
_MAY_CHANGE = (
    "game",
    "qa_model",
    "qa_revision",
    "steps",
    "workers",
    "checkpoint_seconds",
    "callback",
)
_TIMED_UPDATES = 10
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Summary(Fields):
    """What `summary.json` holds."""

    game: str
    env_steps: int
    episodes: int
    mean_score: float
    """Of the last 100 episodes; before any has ended, of those under way. Game score only."""
    max_score: int
    probes: int
    """Commands tried by save and restore, which `env_steps` does not count."""
    overflows: dict[str, int]
    """How many steps lost tokens, triples or actions to the limits of `ModelConfig`."""
    watchdog_fired: int
    """If not 0, a command was lost to a hang or crash, and the run may not repeat exactly."""
    device: str
    search: dict[str, Any] | None = None
    """What the explorer's search saw, as docs/agents.md lists it. None for other agents."""


def open_game(game: str | Path, config: TrainConfig) -> Game:
    workers = config.workers or max(1, min(usable_cpus(), config.environments // 2))
    return Game(
        game, valid_actions=config.valid_actions, thoroughness=config.thoroughness, workers=workers
    )


def new_trainer(
    game: Game, subwords: Subwords, config: TrainConfig, parts: Parts, extractor: Extractor
) -> AnyTrainer:
    """`config` and `parts` are `resolved`."""
    agent, encoder = assemble(parts.agent, game.info, subwords, config.model, config.memory)
    algorithm = algorithm_for(agent, config, parts)
    if isinstance(encoder, CandidateEncoder):
        return ExplorerTrainer(game, algorithm, encoder, config, extractor)
    env = HostEnv(game, extractor, parts.reward, config.max_changes, config.max_idle)
    return Trainer(env, algorithm, encoder, config)


def run_training(
    name: str | Path, out: str | Path, config: TrainConfig, parts: Parts, shown: bool
) -> Summary:
    recorded = earlier.config if (earlier := runs.existing(out, KIND)) else {}
    if recorded.get(WEIGHTS_ONLY):
        raise UserError(f"{out} holds exported weights, which cannot be trained on; use their run")
    given: dict[str, Any] = {"extractor": parts.extractor, "algorithm_variant": parts.algorithm}
    for key, part in given.items():
        if recorded.get(key) and not part:
            raise UserError(f"{out} was trained with {recorded[key]}; give it again")
    config, parts = resolved(config, parts, config)
    if config.algorithm == "imitation" and hosts.place()[1] > 1:
        raise UserError("the explorer runs in one process; leave out --hosts")
    with open_game(name, config) as game:
        game.start(config.emulator_seed)  # a fault in the description must not claim the folder
        extractor, of_model = (
            (parts.extractor, {})
            if parts.extractor
            else named_extractor(config, game, recorded.get("qa_revision"))
        )
        qa_folder = expanded(config.qa_model)
        settings: dict[str, Any] = dataclasses.asdict(config) | {
            "game": str(game.story.path) if expanded(name).is_file() else str(name),
            "game_checksum": game_checksum(game),
            "qa_model": str(qa_folder.resolve()) if qa_folder.is_dir() else config.qa_model,
            **of_model,
        }
        for key, part in (given | {"callback": parts.callback}).items():
            settings[key] = part and name_of(part)
        with runs.writing(
            out, KIND, settings, [*_MAY_CHANGE, *restated(recorded, settings)]
        ) as run:
            if hosts.is_leader() and not (run.path / SUBWORDS).exists():
                with replacing(run.path / SUBWORDS) as stream:
                    stream.write(train_subwords(game, config.model).model)
            hosts.gather(None)  # the others wait for that file
            _log.info("%s on %s; compiling", game.name, describe_device())
            trainer = new_trainer(game, read_subwords(run), config, parts, extractor)
            if saved := checkpoints.resume(run, trainer.arrays()):
                with reading_damage(saved.folder):
                    add_valid_actions(saved, game)
                    add_expectations(saved)
                    trainer.restore(saved.arrays, saved.host, saved.host_arrays)
                _log.info("resuming at %s steps", f"{trainer.env_steps:,}")
            _loop(run, game, trainer, config, parts, shown)
            summary = _summarise(game, trainer)
            run.write_summary(dataclasses.asdict(summary))
            return summary


def _loop(
    run: runs.Run, game: Game, trainer: AnyTrainer, config: TrainConfig, parts: Parts, shown: bool
) -> None:
    began = time.monotonic() - (run.metrics() or [{}])[-1].get("seconds", 0)
    recent = collections.deque([(time.monotonic(), trainer.env_steps)], _TIMED_UPDATES)

    def advance(_: object) -> None:
        metrics = trainer.step()
        if not all(math.isfinite(each) for each in metrics.values() if isinstance(each, float)):
            raise DivergedError(
                f"the loss stopped being finite after {trainer.env_steps:,} steps; the last "
                "checkpoint is kept. Try a lower learning rate in another --out"
            )
        recent.append((now := time.monotonic(), steps := trainer.env_steps))
        speed = (steps - recent[0][1]) / max(now - recent[0][0], 1e-9)
        run.log(line := metrics | {"seconds": now - began, "steps_per_second": speed})
        score = "-" if metrics["mean_score"] is None else f"{metrics['mean_score']:.1f}"
        if "search_score" in metrics:
            score = f"{metrics['search_score']} in search, {metrics['phase']}"
        show(min(steps, config.steps), f"score {score}  {speed:,.0f} steps/s")
        if parts.callback and hosts.is_leader():
            parts.callback(line)

    def save() -> None:
        arrays, host, host_arrays = trainer.save()
        host["reward_scale"] = float(trainer.algorithm.reward_scale)
        checkpoints.save(run, trainer.env_steps, arrays, host, host_arrays)
        run.write_summary(dataclasses.asdict(_summarise(game, trainer)))

    with progress_bar(game.name, config.steps, trainer.env_steps, shown=shown) as show:
        run_chunks(advance, lambda: trainer.is_finished, save, config.checkpoint_seconds)


def _summarise(game: Game, trainer: AnyTrainer) -> Summary:
    scores, tallies = trainer.recent_scores(), trainer.tallies()
    return Summary(
        game=game.name,
        env_steps=trainer.env_steps,
        episodes=trainer.episodes,
        mean_score=float(np.mean(scores)),
        max_score=max(scores),
        probes=tallies["counts"]["commands"] - trainer.env_steps,
        overflows=tallies["overflows"],
        watchdog_fired=tallies["counts"]["watchdog"],
        device=describe_device(),
        search=trainer.search_summary(),
    )
