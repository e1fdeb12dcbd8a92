"""What is to be explained: a run's trajectories, or commands that someone else played."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, cast

from hexjax.config.explain import EvaluateConfig, ExplainConfig
from hexjax.explain.causes.evidence import Followed, follow
from hexjax.explain.causes.filters import Calm, Rollouts
from hexjax.explain.causes.replay import Replayer, with_luck
from hexjax.explain.records import (
    TRAJECTORIES,
    EpisodeRecord,
    episode_record,
    holds_only_episodes,
    read_episodes,
    step_record,
)
from hexjax.explain.trajectories import Trajectory
from hexjax.games import Game, Playable
from hexjax.games.catalogue import known_name
from hexjax.games.commands import tidy
from hexjax.games.transcripts import Transcript
from hexjax.knowledge import Extractor, extract_by_rules, first_turns, next_turns
from hexjax.opening import open_game
from hexjax.worlds import find_world
from runjax import UserError
from runjax.devices import usable_cpus
from runjax.files import expanded
from runjax.names import Named
from runjax.settings import given_or

if TYPE_CHECKING:  # these load JAX, which commands in a story do without
    from hexjax.training.loading import TrainedAgent
    from hexjax.training.sources import AnyGame

Explained: TypeAlias = "AnyGame | TrainedAgent"
"""A run, or a folder of episodes. With commands, it may be a game too."""
Commands = Sequence[str] | Sequence[Transcript]
"""Someone else's play: the commands of one episode, or any number of episodes."""
_ROLLOUTS = 100
_MAX_COMMANDS = 5000
_MAX_WORKERS = 8  # one process feeds them all
_log = logging.getLogger(__name__)


class Episodes(NamedTuple):
    """Those of one game, and what the paper's filters need to know of it."""

    replayer: Replayer
    trajectories: dict[int, Trajectory]
    rollouts: Rollouts
    calm: Calm | None


