"""Why an episode fell short, in words: its repairs, and what else can be seen."""

import collections
import dataclasses
import itertools
from collections.abc import Iterator, Sequence

from hexjax.explain.causes.edits import KINDS, Playthrough
from hexjax.explain.causes.minimal import Recording
from hexjax.explain.causes.no_return import LastWinnable, last_winnable
from hexjax.explain.causes.prose import where
from hexjax.explain.causes.repairs import Budget, FoundRepairs, Repair, find_repairs
from hexjax.explain.causes.replay import Plan, Replayer
from hexjax.explain.causes.symptoms import is_not_understood, is_refused, longest_loop
from hexjax.explain.english import count, listed, place, quote, the
from hexjax.explain.explanations import Failure, RepairRecord
from hexjax.explain.trajectories import Trajectory
from hexjax.games import Outcome
from hexjax.games.commands import DIRECTIONS, direction_of, spelled_out
from hexjax.games.records import LOSSES
from hexjax.knowledge.rules import DARKNESS

_COMMANDS_PER_STEP, _SECONDS_PER_STEP = 500, 0.18
_BUDGETED_STEPS = (100, 400)  # a shorter or longer episode gets the budget of so many
_EXAMPLES = 4
_COMMONEST = 8
_ENDED = {"death": "died", "defeat": "lost", "ended": "ended"}


@dataclasses.dataclass(frozen=True)
class Blame:
    repairs: list[RepairRecord]
    failure: Failure
    """With `repairs`, its entries of `explanations.json`."""
    kinds: set[str]
    """What went wrong, in words that other episodes may share."""


def usual_budget(steps: int) -> Budget:
    """For an episode's repairs. Time is limited too, since some games are far slower."""
    steps = min(max(steps, _BUDGETED_STEPS[0]), _BUDGETED_STEPS[1])
    return Budget(_COMMANDS_PER_STEP * steps, _SECONDS_PER_STEP * steps)


def blame(recording: Recording, episode: int, budget: Budget, with_walkthrough: bool) -> Blame:
    replayer, trajectory, steps = recording.replayer, recording.trajectory, recording.steps
    # A repair may let the commands after the game's end be played.
    commands = [*(step.command for step in steps), *trajectory.unplayed]
    played = Playthrough.of(commands, recording.frames, trajectory.blanks)
    max_score = replayer.start(trajectory.emulator_seed).max_score
    found = find_repairs(replayer, played, budget, max_score)
    repairs = [_record(episode, repair, played) for repair in found.repairs]
    ending, score, kinds = played.end.ending, trajectory.score, set()
    outcome = f"stopped after {count(len(steps), 'step')}, on {count(score, 'point')}"
    if ending == "victory":
        outcome = f"won, on {score} of {max_score} points"
    elif ending:
        verb, last = _ENDED[ending], f'"{spelled_out(steps[-1].command)}"{where(steps[-1].room)}'
        outcome = f"{verb} at step {steps[-1].index}, after {last}, on {count(score, 'point')}"
        kinds.add(f"{verb} after {last}")
    for kind, step, command in (repair.edit for repair in found.repairs[:1]):
        room = where(steps[step].room if step < len(steps) else steps[-1].next_room)
        verb = "without" if kind == "delete" else "with"
        kinds.add(f'would have done better {verb} "{spelled_out(command)}"{room}')
    seen = dict(_observations(replayer, trajectory, played, found))
    lines = [f"Episode {episode} {outcome}.", *(repair["text"] for repair in repairs)]
    if budget.commands and not repairs:
        gain = "avoids it" if ending in LOSSES else "earns more"
        lines.append(f"No single edit that was tried {gain}. It may take several.")
    lines += seen.values()
    winnable = last_winnable(replayer, played) if with_walkthrough else None
    lines += [_tell_winnable(winnable, played)] if winnable else []
    failure = Failure(
        episode=episode,
        score=score,
        end=ending or "limit",
        unsearched=sorted({group.step for group in found.unsearched}),
        text="\n".join([*lines, _tell_search(found, budget)]),
    )
    if winnable:
        failure["winnable_until"] = winnable.step
    return Blame(repairs, failure, kinds | _SHARED & seen.keys())


