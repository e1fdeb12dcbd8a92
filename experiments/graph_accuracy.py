"""An extractor against the object tree, along the nine walkthroughs.

python experiments/graph_accuracy.py rules --symbols TABLES
python experiments/graph_accuracy.py untuned --symbols TABLES --model deepset/tinyroberta-squad2
python experiments/graph_accuracy.py tuned --symbols TABLES --model runs/albert

The last follows `hexjax finetune qa --games OTHER_GAMES --symbols TABLES --out runs/albert`.
"""

import time
from pathlib import Path

import numpy as np
import tyro
from recording import record

from hexjax.games.catalogue import PAPER_GAMES
from hexjax.knowledge import QAExtractor, extract_by_rules, score_extractor
from hexjax.language import Reader
from runjax.devices import prepare_process


def main(
    name: str, /, symbols: Path, model: str | None = None, games: tuple[str, ...] = PAPER_GAMES
) -> None:
    prepare_process()
    reader = Reader(model) if model else None
    extractor = QAExtractor(reader) if reader else extract_by_rules
    scores, start = {}, time.process_time()
    for game in games:
        if reader:
            reader.model.require_unseen(game)
        scores[game] = score_extractor(game, extractor, symbols)
        print(game, scores[game], flush=True)
    means = {
        measure: np.mean([row[measure] for row in scores.values() if row[measure] is not None])
        for measure in scores[games[0]]
    }
    record(
        f"graph_{name}",
        model=model,
        tuned_on=reader and reader.model.games,
        mean=means | {"overall": np.mean(list(means.values()))},
        games=scores,
        windows_read=reader and reader.windows_read,
        cpu_seconds=round(time.process_time() - start),
    )


if __name__ == "__main__":
    tyro.cli(main)
