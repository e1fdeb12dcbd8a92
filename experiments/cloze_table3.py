"""Table 3 of La Rosa et al. (2020): the best and worst premise by the number of cells tracked.

python experiments/cloze_table3.py --train VALIDATION.csv --test TEST.csv
"""

import tyro
from recording import record_table
from story_cloze import Files

import memjax

TOPS = (1, 5, 10, 25, "median")
PAPER = {
    "dev best": dict(zip(map(str, TOPS), (75.6, 75.6, 73.3, 71.1, 40.0), strict=True)),
    "dev worst": dict(zip(map(str, TOPS), (60.0, 60.0, 53.3, 40.0, 48.9), strict=True)),
}


def rows_of(examination: memjax.Examination, split: str) -> dict:
    relevances = {str(top): examination.relevance("votes", top) for top in TOPS}
    relevances["weights"] = examination.relevance("weights")
    return {
        f"{split} {pick}": {
            name: examination.reproduced(sign * relevance)["alone_disagreeing"]
            for name, relevance in relevances.items()
        }
        for pick, sign in (("best", 1), ("worst", -1))
    }


if __name__ == "__main__":
    files = tyro.cli(Files)
    model, (stories, tests) = files.fit(), map(memjax.read_cloze, (files.train, files.test))
    seeds = [
        rows_of(model.examine(model.split(stories, seed=seed)["dev"], seed=seed, tops=TOPS), "dev")
        | rows_of(model.examine(tests, seed=seed, tops=TOPS), "test")
        for seed in model.params
    ]
    record_table("cloze_table3", seeds, PAPER)
