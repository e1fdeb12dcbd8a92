"""HEX-RL's table 2, and the learning curves of its figures 6 and 7.

python experiments/table2.py --protocol small --dry-run
python experiments/table2.py --protocol paper --launcher slurm --partition gpu --gpus 1 --cpus 8
"""

from text_games import run

AGENTS = {"game+im": ("hex-rl",), "game": ("hex-rl", "lstm-a2c", "kg-a2c", "sha-kg", "qbert")}

if __name__ == "__main__":
    run("table2", AGENTS)
