"""Tables whose labels rest on known sentences: which explanations are verified, and rightly?

python experiments/verdicts.py

Each table is trained with the defaults of `memjax train` and random word vectors. A verified
explanation is wrong unless it names just a least set of sentences that decides the label.
"""

import itertools
import random
import tempfile

import numpy as np
import tyro
from recording import record

import memjax
from runjax.devices import prepare_process

WHO = ["The cook", "A sailor", "My aunt", "Our guide", "The baker", "A child"]
DID = ["found", "painted", "sold", "dropped", "washed", "carried"]
WHAT = ["a basket", "the ladder", "some rope", "an old chair", "the kettle", "a map"]
FILLERS = [" ".join(words) + "." for words in itertools.product(WHO, DID, WHAT)]
FACTS = ["The alarm rang.", "Smoke filled the hall.", "A window was broken."]
# The label of a text, and the sets of facts that each decide it. Any other text is "no".
TABLES = {
    "none": {},
    "one of two": {(0,): "yes", (1,): "no"},
    "one": {(0,): "yes"},
    "two, AND": {(0, 1): "yes"},
    "two, OR": {(0,): "yes", (1,): "yes"},
    "three, AND": {(0, 1, 2): "yes"},
}


def text_with(facts: tuple[int, ...], rng: random.Random) -> list[str]:
    chunks = rng.sample(FILLERS, rng.randint(4, 8)) + [FACTS[fact] for fact in facts]
    return rng.sample(chunks, len(chunks))


def example(rules: dict, rng: random.Random) -> memjax.Example:
    """Half are "yes". The facts are drawn evenly from all that give the label."""
    label, known = rng.choice(["yes", "no"]), sorted({fact for each in rules for fact in each})
    options = []
    for count in range(len(known) + 1):
        for facts in itertools.combinations(known, count):
            said = {says for cause, says in rules.items() if set(cause) <= set(facts)}
            if (said or {"no"} - set(rules.values())) == {label}:
                options.append(facts)
    return memjax.Example(text_with(rng.choice(options or [()]), rng), label)


def scores(model: memjax.Classifier, rules: dict, tests: list, blanks: list, seed: int) -> dict:
    causes = [{FACTS[fact] for fact in cause} for cause in rules]
    found = model.explain(tests + blanks, seed=seed)
    verified = np.array([each.verified for each in found])
    named = [{each.example.chunks[at] for at in each.verdict.chain} for each in found]
    has_evidence = np.array([any(c <= set(each.example.chunks) for c in causes) for each in found])
    return {
        "accuracy": np.mean(
            [each.prediction == each.example.label for each in found[: len(tests)]]
        ),
        "verified and wrong": np.mean(verified & [each not in causes for each in named]),
        "verified, no evidence": verified[~has_evidence].mean(),
        "verified, with evidence": verified[has_evidence].mean() if rules else None,
    }


def main(seeds: int = 3, first_seed: int = 10) -> None:
    prepare_process()
    rng, rows = random.Random(first_seed), []
    config = memjax.FitConfig(seeds, first_seed, vectors="random")
    for name, rules in TABLES.items():
        train, tests = ([example(rules, rng) for _ in range(count)] for count in (1000, 300))
        blanks = [memjax.Example(text_with((), rng)) for _ in range(100)]
        with tempfile.TemporaryDirectory() as out:
            model = memjax.fit(train, tests, out, config, progress=False)
        for seed in model.params:
            rows.append({"table": name, "seed": seed} | scores(model, rules, tests, blanks, seed))
    record("verdicts", rows=rows)


if __name__ == "__main__":
    tyro.cli(main)