@dataclasses.dataclass
class Source:
    config: ExplainConfig
    folder: Path | None
    trained: TrainedAgent | None
    game: AnyGame | None
    """If none was given, episodes are replayed in the game that they name."""
    played: list[EpisodeRecord] = dataclasses.field(default_factory=list)
    """The episodes that the commands made, if any were given. They are then the only ones."""
    notes: list[str] = dataclasses.field(default_factory=list)
    _open: tuple[AnyGame, Replayer] | None = None
    _stack: contextlib.ExitStack = dataclasses.field(default_factory=contextlib.ExitStack)

    def records(self) -> Iterator[EpisodeRecord]:
        return iter(self.played) if self.played else self._stored()

    def record(self, episode: int) -> EpisodeRecord:
        count = 0
        for count, record in enumerate(self.records(), start=1):
            if count - 1 == episode:
                return record
        if not count:
            raise UserError(f"{TRAJECTORIES} holds no episode; run `hexjax evaluate` again")
        raise UserError(f"there is no episode {episode}; the episodes are 0 to {count - 1}")

    def by_game(self, only: int | None = None) -> Iterator[Episodes]:
        """The episodes of each game in turn, or of the game of the episode `only`."""
        wanted, numbered = self.record(only or 0).get("game"), enumerate(self.records())
        for name, group in itertools.groupby(numbered, lambda pair: pair[1].get("game")):
            if only is None or name == wanted:
                replayer = self.replayer(self.game_of(name))
                own = {number: _trajectory(replayer, record) for number, record in group}
                others = (_trajectory(replayer, r) for r in (self._stored() if self.played else ()))
                rollouts = Rollouts([*own.values(), *others])
                yield Episodes(replayer, own, rollouts, self._filters(replayer.game, rollouts))

    def game_of(self, name: str | None) -> AnyGame:
        """The one given, or else the one of that name, or else the run's own."""
        found = name if name and (Path(name).is_file() or find_world(name)) else None
        if game := self.game or found or (self.trained.game if self.trained else name):
            return game
        how = "give a story by --game, or an Env of your own as `game` in Python"
        raise UserError(f"the game of the folder {self.folder} is not known; {how}")

    def replayer(self, game: AnyGame) -> Replayer:
        """It closes the game that was replayed before, if that is another."""
        if not (self._open and self._open[0] == game):
            self.close()
            bare = game.part if isinstance(game, Named) else game
            opening = open_game(bare, workers=min(usable_cpus(), _MAX_WORKERS))
            self._open = game, Replayer(self._stack.enter_context(opening))
        return self._open[1]

    def player(self) -> TrainedAgent | None:
        """The agent, as it was when it played the episodes."""
        if self.trained and not (self.played or self.record(0).get("mask_dropout")):
            from hexjax.training.loading import without_mask_dropout

            return without_mask_dropout(self.trained)
        return self.trained

    def note(self, text: str) -> None:
        self.notes += [text] * (text not in self.notes)

    def close(self) -> None:
        self._stack.close()

    def _filters(self, game: Playable, rollouts: Rollouts) -> Calm | None:
        """The action model, with notes on what the filters lack."""
        config = self.config
        told = config.filters if not self.played or config.explainer == "filters" else ()
        if "calm" in told and not config.action_model:
            self.note("The CALM filter is left out: no --action-model was given.")
        if "bayes" in told and rollouts.count < _ROLLOUTS:
            self.note(
                f"The Bayesian filter wants hundreds of rollouts and has {rollouts.count}; "
                "`hexjax evaluate --episodes` plays more."
            )
        if not ("calm" in config.filters and config.action_model):
            return None
        from hexjax.language.actions import ActionModel

        # A model that was tuned on this story is refused, whatever its file is called.
        name = known_name(game.story) if isinstance(game, Game) else game.name
        return Calm(ActionModel(config.action_model, game=name), config.calm_top_k)

    def _stored(self) -> Iterator[EpisodeRecord]:
        if not self.folder or not (path := self.folder / TRAJECTORIES).exists():
            return
        now = self.trained.env_steps if self.trained and not self.played else None
        for record in itertools.islice(read_episodes(path), self.config.episodes):
            if now is not None and record.get("trained_steps", now) != now:
                raise UserError(
                    f"{path} was played after {record['trained_steps']} steps of training, and "
                    f"the run now has {now}; run `hexjax evaluate` again"
                )
            yield record


@contextlib.contextmanager
def opened(
    run: Explained,
    config: ExplainConfig | None,
    commands: Commands | None,
    game: AnyGame | None = None,
    progress: bool = False,
) -> Iterator[Source]:
    config = given_or(config, ExplainConfig())
    if commands is None and config.emulator_seed is not None:
        raise UserError("--emulator-seed is for --commands; a run's episodes have their own")
    if commands is not None and isinstance(run, str | Path) and not expanded(run).is_dir():
        source = Source(config, None, None, run)
    else:
        source = _of_run(run, config, game, commands is None, progress)
    with contextlib.closing(source):
        if commands is not None:
            _play_all(source, _transcripts(commands)[: config.episodes])
        yield source


def _of_run(
    run: Explained, config: ExplainConfig, game: AnyGame | None, plays: bool, progress: bool
) -> Source:
    """If it `plays`, an agent with no episodes plays some."""
    from hexjax.explain.evaluation import evaluate
    from hexjax.runs import load
    from hexjax.training.loading import TrainedAgent

    if not isinstance(run, str | Path | TrainedAgent):
        return Source(config, None, None, run)
    if not isinstance(run, TrainedAgent) and holds_only_episodes(expanded(run)):
        return Source(config, expanded(run), None, game)
    trained = run if isinstance(run, TrainedAgent) else load(expanded(run), game=game)
    if plays and not (trained.path / TRAJECTORIES).exists():
        _log.info("the run has no %s, so its agent plays first", TRAJECTORIES)
        wanted = EvaluateConfig(episodes=config.episodes or _ROLLOUTS, seed=config.seed)
        evaluate(trained, wanted, game=game, progress=progress)
    return Source(config, trained.path, trained, game)


def _trajectory(replayer: Replayer, record: EpisodeRecord) -> Trajectory:
    return Trajectory.of(record, replayer.start(record["emulator_seed"]).score)


