"""Two-step questions on generated text, with the defaults of `memjax train`.

python experiments/chains.py

Twelve shuffled sentences map six As to Bs, and those Bs to Cs. The question names an A. With six
names of each kind, every answer is in every example, so a single read earns nothing.
"""

import random
import tempfile

import tyro
from recording import record

import memjax
from runjax.devices import prepare_process

# Names of each kind, the two sentences, and the question.
TASKS = {
    "six names": (6, "{} works for {}.", "{} is based in the town of {}.", "Where is {} paid?"),
    "fifty names, one sentence": (50, "{} maps to {}.", "{} maps to {}.", "Where does {} end?"),
    "long and turned round": (
        12,
        "In {1}, which is at the far end of the old yard, lies the {0}.",
        "{1} has the key of {0}.",
        "Who can get the {}?",
    ),
}


def example(rng: random.Random, names: int, first: str, second: str, ask: str) -> memjax.Example:
    a, b, c = ([f"{kind}{n}" for n in rng.sample(range(names), 6)] for kind in "abc")
    facts = [*map(first.format, a, b), *map(second.format, b, c)]
    chunks = rng.sample(facts, len(facts))
    rationale = [chunks.index(facts[0]), chunks.index(facts[6])]
    return memjax.Example(chunks, c[0], ask.format(a[0]), rationale=rationale)


def main(seeds: int = 5, first_seed: int = 10) -> None:
    prepare_process()
    rng, rows = random.Random(first_seed), []
    config = memjax.FitConfig(seeds, first_seed, vectors="random")
    for name, task in TASKS.items():
        train, test = ([example(rng, *task) for _ in range(count)] for count in (8000, 500))
        with tempfile.TemporaryDirectory() as out:
            summary = memjax.fit(train, test, out, config, progress=False).summary
        rows += [{"task": name, "seed": row["seed"]} | row["overall"] for row in summary["seeds"]]
    record("chains", rows=rows)


if __name__ == "__main__":
    tyro.cli(main)
