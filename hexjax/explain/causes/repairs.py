"""The search for mistakes: the fewest edits after which the player's own later commands succeed.

It is Levin's search. Each sweep along the episode tries the edits that cost less than a bound, and
plays each on for as long as it does; the next sweep has a higher bound. The best edit is kept, and
the episode so mended is searched for the next mistake.
"""

import collections
import dataclasses
import heapq
import itertools
import math
import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from hexjax.explain.causes.candidates import Guess, Guesser, Suspicion, may_replace, mentions
from hexjax.explain.causes.edits import Edit, Edits, Playthrough, Script
from hexjax.explain.causes.replay import Budget, Plan, Trial
from hexjax.explain.causes.symptoms import Turn, is_move, is_refused, nouns
from hexjax.games import Outcome

_MOST_MISTAKES = 5
_MOST_DOUBTED = 40  # edits that fail their proof, which the budget does not count
_LONGEST_DELAY = 3  # steps
_CONVINCING = 3  # commands mended, though no points come of it yet
_LEAST_RIVALRY = 600  # commands in which a convincing edit may yet be bettered
_FIRST_BOUND, _GROWTH, _PLAIN_BOUND = 0.5, 1.5, 6
_DELETION, _DELAY, _LOOKING = 0.1, 0.3, 0.5  # costs
_UNSEEN = 4  # the cost of an edit with no effect that can be seen
_MEANT = 0.2  # of one that works in place of a command that failed
_SECOND = 5  # of an edit that follows up another
_BREAKAGE = 5  # of each command that no longer works
_LOOKING_COMMANDS = 10  # about what an observation takes
_Task = tuple[float, int, Plan[None]]  # with its cost, and its order among equals


class Repair(NamedTuple):
    mistakes: list[tuple[Edits, Playthrough]]
    """In the order of their steps, each with what comes of mending only the others."""
    played: Playthrough
    """With them all mended."""
    is_bonus: bool = False
    """Whether it only picks up points that the player's commands never went for."""


class _Branch(NamedTuple):
    """The episode under more edits, as far as it has been played."""

    edits: Edits
    costs: Sequence[float]
    """By step from the first edit, while nothing has come of it."""
    is_seen: bool
    """Whether the edits show in the state of the world."""
    frame: Outcome
    mended: int = 0
    """How many more of the player's own commands work."""
    mended_moves: int = 0
    """Of those. They show less, since in another room a move often works by accident."""
    achieved: frozenset[str] = frozenset()
    """The commands that came to work, and their nouns. That is much rarer than that one stops."""
    blocks: bool = False
    """Whether one that worked can no longer be carried out."""
    pays_later: bool = False
    """Whether one earns more."""


