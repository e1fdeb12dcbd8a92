"""Which settings a run would never read."""

import dataclasses
from collections.abc import Iterator

from hexjax.config.training import ModelConfig, TrainConfig, completed
from hexjax.models.base import needs_of
from hexjax.training.parts import ALGORITHMS, TINY_SPEC, agent_factory, agent_for, require_factory
from runjax import UserError
from runjax.settings import flattened

_OF_STORIES = (
    "graph qa_model emulator_seed max_changes max_idle valid_actions thoroughness workers "
    "model.max_pieces model.max_tokens model.max_triples model.max_actions"
)


def require_read(config: TrainConfig, defaults: TrainConfig, is_story: bool) -> None:
    """Refuses a setting that differs from the `defaults`, and could change nothing."""
    config, defaults = completed(config, is_story), completed(defaults, is_story)
    now, before = (flattened(dataclasses.asdict(each)) for each in (config, defaults))
    changed = [name for name in now if now[name] != before[name]]
    for names, why in _unread(config, defaults, is_story):
        for name in changed:
            if name in names.split() or f"{name.partition('.')[0]}.*" in names.split():
                raise UserError(f"--{name.replace('_', '-')} does nothing {why}; leave it out")


def _unread(
    config: TrainConfig, defaults: TrainConfig, is_story: bool
) -> Iterator[tuple[str, str]]:
    factory = require_factory(agent_factory(config.agent))
    agent = agent_for(factory, TINY_SPEC, config)
    needs, for_agent = needs_of(agent), f"for {config.agent}"
    algorithm = config.algorithm or needs.learning
    group = ALGORITHMS[algorithm][1]
    others = {"a2c", "ppo", "q", "explorer"} - {group, algorithm}
    yield " ".join(f"{other}.*" for other in others), f"{for_agent}, which learns by {algorithm}"
    # A size is read if the network would be another without it.
    for name in vars(config.model).keys() & vars(TINY_SPEC).keys():
        model = _with(config.model, name, getattr(defaults.model, name))
        if model and agent == agent_for(
            factory, TINY_SPEC, dataclasses.replace(config, model=model)
        ):
            yield f"model.{name}", f"for this network of {config.agent}"
    conditions = {
        (_OF_STORIES, "but for a story file"): not is_story,
        ("environments window max_changes max_idle", for_agent): algorithm == "imitation",
        ("q.validity_weight", for_agent): config.agent == "drrn",
        ("model.max_actions", for_agent): not needs.valid_actions,
        ("model.max_triples", for_agent): not needs.any_graph,
        ("graph", f"{for_agent} with this reward"): not needs.any_graph and config.reward == "game",
        ("qa_model", "without --graph qa"): config.graph != "qa",
        ("thoroughness", "with --valid-actions exact"): config.valid_actions == "exact",
        (f"{group}.learning_rate {group}.max_gradient_norm a2c.muon", "with your own optimiser"): (
            config.optimiser != "adam"
        ),
    }
    yield from (unread for unread, holds in conditions.items() if holds)


def _with(model: ModelConfig, name: str, value: object) -> ModelConfig | None:
    try:
        return dataclasses.replace(model, **{name: value})  # type: ignore[arg-type]
    except UserError:  # such as heads that do not divide the size
        return None
