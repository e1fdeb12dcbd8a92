"""Playing commands in any game, with the graph after each."""

import dataclasses
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

from hexjax.games import Action, Observation
from hexjax.games.playable import Playable
from hexjax.games.records import Ending
from hexjax.knowledge.facts import Extractor
from hexjax.knowledge.graph import KnowledgeGraph
from hexjax.knowledge.rules import extract_by_rules
from runjax import UserError, notebook

_PRESS_ENTER = re.compile(
    r"(?:press|hit)\W+(?:\w+\W+)?(?:enter|return|key)\b.{0,40}\Z", re.I | re.S
)


@dataclasses.dataclass(frozen=True)
class Turn:
    """What the player sees after a command, may do next, and knows by now."""

    observation: Observation
    valid_actions: list[Action]
    graph: KnowledgeGraph

    @classmethod
    def of(
        cls,
        triples: Iterable[tuple[str, str, str]],
        text: str = "",
        *,
        look: str = "",
        inventory: str = "",
        command: str | None = None,
        score: int = 0,
        ending: Ending | None = None,
        valid_actions: Iterable[Action] = (),
        state: object = None,
    ) -> Self:
        """The turn of a game that keeps its own facts. `state` is whatever it plays on from."""
        graph = KnowledgeGraph.of(triples)
        world = zlib.crc32(repr((sorted(graph.edges), score, ending)).encode())
        shown = command, text, look, inventory, (), score, ending, world
        seen = Observation(*shown, state, triples=graph.edges)
        return cls(seen, list(valid_actions), graph)

    def to_json(self) -> dict[str, Any]:
        """The line that `hexjax play --json` prints."""
        seen = self.observation
        return {
            "command": seen.command,
            "text": seen.text,
            "score": seen.score,
            "done": seen.done,
            "valid_actions": [action.command for action in self.valid_actions],
            "triples": self.graph.triples(),
            **({"error": seen.error} if seen.error else {}),
            **({"awaits": seen.awaits} if seen.awaits != "command" else {}),
        }

    def _repr_html_(self) -> str:
        record = self.to_json() | {"triples": list(map(" ".join, self.graph.triples()))}
        return notebook.table(["Turn", ""], list(record.items()))


def first_turns(
    openings: Sequence[Observation], extractor: Extractor = extract_by_rules
) -> list[Turn]:
    """The turns that episodes begin with, as yet without valid actions."""
    return _read([KnowledgeGraph()] * len(openings), openings, extractor)


def next_turns(
    game: Playable,
    turns: Sequence[Turn],
    commands: Sequence[str],
    extractor: Extractor = extract_by_rules,
) -> list[Turn]:
    """Plays a command after each turn, and updates its graph. It finds no valid actions."""
    observations = game.step_all([turn.observation for turn in turns], commands)
    return _read([turn.graph for turn in turns], observations, extractor)


def with_valid_actions(game: Playable, turns: Sequence[Turn]) -> list[Turn]:
    """A step of its own, since in a story it costs far more than the command."""
    found = game.valid_actions_all([turn.observation for turn in turns])
    return [
        Turn(turn.observation, actions, turn.graph)
        for turn, actions in zip(turns, found, strict=True)
    ]


def _read(
    graphs: Sequence[KnowledgeGraph], observations: Sequence[Observation], extractor: Extractor
) -> list[Turn]:
    return [
        Turn(seen, [], graph if seen.error else graph.update(facts, seen.command))
        for graph, seen, facts in zip(graphs, observations, extractor(observations), strict=True)
    ]


def play(
    game: Playable,
    commands: Iterable[str],
    *,
    seed: int | None = None,
    extractor: Extractor = extract_by_rules,
    skip_blanks: bool = False,
) -> Iterator[Turn]:
    """Yields the opening, then a turn for each command. It asks for a command only when due.

    An empty command presses Enter. With `skip_blanks`, it does so only where the game waits for
    that, and has no turn elsewhere.
    """
    if isinstance(commands, str):
        raise UserError(f"give a list of commands, such as [{commands!r}]")
    turns = first_turns([game.start(seed)], extractor)
    yield from with_valid_actions(game, turns)
    for command in commands:
        if command.strip() or not skip_blanks or waits_for_enter(turns[0].observation):
            turns = next_turns(game, turns, [command], extractor)
            yield from with_valid_actions(game, turns)


def waits_for_enter(seen: Observation) -> bool:
    is_asked = seen.awaits == "answer" and bool(_PRESS_ENTER.search(seen.text))
    return not seen.done and (seen.awaits == "key" or is_asked)
