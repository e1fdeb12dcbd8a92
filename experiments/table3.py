"""HEX-RL's table 3. It takes the flags of table2.py, and shares its runs of HEX-RL."""

import tyro
from text_games import script

if __name__ == "__main__":
    tyro.cli(script("table3", {"game+im": ("hex-rl",), "game": ("tdqn", "drrn")}))