def find_repair(
    script: Script, original: Playthrough, commands: int, max_score: int
) -> Plan[Repair]:
    """It tries at most about so many `commands`."""
    played, mistakes, bonus = original, list[Edits](), None
    budget, useless, peak = Budget(commands), set[Hashable](), (mistakes, played)
    while len(mistakes) < _MOST_MISTAKES and budget.left > 0:
        if played.end.ending == "victory" and played.points >= max_score:
            break
        search = _Search(script, played, budget, useless)
        is_mended = _merit(played) > _merit(original)
        best = yield from search.run(enough=commands // 10 if is_mended else commands)
        bonus = bonus if mistakes else (yield from search.best(is_bonus=True))
        if not best:
            break
        mistakes, played = [*mistakes, best.edits[len(played.edits) :]], best
        peak = max(peak, (mistakes, played), key=lambda each: _merit(each[1]))
    repair = yield from _needed(script, *peak)
    if _merit(repair.played) > _merit(original):
        return repair
    if bonus and not original.own[-1].is_harm:
        return Repair([(bonus.edits, original)], bonus, is_bonus=True)
    return Repair([], original)


def _needed(script: Script, mistakes: list[Edits], played: Playthrough) -> Plan[Repair]:
    """Without the mistakes that the outcome does not depend on."""
    withouts: list[tuple[Edits, Playthrough]] = []
    for at in reversed(range(len(mistakes))):
        others = mistakes[:at] + mistakes[at + 1 :]
        without = yield from script.play(sum(others, ()))
        withouts.insert(0, (mistakes[at], without))
        if _merit(without) >= _merit(played):
            return (yield from _needed(script, others, without))
    return Repair(sorted(withouts, key=lambda pair: pair[0][0].step), played)


def _merit(played: Playthrough, end: Outcome | None = None) -> tuple[int, int]:
    """The points, and then the ending; or what they would be with another `end`."""
    end = end or played.end
    return played.points + end.score - played.end.score, {"victory": 2, None: 1}.get(end.ending, 0)


class _Search:
    """For one mistake. Its tasks wait at their steps until the bound reaches their cost."""

    def __init__(
        self, script: Script, base: Playthrough, budget: Budget, useless: set[Hashable]
    ) -> None:
        self._script, self._base, self._replayer = script, base, script.replayer
        self._budget, self._doubted = budget, 0
        self._suspicion, self._order = Suspicion(base), itertools.count()
        self._guesser = Guesser(script.replayer.game, base)
        self._tasks: list[list[_Task]] = [[] for _ in range(len(script.commands) + 1)]
        self._useless, self._tried = useless, set[Hashable]()
        self._replies = collections.Counter[Hashable]()
        self._reached: dict[Hashable, tuple[tuple, float]] = {}
        self._latest = len(script.commands)
        """The last step at which commands are still guessed."""
        self._finished: list[_Branch] = []
        self._proven: dict[Edits, Playthrough | None] = {}
        lasts = [Turn(script.opening, "", script.opening), *base.own]
        for step, (last, turn) in enumerate(zip(lasts, base.own, strict=False)):
            if not turn.before.ending:
                cost = _LOOKING * self._suspicion.costs(step, mentions(last))[0]
                self._wait(step, cost, self._look(step, turn.before, last))
            if turn.is_own:
                deletion, about = Edit("delete", step, turn.command), nouns(turn.command)
                self._branch((deletion,), _DELETION, about, not turn.is_inert)
                for later in range(step + 2, min(step + 2 + _LONGEST_DELAY, len(self._tasks))):
                    delay = deletion, Edit("insert", later, turn.command)
                    self._branch(delay, _DELAY, about, not turn.is_inert or turn.has_failed)

    def run(self, enough: int) -> Plan[Playthrough | None]:
        """Where no failure is plain, it gives up after `enough` commands."""
        budget, began, bound, best = self._budget, self._budget.left, _FIRST_BOUND, None
        floor = began // 10  # for finishing what is under way
        # The step that ended the game comes first, so that a small budget reaches it.
        first = self._tasks[len(self._base.own) - 1 :] * self._base.own[-1].is_harm
        while any(self._tasks) and budget.left > floor:
            if bound > _PLAIN_BOUND and not self._suspicion.is_plain:
                floor = max(floor, began - enough)
            for tasks in first * (bound == _FIRST_BOUND) + self._tasks:
                while due := [*_due(tasks, bound if budget.left > floor else 0)]:
                    yield from budget.join(due)
            if best := (yield from self.best()):
                floor = max(floor, budget.left // 2)  # for the next mistake
                if self._earns(best.end):  # though it may only make up for an earlier mistake
                    rivalry = max((began - budget.left) // 2, _LEAST_RIVALRY)
                    floor = max(floor, budget.left - rivalry)
                    self._latest = best.edits[-1].step + _LONGEST_DELAY
            bound *= _GROWTH
        return best

    def best(self, is_bonus: bool = False) -> Plan[Playthrough | None]:
        """Of the edits that serve the player's commands, or else of those that do not."""
        found = [each for each in self._finished if self._is_bonus(each) == is_bonus]
        found.sort(key=self._worth, reverse=True)
        for branch in found:
            if branch.edits not in self._proven and self._doubted < _MOST_DOUBTED:
                self._proven[branch.edits] = yield from self._prove(branch)
                self._doubted += not self._proven[branch.edits]
            if played := self._proven.get(branch.edits):
                return played
        return None

    def _wait(self, step: int, cost: float, task: Plan[None]) -> None:
        heapq.heappush(self._tasks[step], (cost, next(self._order), task))

    def _look(
        self, step: int, frame: Outcome, last: Turn, first: Edits = (), cost: float = 1
    ) -> Plan[None]:
        """Guesses commands. After a `first` edit, only those about what it brought to light."""
        if step > self._latest:
            return
        self._budget.left -= _LOOKING_COMMANDS
        idle = yield from self._replayer.play(frame, self._replayer.idle)
        seen, fresh = self._replayer.observe(frame), mentions(last)
        for guess in self._guesser.guesses(step, seen, last):
            if not first or fresh.intersection(guess.about):
                guess = guess._replace(cost=cost * guess.cost)
                task = self._try(step, Turn(frame, "", idle), guess, first)
                self._wait(step, guess.cost * self._suspicion.costs(step, guess.about)[0], task)

    def _try(self, step: int, idle: Turn, guess: Guess, first: Edits) -> Plan[None]:
        """Plays the commands, and keeps one for each thing that they do."""
        frame, commands = idle.before, dict.fromkeys(guess.commands if step <= self._latest else ())
        untried = [each for each in commands if (frame.world, each) not in self._useless]
        outcomes = yield [Trial(frame, command, frame) for command in untried]
        own = self._base.own[step]
        for command, after in zip(untried, outcomes, strict=True):
            turn, cost = Turn(frame, command, after), guess.cost
            is_seen = after.world not in (frame.world, idle.after.world)
            loses_less = own.is_harm and is_move(command) and turn.gain > max(own.gain, 0)
            is_worse = turn.is_harm and not loses_less
            if after.error or is_worse or (not is_seen and is_refused(after.text)):
                self._useless.add((frame.world, command))
                continue
            effect: Hashable = after.world
            if not is_seen and command != self._replayer.idle:
                # Stock replies differ only in the noun, and the commoner one is, the less it does.
                noun = re.escape(command.rpartition(" ")[2])
                effect = re.sub(rf"(?i)\b(?:the \w+ |the )?{noun}\b", "", after.text)[:60]
                self._replies[effect] += 1
                cost *= self._replies[effect] ** 2
            for edit in (yield from self._edits_with(step, turn, is_seen)):
                if (key := (first, edit[:2], effect)) not in self._tried:
                    self._tried.add(key)
                    self._follow((*first, edit), turn, guess._replace(cost=cost), is_seen)

    def _edits_with(self, step: int, new: Turn, is_seen: bool) -> Plan[list[Edit]]:
        """A command's insertion, and its use in place of a step that may have been meant for it."""
        own, insertion = self._base.own[step], Edit("insert", step, new.command)
        # Doing nothing in place of a harm is its deletion, but may stop the clock.
        if not may_replace(own, new.command) or (own.is_harm and not is_seen):
            return [insertion]
        if is_seen and own.is_inert and own.has_failed and not is_move(new.command):
            after = yield from self._replayer.play(new.after, own.command)
            if not Turn(new.after, own.command, after, is_own=True).has_failed:
                return [insertion]  # the step was right, and came too soon
        return [insertion._replace(kind="replace"), insertion]

    def _follow(self, edits: Edits, new: Turn, guess: Guess, is_seen: bool) -> None:
        """Plays on from the edits; and if there is one, looks for a second that it leads to."""
        edit, own = edits[-1], self._base.own[edits[-1].step]
        undoes = edit.kind == "replace" and not own.is_inert
        is_meant = edit.kind == "replace" and own.has_failed and is_seen
        self._branch(edits, guess.cost * _MEANT**is_meant, guess.about, is_seen or undoes)
        is_lead = is_seen and not (edits[1:] or undoes or is_move(new.command) or new.after.ending)
        if is_lead and (step := edit.next_step) < len(self._base.own):
            cost = guess.cost * _SECOND
            task = self._look(step, new.after, new, edits, cost)
            self._wait(step, 2 * cost * self._suspicion.costs(edit.step, guess.about)[0], task)

    def _branch(self, edits: Edits, cost: float, about: list[str], is_seen: bool) -> None:
        step, cost = edits[0].step, cost * (1 if is_seen else _UNSEEN)
        costs = [cost * each for each in self._suspicion.costs(step, about)]
        frame = self._base.own[step - 1].after if step else self._script.opening
        is_urgent = is_seen and edits[0].kind != "delete"  # finding it has been paid for
        task = self._advance(_Branch(edits, costs, is_seen, frame), step)
        self._wait(step, 0 if is_urgent else costs[0], task)

    def _advance(self, branch: _Branch, step: int) -> Plan[None]:
        """Plays one step, and leaves the next to wait its turn."""
        base, edits = self._base, branch.edits
        *_, turn = yield from self._script.step(branch.frame, step, base.edits + edits)
        frame, usual = turn.after, base.own[min(step, len(base.own) - 1)]
        change, about = base.mends(step, turn), nouns(turn.command)
        if change < 0 and branch.achieved.intersection(about):
            change = 0  # the player tried again what has now been done
        branch = branch._replace(
            frame=frame,
            mended=branch.mended + change,
            mended_moves=branch.mended_moves + change * is_move(turn.command),
            achieved=branch.achieved.union([turn.command, *about] if change > 0 else ()),
            blocks=branch.blocks or (change < 0 and turn.is_blocked),
            pays_later=branch.pays_later or (turn.is_own and turn.gain > max(usual.gain, 0)),
        )
        if frame.ending or step == len(self._script.commands):
            self._finished += [branch] * self._helps(branch)
            return
        lead = frame.score - usual.after.score
        is_ahead = lead > 0 or bool(usual.after.ending)
        promise = branch.mended + bool(branch.achieved) + 2 * is_ahead - (lead < 0)
        ahead = step + 1 - edits[0].step
        if promise <= -_CONVINCING or (promise <= 0 and ahead >= len(branch.costs)):
            return
        is_made = step >= edits[-1].step
        cost = 0 if promise > 0 else branch.costs[ahead * is_made] * _BREAKAGE**-promise
        if branch.is_seen and is_made:
            # Of branches that have come to the same in as many turns, the best goes on.
            key = step, frame.world, sum((e.kind == "insert") - (e.kind == "delete") for e in edits)
            rank, (rival, rivals_cost) = self._rank(branch), self._reached.get(key, ((), math.inf))
            has_rejoined = frame.world == usual.after.world and promise <= 0
            if has_rejoined or (rival >= rank and rivals_cost <= cost):
                return
            self._reached[key] = rank, cost
        self._wait(step + 1, cost, self._advance(branch, step + 1))

    def _worth(self, branch: _Branch) -> tuple:
        """What it earns comes before the player's plan, and the plan before mere survival."""
        merit = _merit(self._base, branch.frame)
        return merit * self._earns(branch.frame), self._rank(branch), merit

    def _rank(self, branch: _Branch) -> tuple[int, ...]:
        """The most of the plan; the fewest new commands; a last failed step; the earliest."""
        edits, (kind, step, _) = branch.edits, branch.edits[0]
        # Roughly, since chance makes or mars one command among many.
        forfeits = kind != "insert" and not edits[1:] and self._base.own[step].gain > 0
        plan = round(3 * math.asinh(branch.mended - self._is_detour(branch) - forfeits))
        is_at_failure = kind != "insert" and self._base.has_failed(step)
        new = 0 if kind == "delete" else len(edits)
        return plan, -new, is_at_failure * (1 + step), -len(edits), -step, kind == "insert"

    def _is_detour(self, branch: _Branch) -> bool:
        """Almost any other route avoids a death, and a fatal command is safe anywhere else."""
        first, own = branch.edits[0], self._base.own[branch.edits[0].step]
        if first.kind != "insert" and own.is_harm:
            return False
        old = [own.command] * (first.kind != "insert")
        return any(map(is_move, [*old, *(edit.command for edit in branch.edits)]))

    def _earns(self, end: Outcome) -> bool:
        """Whether it gains more than the mere escape from the episode's ending would."""
        last = self._base.own[-1]
        return end.score > max(last.before.score, last.after.score) or end.ending == "victory"

    def _helps(self, branch: _Branch) -> bool:
        """Whether it does better, or on the way to that lets more of the player's commands work."""
        merit, usual = _merit(self._base, branch.frame), _merit(self._base)
        if merit <= usual:
            return branch.mended >= (1 if merit == usual else _CONVINCING)
        # One that upsets the plan does better by accident, unless much of the plan gains by it.
        is_lucky = self._base.own[-1].is_harm or not self._earns(branch.frame)
        only_walks = branch.mended <= branch.mended_moves
        is_doubted = (is_lucky or only_walks) and branch.frame.ending != "victory"
        if is_doubted and self._is_detour(branch):
            return branch.mended - branch.mended_moves / 2 >= _CONVINCING
        return branch.mended >= (_CONVINCING if branch.blocks else 0)

    def _is_bonus(self, branch: _Branch) -> bool:
        """Whether it is something new, which serves none of the player's commands."""
        tried = [t.command for t in self._base.own if t.has_failed and not is_move(t.command)]
        for kind, step, command in branch.edits:
            own = self._base.own[min(step, len(self._base.own) - 1)]
            is_reworded = own.has_failed and {*nouns(own.command)} & {*nouns(command)}
            if command in tried or (kind != "insert" and (is_reworded or not own.is_inert)):
                return False
        is_saved = _merit(self._base, branch.frame)[1] > _merit(self._base)[1]
        pays_later = branch.pays_later and not self._is_detour(branch)
        return not (branch.mended > 0 or pays_later or is_saved)

    def _prove(self, branch: _Branch) -> Plan[Playthrough | None]:
        """None if it helps only by luck, timing or a deed that pays again, or has an edit to spare.

        In a control, each command gets the random numbers that it had, and a turn passes in place
        of one that is deleted. An insertion or delay that only passes a turn becomes a wait.
        """
        base, script, edits = self._base, self._script, branch.edits
        pinned = dataclasses.replace(script, luck=script.luck or [t.before for t in base.own])
        is_shorter = [edit.kind for edit in edits] == ["delete"]
        waiting = (Edit("replace", edits[0].step, self._replayer.idle),) if is_shorter else edits
        control = yield from pinned.play(base.edits + waiting)
        is_mended = any(base.mends(*each) > 0 for each in enumerate(control.own))
        if not (is_mended or _merit(control) > _merit(base)):
            return None
        played = yield from script.play(base.edits + edits)
        if edits[1:] and edits[0].kind != "delete" and _merit(played) > _merit(base):
            first = yield from script.play(base.edits + edits[:1])
            if _merit(first) >= _merit(played):
                return None
        if [edit.kind for edit in edits] in (["insert"], ["delete", "insert"]):
            waiting = (*base.edits, edits[-1]._replace(command=self._replayer.idle))
            if self._result((yield from pinned.play(waiting))) >= self._result(control):
                played = max((yield from script.play(waiting)), played, key=self._result)
        is_true = _merit(played) > _merit(base) or _merit(played) >= _merit(base, branch.frame)
        return played if is_true else None

    def _result(self, played: Playthrough) -> tuple[tuple[int, int], int]:
        return _merit(played), sum(self._base.mends(*each) for each in enumerate(played.own))


def _due(tasks: list[_Task], bound: float) -> Iterator[Plan[None]]:
    while tasks and tasks[0][0] <= bound:
        yield heapq.heappop(tasks)[-1]
