"""Opening a run of `hexjax train`."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from hexjax.config.training import TrainConfig
from hexjax.envs.batches import Batched, Vmapped
from hexjax.envs.env_game import env_name
from hexjax.envs.host import HostEnv
from hexjax.envs.observations import Encoder
from hexjax.envs.vocabulary import Vocabulary, WholeWords
from hexjax.games import Game
from hexjax.knowledge import Extractor, extract_by_rules
from hexjax.models import Agent, AgentSpec
from hexjax.models.base import needs_of
from hexjax.training import migrations
from hexjax.training.folder import KIND, WEIGHTS_ONLY, curve_titles
from hexjax.training.parts import (
    AGENTS,
    AgentFactory,
    Methods,
    Parts,
    agent_for,
    algorithm_for,
    require_factory,
)
from hexjax.training.sources import (
    SIZES,
    AnyGame,
    as_env,
    game_checksum,
    named_extractor,
    read_vocabulary,
    sizes_of,
    write_vocabulary,
)
from runjax import UserError, checkpoints, notebook, runs
from runjax.errors import reading_damage
from runjax.files import expanded, require_empty
from runjax.names import is_unnamed, name_of, unwrapped
from runjax.settings import flattened

if TYPE_CHECKING:
    from runjax.figures import Figure

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, repr=False)
class TrainedAgent:
    """A run's newest checkpoint, ready for `agent.apply(params, ...)`."""

    path: Path
    config: TrainConfig
    story: Path | None
    """None for a run on an `Env`."""
    env_steps: int
    agent: Agent
    params: Any
    encoder: Encoder
    """For a story's texts and graphs. None if the run's `Env` has no `vocabulary`."""
    extractor: Extractor
    reward_scale: float = 1.0
    """The critic's value of one point."""
    game: AnyGame | None = None
    """None for an `Env` of your own that has not been given again."""
    sizes: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Of the game's commands and texts."""
    story_env: type[HostEnv] = HostEnv
    learnt: Any = None
    """What its `story_env` needs besides the weights."""

    def __repr__(self) -> str:
        return f"TrainedAgent({str(self.path)!r}, {self.config.agent}, {self.env_steps:,} steps)"

    @contextlib.contextmanager
    def open(self, game: AnyGame | None = None, split: str = "test") -> Iterator[Batched]:
        """Episodes of the run's game, or of another whose commands and words the agent knows.

        Args:
            split: from which a world draws its games.
        """
        if (game := game or self.game) is None:
            raise UserError(f"{self.path} is of an Env of your own; in Python, give it as `game`")
        if env := as_env(game, split):
            if sizes_of(env.spec, getattr(env, "vocabulary", None)) != self.sizes:
                raise UserError(
                    f"{env_name(env)} has other commands or words than {self.path} was "
                    "trained on; give a game of the same kind"
                )
            yield Vmapped(env)
            return
        if self.encoder is None:
            raise UserError(f"{self.path} has no vocabulary to play a story with; give its Env one")
        search = self.config.valid_actions if self.encoder.needs.valid_actions else "off"
        with Game(str(game), valid_actions=search, thoroughness=self.config.thoroughness) as story:
            host = self.story_env(story, self.encoder, self.extractor)
            host.restore_shared({"agent": self.learnt})
            yield host

    def records(self) -> list[dict[str, Any]]:
        """The lines of `metrics.jsonl`, for a DataFrame."""
        return runs.reading(self.path, KIND).metrics()

    def plot(self) -> "Figure":
        """The learning curves."""
        from runjax.figures import draw_metrics

        lines = self.records()
        return draw_metrics(lines, "env_steps", "Environment steps", curve_titles(lines))

    def _repr_html_(self) -> str:
        summary = flattened(runs.reading(self.path, KIND).summary())
        return notebook.table([self.config.agent, self.path.name], list(summary.items()))


def without_mask_dropout(trained: TrainedAgent) -> TrainedAgent:
    """The same agent, which says no word that is outside its graph."""
    if not getattr(trained.agent, "mask_dropout", 0):
        return trained
    return dataclasses.replace(trained, agent=trained.agent.clone(mask_dropout=0.0))


