"""How often the walkthrough's next command is among an action model's top 30, on unseen games.

python experiments/next_command.py runs/calm

It follows `hexjax finetune actions --games OTHER_GAMES --out runs/calm`.
"""

import collections
import json
from pathlib import Path

import numpy as np
import tyro
from recording import record

from hexjax.games.catalogue import PAPER_GAMES
from hexjax.games.commands import direction_of
from hexjax.language import ActionModel, read_transcript, walkthrough_moves
from runjax.devices import prepare_process

TOP = 30


def main(run: Path, /, samples: int = 20, games: tuple[str, ...] = PAPER_GAMES) -> None:
    """`samples` steps are evenly spaced along each walkthrough."""
    prepare_process()
    moves = [
        walkthrough[index]
        for walkthrough in map(walkthrough_moves, games)
        for index in np.linspace(0, len(walkthrough) - 1, samples).astype(int)
    ]
    config = json.loads((run / "config.json").read_text())
    counts = collections.Counter(move.command for move in read_transcript(run / "transcript.txt"))
    offers = {"commonest": [[command for command, _ in counts.most_common(TOP)]] * len(moves)}
    for name, source in (("untuned", config["model"]), ("tuned", run)):
        model = ActionModel(source, max_length=config["max_length"])
        for game in games:
            model.model.require_unseen(game)
        proposals = model.propose([move.context for move in moves], TOP)
        offers[name] = [[proposal.command for proposal in some] for some in proposals]

    is_walk = np.array([bool(direction_of(move.command)) for move in moves])
    rates = {}
    for name, lists in offers.items():
        pairs = list(zip(moves, lists, strict=True))
        found = np.array([move.command in some for move, some in pairs])
        rates[name] = {
            "top_30": found.mean(),
            "directions": found[is_walk].mean(),
            "other_commands": found[~is_walk].mean(),
            "top_1": np.mean([[move.command] == some[:1] for move, some in pairs]),
        }
    summary = json.loads((run / "summary.json").read_text()) | {"model": config["model"]}
    record("next_command", steps=len(moves), directions=int(is_walk.sum()), **rates, tuning=summary)


if __name__ == "__main__":
    tyro.cli(main)
