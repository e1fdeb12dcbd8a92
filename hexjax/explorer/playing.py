"""A story as the explorer's policy meets it: it chooses among the search's candidates."""

import collections
import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from hexjax.envs.env import Timestep
from hexjax.envs.environments import Episode
from hexjax.envs.host import HostEnv
from hexjax.envs.vocabulary import Ids
from hexjax.explorer.candidates import Candidates
from hexjax.explorer.walking import WAIT
from hexjax.explorer.words import with_spells
from hexjax.games import Action, GameInfo
from hexjax.knowledge import Turn
from hexjax.models import Inputs


@dataclasses.dataclass(frozen=True)
class CountedEpisode(Episode):
    situations: tuple[tuple, ...] = dataclasses.field(default=(), compare=False, repr=False)
    """The room, score and command after each step."""

    def then(self, turn: Turn) -> Self:
        now = turn.graph.room, turn.observation.score, turn.observation.command
        return dataclasses.replace(super().then(turn), situations=(*self.situations, now))

    @property
    def repeats(self) -> int:
        """How often the present situation has been met before."""
        return self.situations.count(self.situations[-1]) - 1 if self.situations else 0


class CandidateEnv(HostEnv):
    """Its valid actions are the candidates, and an episode is cut once the policy only waits."""

    episode = CountedEpisode

    def __post_init__(self) -> None:
        super().__post_init__()
        self.candidates, self.overflows = Candidates(), collections.Counter[str]()
        self._readings = functools.cache(self.encoder.vocabulary.readings)

    @staticmethod
    def templates(info: GameInfo) -> Sequence[str]:
        return with_spells(info).templates

    def ids(self, command: str) -> Ids:
        return self._readings(command)[0]

    def blank(self) -> Inputs:
        return self.encoder.blank().replace(repeats=np.zeros((), np.int32))

    def inputs(self, episode: CountedEpisode, offered: Sequence[str]) -> Inputs:
        valid = list(dict.fromkeys(map(self.ids, offered)))
        inputs, lost = self.encoder.counted(episode.observation, episode.graph, valid)
        self.overflows.update(lost)
        return inputs.replace(repeats=np.array(episode.repeats, np.int32))

    def has_stopped(self, episode: CountedEpisode) -> bool:
        last = [command for *_, command in episode.situations[-self.candidates.patience :]]
        return last == [WAIT] * self.candidates.patience

    def save_shared(self) -> dict[str, Any]:
        own = {"agent": self.candidates.to_json(), "offers": self.candidates.cache.to_json()}
        return super().save_shared() | own

    def restore_shared(self, saved: dict[str, Any]) -> None:
        super().restore_shared(saved)
        self.candidates.load_json(saved["agent"])
        self.candidates.cache.load_json(saved.get("offers", []))

    def _offer(self, turns: Sequence[Turn]) -> list[Turn]:
        # One by one, so that equal states are probed once.
        return [Turn(turn.observation, self._offered(turn), turn.graph) for turn in turns]

    def _offered(self, turn: Turn) -> list[Action]:
        if (seen := turn.observation).done:
            return []
        snapshot = self.game.snapshotter.take(seen.state)
        offered = self.game.run_one(self.candidates.offered(seen.outcome, snapshot))
        return [Action(command, self.ids(command)[0], ()) for command in offered]

    def _timestep(self, episode: Any) -> Timestep:
        timestep = super()._timestep(episode)
        return timestep.replace(
            observation=timestep.observation.replace(repeats=np.int32(episode.repeats)),
            truncated=not episode.observation.done and self.has_stopped(episode),
        )