def _record(episode: int, repair: Repair, played: Playthrough) -> RepairRecord:
    return RepairRecord(
        episode=episode,
        edit=repair.edit.kind,
        step=repair.edit.step,
        command=repair.edit.command,
        score=repair.score,
        ending=repair.ending,
        luck=repair.is_luck,
        text=_tell(repair, played),
    )


_LOOPED, _UNKNOWN = "went round in a loop", "had commands that the parser did not understand"
_MISSED = "passed a reward that was one command away"
_SHARED = {_LOOPED, _UNKNOWN, _MISSED}


def commonest(blames: Sequence[Blame], episodes: int, won: int) -> list[str]:
    """A line for each of the commonest failures of several episodes."""
    if episodes < 2:
        return []
    counts = collections.Counter(kind for each in blames for kind in sorted(each.kinds))
    lines = [f"{number} {kind}." for kind, number in counts.most_common(_COMMONEST)]
    return [f"{won} of {episodes} episodes were won.", *lines]


def _tell(repair: Repair, played: Playthrough) -> str:
    (kind, step, command), commands, end = repair.edit, played.commands, played.end
    old = f'step {step}, "{commands[step]}"' if kind != "insert" else ""
    when = f"before step {step}" if step < len(commands) else "at the end"
    subject, change = {
        "delete": (f"S{old[1:]},", "Without it"),
        "insert": (f'"{command}" was missing {when}', "With it"),
        "replace": (f'S{old[1:]}, should have been "{command}"', "With that"),
    }[kind]
    effect = _consequence(repair, played)
    if repair.is_luck:
        effect = "changed only the game's luck" if kind == "delete" else "the game's luck was worse"
    elif kind == "delete":
        is_last = step == len(played.failed) - 1 and end.ending in LOSSES
        own = f"led to the {end.ending}" if repair.saves else "cost points"
        own = _harm(end) if is_last else own
        effect = f"is why {effect}" if effect else own
        effect = f"got {quote(played.frames[step + 1].text)} That {effect}"
    link = " " if kind == "delete" else ", so " if effect else ""
    points = count(repair.score, "point")
    outcome = f"{points}, not {end.score}"
    if repair.ending == "victory":
        outcome = f"a win on {outcome}"
    elif repair.saves:
        now, then = ("alive", "dead") if end.ending == "death" else ("unbeaten", "beaten")
        outcome = f"{now} on {points}, not {then} on {end.score}"
    elif repair.ending in LOSSES or end.ending in LOSSES:
        outcome += ", but " + ("the game is lost" if repair.ending else "the danger remains")
    return f"{subject}{link}{effect}. {change}: {outcome}."


def _consequence(repair: Repair, played: Playthrough) -> str:
    """What went wrong later, for want of the edit."""
    index = repair.mended
    if index is None or index < repair.edit.next_step:
        index = repair.gained_at
    if index is None:
        return ""
    before, after = played.frames[index : index + 2]
    named = f'step {index}\'s "{played.commands[index]}"'
    if after.ending or after.score < before.score:
        return f"{named} {_harm(after)}"
    return (
        f"{named} failed ({quote(after.text)})" if played.failed[index] else f"{named} earned less"
    )


def _harm(after: Outcome) -> str:
    endings = {"death": "was fatal", "defeat": "lost the game", None: "lost points"}
    return endings.get(after.ending, "ended the game")


