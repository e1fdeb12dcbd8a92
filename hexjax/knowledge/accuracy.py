"""How much of a graph is true, by the game's object tree."""

import collections
from collections.abc import Mapping, Sequence
from pathlib import Path

from hexjax.games import Game
from hexjax.games.walkthroughs import play_walkthrough
from hexjax.knowledge.facts import Extractor
from hexjax.knowledge.graph import KnowledgeGraph, title_of
from hexjax.knowledge.questions import ATTRIBUTES, questions_about
from hexjax.knowledge.truth import Item, Truth, read_attribute_names, read_truth, words_of

_SYNONYMS = {"providing light": "lit", "being worn": "worn"}
Counts = collections.Counter[tuple[str, str]]
"""By measure, how many facts were "right", "believed" and "true"."""


def score_extractor(
    game: str | Path, extractor: Extractor, symbols: str | Path | None = None
) -> dict[str, float | None]:
    """Over the lit steps of a walkthrough: the accuracy of "room", and the F1 of "inventory",
    "objects" and "attributes". A measure is None where there was nothing to find.

    A thing is right if the F1 of its words with an object's name is a half or more, one to one.
    The true objects are those in the room that `look` names.

    Args:
        symbols: a folder of symbol tables, which name the attributes.
    """
    counts, graph = Counts(), KnowledgeGraph()
    with Game(game, valid_actions="off") as opened:
        flags, path = read_attribute_names(opened, symbols), list(play_walkthrough(opened))
    for seen, facts in zip(path, extractor(path), strict=True):
        graph = graph.update(facts, seen.command)
        if questions_about(seen.look, seen.inventory).where:
            counts.update(compare(graph, read_truth(opened.info, seen, flags), bool(flags)))
    return {
        measure: 2 * counts[measure, "right"] / (counts[measure, "believed"] + true)
        if (true := counts[measure, "true"])
        else None
        for measure in ("room", "inventory", "objects", "attributes")
    }


def compare(graph: KnowledgeGraph, truth: Truth, with_attributes: bool) -> Counts:
    """One step's counts. An attribute of a thing that is not there counts against the graph."""
    counts, parts = Counts(), graph.subgraphs()

    def count(measure: str, right: int, believed: int, true: int) -> None:
        for outcome, number in (("right", right), ("believed", believed), ("true", true)):
            counts[measure, outcome] += number

    if truth.room:
        count("room", words_of(title_of(graph.room or "")) == words_of(truth.room), 1, 1)
    matched: dict[str, Item] = {}
    for measure, names, items in (
        ("inventory", [triple.object for triple in parts["inventory"]], truth.carried),
        ("objects", [*dict.fromkeys(triple.subject for triple in parts["objects"])], truth.here),
    ):
        matched |= (found := _match(names, items))
        count(measure, len(found), len(names), len(items))
    if with_attributes:
        stated = {(name, _SYNONYMS.get(word, word)) for name, _, word in parts["attributes"]}
        stated = {(name, word) for name, word in stated if word in ATTRIBUTES}
        right = sum(
            word in (matched[name].attributes or ()) for name, word in stated if name in matched
        )
        true = sum(len(item.attributes or ()) for item in truth.here + truth.carried)
        count("attributes", right, len(stated), true)
    return counts


def _match(names: Sequence[str], items: Sequence[Item]) -> Mapping[str, Item]:
    """One to one, the closest first. Names match if the F1 of their words is a half or more."""
    pairs = [
        (_overlap(name, item.name), name, index)
        for name in names
        for index, item in enumerate(items)
    ]
    matched: dict[str, int] = {}
    for overlap, name, index in sorted(pairs, reverse=True):
        if overlap >= 0.5 and name not in matched and index not in matched.values():
            matched[name] = index
    return {name: items[index] for name, index in matched.items()}


def _overlap(name: str, other: str) -> float:
    ours, theirs = set(words_of(name)), set(words_of(other))
    return 2 * len(ours & theirs) / max(len(ours) + len(theirs), 1)
