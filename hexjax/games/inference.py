"""Working out, by experiment, how to play and score a story that nobody has described."""

import collections
import dataclasses
import itertools
import re

from hexjax.games.commands import DIRECTIONS, refusal, without_echo
from hexjax.games.description import Description
from hexjax.games.objects import PLAYER_NAMES, ObjectTable
from hexjax.games.records import Outcome, Plan, Start, State, Try
from hexjax.games.story import Story
from runjax import UserError

_GLOBALS = 240
_MAX_PROMPTS, _MAX_WORDS = 12, 300
_KEYS, _ANSWERS = ("", " ", "n", "y"), ("no", "yes", "1", "")
_MARKER = 73  # points that no game begins with
_UNTAGGED = 0x3FFF  # Dialog keeps a number's type in its top bits
_IMPOSSIBLE_SCORE = -(10**6)
_SCORED = r"(?i)(?:scored|score is|score:|have(?= -?\d+ point))\s+(-?\d+)"
_MAXIMUM = re.compile(r"(?:out of|total of|maximum of|possible)[a-z ]{0,25}?(\d+)")


def complete(story: Story, given: Description) -> Plan[Description]:
    """Adds the opening and the scoring, where neither they nor Jericho's can be relied on."""
    (here,) = yield Start(1)
    if here.error:
        return given
    if given.opening is None and not story.is_known:
        commands, here = yield from _past_the_prompts(here)
        given = dataclasses.replace(given, opening=commands or None)
    (stated,) = yield Try(here.state, 0, ["score"])
    said = re.search(_SCORED, stated.text)
    by_asking = dataclasses.replace(given, score=_SCORED, score_command="score")
    if story.is_known:  # Jericho may read a variable that the game uses for other things too
        return by_asking if said and int(said[1]) != here.score and not given.score else given
    maximum = _MAXIMUM.search(" ".join(stated.text.split()))
    max_score = given.max_score or int(maximum[1] if maximum else 0)
    if given.score:
        # The score stays as given only if the pattern finds nothing in the reply.
        (shown,) = yield Try(here.state, _IMPOSSIBLE_SCORE, [given.score_command or "look"])
        if shown.score == _IMPOSSIBLE_SCORE and re.search(r"\d", stated.text):
            raise UserError(
                f"{story.path.with_suffix('.toml')}: score finds no number in the game's opening; "
                'mend it, add score_command = "score", or remove it'
            )
    elif found := (yield from _with_variable(given, story, here.state, stated.text)):
        given = found
    elif said:  # it is added up when asked for
        given = by_asking
    else:
        given = dataclasses.replace(given, has_hidden_score=bool(re.search(r"\d", stated.text)))
    return dataclasses.replace(given, max_score=max_score)


def are_alike(look: Outcome, inventory: Outcome) -> bool:
    """A parser tells `look` from `inventory`. A question tells only its answers apart."""
    return without_echo(look.text, "look") == without_echo(inventory.text, "inventory")


def find_player(story: Story, objects: ObjectTable, state: State) -> Plan[int]:
    """The player's object, or 0: it moves when one walks, and the parser keeps both it and its
    room in several variables."""
    memory, names = state.memory, objects.names
    walks = yield Try(state, 0, list(DIRECTIONS), keep_states=True)
    places = [walk.state.memory for walk in walks if walk.state and not walk.ending]
    uses = collections.Counter(_global_variables(story, memory))

    def likelihood(number: int) -> tuple[int, ...]:
        holder, room = objects.holder(memory, number), objects.room(memory, number)
        if not (holder and uses[number]) or names[holder] in ("class", "compass"):
            return ()
        moves = sum(objects.holder(place, number) != holder for place in places)
        return moves, min(uses[room], 2), min(uses[number], 2), names[number] in PLAYER_NAMES

    return max(range(len(names)), key=likelihood)


def tells_views_apart(state: State) -> Plan[bool]:
    """Whether its parser knows `look` and `inventory`, which one for another language does not."""
    return not are_alike(*(yield Try(state, 0, ["look", "inventory"])))


def inventory_passes_a_turn(story: Story, state: State) -> Plan[bool]:
    """Whether it moves on the same counters as `wait` does, and by one."""
    outcomes = yield Try(state, 0, ["wait", "inventory"], keep_states=True)
    before = _global_variables(story, state.memory)
    waited, looked = (
        {at for at, value in enumerate(after) if value == before[at] + 1 > 1}
        for after in (_global_variables(story, (each.state or state).memory) for each in outcomes)
    )
    return bool(waited) and waited <= looked


