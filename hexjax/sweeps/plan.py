"""Which runs a sweep has, and the settings of each. It loads no JAX."""

import contextlib
import dataclasses
import itertools
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from hexjax import worlds
from hexjax.config.presets import PRESETS, preset
from hexjax.config.training import TrainConfig, completed
from hexjax.games.catalogue import PAPER_GAMES
from runjax import UserError
from runjax.settings import flattened, from_json, require_at_least, require_types

SEEDS = {"paper": 5, "small": 3}
_SMALL_STEPS = 200_000
OWN_AXES = ("agent", "reward", "seed", "steps")
IMMATERIAL = ("workers", "checkpoint_seconds")
# Steps per CPU-second on zork1 under the small protocol, and how much each setting slows that.
_RATES = {"lstm-a2c": 250, "kg-a2c": 220, "qbert": 180, "sha-kg": 130, "drrn": 280, "tdqn": 190}
_RATES["explorer"] = 600
_USUAL_RATE = 350
_REPLAYING = ("drrn", "tdqn")
_SLOWING_OF_REPLAY_BY_GRUS = 6
_LONGEST_NAME = 60
_PAPER: dict[str, object] = {
    "valid_actions": "exact",
    "model.grounded": False,
    "model.distant_facts": False,
    "model.roles": 0,
    "model.graph_dropout": 0.2,
    "a2c.template_weight": 15.0,
    "a2c.object_weight": 15.0,
    "a2c.validity_weight": 0.0,
    "a2c.coverage_weight": 0.0,
    "a2c.fade_power": 2.0,
}
_OF_PROTOCOL: dict[str, tuple[str, ...]] = {"small": ("graph", "valid_actions", "emulator_seed")}
_OF_PROTOCOL["paper"] = (*_OF_PROTOCOL["small"], "model.text_encoder", *_PAPER)
_SLOWING = {("graph", "qa"): 4, ("model.text_encoder", "carried"): 2, ("valid_actions", "exact"): 3}


@dataclasses.dataclass(frozen=True)
class SweepConfig:
    games: tuple[str, ...] = PAPER_GAMES
    """Stories or cooking levels, by name or path."""
    agents: tuple[str, ...] = ("hex-rl",)
    """Names, or MODULE:FACTORY."""
    rewards: tuple[str, ...] = ()
    """game, game+im or MODULE:FUNCTION. By default, each agent's own."""
    protocol: Literal["small", "paper"] = "small"
    """paper: each agent's own extractor, network and budget, exact valid actions, five seeds.
    small: rules, the default text encoder, fast valid actions, 200,000 steps, three seeds.
    Under it DRRN and TDQN read texts as bags."""
    seeds: int | None = None
    """How many, in place of the protocol's."""
    steps: int | None = None
    """In place of the protocol's."""
    settings: tuple[str, ...] = ()
    """Further settings of `hexjax train`, such as model.hidden-size=64. One with several values,
    such as a2c.discount=0.9,0.99, is an axis of the sweep."""
    known: Path | None = None
    """Another sweep's results.json. Its finished runs are taken over, not repeated."""
    first_seed: int = 0
    """Such as 1, to leave out a seed on which settings were chosen."""

    def __post_init__(self) -> None:
        require_types(self)
        for name in ("games", "agents", "rewards", "settings"):
            if isinstance(values := getattr(self, name), str):
                raise UserError(f"{name} must be a tuple, such as ({values!r},)")
            object.__setattr__(self, name, tuple(dict.fromkeys(map(str, values))))
        if not (self.games and self.agents):
            raise UserError("a sweep needs at least one game and one agent")
        require_at_least(self, 0, "first_seed")
        require_at_least(self, 1, "seeds", "steps")


class Planned(NamedTuple):
    game: str
    config: TrainConfig
    variant: str = ""
    """Its place on the axes that --settings made, such as "a2c.discount=0.9"."""
    given: tuple[str, ...] = ()
    """The settings that the user or the protocol chose. Runs that exist supply the others."""

    @property
    def cell(self) -> str:
        """The name that it shares with its other seeds."""
        parts = Path(self.game).stem, self.config.agent, self.config.reward, self.variant
        return "_".join(_as_name(part) for part in parts if part)

    @property
    def name(self) -> str:
        """Of its folder."""
        return f"{self.cell}_{self.config.seed}"

    def cpu_seconds(self, done: int = 0) -> float:
        """A rough guess at the steps that are left: games differ about threefold."""
        settings = _flat(self.config)
        seconds = max(self.config.steps - done, 0) / _RATES.get(self.config.agent, _USUAL_RATE)
        for (name, value), factor in _SLOWING.items():
            seconds *= factor if settings[name] == value else 1
        if self.config.agent in _REPLAYING and self.config.model.text_encoder != "bags":
            seconds *= _SLOWING_OF_REPLAY_BY_GRUS
        return seconds


