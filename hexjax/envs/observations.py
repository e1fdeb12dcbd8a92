"""Observations and graphs as arrays of fixed shape, and commands back as text."""

import collections
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jraph
import numpy as np

from hexjax.config.training import ModelConfig
from hexjax.envs.environments import Episode
from hexjax.games import Action, Game, GameInfo, Observation
from hexjax.games.commands import SLOT, fill
from hexjax.games.things import WORD
from hexjax.knowledge import KnowledgeGraph, Triple
from hexjax.knowledge.facts import RELATIONS
from hexjax.knowledge.graph import title_of
from hexjax.language import Subwords
from hexjax.models import AgentSpec, Inputs, Needs, Nodes
from hexjax.models.structures import NUM_SUBGRAPHS, NUM_TEXTS

_RELATION_IDS = {name: index for index, name in enumerate(RELATIONS, start=1)}
_RELATION_IDS["on"] = _RELATION_IDS["in"]  # both say what holds a thing
_NAME_LENGTH = 4  # pieces of a node's name that are embedded; a name ends in its noun
_NAME_WORDS = 8


class EncodedGraph(NamedTuple):
    arrays: jraph.GraphsTuple
    edges: list[Triple]
    """The triple at each real edge."""
    overflowed: bool


def texts_of(observation: Observation) -> tuple[str, str, str, str]:
    return observation.look, observation.inventory, observation.text, observation.command or ""


def train_subwords(game: Game, config: ModelConfig) -> Subwords:
    return Subwords.train([*game.story.prose(), *game.info.dictionary], config.max_pieces)


