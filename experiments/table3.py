"""HEX-RL's table 3. It takes the flags of table2.py, and shares its runs of HEX-RL."""

from text_games import run

if __name__ == "__main__":
    run("table3", {"game+im": ("hex-rl",), "game": ("tdqn", "drrn")})
