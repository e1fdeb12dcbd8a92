"""How often the decoy of examples/shortcut.py is the first reason for a cut.

python experiments/shortcut.py [--seeds 0 1 2]
"""

import runpy
from pathlib import Path

import tyro
from recording import record, require_committed_code


def main(seeds: tuple[int, ...] = (0, 1, 2)) -> None:
    require_committed_code()
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "shortcut.py"))
    for seed in seeds:
        evaluation = example["main"](seed=seed)
        steps = [step for episode in evaluation.trajectories() for step in episode["steps"]]
        cuts = [step for step in steps if step["command"].endswith(" with knife")]
        firsts = [reason["triple"] for step in cuts for reason in step["explanation"][:1]]
        named = sum(any(name in example["DECOYS"] for name in triple) for triple in firsts)
        record(f"shortcut_{seed}", share=evaluation.share, cuts=len(cuts), decoy_first=named)


if __name__ == "__main__":
    tyro.cli(main)
