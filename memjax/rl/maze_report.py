"""`report.html` of a T-maze run: the paper's figure 3, and one episode explained."""

from typing import Any

import jax
import numpy as np
from matplotlib.axes import Axes

from memjax.report.figures import Records, draw_curves
from memjax.rl.agent import TrainedAgent
from memjax.rl.environment import Rollout
from memjax.rl.tmaze import MATCHED_CELLS, NORTH, RIGHT_TURN_REWARD, WRONG_TURN_REWARD
from memjax.tracking.weighted import weighted_relevance
from runjax.figures import BLUE, GREY, Figure
from runjax.notebook import records_table

_YELLOW, _PLAIN, _GREEN = "#f5c542", "#e8ecf1", "#a9dcb0"
_WORTH_NAMING = 0.25  # of the largest read


class MazeSummary(dict[str, Any]):
    """What `summary.json` holds, with a row of `records` for each seed."""

    def __init__(self, agent: TrainedAgent) -> None:
        super().__init__(agent.summary)
        self._metrics, self._corridor = agent._run.metrics(), agent._run.config["corridor"]

    def records(self) -> Records:
        return self["seeds"]

    def plot(self) -> Figure:
        """The paper's figure 3: the curves, with dotted lines for guessing."""
        figure = draw_curves(self._metrics)
        chances = (RIGHT_TURN_REWARD + WRONG_TURN_REWARD) / 2, MATCHED_CELLS / (self._corridor + 2)
        for ax, chance in zip(figure.axes, chances, strict=False):
            ax.axhline(chance, color=GREY, linestyle=":")
        # Early episodes spent walking into walls would flatten the rest of the reward curve.
        figure.axes[0].set_ylim(-1, RIGHT_TURN_REWARD + 0.2)
        return figure

    def _repr_html_(self) -> str:
        return records_table(self.records(), f"After {self['episodes']:,} episodes")


def write_maze_report(agent: TrainedAgent) -> None:
    played = jax.tree.map(lambda leaf: np.asarray(leaf)[0], agent.play(jax.random.key(0), 1))
    agent._write_report("tmaze.html", model=MazeSummary(agent), **explain_episode(played))


def explain_episode(played: Rollout) -> dict[str, Any]:
    """What the page says of an episode of NumPy arrays, and its figure, from the same shares."""
    length, symbols = int(played.episode.length), played.states.symbols[0]
    positions, relevant = played.states.position[:length], int(played.states.relevant[0])
    arrival, most_read = np.flatnonzero(positions == len(symbols) - 1)[:1], []
    figure = Figure(figsize=(9, 1.8 if played.trace is None else 6.5), layout="constrained")
    if played.trace is None:
        maze = figure.subplots()
    else:
        trace, is_at = played.trace[:length], np.eye(len(symbols))[positions]
        shares = np.asarray(weighted_relevance(trace)).mean(axis=1) @ is_at  # [T, positions]
        shares /= shares.sum(axis=1, keepdims=True).clip(1e-30)
        for read in shares[arrival]:
            named = np.argsort(-read)[:MATCHED_CELLS]
            most_read = [(at, read[at]) for at in named if read[at] >= _WORTH_NAMING * read.max()]
        maze, writes, reads = figure.subplots(3, sharex=True, height_ratios=[2, 1, 4])
        writes.bar(range(len(symbols)), trace.write_weights.sum(axis=1) @ is_at, color=BLUE)
        writes.set_ylabel("written")
        image = reads.imshow(shares, "Blues", vmin=0, aspect="auto", interpolation="none")
        reads.axvspan(relevant - 0.5, relevant + 0.5, fill=False, edgecolor=_YELLOW, linewidth=1.5)
        reads.set(xlabel="position where it was written", ylabel="step of the read")
        reads.locator_params("y", integer=True)
        figure.colorbar(image, ax=reads, location="bottom", label="share of what the step read")
    _draw_maze(maze, symbols, relevant)
    turn = "north" if played.episode.actions[length - 1] == NORTH else "south"
    return {
        "relevant": relevant,
        "symbol": "north" if symbols[relevant] else "south",
        "turn": turn if played.episode.terminated else None,
        "length": length,
        "arrival": arrival,
        "most_read": most_read,
        "figure": figure,
    }


def _draw_maze(ax: Axes, symbols: np.ndarray, relevant: int) -> None:
    junction, goal = len(symbols) - 1, 1 if symbols[relevant] else -1
    squares = [(0, 0, str(relevant), "white"), (junction, 0, "", "white")]
    squares += [(junction, goal, "+4", _GREEN), (junction, -goal, "", _PLAIN)]
    for x in range(1, junction):
        squares.append((x, 0, "N" if symbols[x] else "S", _YELLOW if x == relevant else _PLAIN))
    for x, y, text, colour in squares:
        ax.bar(x, 1, 1, y - 0.5, color=colour, edgecolor=GREY, linewidth=0.6)
        ax.text(x, y, text, ha="center", va="center", fontsize=min(10, 260 / junction))
    ax.set(xlim=(-0.6, junction + 0.6), ylim=(-1.6, 1.6), yticks=[], xlabel="position")
    ax.tick_params(labelbottom=True)
    ax.locator_params("x", integer=True)
    ax.spines[:].set_visible(False)
