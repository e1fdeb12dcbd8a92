"""Table 2 and figure 6 of La Rosa et al. (2020): does one premise reproduce the prediction?

python experiments/cloze_table2.py --train VALIDATION.csv --test TEST.csv
"""

import tyro
from recording import RESULTS, record_table
from story_cloze import RUNS, Files

import memjax
from memjax.report.figures import draw_tracking
from runjax import runs

PAPER = {
    "random": {"train": 57.5, "dev": 60.0, "test": 55.6},
    "votes_best": {"train": 66.0, "dev": 73.3, "test": 63.8},
    "votes_worst": {"train": 51.3, "dev": 53.3, "test": 53.6},
}


def rows_of(model: memjax.Classifier, stories: list[memjax.Example], tested: dict) -> dict:
    """The columns train, dev and test count the stories whose premises disagree."""
    seed, table = tested["seed"], {"coverage": {}}
    for split, part in model.split(stories, seed=seed).items():
        examination = model.examine(part, seed=seed)
        for pick, relevance in examination.picks().items():
            score = examination.reproduced(relevance)["alone_disagreeing"]
            table.setdefault(pick, {})[split] = score
        table["coverage"][split] = examination.disagrees.mean()
    table["coverage"]["test"] = tested["coverage"]
    for pick, scores in tested["picks"].items():
        table[pick] |= {"test": scores["alone_disagreeing"], "test, all": scores["alone"]}
        table[pick] |= {"removed": scores["removed_disagreeing"], "removed, all": scores["removed"]}
    for explainer in ("weights", "votes"):
        best, worst = (table[f"{explainer}_{pick}"]["test"] for pick in ("best", "worst"))
        table[f"{explainer}_best - worst"] = {"test": best - worst}
    return table


if __name__ == "__main__":
    files = tyro.cli(Files)
    model, stories = files.fit(), memjax.read_cloze(files.train)
    seeds = [rows_of(model, stories, tested) for tested in model.summary["seeds"]]
    record_table("cloze_table2", seeds, PAPER, read_peak=model.summary["mean"]["read_peak"])
    metrics = runs.reading(RUNS / "cloze", "memjax train").metrics()
    draw_tracking(metrics).savefig(RESULTS / "cloze_figure6.png", dpi=90)
