"""A text game for Gymnasium, with no JAX: `gymnasium.make("hexjax.gym:TextGame-v0", game=...)`."""

import contextlib
import string
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium import spaces
from gymnasium.vector.utils import read_from_shared_memory

from hexjax.envs.environments import Episode, Reward, game_reward
from hexjax.games.game import MAX_SEED, SearchMode
from hexjax.games.transcripts import Transcript
from hexjax.knowledge import (
    Extractor,
    extract_by_rules,
    first_turns,
    next_turns,
    with_valid_actions,
)
from hexjax.opening import open_game
from runjax import UserError
from runjax.files import expanded

_MAX_REPLY = 2**13  # the emulator's screen holds no more
_MAX_COMMAND = 80
# Latin, Greek and Cyrillic letters, and typographic marks.
_BEYOND_ASCII = (*range(0xA0, 0x250), *range(0x370, 0x500), *range(0x2010, 0x2030), 0x20AC, 0xFFFD)
_LETTERS = "".join(map(chr, _BEYOND_ASCII))
_KEYS = string.ascii_letters + string.digits + string.punctuation + " "


class TextGame(gymnasium.Env[str, str]):
    """An observation is the game's reply, and an action is any text.

    Args:
        game: a path, or a name from `hexjax games list`.
        transcripts: a file to which each episode is added as a line, for `hexjax explain`.
        valid_actions: how a story finds them: "fast", "exact", or "off" to save its cost.
        reward: from the `Turn`s before and after a command to a number.
        render_mode: with "ansi", `render` gives the last observation.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        game: str | Path,
        *,
        transcripts: str | Path | None = None,
        valid_actions: SearchMode = "fast",
        extractor: Extractor = extract_by_rules,
        reward: Reward = game_reward,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, "ansi"):
            raise UserError(f'render_mode must be None or "ansi", got {render_mode!r}')
        self.render_mode, self._extractor, self._reward = render_mode, extractor, reward
        charset = string.printable + _LETTERS
        self.observation_space = _Replies(_MAX_REPLY, min_length=0, charset=charset)
        self.action_space = spaces.Text(_MAX_COMMAND, min_length=0, charset=_KEYS + _LETTERS)
        self._path = transcripts and expanded(transcripts).resolve()
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch()  # so that a bad path is refused before any play is lost
        self._open = contextlib.ExitStack()
        opening = open_game(game, valid_actions=valid_actions, revise=False)
        self.game = self._open.enter_context(opening)
        self._episode: Episode | None = None
        self._seed = 0
        self._steps: list[tuple[str, str, int]] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """`seed` fixes a story's luck, or draws a world's game. Without one, the next is drawn."""
        super().reset(seed=seed)
        self._write_transcript()
        seed = int(self.np_random.integers(MAX_SEED)) if seed is None else seed
        self._seed = seed % (MAX_SEED + 1)
        opening = first_turns([self.game.start(self._seed)], self._extractor)
        self._episode = Episode.begin(with_valid_actions(self.game, opening)[0])
        return self._observe(self._episode)

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """A command that is refused costs its step, and `info["error"]` says why."""
        if self._episode is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        if not isinstance(action, str):
            raise UserError(f'an action is text, such as "north"; got {action!r:.80}')
        before = self._episode
        reached = next_turns(self.game, [before], [str(action)], self._extractor)
        self._episode = before.then(*with_valid_actions(self.game, reached))
        seen, reward = self._episode.observation, 0.0
        if not before.observation.done:
            reward = float(self._reward(before, self._episode))
            self._steps.append((str(action), seen.text, seen.score))
        if seen.done:
            self._write_transcript()
        text, info = self._observe(self._episode)
        return text, reward, seen.done, False, info

    def render(self) -> str | None:
        return self._observe(self._episode)[0] if self.render_mode and self._episode else None

    def close(self) -> None:
        self._write_transcript()
        self._open.close()

    def _observe(self, episode: Episode) -> tuple[str, dict[str, Any]]:
        seen = episode.observation
        text = f"[Not played: {seen.error}]" if seen.error else seen.text
        known = self.observation_space.character_set  # type: ignore[attr-defined]
        text = "".join(c if c in known else "\ufffd" for c in text[-_MAX_REPLY:])
        return text, {
            "valid_actions": [action.command for action in episode.valid_actions],
            "score": seen.score,
            "points": seen.points,
            "triples": episode.graph.triples(),
            "look": seen.look,
            "inventory": seen.inventory,
            "ending": seen.ending,
            "error": seen.error,
            "emulator_seed": self._seed,
        }

    def _write_transcript(self) -> None:
        if self._path and self._steps:
            commands, replies, scores = zip(*self._steps, strict=True)
            line = Transcript(commands, self._seed, replies, scores).to_json()
            # One write, so that the lines of several environments do not mix.
            with self._path.open("ab", buffering=0) as stream:
                stream.write(f"{line}\n".encode())
        self._steps = []


class _Replies(spaces.Text):
    """`AsyncVectorEnv` reads a `Text` from shared memory only once, and so sees it stay empty."""


@read_from_shared_memory.register(_Replies)
class _SharedReplies(Sequence[str]):
    """Reads the shared memory each time that it is looked at or copied."""

    def __init__(self, space: _Replies, shared_memory: Any, n: int = 1) -> None:
        self._arguments = space, shared_memory, n

    def __deepcopy__(self, _: object) -> Any:
        return read_from_shared_memory.dispatch(spaces.Text)(*self._arguments)

    def __getitem__(self, index: Any) -> Any:
        return self.__deepcopy__(None)[index]

    def __len__(self) -> int:
        return self._arguments[2]


gymnasium.register("TextGame-v0", entry_point=f"{__name__}:TextGame")
