"""How fast training runs on this machine, and where the time goes."""

import dataclasses

from hexjax.training.running import new_trainer, timed_steps
from hexjax.training.sources import Setup
from hexjax.training.trainer import Line
from runjax.devices import describe_device
from runjax.notebook import Fields
from runjax.progress import progress_bar
from runjax.runs import library_versions
from runjax.timing import memory_bytes, timed


@dataclasses.dataclass(frozen=True)
class Benchmark(Fields):
    game: str
    env_steps: int
    compile_seconds: float
    """To build the agent and make the first update. A warm compilation cache shortens it."""
    steps_per_second: float
    steps_per_cpu_second: float
    """Workers included. Both rates leave out `compile_seconds`."""
    learner_steps_per_second: float
    learner_steps_per_cpu_second: float
    """Acting and updating alone, again and again on one more window."""
    peak_memory_bytes: int
    """RAM of all processes, read after each update."""
    split: dict[str, float]
    """Shares of the loop's time. A game on the device has one: its whole step is compiled."""
    valid_share: float
    mean_score: float | None
    """With `valid_share`, it shows whether the agent was moving; standing still is cheap."""
    device: str
    versions: dict[str, str]


def time_training(setup: Setup, shown: bool) -> Benchmark:
    """As `hexjax.bench`."""
    envs, budget, lines, memory = setup.envs, setup.config.steps, list[Line](), list[int]()
    trainer, building = timed(lambda: new_trainer(setup))
    steps = timed_steps(trainer)

    def step() -> None:
        for line in next(steps):
            lines.append(line)
            if setup.parts.callback:
                setup.parts.callback(line)
        memory.append(memory_bytes())

    def train() -> None:
        with progress_bar(envs.game.name, budget, shown=shown) as show:
            while len(memory) < 2 or not trainer.is_finished:
                step()
                show(min(trainer.env_steps, budget), "")

    compiling, first = timed(step)[1], trainer.env_steps
    envs.stopwatch.seconds.clear()
    training, seconds = timed(train)[1], dict(envs.stopwatch.seconds)
    seconds["acting" if seconds else "compiled"] = training.seconds - sum(seconds.values())
    learnt, learning = timed(trainer.learner_work())
    return Benchmark(
        envs.game.name,
        trainer.env_steps,
        building.seconds + compiling.seconds,
        *training.rates(trainer.env_steps - first),
        *learning.rates(learnt),
        peak_memory_bytes=max(memory),
        split={name: part / training.seconds for name, part in seconds.items()},
        valid_share=sum(line["valid_share"] for line in lines) / len(lines),
        mean_score=lines[-1]["mean_score"],
        device=describe_device(),
        versions=library_versions(),
    )