def _observations(
    replayer: Replayer, trajectory: Trajectory, played: Playthrough, found: FoundRepairs
) -> Iterator[tuple[str, str]]:
    steps = trajectory.steps
    if loop := longest_loop([(spelled_out(s.command), s.room, s.score) for s in steps]):
        cycle = ", ".join(f'"{step.command}"' for step in steps[loop.first :][: loop.period])
        span = f"Steps {loop.first} to {loop.first + loop.length - 1}"
        yield _LOOPED, f"{span} repeat {cycle}, {loop.length // loop.period} times."
    if unknown := [s.command for s in steps if s.command and is_not_understood(s.text)]:
        examples = [
            f'"{command[:60]}"' for command, _ in collections.Counter(unknown).most_common()
        ]
        yield (
            _UNKNOWN,
            f"The parser did not understand {len(unknown)} of the commands: {_some(examples)}.",
        )
    told = {repair.edit.command for repair in found.repairs}
    if misses := [miss for miss in found.missed_rewards if miss.command not in told]:
        examples = [f'"{command}" before step {step} (+{gain})' for step, command, gain in misses]
        yield _MISSED, f"Rewards that were one command away: {_some(examples)}."
    if found.repairs or not steps:
        return
    if untried := _untried_ways(replayer, trajectory, played):
        yield "ways", f"Ways never tried: {_some(untried)}."
    words = {word[:6] for step in steps for word in step.command.lower().split()}
    things = dict.fromkeys(name for step in steps for name in sorted(step.in_sight))
    if untried := [the(n) for n in things if words.isdisjoint(word[:6] for word in n.split())]:
        yield "things", f"Things never tried: {_some(untried)}."


def _untried_ways(replayer: Replayer, trajectory: Trajectory, played: Playthrough) -> list[str]:
    """The directions that lead somewhere from a room, and were never played in it."""
    steps = trajectory.steps
    tried = {(step.room, direction_of(step.command)) for step in steps}
    visits = {step.room: step.index for step in steps if step.room not in ("", DARKNESS)}

    def open_ways(room: str) -> Plan[list[str]]:
        frame = played.frames[visits[room]]
        ways = [way for way in DIRECTIONS.values() if (room, way) not in tried]
        idled, *outcomes = yield from replayer.try_each(frame, [replayer.idle, *ways])
        return [
            f"{way} {place(room, 'from')}"
            for way, outcome in zip(ways, outcomes, strict=True)
            if outcome.world not in (frame.world, idled.world) and not is_refused(outcome.text)
        ]

    return [way for ways in replayer.run(list(map(open_ways, visits))) for way in ways]


def _some(examples: list[str]) -> str:
    more = len(examples) - _EXAMPLES
    return listed([*examples[:_EXAMPLES], *[f"{more} more"] * (more > 0)])


def _tell_winnable(last: LastWinnable, played: Playthrough) -> str:
    proof = f"the walkthrough from its step {last.joins_at}, with its luck, reaches {last.score}"
    if last.step < 0:
        return "The walkthrough does not reach its end from any step of this episode."
    if last.step == len(played.failed):
        return f"The game could still be won at the end: {proof}."
    return (
        f'The game could still be won before step {last.step}, "{played.commands[last.step]}": '
        f"{proof}. It fails from every later step, though another way may still win."
    )


def _tell_search(found: FoundRepairs, budget: Budget) -> str:
    if not budget.commands:
        return "Repairs were not searched for; see --episode and --repair-budget."
    done = f"{found.edits:,} edits were replayed"
    if not found.unsearched:
        return f"{done}; every step was searched."
    if not found.limit:
        return f"{done}; the search stopped at a repair that leaves nothing to mend."
    left = collections.defaultdict(list)
    for step, proposer in found.unsearched:
        left[proposer].append(step)
    parts = [f"{name} at {_ranges(left[each])}" for each, (name, _) in KINDS.items() if left[each]]
    if found.limit == "seconds":
        done += f" in {budget.seconds:.0f} s (a --repair-budget lifts the limit of time)"
    else:
        done += f", within a --repair-budget of {budget.commands:,} commands"
    return f"{done}. Not searched: {'; '.join(parts)}."


def _ranges(steps: list[int]) -> str:
    """Such as "steps 3-9 and 12", or only their number if they are scattered."""
    runs = itertools.groupby(enumerate(sorted(steps)), lambda pair: pair[1] - pair[0])
    spans = [[step for _, step in run] for _, run in runs]
    if len(spans) > _EXAMPLES:
        return f"{len(steps)} steps between {spans[0][0]} and {spans[-1][-1]}"
    named = [f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans]
    return f"step{'s' * (len(steps) > 1)} {listed(named)}"
