"""How long `hexjax explain` takes, from a cold start, as the number of episodes grows.

python experiments/explain_speed.py runs/text_games_small/zork1_hex-rl_game+im_1
"""

from pathlib import Path

import tyro
from recording import record, time_command

import hexjax
from runjax.devices import prepare_process


def main(run: Path, /, counts: tuple[int, ...] = (100, 300)) -> None:
    prepare_process()
    trained = hexjax.load(run)
    evaluation = hexjax.evaluate(trained, hexjax.EvaluateConfig(max(counts)), progress=True)
    lengths = [len(episode["steps"]) for episode in evaluation.trajectories()]
    rows = {
        count: {"steps": sum(lengths[:count])}
        | time_command("hexjax", "explain", str(run), f"--episodes={count}", "--repair-budget=0")
        for count in counts
    }
    record("explain_speed", game=trained.story.stem, trained_steps=trained.env_steps, episodes=rows)


if __name__ == "__main__":
    tyro.cli(main)
