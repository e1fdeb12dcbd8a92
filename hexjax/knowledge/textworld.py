"""Facts from the prose of TextWorld's stories (Côté et al., 2018), by its grammar alone.

Its `look` is a title, a line on the room, and then sentences on the furniture, the ways out and
the floor. Each piece of furniture is introduced, and then what it holds is listed, among chatter.
"""

import dataclasses
import functools
import re
from collections.abc import Iterator

from hexjax.games import Observation
from hexjax.knowledge.facts import COOKED, CUT, Facts

_TITLE = re.compile(r"-= (.+) =-\n.*")
_OBITUARY = re.compile(r"\*\*\* (?:The End|You lost!) \*\*\*\s+You scored")
# "Oh well" has no full stop, and a question keeps its mark, since it introduces nothing.
_SENTENCE_END = re.compile(r"(?:(?:, so there's that)?[.!]+|Oh well|(?<=\?))(?:\s+|$)|\n+")

_INTRODUCTION = re.compile(
    r"(?:^a|^A(?=n? (?:open|closed|locked))|\b(?:see|seeing|make out|find|notice|reveal|onto|it to"
    r"|than|just|there,|There is|[Ii]t's|Here's) a)n? "
    r"(?:(?P<state>open|closed|locked)(?:ed)? )?(?:[^,]+ looking )?"
    r"(?P<name>(?:(?! [io]n )[^,?])+?)(?:, which looks [^,]+,)?"
    r"(?:(?: is)? (?:here|in the room|in the corner|nearby|close by|right there by you))?$"
)
_GROUP = re.compile(r".* (?:two|several) [^,]+, (an? .+?)(?:, here)?(?:, so why .*)?$")
_CONTENTS = [
    ("on", re.compile(r"On the (?P<holder>.+?),? you (?:can )?(?:see|make out) (?P<things>.+)")),
    ("on", re.compile(r"(?:You see|There is) (?P<things>.+) on the (?P<holder>.+)")),
    ("on", re.compile(r"The (?P<holder>.+?) holds (?P<things>.+)")),
    ("in", re.compile(r"The (?P<holder>.+?) contains (?P<things>.+)")),
]
_BARE_SUPPORTER = re.compile(r"thing (?:on|off|is empty)\b|appears to be empty")
_EMPTY_CONTAINER = re.compile(r"^Empty$|^The .+ is empty")
_DOOR = re.compile(r"There is an? (open|closed) (.+) leading (\w+)")
_EXIT = re.compile(r"\b(?:exit to the|try going) (north|south|east|west)\b")

_BETWEEN_THINGS = re.compile(r",? and |, |\n")
_THING = re.compile(rf"(?:an? |some |the )?((?:(?:{'|'.join(CUT + COOKED)}) )*)(.+)")
_RESULTS = {
    **{"slice": "sliced", "dice": "diced", "chop": "chopped"},
    **{"fry": "fried", "roast": "roasted", "grill": "grilled"},
    **{"lock": "locked", "unlock": "unlocked", "have to unlock": "locked"},
}
_DEED = re.compile(
    rf"^you (eat|drink|{'|'.join((*_RESULTS, *COOKED))}) (?:the )?(.+?)(?: with .+)?[.!]", re.M
)
_RECIPE = re.compile(r"ingredients:\n(.+?)\n\s*directions:\n(.+)", re.S)
_DIRECTION = re.compile(rf"\b({'|'.join(_RESULTS)}) the (.+)")


def is_textworld(seen: Observation) -> bool:
    return bool(_TITLE.match(seen.look) if seen.look else _OBITUARY.search(seen.text))


@functools.lru_cache(4096)
def read_textworld(look: str, inventory: str, reply: str) -> Facts:
    """An ending has no `look` or `inventory`, so only its reply is read."""
    deeds = _DEED.findall(reply.lower())
    gone = tuple(name for verb, name in deeds if verb in ("eat", "drink"))
    done = [(name, _RESULTS.get(verb, verb)) for verb, name in deeds if name not in gone]
    if not (title := _TITLE.match(look)):
        return Facts(attributes=tuple(done), gone=gone)
    scene = _scene(look[title.end() :])
    carried = _listed(inventory.partition(":")[2].strip().partition("\n\n")[0].rstrip("."))
    return dataclasses.replace(
        scene,
        room=title[1].lower(),
        carried=tuple(carried),
        attributes=(*done, *scene.attributes, *_pairs(carried)),
        needs=tuple(_recipe(reply.lower())),
    )


@functools.lru_cache(4096)
def _scene(description: str) -> Facts:
    things: dict[str, list[str]] = {}  # with their states
    doors: dict[str, list[str]] = {}
    holders, exits, furniture = [], [], ""
    for sentence in _SENTENCE_END.split(description.strip()):
        if door := _DOOR.match(sentence):
            doors[door[2].lower()] = [door[1]]
            exits.append((door[3], door[2].lower()))
        elif way := _EXIT.search(sentence):
            exits.append((way[1], ""))
        elif contents := _contents(sentence):
            listed, relation, holder = contents
            things |= listed
            if holder != "floor":
                # Its name may have gained or lost an adjective since it was introduced.
                if furniture.split()[-1:] != holder.split()[-1:]:
                    furniture = holder
                things[furniture] = ["open"] if relation == "in" else []
                holders += [(name, relation, furniture) for name in listed]
        elif group := _GROUP.match(sentence):
            things, furniture = things | _listed(group[1]), ""
        elif new := _INTRODUCTION.search(sentence):
            # Of all furniture, only a closed container has nothing more said of it.
            furniture, state = new["name"].lower(), new["state"] or "closed"
            things[furniture] = ["closed", state] if state == "locked" else [state]
        elif furniture and _BARE_SUPPORTER.search(sentence):
            things[furniture] = []
        elif furniture and _EMPTY_CONTAINER.search(sentence):
            things[furniture] = ["open"]
    states = _pairs(things | doors)
    return Facts(here=tuple(things), attributes=states, holders=tuple(holders), exits=tuple(exits))


def _contents(sentence: str) -> tuple[dict[str, list[str]], str, str] | None:
    """The things that a sentence lists, "in" or "on", and their holder."""
    for relation, form in _CONTENTS:
        if found := form.match(sentence):
            return _listed(found["things"]), relation, found["holder"].lower()
    return None


def _listed(text: str) -> dict[str, list[str]]:
    """The states of each thing in a list such as "a diced raw red potato and some milk"."""
    found = (_THING.match(entry.strip()) for entry in _BETWEEN_THINGS.split(text.lower()))
    return {each[2]: each[1].split() for each in found if each and each[2] != "nothing"}


def _pairs(states: dict[str, list[str]]) -> tuple[tuple[str, str], ...]:
    return tuple((name, state) for name, some in states.items() for state in some)


def _recipe(reply: str) -> Iterator[tuple[str, str]]:
    if recipe := _RECIPE.search(reply):
        yield from (("meal", food) for food in _listed(recipe[1]))
        yield from ((food, _RESULTS[verb]) for verb, food in _DIRECTION.findall(recipe[2]))
