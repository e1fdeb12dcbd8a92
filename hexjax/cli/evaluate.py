"""`hexjax evaluate`."""

import dataclasses
from json import dumps
from pathlib import Path

import hexjax
from hexjax.cli import printing
from hexjax.cli.agents import load_run
from hexjax.config.explain import EvaluateConfig
from runjax.cli import Flags, Switch
from runjax.devices import prepare_process


def evaluate(
    run: Path,
    /,
    config: Flags[EvaluateConfig],
    game: str | None = None,
    out: Path | None = None,
    agent: str | None = None,
    qa_model: str | None = None,
    json: Switch = False,
) -> None:
    """Play a trained agent, write trajectories.jsonl, and print a game with its commentary.

    Args:
        run: The --out folder of `hexjax train`.
        game: To play in place of the run's own: a level, a story file, or a folder of them.
        out: A folder for the episodes and the report, so that the run is left as it is.
        agent: MODULE:FACTORY again, if the run was trained with your own agent.
        qa_model: The question-answering model, if it has moved.
        json: Print only the games, scores, endings and emulator seeds, as JSON.
    """
    prepare_process(small_steps=True)
    from hexjax.explain.evaluation import load_for

    trained = load_for(game, lambda moved: load_run(run, agent, game if moved else None, qa_model))
    evaluation = hexjax.evaluate(trained, config, game=game, out=out, progress=True)
    if json:
        print(dumps(dataclasses.asdict(evaluation), default=str))
    else:
        printing.print_evaluation(evaluation)
