"""Tables 2 and 3 of *Inherently Explainable Reinforcement Learning in Natural Language*."""

from hexjax.games.catalogue import PAPER_GAMES

_EPS = {
    ("lstm-a2c", "game"): (27, 8.2, 141, 10, 50.4, 5, 14.4, 1, 8),
    ("kg-a2c", "game"): (34, 14.3, 207.9, 10, 50.7, 5, 17.8, 1, 7.6),
    ("sha-kg", "game"): (33.6, 10, 246.1, 9.8, 48.2, 5, 17.6, 1, 7.9),
    ("qbert", "game"): (35, 18, 274, 10, 50, 5, 18, 1, 8),
    ("hex-rl", "game"): (29.8, 15.94, 276.65, 9.95, 34.61, 5, 14, 1, 8),
    ("hex-rl", "game+im"): (30.2, 13.8, 276.93, 10, 44.7, 5.08, 17.6, 1, 7.58),
    ("tdqn", "game"): (9.9, 6.3, 169, 4.8, 17.4, 4.9, 6, 1, 7.9),
    ("drrn", "game"): (24.6, 17, 197.8, 10, 27.2, 21.6, 13.8, 1, 7.4),
}
_MAX = {
    ("lstm-a2c", "game"): (31.2, 10, 188, 10, 55, 5, 18, 1, 8),
    ("kg-a2c", "game"): (35, 19, 214, 10, 56, 5, 19, 1, 8),
    ("sha-kg", "game"): (34.5, 15.8, 308, 10, 51.3, 25, 17.8, 1, 6.9),
    ("qbert", "game"): (35, 18, 310, 10, 56, 5, 19, 1, 8),
    ("hex-rl", "game"): (40, 19, 330, 10, 55, 5, 18, 1, 8),
    ("hex-rl", "game+im"): (40, 21, 330, 10, 60, 9, 18, 1, 8),
}
DEPARTURES = {  # under either protocol; docs/papers.md has them all
    "hex-rl": "hexmem's loss weights, vocabulary and attention, not the released code's",
    "lstm-a2c": "GRUs, and hexmem's loss weights",
    "kg-a2c": "hexmem's rules in place of OpenIE, and its loss weights",
    "sha-kg": "hexmem's rules in place of OpenIE, and its loss weights and attention",
    "qbert": "no structured exploration, and hexmem's loss weights",
    "drrn": "one GRU for all texts, and commands read as a template and words",
    "tdqn": "one GRU for all texts, and eight environments",
}


def published(game: str, agent: str, reward: str) -> tuple[float | None, float | None]:
    """The paper's "Eps." and "Max", where it has them."""
    eps, most = (
        dict(zip(PAPER_GAMES, table.get((agent, reward), ()), strict=False)).get(game)
        for table in (_EPS, _MAX)
    )
    return eps, most
