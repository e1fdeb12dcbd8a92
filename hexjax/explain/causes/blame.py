"""Why an episode fell short, in words: its mistakes, and what else can be seen."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence

from hexjax.explain.causes.edits import Edit, Edits, Playthrough, Script
from hexjax.explain.causes.minimal import Recording
from hexjax.explain.causes.prose import reply, where
from hexjax.explain.causes.repairs import Repair, find_repair, play_without
from hexjax.explain.causes.replay import Budget
from hexjax.explain.causes.symptoms import (
    first_line,
    is_harm,
    is_move,
    is_not_understood,
    is_refused,
    longest_loop,
    nouns,
)
from hexjax.explain.english import count, listed
from hexjax.explain.explanations import EditRecord, Failure, Mistake, RepairRecord
from hexjax.explain.trajectories import Step
from hexjax.games import Outcome
from hexjax.games.commands import spelled_out
from hexjax.games.records import LOSSES

_EXAMPLES = 4
_COMMONEST = 10
_ENDED = {"death": "died", "defeat": "lost", "ended": "ended"}
_STATES = {"victory": "in a win", "death": "dead", "defeat": "lost", "ended": "over"}
_SPARED = {"death": "alive", "defeat": "unbeaten"}
_HARMS = {"death": "was fatal", "defeat": "lost the game", None: "lost points"}


@dataclasses.dataclass(frozen=True)
class Blame:
    repair: RepairRecord | None
    failure: Failure
    """With `repair`, its entries of `explanations.json`."""
    causes: list[str]
    """In words that other episodes may share."""


def blame(recording: Recording, episode: int, commands: int) -> Blame:
    """`commands` is the most that the search may play."""
    replayer, trajectory, steps = recording.replayer, recording.trajectory, recording.steps
    ending, score = recording.frames[-1].ending, trajectory.score
    failure = Failure(episode=episode, score=score, end=ending or "limit", text="")
    if trajectory.differs:
        text = f"Episode {episode} can be followed for {count(len(steps), 'step')} only."
        failure["text"] = f"{text}\n{trajectory.differs} Nothing is claimed about the rest."
        return Blame(None, failure, ["went otherwise than recorded"])
    typed = [*(step.command for step in steps), *trajectory.unplayed]
    luck = recording.frames[:-1] if trajectory.luck else ()
    script = Script(replayer, recording.frames[0], typed, trajectory.blanks, luck)
    (original,), budget = replayer.run([script.play()]), Budget(commands)
    max_score = replayer.start(trajectory.emulator_seed).max_score
    repair = find_repair(script, original, budget, max_score)
    record = _record(episode, script, original, repair, steps) if repair.mistakes else None
    lines, causes = [_headline(episode, original, steps, max_score)], []
    if not commands:
        lines.append("No mistake was searched for, since --repair-budget is 0.")
    elif not record or repair.is_bonus:
        further = f" within a --repair-budget of {commands:,} commands" * (budget.left <= 0)
        lines.append(f"No mistake was found{further}, so no step is blamed.")
        causes.append("had no mistake that was found")
    else:
        causes = [_cause(edits, script, steps) for edits in repair.mistakes]
    lines += [record["text"]] if record else []
    failure["text"] = "\n".join([*lines, *_observations(recording, repair.played)])
    return Blame(record, failure, causes)


def commonest(blames: Sequence[Blame], episodes: int, won: int) -> list[str]:
    """A line for each of the commonest causes, with the episodes that have it."""
    having = collections.defaultdict(list)
    for each in blames:
        for cause in dict.fromkeys(each.causes):
            having[cause].append(str(each.failure["episode"]))
    lines = [
        f"{len(numbers)} {cause}: episode{'s' * (len(numbers) > 1)} {_some(numbers)}."
        for cause, numbers in sorted(having.items(), key=lambda pair: -len(pair[1]))[:_COMMONEST]
    ]
    return [f"{won} of {episodes} episodes were won.", *lines] if episodes > 1 else []


def _headline(episode: int, played: Playthrough, steps: Sequence[Step], max_score: int) -> str:
    ending, last, points = played.end.ending, steps[-1], count(played.points, "point")
    if ending == "victory":
        return f"Episode {episode} won, on {played.points} of {max_score} points."
    if not ending:
        return f"Episode {episode} stopped after {count(len(steps), 'step')}, on {points}."
    after = f'after "{spelled_out(last.command)}"{where(last.room)}'
    return f"Episode {episode} {_ENDED[ending]} at step {last.index}, {after}, on {points}."


def _record(
    episode: int, script: Script, original: Playthrough, repair: Repair, steps: Sequence[Step]
) -> RepairRecord:
    played = repair.played
    mistakes = [_mistake(edits, script, original, repair, steps) for edits in repair.mistakes]
    mended = "that" if len(mistakes) == 1 else "these"
    result = f"With {mended}, it ends {_end(played, original)}, not {_end(original, played)}."
    return RepairRecord(
        episode=episode,
        **mistakes[0]["edits"][0],
        score=played.points,
        ending=played.end.ending,
        commands=[turn.command for turn in played.turns],
        mistakes=mistakes,
        text="\n".join([*(mistake["text"] for mistake in mistakes), result]),
    )


def _end(played: Playthrough, other: Playthrough) -> str:
    """Such as "alive on 35 points". It says how only if that is news."""
    ending, others = played.end.ending, other.end.ending
    how = _STATES[ending] if ending else _SPARED.get(others or "", "")
    is_told = ending in LOSSES or ending != others
    return f"{how * is_told} on {count(played.points, 'point')}".strip()


def _mistake(
    edits: Edits, script: Script, original: Playthrough, repair: Repair, steps: Sequence[Step]
) -> Mistake:
    first, played = edits[0], repair.played
    without = play_without(script, played, edits)
    later = range(first.next_step, min(len(steps), len(without.own), len(played.own)))
    failed = [at for at in later if original.failed[at] and without.failed[at]]
    failed = [at for at in failed if played.failed[at] is False]
    sentences = [_change(edits, script, steps)]
    if repair.is_bonus:
        sentences = [f'"{first.command}" {_when(first.step, script, steps)} earns points too.']
    elif first.kind != "insert" and (at := first.step) < len(without.own):
        is_real = at < len(steps) and original.failed[at] == without.failed[at]
        before, _, after = (original if is_real else without).own[at]
        verb = f"{_harm(after)}:" if is_harm(before, after) else "got"
        subject = "It" if len(edits) == 1 else f"Step {at}"
        sentences.append(f"{subject} {verb if is_real else 'would have got'} {reply(after.text)}")
        if first.kind == "delete" and after.ending and len(played.own) <= at + 2:
            sentences.append("Nothing that was tried before it makes it safe.")
    for at in later if failed and first.kind == "insert" else ():
        replies = [first_line(each.own[at].after.text) for each in (original, without, played)]
        if at < failed[0] and played.failed[at] is False and replies[0] == replies[1] != replies[2]:
            got = reply(original.own[at].after.text)
            sentences.append(f"Without it, {_named(at, script)} got {got}")
            break
    if failed:
        before, _, after = original.own[failed[0]]
        how = _harm(after) if is_harm(before, after) else "failed"
        sentences.append(f"That is why {_named(failed[0], script)} {how}: {reply(after.text)}")
    if others := [str(at) for at in failed[1:]]:
        sentences.append(f"Step{'s' * (len(others) > 1)} {_some(others)} failed for it too.")
    records = [EditRecord(edit=kind, step=step, command=command) for kind, step, command in edits]
    return Mistake(step=first.step, edits=records, failed=failed, text=" ".join(sentences))


def _change(edits: Edits, script: Script, steps: Sequence[Step]) -> str:
    def clause(edit: Edit) -> str:
        kind, step, command = edit
        if kind == "insert":
            return f'"{command}" was missing {_when(step, script, steps)}.'
        wrong = f'should have been "{command}"'
        if kind == "delete":
            wrong = f"belongs after step {edits[1].step - 1}" if edits[1:] else "was a mistake"
        return f'Step {step}, "{script.commands[step]}"{_where(step, steps)}, {wrong}.'

    first = edits[0]
    if [edit.kind for edit in edits] == ["insert", "insert"]:
        both = f'"{first.command}" and then "{edits[1].command}"'
        return f"{both} were missing {_when(first.step, script, steps)}."
    return " ".join(map(clause, edits[:1] if first.kind == "delete" else edits))


def _cause(edits: Edits, script: Script, steps: Sequence[Step]) -> str:
    kind, step, command = edits[0]
    if kind == "insert":
        return f'left out "{spelled_out(command)}"{_where(step, steps)}'
    other = {
        "replace": f' in place of "{spelled_out(command)}"',
        "delete": " too soon" * (len(edits) > 1),
    }
    return f'played "{spelled_out(script.commands[step])}"{other[kind]}{_where(step, steps)}'


def _named(step: int, script: Script) -> str:
    return f'step {step}\'s "{script.commands[step]}"'


def _when(step: int, script: Script, steps: Sequence[Step]) -> str:
    when = f"before step {step}" if step < len(script.commands) else "at the end"
    return when + _where(step, steps)


def _where(step: int, steps: Sequence[Step]) -> str:
    return where(steps[step].room) if step < len(steps) else ""


def _harm(after: Outcome) -> str:
    return _HARMS[after.ending if after.ending in LOSSES else None]


def _observations(recording: Recording, mended: Playthrough) -> Iterator[str]:
    """What needs no search, among the steps that no edit has put right."""
    steps, known, phantoms = recording.steps, recording.frames[0].text.lower(), dict[str, Step]()
    is_left = [bool(failed) for failed in mended.failed]
    for step in steps:
        known += " ".join(["", step.look, *step.in_sight]).lower()
        if not is_refused(step.text):
            known += f" {step.text} {step.command}".lower()
        elif is_left[step.index] and not (is_not_understood(step.text) or is_move(step.command)):
            for noun in (noun for noun in nouns(step.command) if noun not in known):
                phantoms.setdefault(noun, step)
    for noun, step in [*phantoms.items()][:_EXAMPLES]:
        yield f'Step {step.index}, "{step.command}", names "{noun}", which was never held or seen.'
    if loop := longest_loop([(spelled_out(s.command), s.room, s.score) for s in steps]):
        cycle = ", ".join(f'"{step.command}"' for step in steps[loop.first :][: loop.period])
        span = f"Steps {loop.first} to {loop.first + loop.length - 1}"
        yield f"{span} repeat {cycle}, {loop.length // loop.period} times."
    unknown = [s.command for s in steps if is_left[s.index] and is_not_understood(s.text)]
    if unknown := [f'"{command[:60]}"' for command in unknown if command]:
        examples = _some([*dict.fromkeys(unknown)])
        yield f"The parser did not understand {len(unknown)} of the commands: {examples}."


def _some(examples: list[str]) -> str:
    more = len(examples) - _EXAMPLES
    return listed([*examples[:_EXAMPLES], *[f"{more} more"] * (more > 0)])
