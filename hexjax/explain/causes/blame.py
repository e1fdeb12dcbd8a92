"""Why an episode fell short, in words: its mistakes, and what else can be seen."""

import collections
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hexjax.explain.causes.edits import Edit, Edits, Playthrough
from hexjax.explain.causes.minimal import Recording
from hexjax.explain.causes.prose import reply, where
from hexjax.explain.causes.repairs import Repair, find_repair
from hexjax.explain.causes.replay import Plan
from hexjax.explain.causes.symptoms import (
    Turn,
    first_line,
    is_move,
    is_not_understood,
    is_refused,
    longest_loop,
    nouns,
)
from hexjax.explain.english import count, listed
from hexjax.explain.explanations import EditRecord, Failure, Mistake, RepairRecord
from hexjax.explain.trajectories import Step
from hexjax.games.commands import spelled_out
from hexjax.games.records import LOSSES
from hexjax.knowledge.rules import DARKNESS

_EXAMPLES = 4
_COMMONEST = 10
_DRAWS = 20
_TO_VERB = re.compile(r'^([^"]*"\w+) .*')
_SAME_ROOM = 20  # characters of a look
_ENDED = {"death": "died", "defeat": "lost", "ended": "ended"}
_STATES = {"victory": "in a win", "death": "dead", "defeat": "lost", "ended": "over"}
_SPARED = {"death": "alive", "defeat": "unbeaten", "ended": "still in play"}
_HARMS = {"death": "was fatal", "defeat": "lost the game", "ended": "ended the game"}


class Blame(NamedTuple):
    repair: RepairRecord | None
    failure: Failure
    """With `repair`, its entries of `explanations.json`."""
    causes: list[str]
    """In words that other episodes may share."""


def blame(recording: Recording, episode: int, budget: int) -> Plan[Blame]:
    """`budget` is the number of commands that the search may try."""
    trajectory, steps, script = recording.trajectory, recording.steps, recording.script
    end = recording.frames[-1].ending or "limit"
    failure = Failure(episode=episode, score=trajectory.score, end=end, text="")
    if trajectory.differs:
        text = f"Episode {episode} can be followed for {count(len(steps), 'step')} only."
        failure["text"] = f"{text}\n{trajectory.differs} Nothing is claimed about the rest."
        return Blame(None, failure, ["went otherwise than recorded"])
    original = yield from script.play()
    repair = yield from find_repair(script, original, budget, recording.max_score)
    teller = _Teller(recording, original, repair)
    record = teller.record(episode) if repair.mistakes else None
    lines, causes = [f"Episode {episode} {teller.ending()}."], []
    if not budget:
        lines.append("No mistake was searched for, since --repair-budget is 0.")
    elif not record or repair.is_bonus:
        within = f"within a --repair-budget of {budget:,} commands"
        lines.append(f"No mistake was found {within}, so no step is blamed.")
        causes.append("had no mistake that was found")
        lines += _observations(recording)
    else:
        causes = [teller.cause(edits) for edits, _ in repair.mistakes]
    failure["text"] = "\n".join([*lines, *([record["text"]] if record else []), *_loop(steps)])
    return Blame(record, failure, causes)


def commonest(blames: Sequence[Blame], episodes: int, won: int) -> list[str]:
    """A line for each of the commonest causes, with the episodes that have it.

    Causes that one episode has, and that differ only after the verb, count as one.
    """
    counts = collections.Counter(cause for each in blames for cause in set(each.causes))
    general = {cause: _TO_VERB.sub(r'\1 ..."', cause) for cause, n in counts.items() if n == 1}
    shared = collections.Counter(general.values())
    general = {cause: kind for cause, kind in general.items() if shared[kind] > 1}
    having = collections.defaultdict(list)
    for each in blames:
        for cause in dict.fromkeys(general.get(cause, cause) for cause in each.causes):
            having[cause].append(str(each.failure["episode"]))
    lines = [
        f"{len(numbers)} {cause}: episode{'s' * (len(numbers) > 1)} {_some(numbers)}."
        for cause, numbers in sorted(having.items(), key=lambda pair: -len(pair[1]))[:_COMMONEST]
    ]
    return [f"{won} of {episodes} episodes were won.", *lines] if episodes > 1 else []


