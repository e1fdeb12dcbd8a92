"""Runs side by side: score, speed, size, and the explainers on the same trajectories."""

import collections
import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax

from hexjax.config.explain import CompareConfig, EvaluateConfig
from hexjax.config.presets import preset
from hexjax.explain.playing import Player
from hexjax.explain.records import EpisodeRecord
from hexjax.explain.scoring.faithfulness import Explainer, measure_faithfulness
from hexjax.games import Game, Playable
from hexjax.runs import bench, load
from hexjax.sweeps.scores import Estimate, Row, estimate, score_table, write_tables
from hexjax.training.folder import KIND
from hexjax.training.loading import TrainedAgent
from runjax import UserError, runs
from runjax.files import expanded
from runjax.names import is_unnamed
from runjax.notebook import Fields, Record, Rows
from runjax.settings import flattened, given_or
from runjax.statistics import mean
from runjax.tables import Table

_MEASURES = ("comprehensiveness", "sufficiency")  # differences of two probabilities
_SCORES = ("mean_score", "max_score", "evaluation_score")
# What says where a run lay or how it was watched, and not what it did.
_INCIDENTAL = {"format_version", "kind", "versions", "sizes", "game", "seed", "steps", "workers"}
_INCIDENTAL |= {"checkpoint_seconds", "callback", "qa_model", "qa_revision", "weights_only"}
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Compared(Fields):
    """One run."""

    run: str
    game: str
    agent: str
    reward: str
    env_steps: int
    mean_score: float | None
    """Of the last 100 episodes of training."""
    max_score: int | None
    evaluation_score: float | None
    """The mean over the episodes played now."""
    parameters: int
    steps_per_cpu_second: float | None
    """Of training from a cold start, measured now, once for runs of the same settings."""
    tested_on: str
    """The run whose episodes the explainers were tested on: the first of its game."""
    faithfulness: dict[str, dict[str, float | None]]
    """By explainer, for the agent's likeliest command at each of the same steps."""
    seed: int = 0
    settings: dict[str, object] = dataclasses.field(default_factory=dict, repr=False)
    """By dotted name, all others that bear on its result."""
    game_max: int = 0
    """The most points that the game can pay, or 0 if that is not known."""


class Comparison(Rows[Compared]):
    """A list of runs."""

    def groups(self) -> list[Record]:
        """A row for each set of runs with the same settings, for a DataFrame.

        Each figure has its mean and, given two seeds, the `_low` and `_high` of its 95% interval.
        """
        return [self._record(runs) for runs in self._grouped()]

    def table(self) -> Table:
        """The scores of each group."""
        return score_table([self._row(runs) for runs in self._grouped()])

    def write(self, out: str | Path) -> None:
        """`comparison.md`, `.tex` and `.csv`, with a row for each group, and `runs.csv`."""
        sheets = {"comparison": self.groups(), "runs": self.records()}
        write_tables(expanded(out), "comparison", self.table(), **sheets)

    def _grouped(self) -> list[list[Compared]]:
        groups: dict[tuple, dict[int, Compared]] = collections.defaultdict(dict)
        for run in self:
            key = run.game, run.env_steps, repr(sorted(run.settings.items()))
            groups[key].setdefault(run.seed, run)  # the same seed again is no new evidence
        return [list(runs.values()) for runs in groups.values()]

    def _row(self, runs: list[Compared]) -> Row:
        first = runs[0]
        labels = first.game, first.agent, self._marks(first), f"{first.env_steps:,}", str(len(runs))
        eps, best, evaluation = (_estimate(runs, name) for name in _SCORES)
        return Row(*labels, eps, best, evaluation)

    def _record(self, runs: list[Compared]) -> Record:
        first = runs[0]
        row: Record = {"game": first.game, "agent": first.agent, "settings": self._marks(first)}
        row |= {"env_steps": first.env_steps, "seeds": len(runs), "parameters": first.parameters}
        for name in (*_SCORES, *(name for name in first.record() if name.endswith(_MEASURES))):
            found = _estimate(runs, name)
            low, high = found.interval or (None, None)
            row |= {name: found.value, f"{name}_low": low, f"{name}_high": high}
        return row | {"steps_per_cpu_second": first.steps_per_cpu_second}

    def _marks(self, run: Compared) -> str:
        """The settings that tell a run from others of its agent, or from the agent's preset."""
        usual, marks = flattened(dataclasses.asdict(preset(run.agent))), []
        for name, value in run.settings.items():
            rivals = [other for other in self if other.settings.get(name) != value]
            is_odd = rivals and usual.get(name) not in (value, None) and name != "agent"
            if is_odd or any((o.agent, o.game) == (run.agent, run.game) for o in rivals):
                marks.append(f"{name}={value}")
        return " ".join(marks)


