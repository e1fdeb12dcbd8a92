"""The `hexjax` command."""

from collections.abc import Sequence

from hexjax.cli import agents, compare, evaluate, explain, finetune, games, study, sweep
from hexjax.language.config import QA, QA_PAPER
from runjax.cli import Commands, run_command


def main(argv: Sequence[str] | None = None) -> int:
    return run_command("hexjax", "Text-game agents that explain themselves.", _commands(), argv)


def _commands() -> Commands:
    return {
        "demo": agents.demo,
        "train": agents.train,
        "evaluate": evaluate.evaluate,
        "export": agents.export,
        "explain": explain.explain,
        "compare": compare.compare,
        "sweep": sweep.sweep,
        "bench": agents.bench,
        "play": games.play,
        # Before "finetune qa", which would match it too.
        "finetune qa paper": finetune.qa_command(
            QA_PAPER, "Tune ALBERT with the paper's settings."
        ),
        "finetune qa": finetune.qa_command(QA, "Tune a model to answer the graph's questions."),
        "finetune actions": finetune.actions,
        "study export": study.export,
        "study analyse": study.analyse,
        "games list": games.list_games,
        "games fetch": games.fetch,
        "games check": games.check,
    }