class _Teller(NamedTuple):
    recording: Recording
    original: Playthrough
    repair: Repair

    def ending(self) -> str:
        ending, points = self.original.end.ending, self.original.points
        last, on = self.recording.steps[-1], f"on {count(points, 'point')}"
        if ending == "victory":
            return f"won, on {points} of {self.recording.max_score} points"
        if not ending:
            return f"stopped after {count(last.index + 1, 'step')}, {on}"
        after = f'after "{spelled_out(last.command)}"{where(last.room)}'
        lit = [step.index for step in self.recording.steps if step.room != DARKNESS]
        if lit and last.room == DARKNESS:
            on += f". There had been no light since {self._named(lit[-1])}"
        return f"{_ENDED[ending]} at step {last.index}, {after}, {on}"

    def record(self, episode: int) -> RepairRecord:
        played, mistakes = self.repair.played, [self._mistake(*m) for m in self.repair.mistakes]
        ends = f"{_end(played, self.original)}, not {_end(self.original, played)}"
        change = "With these changes" if mistakes[1:] else "With that change"
        if [edit.kind for edit in played.edits] == ["delete"]:
            change = f"Without step {played.edits[0].step}"
        result = f"{change}, it ends {ends}."
        return RepairRecord(
            episode=episode,
            **mistakes[0]["edits"][0],
            score=played.points,
            ending=played.end.ending,
            commands=[turn.command for turn in played.turns],
            mistakes=mistakes,
            text="\n".join([*(mistake["text"] for mistake in mistakes), result]),
        )

    def cause(self, edits: Edits) -> str:
        kind, step, command = edits[0]
        if kind == "insert":
            return f'left out "{spelled_out(command)}"{self._where(step)}'
        how = f' in place of "{spelled_out(command)}"' if kind == "replace" else " too soon"
        how *= kind == "replace" or len(edits) > 1
        return f'played "{spelled_out(self._typed(step))}"{how}{self._where(step)}'

    def _mistake(self, edits: Edits, without: Playthrough) -> Mistake:
        first, played, own = edits[0], self.repair.played, self.original.own
        # Later steps that went as they did for this mistake alone, and that go otherwise now.
        later = range(first.next_step, min(len(own), len(without.own), len(played.own)))
        changed = [at for at in later if _gist(own[at]) == _gist(without.own[at])]
        changed = [at for at in changed if _gist(own[at]) != _gist(played.own[at])]
        is_astray = self._is_astray(first.step)
        failed = [at for at in changed if without.mends(at, played.own[at]) > 0 and not is_astray]
        sentences = [self._change(edit, edits) for edit in edits[: 2 - (first.kind == "delete")]]
        if self.repair.is_bonus:
            sentences = [f'"{first.command}" {self._when(first.step)} would have earned points.']
        elif first.kind != "insert" and first.step < len(without.own):
            turn = without.own[first.step]
            is_real = first.step < len(own) and _gist(own[first.step]) == _gist(turn)
            verb = _harm(turn, "got") if is_real else "would have got"
            subject = "It" if len(sentences) == 1 else f"Step {first.step}"
            sentences.append(f"{subject} {verb} {reply(turn.after.text)}")
            sentences += [self._luck(turn)] if is_real and turn.after.ending else []
        elif failed and (at := changed[0]) < failed[0] and not played.has_failed(at):
            sentences.append(f"Without it, {self._named(at)} got {reply(own[at].after.text)}")
        harms = [at for at in failed[1:] if own[at].is_harm][-1:]
        for at, opening in zip([*failed[:1], *harms], ("That is why", "And so"), strict=False):
            how = f"{_harm(own[at], 'failed:')} {reply(own[at].after.text)}"
            sentences.append(f"{opening} {self._named(at)} {how}")
        if others := [str(at) for at in failed[1:] if at not in harms]:
            sentences.append(f"Step{'s' * (len(others) > 1)} {_some(others)} failed for it too.")
        records = [EditRecord(edit=kind, step=at, command=command) for kind, at, command in edits]
        elsewhere = "Once that is mended, the player is in another room." * is_astray
        text = " ".join(filter(None, [elsewhere, *sentences]))
        return Mistake(step=first.step, edits=records, failed=failed, text=text)

    def _change(self, edit: Edit, among: Edits) -> str:
        kind, step, command = edit
        if kind == "insert":
            return f'"{command}" was missing {self._when(step)}.'
        wrong = f'should have been "{command}"'
        if kind == "delete":
            wrong = f"belongs after step {among[1].step - 1}" if among[1:] else "was a mistake"
        return f'Step {step}, "{self._typed(step)}"{self._where(step)}, {wrong}.'

    def _luck(self, turn: Turn) -> str:
        """Of a step that ended the game, if under other random numbers it need not."""
        replayer = self.recording.replayer
        (draws,) = replayer.run([replayer.try_under(turn.before, turn.command, range(_DRAWS))])
        ended = sum(bool(each.ending) for each in draws)
        return f"Chance had a part: it does so in {ended} of {_DRAWS} draws." * (ended < _DRAWS)

    def _typed(self, step: int) -> str:
        return self.recording.script.commands[step]

    def _named(self, step: int) -> str:
        return f'step {step}\'s "{self._typed(step)}"'

    def _when(self, step: int) -> str:
        is_last = step == len(self.recording.script.commands)
        return "at the end" if is_last else f"before step {step}{self._where(step)}"

    def _where(self, step: int) -> str:
        is_played = step < min(len(self.recording.steps), len(self.repair.played.own))
        is_known = is_played and not self._is_astray(step)
        return where(self.recording.steps[step].room) if is_known else ""

    def _is_astray(self, step: int) -> bool:
        """Whether an earlier mistake had the player elsewhere than the mended episode is."""
        steps, own = self.recording.steps, self.repair.played.own
        if not self.repair.mistakes[0][0][0].step < step < min(len(steps), len(own)):
            return False
        seen = self.recording.replayer.observe(own[step].before)
        return seen.look[:_SAME_ROOM] != steps[step].look[:_SAME_ROOM]


