"""A game's commands and texts as ids, and back."""

import collections
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from hexjax.config.training import ENV_DEFAULTS
from hexjax.games.commands import SLOT, fill
from hexjax.games.things import WORD
from hexjax.knowledge.facts import RELATIONS
from hexjax.models import AgentSpec, Nodes
from hexjax.models.subgraphs import LAST_DIRECTION
from runjax import UserError

_TOKEN = re.compile(r"\w+|[^\w\s]")
_NAME_PIECES = 4  # of a node's name that are embedded; a name ends in its noun
Ids = tuple[int, int, int]


class Tokeniser(Protocol):
    """Id 0 is padding."""

    def __len__(self) -> int: ...

    def encode(self, text: str) -> list[int]: ...

    def spans(self, text: str) -> list[tuple[int, int]]:
        """For each id of `encode(text)`, where its word begins and ends in the text."""


class WholeWords:
    """A token for each word or mark of `texts`, in lower case. Id 1 stands for any other."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.tokens = [
            "",
            "?",
            *sorted({t for text in texts for t in _TOKEN.findall(text.lower())}),
        ]
        self._ids = {token: index for index, token in enumerate(self.tokens) if index > 1}

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(token.lower(), 1) for token in _TOKEN.findall(text)]

    def spans(self, text: str) -> list[tuple[int, int]]:
        return [token.span() for token in _TOKEN.finditer(text)]


class Vocabulary:
    """An action is three ids: a template and two words, with 0 in a slot that the template lacks.

    Args:
        templates: commands with up to two "OBJ" slots.
        words: what may fill a slot, such as "lamp" or "red apple". Word 0 stands for an empty
            slot, so it should be nothing that a command needs.
        tokeniser: for texts and for the names of nodes.
        relations: an edge holds the place of its relation here, counted from 1. Add any of your
            own after ours, which the networks know by their places.
        words_per_node: how many words a node can have. It has its whole name, if that is a word,
            and otherwise the words in its name.
        cut: how the game's parser shortens a word.
    """

    def __init__(
        self,
        templates: Sequence[str],
        words: Sequence[str],
        tokeniser: Tokeniser,
        relations: Sequence[str] = RELATIONS,
        words_per_node: int = 1,
        cut: Callable[[str], str] = str,
    ) -> None:
        if tuple(relations[:LAST_DIRECTION]) != RELATIONS[:LAST_DIRECTION]:
            raise UserError("relations must begin with hexjax.knowledge.facts.RELATIONS")
        self.templates, self.words, self.tokeniser = tuple(templates), tuple(words), tokeniser
        self.listed = {"templates": [*templates], "words": [*words], "relations": [*relations]}
        """What a run stores of it, beside the tokeniser."""
        self.relations = {name: index for index, name in enumerate(relations, start=1)}
        self.spec = AgentSpec(
            slots=tuple(template.count(SLOT) for template in templates),
            num_words=len(words),
            num_pieces=len(tokeniser),
            num_relations=len(relations) + 1,
            rounds=ENV_DEFAULTS["rounds"],
        )
        self.relations.setdefault("on", self.relations["in"])  # both say what holds a thing
        self.cut, self._words_per_node = cut, words_per_node
        self._word_ids = {word.lower(): index for index, word in enumerate(words)}
        self._patterns = collections.defaultdict(list)  # by the template's first word
        for index, template in enumerate(map(self._parsed, templates)):
            pattern = re.compile("(.+)".join(map(re.escape, template.split(SLOT))))
            self._patterns[template.partition(" ")[0]].append((index, pattern))

    def encode(self, command: str) -> np.ndarray:
        """The action [3] that plays a command."""
        if not (readings := self.readings(command)):
            raise UserError(f"no template and words of this game spell {command!r}")
        return np.array(readings[0], np.int32)

    def decode(self, action: Any, whole_words: Mapping[str, str] | None = None) -> str:
        """The command that an `action` [3] plays, or "" for a row of padding."""
        ids, spec = np.asarray(action).tolist(), self.spec
        if ids == [-1] * 3:
            return ""
        sizes = len(spec.slots), spec.num_words, spec.num_words
        pairs = zip(ids, sizes, strict=True)
        if np.shape(action) != (3,) or not all(type(i) is int and 0 <= i < n for i, n in pairs):
            raise UserError(f"an action is three whole numbers below {sizes}, got {ids!r:.80}")
        words = [self.words[index] for index in ids[1:]]
        return fill(self.templates[ids[0]], [(whole_words or {}).get(w, w) for w in words])

    def readings(self, command: str) -> list[Ids]:
        """All the actions that spell a command, word for word."""
        parsed = self._parsed(command.lower())
        patterns = self._patterns.get(parsed.partition(" ")[0], []) + self._patterns[SLOT]
        matches = ((index, pattern.fullmatch(parsed)) for index, pattern in patterns)
        found = (self.ids(index, match.groups()) for index, match in matches if match)
        return [ids for ids in found if ids]

    def ids(self, template: int, words: Sequence[str]) -> Ids | None:
        """None if one of the `words` is unknown."""
        first, second = (*(self._word_ids.get(self._parsed(word)) for word in words), 0, 0)[:2]
        return None if first is None or second is None else (template, first, second)

    def nodes(self, names: Sequence[str]) -> Nodes:
        """The rows [N, ...] for nodes with these names, as NumPy arrays. "" is padding."""
        pieces: Any = np.zeros((len(names), _NAME_PIECES), np.int32)
        words: Any = np.full((len(names), self._words_per_node), -1, np.int32)
        for at, name in enumerate(names):
            own = self.tokeniser.encode(name)[-_NAME_PIECES:]
            pieces[at, : len(own)] = own
            own = self._words_of(name)[-self._words_per_node :]
            words[at, : len(own)] = own
        return Nodes(pieces, words)

    def _words_of(self, name: str) -> list[int]:
        known, whole = self._word_ids, self._parsed(name)
        parts = [whole] if whole in known else map(self.cut, WORD.findall(name))
        return [known[part] for part in parts if part in known and part]

    def _parsed(self, text: str) -> str:
        return " ".join(word if word == SLOT else self.cut(word.lower()) for word in text.split())