def _global_variables(story: Story, memory: bytes) -> list[int]:
    start = story.globals_start
    return [int.from_bytes(memory[at : at + 2]) for at in range(start, start + 2 * _GLOBALS, 2)]


def _past_the_prompts(here: Outcome) -> Plan[tuple[tuple[str, ...], Outcome]]:
    """What to type to reach the first prompt for a command, and the game there.

    A parser for another language seems a question to which no answer leads on. So answers count
    only if they lead to a parser that tells `look` from `inventory`.
    """
    typed, met = list[str](), {_place(here)}
    sure: tuple[tuple[str, ...], Outcome] = (), here
    while len(typed) < _MAX_PROMPTS:
        answers = _KEYS if here.state.wants_key else _ANSWERS
        look, inventory, *replies = yield Try(
            here.state, 0, ["look", "inventory", *answers], keep_states=True, views=["look"]
        )
        if not (here.state.wants_key or are_alike(look, inventory)):
            return tuple(typed), here
        # An answer leads on if `look` then gets another reply than it does now.
        ways = [
            (answer, reply)
            for answer, reply in zip(answers, replies, strict=True)
            if reply.views and _place(reply) not in met
            if here.state.wants_key or reply.views[0].text != look.text
        ]
        if not ways:
            break
        is_sure = here is sure[1] and here.state.wants_key
        command, here = ways[0]
        typed.append(command)
        met.add(_place(here))
        sure = (tuple(typed), here) if is_sure else sure
    return sure


def _place(outcome: Outcome) -> tuple[object, ...]:
    """Where its code waits and what it said last, to notice that a story goes round in circles."""
    return outcome.state.registers[:2], outcome.text[-80:]


def _with_variable(
    given: Description, story: Story, state: State, stated: str
) -> Plan[Description | None]:
    """Adds the variable that the story shows as its score. None if there is none.

    Each is raised in turn. The score shows in the reply to `score`, or Inform copies it to the
    second variable, for the status line.
    """
    start = story.globals_start
    if story.version == 3 and not story.data[1] & 2:  # Z-Machine Standard 1.1, section 8.2
        return dataclasses.replace(given, score_address=start + 2)
    counters = yield from _turn_counters(story, state)
    (unmarked,) = yield Try(state, 0, ["score"], keep_states=True)
    status = _global_variables(story, (unmarked.state or state).memory)[1]
    numbers = {0, *map(int, re.findall(r"\d+", _MAXIMUM.sub("", stated)))}
    for index, value in enumerate(_global_variables(story, state.memory)):
        at, points = start + 2 * index, value & _UNTAGGED
        if points not in numbers or index in counters or at + 2 > len(state.memory):
            continue
        memory = state.memory[:at] + (value + _MARKER).to_bytes(2) + state.memory[at + 2 :]
        # Twice, since the score that was last announced shows too, but only once.
        (marked,) = yield Try(state._replace(memory=memory), 0, ["score"], True, views=["score"])
        if marked.state:
            shown = re.compile(rf"\b(?:{points + _MARKER}|seventy.three)\b")
            is_copied = (
                _global_variables(story, marked.state.memory)[1] == value + _MARKER != status
            )
            is_shown = len(shown.findall((marked.views or [marked])[0].text)) > len(
                shown.findall(stated)
            )
            if is_shown and not re.search(r"\d|scor|point", stated, re.I):
                # Of a mere rating, less may be better.
                return dataclasses.replace(given, has_hidden_score=True)
            if is_shown or (is_copied and index != 1):
                return dataclasses.replace(given, score_address=at, score_tag=value - points)
    return None


def _turn_counters(story: Story, state: State) -> Plan[set[int]]:
    """The variables that rise alike with each turn, under the first word that passes any."""
    words = (entry.word for entry in story.dictionary.values() if not refusal(entry.word))
    for word in ("wait", "look", *itertools.islice(words, _MAX_WORDS)):
        (once,) = yield Try(state, 0, [word], keep_states=True)
        (twice,) = yield Try(once.state or state, 0, [word], keep_states=True)
        states = state, once.state or state, twice.state or state
        values = zip(*(_global_variables(story, each.memory) for each in states), strict=True)
        if counters := {at for at, (a, b, c) in enumerate(values) if a < b and b - a == c - b}:
            return counters
    return set()
