"""What is to be explained: a run's trajectories, or commands that someone else played."""

import collections
import contextlib
import dataclasses
import functools
import itertools
import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hexjax.config.explain import ExplainConfig
from hexjax.config.training import EvaluateConfig, TrainConfig
from hexjax.envs.environments import advance, begin
from hexjax.explain.evaluation import episode_record, evaluate, seen_after, seen_before
from hexjax.explain.temporal.filters import Calm, Rollouts
from hexjax.explain.temporal.seeds import matching_seed
from hexjax.explain.trajectories import TRAJECTORIES, Trajectory, read_trajectories
from hexjax.games import Game
from hexjax.games.catalogue import known_name
from hexjax.games.commands import tidy
from hexjax.games.replayer import Replayer
from hexjax.games.transcripts import CommandFile, Transcript
from hexjax.knowledge import Extractor, extract_by_rules, play
from hexjax.language.actions import ActionModel
from hexjax.training.loading import TrainedAgent, load, without_mask_dropout
from hexjax.training.running import open_game
from runjax import UserError
from runjax.devices import usable_cpus
from runjax.files import expanded
from runjax.settings import given_or

Explained = str | Path | TrainedAgent
"""A run. With commands, it may be a game too."""
Commands = Sequence[str] | Sequence[Transcript]
"""Someone else's play: the commands of one episode, or any number of episodes."""
_ROLLOUTS = 100
_MAX_COMMANDS = 5000
_MAX_WORKERS = 8  # one process feeds them all
_log = logging.getLogger(__name__)


@dataclasses.dataclass
class Source:
    game: Game
    trained: TrainedAgent | None
    config: ExplainConfig
    played: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    """The episodes that the commands made, if any were given. They are then the only ones."""
    notes: list[str] = dataclasses.field(default_factory=list)

    def records(self) -> Iterator[dict[str, Any]]:
        return iter(self.played) if self.played else self._own_records()

    def record(self, episode: int) -> dict[str, Any]:
        count = 0
        for count, record in enumerate(self.records(), start=1):
            if count - 1 == episode:
                return record
        raise UserError(f"there is no episode {episode}; the episodes are 0 to {count - 1}")

    def trajectory(self, record: dict[str, Any]) -> Trajectory:
        return Trajectory.of(record, self.replayer.opening(record["emulator_seed"]).score)

    @functools.cached_property
    def replayer(self) -> Replayer:
        return Replayer(self.game)

    @functools.cached_property
    def rollouts(self) -> Rollouts:
        records = itertools.chain(self.played, self._own_records())
        rollouts = Rollouts(map(self.trajectory, records))
        if self._tells_filters and "bayes" in self.config.filters and rollouts.count < _ROLLOUTS:
            self.notes.append(
                f"The Bayesian filter wants hundreds of rollouts and has {rollouts.count}; "
                "`hexjax evaluate --episodes` plays more."
            )
        return rollouts

    @functools.cached_property
    def calm(self) -> Calm | None:
        config = self.config
        if "calm" not in config.filters:
            return None
        if not config.action_model:
            if self._tells_filters:
                self.notes.append("The CALM filter is left out: no --action-model was given.")
            return None
        model = ActionModel(config.action_model, game=known_name(self.game.story))
        return Calm(model, config.calm_top_k)

    @property
    def _tells_filters(self) -> bool:
        return not self.played or self.config.explainer == "filters"

    def _own_records(self) -> Iterator[dict[str, Any]]:
        if not self.trained or not (path := self.trained.path / TRAJECTORIES).exists():
            return
        steps = self.trained.env_steps
        for record in itertools.islice(read_trajectories(path), self.config.episodes):
            if not self.played and record.get("trained_steps", steps) != steps:
                raise UserError(
                    f"{path} was played after {record['trained_steps']} steps of training, and "
                    f"the run now has {steps}; run `hexjax evaluate` again"
                )
            yield record


