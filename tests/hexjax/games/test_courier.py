"""The bundled game with known answers, against its own file of them."""

import itertools
import tomllib

import pytest

import hexjax
from hexjax.games import find_game

TRUTH = tomllib.loads(find_game("courier").with_suffix(".truth.toml").read_text())
CHOICES = list(TRUTH["choices"].values())


@pytest.fixture(scope="module")
def game():
    with hexjax.Game("courier", valid_actions="off") as opened:
        yield opened


def play(game, seed, wrong_at=None):
    """Chooses by the graph alone. Gives the choices, the last observation and the last graph."""
    turns, chosen = [], []

    def commands():
        yield from ("take letter", "north")
        for choice in CHOICES:
            graph, facts = turns[-1].graph, choice["facts"]
            assert graph.room == choice["room"]
            (right,) = (name for name, fact in facts.items() if tuple(fact) in graph.triples())
            (wrong,) = facts.keys() - {right}
            chosen.append(wrong if choice is wrong_at else right)
            yield chosen[-1]

    for turn in hexjax.play(game, commands(), seed=seed):
        turns.append(turn)
    return chosen, turns[-1].observation, turns[-2].graph


def test_the_graph_holds_what_decides_and_no_decoy_tells_it(game):
    paths, pairs = set(), set()
    for seed in range(64):
        chosen, last, graph = play(game, seed)
        assert (last.score, last.ending) == (40, "victory")
        paths.add(tuple(chosen))
        names = {name for triple in graph.triples() for name in triple}
        if ("attic window", "is", "open") not in graph.triples():
            names.remove("attic window")
        pairs |= {(c, decoy, decoy in names) for c in chosen for decoy in TRUTH["decoys"]}
    assert paths == set(itertools.product(*(choice["facts"] for choice in CHOICES)))
    assert len(pairs) == 8 * len(TRUTH["decoys"]) * 2


@pytest.mark.parametrize("choice", CHOICES, ids=list(TRUTH["choices"]))
def test_a_wrong_choice_costs_its_points_and_the_victory(game, choice):
    for seed in range(4):
        _, last, _ = play(game, seed, wrong_at=choice)
        assert (last.score, last.ending) == (30, "defeat")