def open_run(
    run: str | Path,
    methods: Methods,
    agent: AgentFactory | None,
    extractor: Extractor | None,
    game: AnyGame | None,
    qa_model: str | Path | None,
) -> TrainedAgent:
    """As `hexjax.load`."""
    folder = runs.reading(run, KIND)
    config = folder.settings(TrainConfig)
    config = dataclasses.replace(config, qa_model=str(qa_model or config.qa_model))
    factory = _factory(folder, config, agent)
    if (recorded := folder.config.get("extractor")) and not extractor:
        raise UserError(f"{folder.path} was trained with {recorded}; give it again to hexjax.load")
    story, extractor = None, unwrapped(extractor)
    with reading_damage(folder.path / "config.json"):
        name, sizes = str(folder.config["game"]), folder.config.get("sizes")
        spec = sizes and AgentSpec(tuple(sizes["slots"]), *(sizes[name] for name in SIZES[1:]))
    if spec:
        vocabulary, game = read_vocabulary(folder, None), game or (name if as_env(name) else None)
    else:
        with _own_story(folder, Path(name), game) as opened:
            extractor = extractor or _extractor(folder, config, opened)
            vocabulary, game = read_vocabulary(folder, opened), (story := opened.story.path)
        if vocabulary is None:
            raise UserError(f"{folder.path} has no subwords.model; restore it, or train again")
        spec = vocabulary.spec
    module = agent_for(factory, spec, config)
    ours, needs = algorithm_for(module, config, Parts()), needs_of(module)
    choose = migrations.choice_of_triples(folder, needs)
    encoder: Any = vocabulary and Encoder(vocabulary, config.model, needs, choose)
    any_words = Vocabulary(["look"], [""], WholeWords([]))  # no weight's shape depends on them
    blank = (encoder or Encoder(any_words, config.model, needs)).blank()
    shapes = jax.eval_shape(ours.init, jax.random.key(0), blank).params
    like = {"params": jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)}
    if not (saved := checkpoints.load(folder, like)):
        raise UserError(f"{folder.path} has no checkpoint yet; run its `hexjax train` again")
    with reading_damage(saved.folder):
        host = migrations.checkpoint(saved, ours).host
        scale, learnt = float(host["reward_scale"]), host["shared"][0].get("agent")
    if not host.get("has_policy", True):
        raise UserError(f"{folder.path} has no policy yet; run its `hexjax train` again")
    return TrainedAgent(
        path=folder.path,
        config=config,
        story=story,
        env_steps=saved.step,
        agent=module,
        params=saved.arrays["params"],
        encoder=encoder,
        extractor=extractor or extract_by_rules,
        reward_scale=scale,
        game=game,
        sizes=sizes or sizes_of(spec, vocabulary),
        story_env=methods(needs).story_env,
        learnt=learnt,
    )


def export_weights(trained: TrainedAgent, out: str | Path) -> Path:
    require_empty(expanded(out))
    source = runs.reading(trained.path, KIND)
    host = {"reward_scale": trained.reward_scale, "shared": [{"agent": trained.learnt}]}
    with runs.writing(out, KIND, source.config | {WEIGHTS_ONLY: True}) as folder:
        if trained.encoder:
            write_vocabulary(folder.path, trained.encoder.vocabulary)
        folder.write_summary(source.summary())
        checkpoints.save(folder, trained.env_steps, {"params": trained.params}, host)
        return folder.path


def _factory(run: runs.Run, config: TrainConfig, given: AgentFactory | None) -> AgentFactory:
    if not (factory := given or AGENTS.get(config.agent)):
        raise UserError(f"{run.path} was trained with {config.agent}; give it again by --agent")
    is_same = factory is AGENTS.get(config.agent) or name_of(factory) == config.agent
    if not (is_same or is_unnamed(config.agent)):
        _log.warning("%s was trained with %s, not %s", run.path, config.agent, name_of(factory))
    return require_factory(unwrapped(factory))


@contextlib.contextmanager
def _own_story(run: runs.Run, place: Path, moved_to: AnyGame | None) -> Iterator[Game]:
    has_moved = place.is_absolute() and not place.exists()
    with Game(str(moved_to or (place.name if has_moved else place)), valid_actions="off") as story:
        if game_checksum(story) != run.config.get("game_checksum"):
            raise UserError(
                f"{story.story.path}, or its description, is not what {run.path} was trained "
                "on; give the original by --game"
            )
        yield story


def _extractor(run: runs.Run, config: TrainConfig, story: Game) -> Extractor:
    extractor, of_model = named_extractor(config, story, run.config.get("qa_revision"))
    if of_model.get("qa_checksum") != run.config.get("qa_checksum"):
        raise UserError(
            f"{config.qa_model} is not the model that {run.path} was trained with; "
            "give the original by --qa-model"
        )
    return extractor
