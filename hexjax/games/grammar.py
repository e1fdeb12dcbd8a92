"""Templates from a story's own grammar, which its compiler left at the start of static memory.

The table has an address for each verb, and there a count of lines and the lines. Their layouts are
those of Infocom's compiler (fixed or variable) and of Inform's (grammar versions 1 and 2).
"""

import collections
import itertools
from collections.abc import Callable, Container, Iterator, Mapping

from hexjax.games.commands import DIRECTIONS, SLOT
from hexjax.games.story import Entry, Story
from hexjax.games.things import WORD

# For a story whose grammar cannot be read, where its dictionary has the words.
_USUAL = """enter, exit, take all, take OBJ, drop OBJ, examine OBJ, open OBJ, close OBJ, push OBJ,
    pull OBJ, turn OBJ, move OBJ, read OBJ, search OBJ, eat OBJ, drink OBJ, wear OBJ, remove OBJ,
    enter OBJ, climb OBJ, attack OBJ, turn on OBJ, turn off OBJ, talk to OBJ, put OBJ in OBJ,
    put OBJ on OBJ, give OBJ to OBJ, unlock OBJ with OBJ, attack OBJ with OBJ, ask OBJ about OBJ"""
_TEXTWORLD = (
    "take OBJ, take OBJ from OBJ, drop OBJ, put OBJ on OBJ, insert OBJ into OBJ, examine OBJ, "
    "open OBJ, close OBJ, lock OBJ with OBJ, unlock OBJ with OBJ, eat OBJ, drink OBJ, "
    "cook OBJ with OBJ, slice OBJ with OBJ, chop OBJ with OBJ, dice OBJ with OBJ, prepare meal"
)
_PREFERRED = ("in", "on", "with", "to", "under", "at", "from", "up", "down", "out", "off")
_PREPOSITION = 0x08  # a dictionary flag of both compilers
_END_OF_LINE = 15


def read_templates(story: Story) -> list[str]:
    from jericho.defines import ILLEGAL_ACTIONS, NO_EFFECT_ACTIONS
    from jericho.util import verb_usage_count

    length, cut, dictionary = story.charset.word_length, story.charset.cut, story.dictionary
    words = {entry.word for entry in dictionary.values()}
    verbs, prepositions = _numbered(story, dictionary)
    templates = []
    for number, lines in enumerate(_grammar(story, dictionary, prepositions)):
        verb = max(verbs[number], key=lambda word: verb_usage_count(word, length), default="")
        if verb and verb not in ILLEGAL_ACTIONS:
            for line in lines:
                # "turn OBJ on" says no more than "turn on OBJ".
                is_reversed = len(line) == 2 and line[0] == SLOT != line[1] and line[::-1] in lines
                if line.count(SLOT) <= 2 and not is_reversed:
                    templates.append(" ".join([verb, *line]))
    if is_textworld(words):  # TextWorld's games use no other verbs of their grammar
        templates = _TEXTWORLD.split(", ")
    usual = [" ".join(text.split()) for text in _USUAL.split(",")]
    ways = [way if cut(way) in words else short for short, way in DIRECTIONS.items()]
    return [
        text
        for text in (*templates, *ways, *(usual[:3] if templates else usual))
        if text not in NO_EFFECT_ACTIONS
        and all(w == SLOT or (cut(w) in words and WORD.fullmatch(w)) for w in text.split())
    ]


def is_textworld(dictionary: Container[str]) -> bool:
    return "tw-print" in dictionary