@contextlib.contextmanager
def opened(
    run: Explained,
    config: ExplainConfig | None,
    commands: Commands | None,
    progress: bool = False,
) -> Iterator[Source]:
    config = given_or(config, ExplainConfig())
    if isinstance(run, TrainedAgent):
        trained, story = run, run.story
    elif commands is None or expanded(run).is_dir():
        trained = load(run)
        story = trained.story
    else:
        trained, story = None, Path(run)
    settings = trained.config if trained else TrainConfig()
    workers = min(usable_cpus(), _MAX_WORKERS)
    with open_game(story, dataclasses.replace(settings, workers=workers)) as game:
        source = Source(game, trained, config)
        if commands is not None:
            _play_all(source, _transcripts(commands)[: config.episodes])
        elif config.emulator_seed is not None:
            raise UserError("--emulator-seed is for --commands; a run's episodes have their own")
        elif trained and not (trained.path / TRAJECTORIES).exists():
            _log.info("the run has no %s, so its agent plays first", TRAJECTORIES)
            _ = source.calm  # a wrong path should not cost the wait
            wanted = EvaluateConfig(episodes=config.episodes or _ROLLOUTS, seed=config.seed)
            evaluate(trained, wanted, progress=progress)
        if not (first := next(source.records(), None)):
            raise UserError(f"{TRAJECTORIES} holds no episode; run `hexjax evaluate` again")
        if trained and not source.played and not first.get("mask_dropout"):
            source.trained = without_mask_dropout(trained)  # the policy that played them
        yield source


def _transcripts(commands: Commands) -> list[Transcript]:
    if isinstance(commands, str | Path):
        raise UserError("commands must be a list; `games.read_transcripts` reads a JSON file")
    given: list[Any] = list(commands)
    transcripts = given if given and isinstance(given[0], Transcript) else [Transcript(given)]
    if not any(command for each in transcripts for command in each.commands):
        raise UserError("there are no commands to explain; give at least one")
    for number, told in enumerate(transcripts):
        if (count := len(told.commands)) > _MAX_COMMANDS:
            raise UserError(f"episode {number} has {count:,} commands; cut it to {_MAX_COMMANDS:,}")
    return transcripts


def _play_all(source: Source, transcripts: list[Transcript]) -> None:
    game, usual = source.game, source.config.emulator_seed
    extractor = source.trained.extractor if source.trained else extract_by_rules
    notes = collections.defaultdict(list)
    for number, told in enumerate(transcripts):
        given = usual if told.seed is None else told.seed
        seed = game.info.default_seed if given is None else given
        told, blanks = _without_idle_blanks(game, told, seed)
        seed = matching_seed(game, source.replayer, told, seed, number)
        record = play_commands(game, extractor, told.commands, seed)
        source.played.append(record | ({"blanks": blanks} if blanks else {}))
        if seed != given:
            is_checked = told.replies or told.scores
            why = "which gives what was recorded" if is_checked else "since no other was given"
            notes[f"played under emulator seed {seed}, {why}"].append(number)
        if unplayed := len(record.get("unplayed", ())):
            notes[f"the game ended before the last {unplayed} of the commands"].append(number)
    for note, numbers in notes.items():
        named = f"Episode {numbers[0]}" if len(numbers) == 1 else f"{len(numbers)} episodes"
        source.notes.append(f"{named}: {note}.")


def _without_idle_blanks(game: Game, told: Transcript, seed: int) -> tuple[Transcript, list[int]]:
    """The commands that a file's lines come to, and the steps before which a blank was skipped."""
    if not (isinstance(told, CommandFile) and "" in told.commands):
        return told, []
    with Game(game.story.path, valid_actions="off") as quick:
        _, *turns = play(quick, told.commands, seed=seed, skip_blanks=True)
    commands, blanks = [turn.observation.command or "" for turn in turns], list[int]()
    for number, line in enumerate(told.commands):
        if not line and commands[(step := number - len(blanks)) : step + 1] != [""]:
            blanks.append(step)
    return Transcript(commands), blanks


def play_commands(
    game: Game, extractor: Extractor, commands: Sequence[str], seed: int | None
) -> dict[str, Any]:
    """A line of `trajectories.jsonl`, without the fields that only an agent can fill."""
    seed = game.info.default_seed if seed is None else seed
    episode, steps = begin(game, extractor, seed), []
    opening = episode.observation.text
    for command in commands:
        if episode.observation.done:
            break
        before = episode
        (episode,) = advance(extractor, [before], [game.step(before.observation, command)])
        steps.append(seen_before(before) | {"command": tidy(command)} | seen_after(episode))
    more = {"unplayed": commands[len(steps) :]} if len(steps) < len(commands) else {}
    record = episode_record(seed, episode, opening, steps, **more)
    return json.loads(json.dumps(record))  # as if it had been read from a file
