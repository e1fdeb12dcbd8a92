"""Memory tracking beside LIME, leaving one premise out, and gradient times input.

python experiments/cloze_explainers.py --train VALIDATION.csv --test TEST.csv

Each seed explains its first test stories whose premises disagree, since on the others every
explainer scores alike. LIME's words, as in the paper's figure 4, go to runs/cloze/lime.html.
"""

import time
from collections.abc import Callable
from typing import Annotated

import numpy as np
import tyro
from recording import record_table
from story_cloze import RUNS, Files

import memjax
from memjax.tracking.ranking import among_top, hits

EXPLAINERS = ("weights", "votes", "leave-one-out", "gradient")


def timed(explain: Callable, stories: list, *options: object, seed: int) -> tuple[list, float]:
    """The explanations, and CPU milliseconds for each story."""
    start = time.process_time()
    explanations = explain(stories, *options, seed=seed)
    return explanations, 1000 * (time.process_time() - start) / len(stories)


def main(
    files: Annotated[Files, tyro.conf.arg(name="")], stories: int = 10, lime_samples: int = 1000
) -> None:
    model, tests = files.fit(), memjax.read_cloze(files.test)
    seeds, lime_times = [], []
    for seed in model.params:
        first = tests[: 30 * stories]
        chosen = [first[at] for at in np.flatnonzero(model.examine(first, seed=seed).disagrees)]
        chosen = chosen[:stories]
        examination = model.examine(chosen, seed=seed)
        by_lime, milliseconds = timed(model.explain_with_lime, chosen, lime_samples, seed=seed)
        relevances = {name: examination.relevance(name) for name in EXPLAINERS}
        relevances["lime"] = np.stack([each.relevance for each in by_lime])
        relevances |= {name: examination.picks()[name] for name in ("last", "longest", "random")}
        rows = {}
        for name, relevance in relevances.items():
            scores = examination.faithfulness(relevance)
            rows[name] = {"alone": scores["alone"], "removed": scores["removed"]}
            for other in ("weights", "lime", "leave-one-out"):
                has_chunk = examination.has_chunk
                agreement = hits(relevance, has_chunk, among_top(relevances[other], has_chunk))
                rows[name][f"agrees with {other}"] = agreement.mean()
        seeds.append(rows)
        lime_times.append(milliseconds)
    memjax.write_explanations(RUNS / "cloze" / "lime.html", by_lime)

    times = {"lime": float(np.median(lime_times))}
    for name in EXPLAINERS:
        model.explain(tests, name)  # compiles
        times[name] = timed(model.explain, tests, name, seed=seed)[1]
    record_table(
        "cloze_explainers",
        seeds,
        {},
        stories_per_seed=stories,
        lime_samples=lime_samples,
        cpu_ms_per_story=times,
    )


if __name__ == "__main__":
    tyro.cli(main)
