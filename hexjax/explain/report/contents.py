"""What the report shows of `trajectories.jsonl` and `explanations.json`, made small.

Damage to either file becomes a sentence on the page, since training writes the report too.
"""

import collections
import dataclasses
import math
from collections.abc import Hashable, Iterator
from pathlib import Path

from hexjax.explain.explanations import Explanations, Goal, is_goal_of, read_explanations
from hexjax.explain.habits import Habits
from hexjax.explain.records import (
    EXPLANATIONS,
    TRAJECTORIES,
    EpisodeRecord,
    StepRecord,
    read_episodes,
    said,
)
from hexjax.explain.trajectories import player_room
from hexjax.games.records import LOSSES
from hexjax.knowledge import KnowledgeGraph, Triple
from hexjax.knowledge.facts import PLAYER
from runjax import UserError

Packed = dict[str, object]
"""For the page's script. Whatever recurs, such as a text or a triple, is an index into a pool."""
_RECALLED = 3
_OTHERS_SHOWN = 50  # episodes of someone else's, which have no reasons and so are small


@dataclasses.dataclass
class Contents:
    shown: dict[int, EpisodeRecord] = dataclasses.field(default_factory=dict)
    """By number: the one asked for, the first, the best, the first that was lost, and others."""
    best: int | None = None
    scores: list[int] = dataclasses.field(default_factory=list)
    """Of all the episodes."""
    max_scores: list[int] = dataclasses.field(default_factory=list)
    games: set[str] = dataclasses.field(default_factory=set)
    habits: Habits = dataclasses.field(default_factory=Habits)
    told: Explanations | None = None
    problems: list[str] = dataclasses.field(default_factory=list)

    @property
    def trained_steps(self) -> int | None:
        """Of the checkpoint that played the episodes."""
        return next((episode.get("trained_steps") for episode in self.shown.values()), None)

    @property
    def counts(self) -> collections.Counter[str]:
        """How many of the steps shown were `tested`, only `attended`, or have `purposes`."""
        counts = collections.Counter(purposes=len(self.told.purposes) if self.told else 0)
        for step in (step for episode in self.shown.values() for step in episode["steps"]):
            counts["tested"] += "because" in step
            counts["attended"] += "because" not in step and bool(step.get("explanation"))
            counts["purposes"] += "purpose" in step
        return counts

    def packed(self) -> Packed:
        pool = _Pool()
        episodes = [
            {
                "number": number,
                "best": number == self.best and len(self.scores) > 1,
                **_episode(episode, pool),
                **(_about(number, episode, self.told, pool) if self.told else {"goals": []}),
            }
            for number, episode in self.shown.items()
        ]
        return {"episodes": episodes, "pool": list(pool)}


class _Pool(dict[Hashable, int]):
    def __missing__(self, value: Hashable) -> int:
        return self.setdefault(value, len(self))


def read_contents(folder: Path, first: int | None = None) -> Contents:
    """The episodes to show, starting with `first`, and what is known about them."""
    contents, kept = Contents(), dict[str, tuple[int, EpisodeRecord]]()
    try:
        path = folder / TRAJECTORIES
        for number, episode in enumerate(read_episodes(path) if path.exists() else ()):
            roles = {"asked": number == first, "first": not number}
            roles["best"] = not number or _merit(episode) > _merit(kept["best"][1])
            roles["lost"] = "lost" not in kept and episode["end"] in LOSSES
            roles[f"other {number}"] = "trained_steps" not in episode and number < _OTHERS_SHOWN
            kept |= {role: (number, episode) for role in roles if roles[role]}
            contents.habits.add(episode)
            contents.scores.append(episode["score"])
            contents.max_scores.append(episode.get("max_score", 0))
            contents.games |= {Path(episode["game"]).stem} if "game" in episode else set()
    except UserError:
        contents.problems.append(
            "trajectories.jsonl is cut off or damaged, so episodes are missing here. "
            "`hexjax evaluate` writes it again."
        )
    if first is not None and "asked" not in kept:
        raise UserError(f"{path} has no readable episode {first}; episodes count from 0")
    contents.shown = dict(
        kept[role] for role in ("asked", "first", "best", "lost", *kept) if role in kept
    )
    contents.best = kept["best"][0] if kept else None
    if (folder / EXPLANATIONS).exists() and not _read_told(folder, contents):
        contents.problems.append(
            "explanations.json is damaged or belongs to other trajectories, so it is left out. "
            "`hexjax explain` writes it again."
        )
    return contents


def _merit(episode: EpisodeRecord) -> tuple[int, bool]:
    return episode["score"], episode["end"] not in LOSSES


def _read_told(folder: Path, contents: Contents) -> bool:
    try:
        told, shown = read_explanations(folder), contents.shown
    except UserError:
        return False
    if all(is_goal_of(g, shown[g["episode"]]) for g in told.temporal if g["episode"] in shown):
        contents.told = told
    return contents.told is not None