def _as_name(text: str) -> str:
    name = re.sub(r"[^\w+.=-]", "-", text)
    is_short = len(name) <= _LONGEST_NAME
    return name if is_short else f"{name[:_LONGEST_NAME]}-{zlib.crc32(text.encode()):08x}"


def plan(config: SweepConfig, parts: Mapping[str, str] | None = None) -> list[Planned]:
    """Seed by seed, so that a table fills evenly.

    Args:
        parts: the names of the user's own. They go into each run's, so other parts make other runs.
    """
    planned, values, parts = [], _values(config.settings), parts or {}
    seeds = range(config.first_seed, config.first_seed + (config.seeds or SEEDS[config.protocol]))
    points = [dict(zip(values, each, strict=True)) for each in itertools.product(*values.values())]
    given = (*_OF_PROTOCOL[config.protocol], *values)
    is_story = {game: not worlds.find_world(game) for game in config.games}
    named = {key: parts[key] for key in ("agent", "reward", "optimiser") if key in parts}
    labels = [f"{key}={name}" for key, name in parts.items() if key not in OWN_AXES]
    for seed, agent, point, game in itertools.product(seeds, config.agents, points, config.games):
        own = completed(_changed(under_protocol(agent, config.protocol), point), is_story[game])
        axes = [f"{name}={_flat(own)[name]}" for name in point if len(values[name]) > 1]
        for reward in config.rewards or (own.reward,):
            cell = {"reward": reward, "seed": seed, "steps": config.steps or own.steps} | named
            planned.append(Planned(game, _changed(own, cell), " ".join(axes + labels), given))
    if len({run.name for run in planned}) < len(planned):
        raise UserError("two of the games, agents or values have the same name; rename one")
    return planned


def under_protocol(agent: str, protocol: str) -> TrainConfig:
    config = preset(agent, emulator_seed=1)  # the papers play one game over and over
    replays = agent in _REPLAYING
    if protocol == "small":
        # Replay reads each step many times, and with a GRU that is most of a table's time.
        texts = {"model.text_encoder": "bags", "model.graph_size": 32} if replays else {}
        return _changed(config, {"graph": "rules", "steps": _SMALL_STEPS} | texts)
    # The user's own agent is compared with HEX-RL, and so has the same settings.
    graph = "qa" if agent == "hex-rl" or agent not in PRESETS else config.graph
    encoder = "distinct" if replays else "carried"
    return _changed(config, _PAPER | {"graph": graph, "model.text_encoder": encoder})


def differences(config: TrainConfig, other: TrainConfig) -> dict[str, tuple[object, object]]:
    """The settings that bear on a result and differ, apart from the axes of a sweep."""
    ours, theirs = _flat(config), _flat(other)
    for each in (ours, theirs):  # a model's folder may move, and a run spells out its defaults
        each["algorithm"] = "ppo" if each["algorithm"] == "ppo" else "the agent's own"
        each["precision"] = each["precision"] or "float32"
        each["qa_model"] = Path(str(each["qa_model"])).name * (config.graph == other.graph == "qa")
    names = [name for name in ours if name not in (*OWN_AXES, *IMMATERIAL)]
    return {name: (ours[name], theirs[name]) for name in names if ours[name] != theirs[name]}


def departures(config: TrainConfig) -> list[str]:
    """From the paper's protocol, on a story."""
    paper = under_protocol(config.agent, "paper")
    budget = [f"{config.steps:,} steps, not {paper.steps:,}"] * (config.steps != paper.steps)
    changed = differences(completed(config, True), completed(paper, True)).items()
    return budget + [f"{name} is {ours}, not {theirs}" for name, (ours, theirs) in changed]


def _values(settings: tuple[str, ...]) -> dict[str, list[object]]:
    """By dotted name, in alphabetical order, each setting's values."""
    values: dict[str, list[object]] = {}
    usual = _flat(TrainConfig())
    for setting in settings:
        name, has_value, texts = setting.partition("=")
        name = name.strip().replace("-", "_")
        if name in OWN_AXES:
            raise UserError(f"{name} is not one of --settings; the sweep has a flag for it")
        if not has_value or name not in usual:
            raise UserError(f"{setting!r} is no NAME=VALUE of `hexjax train`; see its --help")
        found = (text if text == usual[name] else _parsed(text) for text in texts.split(","))
        values[name] = [*dict.fromkeys([*values.get(name, ()), *found])]
    return dict(sorted(values.items()))


def _parsed(text: str) -> object:
    """The config refuses a value of the wrong type."""
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return {"none": None, "true": True, "false": False}.get(text.strip().lower(), text.strip())


def _flat(config: TrainConfig) -> dict[str, object]:
    return flattened(dataclasses.asdict(config))


def _changed(config: TrainConfig, point: Mapping[str, object]) -> TrainConfig:
    fields = dataclasses.asdict(config)
    for name, value in point.items():
        group, _, last = name.rpartition(".")
        (fields[group] if group else fields)[last] = value
    try:
        return from_json(TrainConfig, fields)
    except TypeError as error:
        raise UserError(f"{error}; check --settings") from None
