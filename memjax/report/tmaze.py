"""`report.html` of a T-maze run: the paper's figure 3, and one episode explained."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from memjax.report.agent import write_run
from memjax.rl.agent import TrainedAgent
from memjax.rl.episodes import Rollout
from memjax.rl.tmaze import MATCHED_CELLS, NORTH, RIGHT_TURN_REWARD, WRONG_TURN_REWARD
from memjax.tracking.weighted import weighted_relevance
from memjax.training.curves import Records, draw_curves
from runjax.figures import BLUE, GREY, Figure
from runjax.notebook import records_table
from runjax.page import inline_svg

_YELLOW = "#f5c542"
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
        figure, guessing = draw_curves(self._metrics), (RIGHT_TURN_REWARD + WRONG_TURN_REWARD) / 2
        for ax, chance in zip(
            figure.axes, (guessing, MATCHED_CELLS / (self._corridor + 2)), strict=False
        ):
            ax.axhline(chance, color=GREY, linestyle=":")
        # Early episodes spent walking into walls would flatten the rest of the reward curve.
        figure.axes[0].set_ylim(-1, RIGHT_TURN_REWARD + 0.2)
        return figure

    def _repr_html_(self) -> str:
        return records_table(self.records(), f"After {self['episodes']:,} episodes")


def write_maze_report(agent: TrainedAgent, example: Rollout, corridor: int) -> None:
    """`example` is one test episode, as NumPy arrays."""
    curves, episode = map(inline_svg, (MazeSummary(agent).plot(), draw_episode(example, corridor)))
    write_run(agent, "tmaze.html", curves=curves, episode=episode, story=_story(example, corridor))


def draw_episode(example: Rollout, corridor: int) -> Figure:
    """The maze, and under each of its positions how much was written there, and when read."""
    if example.trace is None:
        figure = Figure(figsize=(9, 1.8), layout="constrained")
        _draw_maze(figure.subplots(), example, corridor)
        return figure
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    maze, writes, reads = figure.subplots(3, sharex=True, height_ratios=[2, 1, 4])
    _draw_maze(maze, example, corridor)
    written, shares = _by_position(example, corridor)
    writes.bar(range(corridor + 2), written, color=BLUE)
    writes.set_ylabel("written")
    image = reads.imshow(shares, "Blues", vmin=0, aspect="auto", interpolation="none")
    relevant = example.states.relevant[0]
    reads.axvspan(relevant - 0.5, relevant + 0.5, fill=False, edgecolor=_YELLOW, linewidth=1.5)
    reads.set(xlabel="position where it was written", ylabel="step of the read")
    reads.yaxis.set_major_locator(MaxNLocator(integer=True))
    figure.colorbar(image, ax=reads, location="bottom", label="share of what the step read")
    return figure


def _by_position(example: Rollout, corridor: int) -> tuple[np.ndarray, np.ndarray]:
    """[P] write weights, and the [T, P] share of each step's read, by the writer's position."""
    assert example.trace is not None
    trace = example.trace[: int(example.episode.length)]
    is_at = np.eye(corridor + 2)[example.states.position[: len(trace.write_weights)]]
    reads = np.asarray(weighted_relevance(trace)).mean(axis=1) @ is_at
    written = np.asarray(trace.write_weights).sum(axis=1) @ is_at
    return written, reads / reads.sum(axis=1, keepdims=True).clip(1e-30)


def _draw_maze(ax: Axes, example: Rollout, corridor: int) -> None:
    symbols, relevant = example.states.symbols[0], int(example.states.relevant[0])
    junction, goal = corridor + 1, 1 if symbols[relevant] else -1
    squares = [(0, 0, str(relevant), "white"), (junction, 0, "", "white")]
    squares += [
        (x, 0, "N" if symbols[x] else "S", _YELLOW if x == relevant else "#e8ecf1")
        for x in range(1, junction)
    ]
    squares += [(junction, goal, "+4", "#a9dcb0"), (junction, -goal, "", "#e8ecf1")]
    for x, y, text, colour in squares:
        ax.bar(x, 1, 1, y - 0.5, color=colour, edgecolor=GREY, linewidth=0.6)
        ax.text(x, y, text, ha="center", va="center", fontsize=min(10, 260 / junction))
    ax.set(xlim=(-0.6, junction + 0.6), ylim=(-1.6, 1.6), yticks=[])
    ax.set_xlabel("position")
    ax.tick_params(labelbottom=True)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.spines[:].set_visible(False)


def _story(example: Rollout, corridor: int) -> dict[str, object]:
    """What the page says of the episode in words."""
    episode, relevant = example.episode, int(example.states.relevant[0])
    length = int(episode.length)
    positions = example.states.position[:length]
    turn = "north" if episode.actions[length - 1] == NORTH else "south"
    most_read = []
    arrivals = np.flatnonzero(positions == corridor + 1)
    if example.trace is not None and len(arrivals):
        shares = _by_position(example, corridor)[1][arrivals[0]]
        named = np.argsort(-shares)[:MATCHED_CELLS]
        most_read = [(at, shares[at]) for at in named if shares[at] >= _WORTH_NAMING * shares.max()]
    return {
        "relevant": relevant,
        "symbol": "north" if example.states.symbols[0, relevant] else "south",
        "turn": turn if episode.terminated else None,
        "length": length,
        "arrival": arrivals[:1].tolist(),
        "most_read": most_read,
    }