class Encoder:
    """Between a game's text and an agent's arrays."""

    def __init__(
        self, info: GameInfo, subwords: Subwords, config: ModelConfig, needs: Needs | None = None
    ) -> None:
        self.info, self.subwords, self._config = info, subwords, config
        self.needs = needs or Needs()
        dropout = 0.0 if config.grounded and config.distant_facts else 0.2
        self.spec = AgentSpec(
            slots=tuple(template.count(SLOT) for template in info.templates),
            num_words=len(info.dictionary),
            num_pieces=len(subwords),
            num_relations=len(RELATIONS),
            text_encoder=config.text_encoder,
            embedding_size=config.embedding_size,
            hidden_size=config.hidden_size,
            node_size=config.node_size,
            graph_size=config.graph_size,
            heads=config.heads,
            graph_dropout=dropout if config.graph_dropout is None else config.graph_dropout,
            mask_dropout=config.mask_dropout,
            grounded=config.grounded,
            distant_facts=config.distant_facts,
            roles=config.roles,
        )
        self.overflows = collections.Counter[str]()
        """How many encoded steps lost `tokens`, `triples`, `subgraph_triples` or `actions`."""
        self._word_ids = {word: index for index, word in enumerate(info.dictionary)}
        self._templates = list(map(self._cut, info.templates))
        self._tokens = functools.lru_cache(20_000)(self._tokenise)
        self._node = functools.lru_cache(20_000)(self._encode_node)
        self.ids = functools.lru_cache(20_000)(self._ids)
        self.graphs = functools.lru_cache(2048)(self._encode_graphs)
        self._no_graph = self._pad([()], 1, 1)

    def encode(
        self,
        observation: Observation,
        graph: KnowledgeGraph,
        valid_actions: Sequence[Action] = (),
        repeats: int = 0,
    ) -> Inputs:
        """One step of one environment, as NumPy arrays. Only some agents read the last two."""
        texts, is_first = texts_of(observation), observation.command is None
        return self._inputs(texts, observation.score, graph, is_first, valid_actions, repeats)

    def encode_all(self, game: Game, episodes: Sequence[Episode]) -> list[Inputs]:
        """As `encode`. It asks the game for the valid actions, if the agent needs them."""
        seen = [episode.observation for episode in episodes]
        valid = game.valid_actions_all(seen) if self.needs.valid_actions else [[]] * len(seen)
        return list(map(self.encode, seen, [episode.graph for episode in episodes], valid))

    def has_stopped(self, episode: Episode) -> bool:
        """Whether to end the episode early. Only the explorer's encoder ever says so."""
        return False

    def blank(self) -> Inputs:
        """Inputs that hold nothing, for their shapes."""
        return self._inputs(("",) * NUM_TEXTS, 0, KnowledgeGraph(), True, (), 0)

    def _inputs(
        self,
        strings: Sequence[str],
        score: int,
        graph: KnowledgeGraph,
        is_first: bool,
        valid: Sequence[Action],
        repeats: int,
    ) -> Inputs:
        texts = [self._tokens(text) for text in strings]
        lengths = share_out([len(text) for text in texts], self._config.max_tokens)
        kept = [text[len(text) - length :] for text, length in zip(texts, lengths, strict=True)]
        tokens = np.zeros(self._config.max_tokens, np.int32)
        np.concatenate(kept, out=tokens[: sum(lengths)])
        whole, parts = self.graphs(graph)
        self.overflows["tokens"] += sum(lengths) < sum(map(len, texts))
        self.overflows["triples"] += whole.overflowed
        self.overflows["subgraph_triples"] += parts.overflowed
        numbers: Any = [np.array(value, np.int32) for value in (tokens, lengths, score, is_first)]
        listed: Any = self._listed(valid) if self.needs.valid_actions else None
        met: Any = np.array(repeats, np.int32) if self.needs.learning == "imitation" else None
        return Inputs(
            numbers[0], numbers[1], numbers[2], whole.arrays, parts.arrays, numbers[3], listed, met
        )

    def _listed(self, valid: Sequence[Action]) -> np.ndarray:
        """[M, 3]. Where nothing is valid, it offers one command, so that a turn can pass."""
        table = self.table(valid, self._config.max_actions)
        if table[0, 0] < 0:
            table[0] = np.argmin(self.spec.slots), 0, 0
        return table

    def table(self, actions: Sequence[Action], rows: int) -> np.ndarray:
        """[rows, 3] the ids of the actions that have any, then -1."""
        commands = list(dict.fromkeys(filter(None, map(self.ids, actions))))
        self.overflows["actions"] += len(commands) > rows
        return _padded(commands[:rows], (-1, -1, -1), rows)

    def edges(self, graph: KnowledgeGraph) -> list[Triple | None]:
        """[E' + E] the triple at each edge of the whole graph and then the sub-graphs."""
        return [
            edge
            for part in self.graphs(graph)
            for edge in part.edges + [None] * (len(part.arrays.edges) - len(part.edges))
        ]

    def command(self, ids: Sequence[int], observation: Observation) -> str:
        """The text of a template id and two word ids, with cut words spelled out if in sight."""
        length = self.info.word_length
        names = " ".join(thing.name for thing in observation.things)
        return self.spell(ids, {word[:length]: word for word in WORD.findall(names)})

    def spell(self, ids: Sequence[int], whole_words: Mapping[str, str]) -> str:
        words = (self.info.dictionary[index] for index in ids[1:])
        return fill(self.info.templates[ids[0]], [whole_words.get(word, word) for word in words])

    def _ids(self, action: Action) -> tuple[int, int, int] | None:
        """The ids of a valid action, or None if a slot needs other than one dictionary word."""
        words = self._dictionary_ids(word for word in action.words if " " not in word)
        first, second = (*words, 0, 0)[:2]
        return (action.template, first, second) if len(words) == len(action.words) else None

    def readings(self, command: str) -> list[tuple[int, int, int]]:
        """All the ids that spell a command, word for word."""
        words, found = self._cut(command), []
        for index, template in enumerate(self._templates):
            if len(template) == len(words):
                pairs = list(zip(template, words, strict=True))
                fillers = tuple(word for part, word in pairs if part == SLOT)
                if all(part in (SLOT, word) for part, word in pairs):
                    found.append(self.ids(Action(command, index, fillers)))
        return [ids for ids in found if ids]

    def _cut(self, command: str) -> list[str]:
        return [word[: self.info.word_length] for word in command.split()]

    def _dictionary_ids(self, words: Iterable[str]) -> list[int]:
        cut = (word[: self.info.word_length] for word in words)
        return [self._word_ids[word] for word in cut if word in self._word_ids]

    def _tokenise(self, text: str) -> np.ndarray:
        return np.array(self.subwords.encode(text), np.int32)

    def _encode_node(self, node: str) -> np.ndarray:
        name, row = title_of(node), np.zeros(_NAME_LENGTH + _NAME_WORDS, np.int32)
        pieces = self.subwords.encode(name)[-_NAME_LENGTH:]
        words = self._dictionary_ids(WORD.findall(name))[-_NAME_WORDS:]
        row[: len(pieces)] = pieces
        row[_NAME_LENGTH:] = words + [-1] * (_NAME_WORDS - len(words))
        return row

    def _encode_graphs(self, graph: KnowledgeGraph) -> tuple[EncodedGraph, EncodedGraph]:
        size = self._config.max_triples
        whole = (
            self._pad([graph.edges], size, size * 3 // 4) if self.needs.graph else self._no_graph
        )
        parts: Any = ([()] * NUM_SUBGRAPHS, 1, 1)
        if self.needs.subgraphs == "relations":
            parts = graph.subgraph_edges(), size // 2, size // 2
        elif self.needs.subgraphs == "places":
            parts = graph.place_edges(), size * 3 // 4, size * 3 // 4
        elif self.needs.subgraphs == "history":
            parts = graph.history_edges(), size * 3 // 2, size
        return whole, self._pad(*parts)

    def _pad(
        self, graphs: Sequence[Sequence[Triple]], max_edges: int, max_nodes: int
    ) -> EncodedGraph:
        """Batches graphs and pads them as `jraph.pad_with_graphs` does, leaving out old triples."""
        for room in range(max_edges, -1, -1):
            lengths = share_out([len(graph) for graph in graphs], room)
            kept = [graph[len(graph) - n :] for graph, n in zip(graphs, lengths, strict=True)]
            names = [dict.fromkeys(n for edge in graph for n in edge[::2]) for graph in kept]
            if sum(map(len, names)) < max_nodes:  # the padding needs a node
                break
        nodes: list[np.ndarray] = []
        links = []
        for graph, graph_names in zip(kept, names, strict=True):
            places = {name: place for place, name in enumerate(graph_names, start=len(nodes))}
            nodes += map(self._node, graph_names)
            links += [(places[s], _RELATION_IDS[relation], places[o]) for s, relation, o in graph]
        spare_nodes, spare_edges = max_nodes - len(nodes), max_edges - len(links)
        senders, relations, receivers = _padded(links, (len(nodes), 0, len(nodes)), max_edges).T
        table: Any = _padded(nodes, self._node(""), max_nodes)
        arrays = jraph.GraphsTuple(
            nodes=Nodes(table[:, :_NAME_LENGTH], table[:, _NAME_LENGTH:]),
            edges=relations,
            senders=senders,
            receivers=receivers,
            globals=None,
            n_node=np.array([*map(len, names), spare_nodes], np.int32),
            n_edge=np.array([*lengths, spare_edges], np.int32),
        )
        for array in jax.tree.leaves(arrays):
            array.flags.writeable = False  # they are cached, and jraph.unbatch_np works in place
        edges = [edge for graph in kept for edge in graph]
        return EncodedGraph(arrays, edges, len(edges) < sum(map(len, graphs)))


def _padded(rows: Sequence[Any], padding: Any, count: int) -> np.ndarray:
    """[count, width] the `rows`, and then rows of `padding`."""
    table = np.empty((count, len(padding)), np.int32)
    table[: len(rows)], table[len(rows) :] = rows or padding, padding
    return table


def share_out(lengths: list[int], room: int) -> list[int]:
    """Cuts the longest of `lengths` until they sum to at most `room`."""
    shares = list(lengths)
    if sum(shares) <= room:
        return shares
    for done, index in enumerate(sorted(range(len(lengths)), key=lengths.__getitem__)):
        shares[index] = min(lengths[index], room // (len(lengths) - done))
        room -= shares[index]
    return shares
