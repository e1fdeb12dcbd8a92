"""Where a mistake may lie, and what the player might have typed there."""

import difflib
import math
from collections.abc import Callable, Iterable, Iterator

from hexjax.explain.causes.edits import Edit, Edits, Playthrough, Script
from hexjax.explain.causes.symptoms import is_blocked, is_harm, is_not_understood, nouns
from hexjax.games import Observation
from hexjax.games.commands import DIRECTIONS, SLOT, direction_of, fill, spelled_out, with_whole_verb
from hexjax.games.things import Thing

REACH = 150  # steps from a mistake to the first sign of it
_BARE = (*DIRECTIONS.values(), "in", "out", "enter", "exit", "yes", "no", "1", "2", "3")
_COMMON_VERBS = (
    *("take", "open", "turn on", "light", "move", "push", "pull", "wear", "search", "read"),
    *("examine", "turn off", "drop", "close", "enter", "look under", "talk to"),
)
_RETRIED = 8  # of the commands that fail, the nearest so many
_POSTPONED = 3  # steps
_CROWD = 10  # steps
Proposer = Callable[[Script, Playthrough, int, Observation], list[str]]
"""Gives commands that might have been played before a step."""


def remoteness(played: Playthrough) -> list[float]:
    """For each step, how far it is from a failure that matters.

    Players try much that fails and does no harm. A mistake shows where failures begin to crowd.
    """
    far = [4.0 * steps for steps in range(len(played.own), 0, -1)]
    texts = [turn.before.text.lower() for turn in played.own]
    is_plain = [played.has_failed(at) and is_blocked(*turn) for at, turn in enumerate(played.own)]
    for at, (before, command, after) in enumerate(played.own):
        if not played.has_failed(at):
            continue
        earlier, later = sum(is_plain[max(at - _CROWD, 0) : at]), sum(is_plain[at + 1 :][:_CROWD])
        weight = math.sqrt(1 + sum(is_plain[:at]) + earlier) / (1 + max(later - earlier, 0))
        weight = 0.5 if is_harm(before, after) else weight * (1 if is_plain[at] else 2)
        # Nothing earlier would have helped a command that the parser could not read.
        first, named = at if is_not_understood(after.text) else max(at - REACH, 0), nouns(command)
        for step in range(first, at + 1):
            # What the command names may have been within reach where the game spoke of it.
            is_named = any(noun in texts[step] for noun in named)
            far[step] = min(far[step], weight * (1 + min(at - step, 2 if is_named else REACH)))
    return far


def rearrangements(script: Script, played: Playthrough, step: int) -> list[Edits]:
    """Leaving a step out, or putting it off."""
    if not _is_own(played, step):
        return []
    deletion = Edit("delete", step, script.commands[step])
    before, command, after = played.own[step]
    is_meant = after.world != before.world or played.failed[step]
    last = min(step + _POSTPONED + 1, len(script.commands))
    laters = range(step + 2, last + 1) if is_meant and not is_not_understood(after.text) else ()
    return [(deletion,), *((deletion, Edit("insert", later, command)) for later in laters)]


def likely_commands(script: Script, played: Playthrough, step: int, seen: Observation) -> list[str]:
    """The player's own that fail nearby, the last one again, moves, and the commonest verbs."""
    near = range(max(step - _POSTPONED, 0), min(step + REACH, len(played.own), len(played.failed)))
    failing = (played.own[at] for at in near if played.failed[at])
    parsed = dict.fromkeys(
        turn.command for turn in failing if not is_not_understood(turn.after.text)
    )
    again = script.commands[max(step - 1, 0) : step]
    common = with_common_verbs(names(seen.things))
    return [*[*parsed][:_RETRIED], *_BARE, *[""] * (seen.awaits != "command"), *common, *again]


def valid_commands(script: Script, played: Playthrough, step: int, seen: Observation) -> list[str]:
    """The valid actions, and a failed step under every other verb."""
    game = script.replayer.game
    rest = script.commands[step].split()[1:] if played.has_failed(step) else []
    verbs = dict.fromkeys(template.split()[0] for template in game.templates if rest)
    valid = [action.command for action in game.valid_actions_all([seen])[0]]
    commands = [*valid, *(" ".join([verb, *rest]) for verb in verbs)]
    return [with_whole_verb(command, game.templates) for command in commands]


def rare_commands(script: Script, played: Playthrough, step: int, seen: Observation) -> list[str]:
    """Every template with at most one thing, since what it does may not show in the world."""
    templates = script.replayer.game.templates
    simple = (with_whole_verb(each, templates) for each in templates if each.count(SLOT) < 2)
    words = [thing.word for thing in seen.things] or [""]
    return [fill(template, [word]) for template in simple for word in words]


def names(things: Iterable[Thing]) -> Iterator[str]:
    """Such as "lamp"; but "trap door" before "trap", where "door" would not do."""
    for thing in things:
        yield from [thing.word] if thing.name.endswith(thing.word) else [thing.name, thing.word]


def with_common_verbs(words: Iterable[str]) -> list[str]:
    return [f"{verb} {word}" for word in words for verb in _COMMON_VERBS]


def edits_with(played: Playthrough, step: int, command: str) -> Iterator[Edit]:
    """Its insertion, and its use in place of a step that may have been meant for it."""
    if _is_own(played, step):
        before, old, after = played.own[step]
        old, new, did_nothing = spelled_out(old), spelled_out(command), before.world == after.world
        are_bare = " " not in old + new and not did_nothing
        are_moves = direction_of(old) and direction_of(new)
        share_words = old.split()[:1] == new.split()[:1] or set(nouns(old)) & set(nouns(new))
        is_slip = played.failed[step] and difflib.get_close_matches(old, [new], cutoff=0.75)
        is_open = played.failed[step] or not did_nothing  # a look around is never to blame
        if is_open and old != new and (are_bare or are_moves or share_words or is_slip):
            yield Edit("replace", step, command)
    yield Edit("insert", step, command)


def _is_own(played: Playthrough, step: int) -> bool:
    return step < min(len(played.failed), len(played.own)) and played.failed[step] is not None