def _episode(episode: EpisodeRecord, pool: _Pool) -> Packed:
    return {
        "score": episode["score"],
        "end": episode["end"],
        "opening": pool[episode["opening"]],
        "steps": list(_steps(episode["steps"], pool)),
    }


def _steps(steps: list[StepRecord], pool: _Pool) -> Iterator[Packed]:
    known: set[int] = set()
    for step in steps:
        triples, reasons = list(map(Triple._make, step["triples"])), step.get("explanation", [])
        weights = {
            Triple(*why["triple"]): why["weight"] for why in reasons if "because" not in step
        }
        weights = dict(zip(triples, step.get("attention", ()), strict=False)) or weights
        before, known = known, {pool[triple] for triple in triples}
        alternatives = collections.defaultdict[str, float](float)
        for other in step.get("alternatives", ()):  # some differ only in what they call a thing
            alternatives[said(other)] += other["probability"]
        packed: Packed = {
            "look": pool[step["look"]],
            "inventory": pool[step["inventory"]],
            "command": pool[said(step)],
            "typed": pool[step["command"]] if "wording" in step else None,
            "because": pool[step["because"]] if "because" in step else None,
            "purpose": pool[step["purpose"]] if "purpose" in step else None,
            "probability": _permille(step["probability"]) if "probability" in step else None,
            "text": pool[step["text"]],
            "error": step.get("error"),
            "score": step["score"] - step.get("repeated", 0),
            "value": step["value"] if math.isfinite(step.get("value", math.nan)) else None,
            "added": sorted(known - before),
            "removed": sorted(before - known),
            "subgraphs": pool[tuple(tuple(pool[t] for t in each) for each in _subgraphs(triples))],
            "weights": [(pool[t], _permille(weight)) for t, weight in weights.items() if weight],
            "reasons": [
                (
                    pool[why["sentence"]],
                    _permille(why.get("probability_without", why["weight"])),
                    pool[Triple(*why["triple"])],
                )
                for why in reasons
            ],
            "alternatives": [
                (pool[command], _permille(alternatives[command]))
                for command in sorted(alternatives, key=lambda each: -alternatives[each])
            ],
            "recalled": [
                (read["step"], _permille(read["weight"]))
                for read in step.get("recalled", [])[:_RECALLED]
            ],
            "quotes": [
                (pool[q["text"]], _permille(q["weight"])) for q in step.get("substrings", ())
            ],
        }
        yield {name: value for name, value in packed.items() if value not in (None, [])}


def _subgraphs(triples: list[Triple]) -> tuple[list[Triple], ...]:
    room = player_room(triples)
    here = Triple(PLAYER, "in", room or "")
    if here in triples[1:]:
        # Rooms that share a title look alike here. What lies in this one is listed just before the
        # player; what lies in another comes earlier.
        earlier = triples[: triples.index(here)]
        while earlier and earlier[-1][1:] == ("in", room):
            earlier.pop()
        elsewhere = {triple for triple in earlier if triple[1:] == ("in", room)}
        triples = [triple for triple in triples if triple not in elsewhere]
    return KnowledgeGraph(tuple(triples), room).subgraph_edges()


def _about(number: int, episode: EpisodeRecord, told: Explanations, pool: _Pool) -> Packed:
    """What `explanations.json` says about one episode."""
    last = len(episode["steps"]) - 1  # an insertion may follow it
    repairs = [repair for repair in told.repairs if repair["episode"] == number]
    places = {repair["text"]: min(repair["step"], last) for repair in repairs}
    places |= {m["text"]: min(m["step"], last) for r in repairs for m in r.get("mistakes", ())}
    texts = [failure["text"] for failure in told.failures if failure["episode"] == number]
    return {
        "goals": [_goal(goal, pool) for goal in told.temporal if goal["episode"] == number],
        "purposes": [pool[line] for line in told.purposes.get(str(number), ())],
        "failure": [(line, places.get(line)) for text in texts for line in text.split("\n")],
    }


def _goal(goal: Goal, pool: _Pool) -> Packed:
    escape = goal.get("escape")
    return {
        "step": goal["goal"],
        "kind": goal["kind"],
        "reward": goal["reward"],
        "headline": goal["headline"],
        "route": goal["route"],
        "claims": [(c["step"], pool[c["text"]], int(c["verified"])) for c in goal["claims"]],
        "escape": escape and (escape["step"], escape["text"]),
        "filtered": [(name, kept["causes"]) for name, kept in goal["filtered"].items()],
    }


def _permille(share: float) -> int:
    """Cut short, not rounded, since the page rounds it to a percentage."""
    return int(1000 * share) if math.isfinite(share) else 0