def _numbered(
    story: Story, dictionary: Mapping[int, Entry]
) -> tuple[Mapping[int, list[str]], dict[int, str]]:
    """The words of each verb, by its place in the table, and a word for each preposition."""
    verbs, prepositions = collections.defaultdict(list), {}
    ordinary_last = sorted(dictionary.values(), key=lambda entry: entry.word in _PREFERRED)
    for word, flags, first, second in ordinary_last:
        if story.is_zil:  # the two low bits say which part of speech has the first number
            verb = flags & 0x40 and (first if flags & 3 == 1 else second)
            preposition = second if flags & 3 else first
        else:  # the second bit marks a command about the session
            verb, preposition = flags & 3 == 1 and first, second
        if verb and WORD.fullmatch(word):
            verbs[255 - verb].append(word)
        if flags & _PREPOSITION:
            prepositions[preposition] = word
    return verbs, prepositions


def _grammar(
    story: Story, dictionary: Mapping[int, Entry], prepositions: Mapping[int, str]
) -> list[list[list[str]]]:
    """For each verb, its lines as words and slots. Empty if the table is of another kind."""
    start = story.static_start
    count = (story.word_at(start) - start) // 2
    addresses = [story.word_at(start + 2 * verb) for verb in range(count if count <= 256 else 0)]
    gaps = [(end - at - 1, story.byte_at(at)) for at, end in itertools.pairwise(addresses)]

    def mostly(fits: Callable[[int, int], bool]) -> bool:  # other data may lie among the verbs
        return sum(itertools.starmap(fits, gaps)) > 0.8 * len(gaps)

    if mostly(lambda size, lines: lines > 0 and size - 8 * lines in (0, 1)):  # Infocom pads
        read = _infocom_line if story.is_zil else _inform_1_line
        rows = [range(at + 1, at + 1 + 8 * story.byte_at(at), 8) for at in addresses]
        return [[read(story.data[at : at + 8], prepositions) for at in row] for row in rows]
    if story.is_zil and mostly(lambda size, lines: 0 < 2 * lines <= size <= 7 * lines):
        return [list(_short_infocom_lines(story, at, prepositions)) for at in addresses]
    if mostly(lambda size, lines: size % 3 == 0 < 3 * lines <= size):
        return [list(_inform_2_lines(story, at, dictionary)) for at in addresses]
    return []


def _infocom_line(line: bytes, prepositions: Mapping[int, str]) -> list[str]:
    """The number of objects, then the preposition before each, or 0."""
    parts = ([prepositions.get(number, "?"), SLOT] if number else [SLOT] for number in line[1:3])
    return [word for part in itertools.islice(parts, line[0]) for word in part]


def _short_infocom_lines(
    story: Story, at: int, prepositions: Mapping[int, str]
) -> Iterator[list[str]]:
    """Lines of 2, 4 or 7 bytes, whose first holds the number of objects and a preposition."""
    count, at = story.byte_at(at), at + 1
    for _ in range(count):
        objects = min(story.byte_at(at) >> 6, 2)
        numbers = (story.byte_at(at + offset) & 0x3F for offset in (0, 4))
        yield _infocom_line(bytes([objects, *(n and n | 0xC0 for n in numbers)]), prepositions)
        at += (2, 4, 7)[objects]


def _inform_1_line(line: bytes, prepositions: Mapping[int, str]) -> list[str]:
    """The number of objects, then six tokens, of which those from 180 on are prepositions."""
    words: list[str] = []
    for token in line[1:7]:
        if token < 180 and words.count(SLOT) == line[0]:
            break
        words.append(SLOT if token < 180 else prepositions.get(token, "?"))
    return words


def _inform_2_lines(story: Story, at: int, dictionary: Mapping[int, Entry]) -> Iterator[list[str]]:
    """An action, then tokens of a kind and a word of data, up to an end mark."""
    count, at = story.byte_at(at), at + 1
    for _ in range(count):
        words, at = [], at + 2
        while (kind := story.byte_at(at)) not in (_END_OF_LINE, 0):
            entry, at = dictionary.get(story.word_at(at + 1)), at + 3
            if not kind & 0x10:  # which marks a further alternative, as "into" after "in"
                words.append(SLOT if kind & 0x0F != 2 else entry.word if entry else "?")
        at += 1
        yield words