def _gist(turn: Turn) -> tuple[str, bool]:
    return first_line(turn.after.text), turn.is_harm


def _harm(turn: Turn, otherwise: str) -> str:
    return f"{_HARMS.get(turn.after.ending or '', 'lost points')}:" if turn.is_harm else otherwise


def _end(played: Playthrough, other: Playthrough) -> str:
    """Such as "alive on 35 points". It says how only if that is news."""
    ending, others = played.end.ending, other.end.ending
    how = _STATES[ending] if ending else _SPARED.get(others or "", "")
    is_told = ending in LOSSES or ending != others
    return f"{how * is_told} on {count(played.points, 'point')}".strip()


def _observations(recording: Recording) -> Iterator[str]:
    """What needs no search."""
    steps, known, phantoms = recording.steps, recording.frames[0].text.lower(), dict[str, Step]()
    for step in steps:
        known += " ".join(["", step.look, *step.in_sight]).lower()
        if not is_refused(step.text):
            known += f" {step.text} {step.command}".lower()
        elif not (is_not_understood(step.text) or is_move(step.command)):
            for noun in (noun for noun in nouns(step.command) if noun not in known):
                phantoms.setdefault(noun, step)
    for noun, step in [*phantoms.items()][:_EXAMPLES]:
        yield f'Step {step.index}, "{step.command}", names "{noun}", which was never held or seen.'
    if unknown := [f'"{s.command[:60]}"' for s in steps if s.command and is_not_understood(s.text)]:
        examples = ", ".join([*dict.fromkeys(unknown)][:_EXAMPLES])
        yield f"The parser did not understand {len(unknown)} of the commands, such as {examples}."


def _loop(steps: Sequence[Step]) -> Iterator[str]:
    if loop := longest_loop([(spelled_out(s.command), s.room, s.score) for s in steps]):
        first, length, period = loop
        cycle = ", ".join(f'"{step.command}"' for step in steps[first : first + period])
        yield f"Steps {first} to {first + length - 1} repeat {cycle}, {length // period} times."


def _some(examples: list[str]) -> str:
    more = len(examples) - _EXAMPLES
    return listed([*examples[:_EXAMPLES], *[f"{more} more"] * (more > 0)])