def _transcripts(commands: Commands) -> list[Transcript]:
    if isinstance(commands, str | Path):
        raise UserError("commands must be a list; `games.read_transcripts` reads a JSON file")
    given = list(commands)
    transcripts = [each for each in given if isinstance(each, Transcript)]
    if len(transcripts) < len(given):
        transcripts = [Transcript(cast(list[str], given))]
    if not any(command for each in transcripts for command in each.commands):
        raise UserError("there are no commands to explain; give at least one")
    for number, told in enumerate(transcripts):
        if (count := len(told.commands)) > _MAX_COMMANDS:
            raise UserError(f"episode {number} has {count:,} commands; cut it to {_MAX_COMMANDS:,}")
    return transcripts


def _play_all(source: Source, transcripts: list[Transcript]) -> None:
    source.game = source.game_of(None)
    replayer, usual = source.replayer(source.game), source.config.emulator_seed
    game, is_file = replayer.game, Path(str(source.game)).is_file()
    name = str(Path(str(source.game)).resolve()) if is_file else game.name
    extractor = source.trained.extractor if source.trained else extract_by_rules
    notes = collections.defaultdict(list)
    for told in transcripts:
        given = usual if told.seed is None else told.seed
        seed = game.default_seed if given is None else given
        for part, episode in enumerate(follow(replayer, told, seed)):
            record = play_commands(game, extractor, episode.commands, episode.seed, episode.luck)
            record["game"] = name
            if episode.blanks:
                record["blanks"] = episode.blanks
            if episode.differs:
                record["differs"] = episode.differs
            for note in _notes(episode, record, told, given, is_later_part=part > 0):
                notes[note].append(len(source.played))
            source.played.append(record)
    if not any(record["steps"] for record in source.played):
        differs = next(record["differs"] for record in source.played if "differs" in record)
        raise UserError(f"this is not what {game.name} does. {differs} Check the game and the seed")
    for note, numbers in notes.items():
        named = f"Episode {numbers[0]}" if len(numbers) == 1 else f"{len(numbers)} episodes"
        source.notes.append(f"{named}: {note}.")


def _notes(
    episode: Followed,
    record: EpisodeRecord,
    told: Transcript,
    seed: int | None,
    is_later_part: bool,
) -> Iterator[str]:
    if is_later_part:
        yield "split off from a log that goes on after the game's end"
    if episode.luck:
        yield "some steps' random numbers were drawn again, until the replies were as recorded"
    elif episode.seed != seed and not (episode.differs or episode.passed):
        is_checked = told.replies or told.scores
        why = "which gives what was recorded" if is_checked else "since no other was given"
        yield f"played under emulator seed {episode.seed}, {why}"
    for difference in episode.passed[:1]:
        yield f"{difference} Chance picks those words, and nothing else was seen to depend on them"
    if unplayed := len(record.get("unplayed", ())):
        yield f"the game ended before the last {unplayed} of the commands"


def play_commands(
    game: Playable,
    extractor: Extractor,
    commands: Sequence[str],
    seed: int | None,
    luck: Mapping[int, int] | None = None,
) -> EpisodeRecord:
    """A line of `trajectories.jsonl`, without the fields that only an agent can fill."""
    seed, commands = game.default_seed if seed is None else seed, list(map(tidy, commands))
    turns = first_turns([game.start(seed)], extractor)
    for step, command in enumerate(commands):
        if (turn := turns[-1]).observation.done:
            break
        if luck and step in luck:
            state = with_luck(turn.observation.outcome, game.start(luck[step]).outcome).state
            seen = dataclasses.replace(turn.observation, state=state)
            turn = dataclasses.replace(turn, observation=seen)
        turns += next_turns(game, [turn], [command], extractor)
    steps = list(map(step_record, turns, commands, turns[1:]))
    record = episode_record(game.name, seed, steps, turns[0], turns[-1])
    if luck:
        record["luck"] = dict(luck)
    return record | {"unplayed": commands[len(steps) :]} if commands[len(steps) :] else record
