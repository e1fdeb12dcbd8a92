"""`hexjax demo`, `train`, `export` and `bench`. JAX loads after the flags are read."""

import contextlib
import dataclasses
from collections.abc import Mapping
from json import dumps
from pathlib import Path
from typing import Annotated, Self

import tyro

import hexjax
from hexjax import worlds
from hexjax.cli import printing
from hexjax.config.presets import PRESETS
from hexjax.config.training import RunSettings, StorySettings, TrainConfig
from hexjax.training.folder import KIND, without_foreign_names
from runjax.cli import Flags, Switch, recorded, with_defaults
from runjax.devices import prepare_process
from runjax.hosts import join

_STORY = StorySettings()


def demo(out: Path = Path("runs/demo"), seed: int = 0, steps: int | None = None) -> None:
    """Train on cooking games, then play an unseen one, with the reasons for each command.

    Args:
        out: The run folder.
        seed: Of the agent.
        steps: Of training. By default, as many as it takes to win.
    """
    prepare_process(small_steps=True)
    evaluation = hexjax.demo(out, seed=seed, steps=steps)
    printing.print_evaluation(evaluation)
    printing.print_looking_back(evaluation)


@dataclasses.dataclass(frozen=True)
class TrainFlags(RunSettings):
    """A `TrainConfig`, with a story's flags in a group of their own."""

    story: Annotated[StorySettings, tyro.conf.OmitArgPrefixes] = _STORY

    @classmethod
    def of(cls, config: TrainConfig) -> Self:
        fields = dict(vars(config))
        return cls(story=StorySettings(**{key: fields.pop(key) for key in vars(_STORY)}), **fields)

    def checked(self, game: str, defaults: TrainConfig) -> TrainConfig:
        """Refuses a flag that could change nothing."""
        from hexjax.training.unread import require_read

        fields = dict(vars(self))
        config = TrainConfig(**vars(fields.pop("story")), **fields)
        require_read(config, defaults, is_story=worlds.find_world(game) is None)
        return config


def _preset(typed: Mapping[str, str]) -> TrainConfig:
    return PRESETS.get(typed.get("--agent", ""), TrainConfig())


def _resumed(typed: Mapping[str, str]) -> TrainConfig:
    """A flag that is not typed is as in the run at --out, or else as in the preset of --agent."""
    return without_foreign_names(recorded(typed, KIND, _preset(typed)))


@with_defaults(lambda typed: TrainFlags.of(_resumed(typed)))
def train(
    game: str,
    /,
    out: Path,
    config: Flags[TrainFlags],
    hosts: str | None = None,
    tensorboard: Switch = False,
    json: Switch = False,
) -> None:
    """Train an agent. The same command resumes the run, and more --steps extend it.

    Args:
        game: A story file, or a name from `hexjax games list`, such as cooking.
        out: The run folder.
        hosts: To share the run among processes: auto, or HOST:PORT,COUNT,INDEX.
        tensorboard: Write the metrics for TensorBoard too, into the run's folder.
        json: Print the summary as JSON.
    """
    prepare_process(small_steps=config.story.graph != "qa")
    join(hosts)
    settings = config.checked(game, _resumed({"--agent": config.agent, "--out": str(out)}))
    board = hexjax.TensorBoard(out / "tensorboard") if tensorboard else None
    with board or contextlib.nullcontext():
        summary = hexjax.train(game, out, settings, callback=board)
    if json:
        print(dumps(dataclasses.asdict(summary)))
    else:
        printing.print_summary(summary, out)


def export(
    run: Path,
    /,
    out: Path,
    agent: str | None = None,
    game: str | None = None,
    qa_model: str | None = None,
) -> None:
    """Write a run's weights to a small folder for sharing, with no saved game in it.

    Args:
        run: The --out folder of `hexjax train`.
        out: A new folder. `hexjax evaluate` and `hexjax.load` open it.
        agent: MODULE:FACTORY again, if the run was trained with your own agent.
        game: The story file, if it has moved.
        qa_model: The question-answering model, if it has moved.
    """
    print(hexjax.export(load_run(run, agent, game, qa_model), out))


def load_run(
    run: Path, agent: str | None, game: str | None, qa_model: str | None
) -> "hexjax.TrainedAgent":
    from hexjax.training.parts import agent_factory

    factory = agent_factory(agent) if agent else None
    return hexjax.load(run, agent=factory, game=game, qa_model=qa_model)


@with_defaults(lambda typed: TrainFlags.of(dataclasses.replace(_preset(typed), steps=10_000)))
def bench(game: str = "belfry", /, *, config: Flags[TrainFlags], json: Switch = False) -> None:
    """Time training from a cold start, and show where the time goes.

    Args:
        game: A story file, or a name from `hexjax games list`, such as cooking.
        json: Print the figures as JSON.
    """
    prepare_process(small_steps=config.story.graph != "qa")
    settings = config.checked(game, _preset({"--agent": config.agent}))
    figures = hexjax.bench(game, settings, progress=True)
    if json:
        print(dumps(dataclasses.asdict(figures)))
    else:
        printing.print_benchmark(figures)