def _estimate(runs: list[Compared], name: str) -> Estimate:
    values = [value for run in runs if (value := run.record().get(name)) is not None]
    points = (0, runs[0].game_max) if runs[0].game_max else None
    return estimate([values], points if name in _SCORES else (-1, 1))


def compare(
    folders: Sequence[str | Path | TrainedAgent],
    config: CompareConfig | None = None,
    *,
    explainers: Mapping[str, Explainer] | None = None,
) -> Comparison:
    """It writes nothing. Open a run of your own agent, extractor or `Env` with `load` first.

    Args:
        folders: runs, or folders of runs, such as a sweep's.
        explainers: your own, to be tested beside ours.
    """
    if isinstance(folders, str | Path) or not folders:
        raise UserError("give a list of one or more runs to compare")
    measure = _Measurer(given_or(config, CompareConfig()), explainers or {})
    agents = [
        agent
        for given in folders
        for agent in ([given] if isinstance(given, TrainedAgent) else map(load, runs_in(given)))
    ]
    return Comparison(map(measure, agents))


def runs_in(folder: str | Path) -> list[Path]:
    """The folder itself, unless it is no run and holds some."""
    path = expanded(folder)
    inside = [file.parent for file in sorted(path.glob("*/config.json"))]
    return [path] if (path / "config.json").exists() else inside or [path]


class _Measurer:
    def __init__(self, config: CompareConfig, explainers: Mapping[str, Explainer]) -> None:
        self._config, self._explainers = config, explainers
        self._firsts: dict[str, tuple[Path, list[EpisodeRecord]]] = {}
        """By game, the first run and its episodes."""
        self._speeds: dict[str, float] = {}

    def __call__(self, trained: TrainedAgent) -> Compared:
        config, run = self._config, runs.reading(trained.path, KIND)
        summary, settings = run.summary(), _settings(run)
        own, faithfulness = list[EpisodeRecord](), dict[str, dict[str, float | None]]()
        with trained.open() as envs:
            if config.episodes:
                playing = EvaluateConfig(
                    config.episodes,
                    seed=config.seed,
                    max_commands=config.max_commands,
                    explainer="none",
                )
                own = list(Player(trained, playing).episodes(envs))
            game = str(settings.get("game_checksum") or settings["environment"])
            first, shared = self._firsts.setdefault(game, (trained.path, own))
            if shared and config.faithfulness_steps:
                faithfulness, _ = measure_faithfulness(
                    trained,
                    envs,
                    shared,
                    steps=config.faithfulness_steps,
                    top_k=config.top_k,
                    seed=config.seed,
                    explainers=self._explainers,
                    of_likeliest=True,
                )
        needed = (summary.get("search") or {}).get("path_length", 0)
        if own and needed > config.max_commands:
            _log.warning("%s needs --max-commands %d or more", trained.path, needed)
        if config.speed_steps and repr(settings) not in self._speeds:
            self._speeds[repr(settings)] = _speed(trained, config.speed_steps)
        return Compared(
            run=str(trained.path),
            game=summary.get("game", envs.name),
            agent=trained.config.agent,
            reward=str(trained.config.reward),
            env_steps=trained.env_steps,
            mean_score=summary.get("mean_score"),
            max_score=summary.get("max_score"),
            evaluation_score=mean([episode["score"] for episode in own]),
            parameters=sum(leaf.size for leaf in jax.tree.leaves(trained.params)),
            steps_per_cpu_second=self._speeds.get(repr(settings)),
            tested_on=str(first),
            faithfulness=faithfulness,
            seed=trained.config.seed,
            settings=settings,
            game_max=_max_score(envs.game),
        )


def _settings(run: runs.Run) -> dict[str, object]:
    """A part with no name may differ from any other, so it goes by its run."""
    return {
        name: f"{value} of {run.path}" if is_unnamed(value) else value
        for name, value in sorted(flattened(run.config).items())
        if value is not None and name.partition(".")[0] not in _INCIDENTAL
    }


def _max_score(game: Playable) -> int:
    """A story knows it, and an `Env` may say it."""
    if isinstance(game, Game):
        return game.info.max_score
    return getattr(getattr(game, "env", None), "highest_score", 0)


def _speed(trained: TrainedAgent, steps: int) -> float:
    """With our reward and optimiser in place of the user's, which a run only names."""
    assert trained.game is not None  # it has been opened
    reward = "game+im" if trained.config.reward == "game+im" else "game"
    config = dataclasses.replace(trained.config, steps=steps, reward=reward, optimiser="adam")
    agent, extractor = (lambda _: trained.agent), trained.extractor if trained.story else None
    return bench(trained.game, config, agent=agent, extractor=extractor).steps_per_cpu_second
