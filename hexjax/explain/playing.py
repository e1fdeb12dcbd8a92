"""An agent's episodes as records, with the reasons for each command."""

import collections
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hexjax.config.explain import EvaluateConfig
from hexjax.envs.batches import Batched
from hexjax.envs.observations import texts_of
from hexjax.explain.causes.replay import Replayer
from hexjax.explain.reasoning.attention import ranked, stretches
from hexjax.explain.reasoning.because import ReasonFinder
from hexjax.explain.reasoning.policy import Decision, Policy
from hexjax.explain.reasoning.probing import BATCH_SIZE, Played, Probe, play
from hexjax.explain.reasoning.recall import recalled_steps
from hexjax.explain.reasoning.rivals import Choice, find_rivals
from hexjax.explain.reasoning.substitutes import survey
from hexjax.explain.records import (
    Alternative,
    EpisodeRecord,
    StepRecord,
    episode_record,
    step_record,
)
from hexjax.games.game import MAX_SEED
from hexjax.models.base import needs_of
from hexjax.training.loading import TrainedAgent, without_mask_dropout

_ALTERNATIVES = 5  # that are recorded
_LIMITED = ("tokens", "triples", "actions")


class Player:
    def __init__(self, trained: TrainedAgent, config: EvaluateConfig) -> None:
        self._trained = trained if config.mask_dropout else without_mask_dropout(trained)
        self._config = config
        self.overflows = collections.Counter[str]()
        """How many steps lost tokens, triples or actions."""

    def episodes(self, envs: Batched) -> Iterator[EpisodeRecord]:
        config, policy, finder = self._config, Policy(self._trained, envs.spec.slots), None
        if config.explainer == "because" and needs_of(self._trained.agent).any_graph:
            finder = ReasonFinder(policy, config.top_k, survey(policy, envs))
        seeds = np.random.default_rng(config.seed).integers(MAX_SEED, size=config.episodes).tolist()
        if config.emulator_seeds == "training" and self._trained.config.emulator_seed is not None:
            seeds = [self._trained.config.emulator_seed] * config.episodes
        for first in range(0, config.episodes, BATCH_SIZE):
            yield from self._batch(policy, envs, seeds[first : first + BATCH_SIZE], first, finder)

    def _batch(
        self,
        policy: Policy,
        envs: Batched,
        seeds: Sequence[int],
        first: int,
        finder: ReasonFinder | None,
    ) -> Iterator[EpisodeRecord]:
        config, is_quick = self._config, self._config.explainer == "none"
        records: list[list[StepRecord]] = [[] for _ in seeds]
        memories: list[list[tuple]] = [[] for _ in seeds]
        openings, ends = dict[int, Played](), dict[int, Played]()
        for played in play(
            policy, envs, seeds, config.max_commands, (), (config.seed, first), is_quick
        ):
            openings, ends = openings or played, ends | played
            steps = {
                at: step_record(p.probe.episode, p.probe.command, p.reached)
                for at, p in played.items()
            }
            if not is_quick:
                self._add_reasons(steps, played, first, finder)
            for at, (_, decision, _, counts) in played.items():
                records[at].append(steps[at])
                memories[at] += [decision.memory] if decision and decision.memory else []
                self.overflows.update({n: int(counts[n]) for n in _LIMITED if n in counts})
        for at, seed in enumerate(seeds):
            for step, recalled in zip(records[at], recalled_steps(memories[at]), strict=False):
                step["recalled"] = recalled
            turns = openings[at].probe.episode, ends[at].reached
            episode = episode_record(envs.name, seed, records[at], *turns)
            episode["trained_steps"], episode["mask_dropout"] = (
                self._trained.env_steps,
                config.mask_dropout,
            )
            yield episode

    def _add_reasons(
        self,
        steps: Mapping[int, StepRecord],
        played: Mapping[int, Played],
        first: int,
        finder: ReasonFinder | None,
    ) -> None:
        made = [(each.probe, each.decision) for each in played.values() if each.decision]
        choices = Replayer(made[0][0].envs.game).run([find_rivals(*each) for each in made])
        for step, (probe, decision), choice in zip(steps.values(), made, choices, strict=True):
            self._describe(step, probe, decision, choice)
        if finder:
            told = finder({first + at: choice for at, choice in zip(played, choices, strict=True)})
            for at, step in steps.items():
                step["explanation"], step["because"] = told[first + at]

    def _describe(self, step: StepRecord, probe: Probe, decision: Decision, choice: Choice) -> None:
        """Adds what the agent thought, with attention as the explanation."""
        top_k, (wording, *wordings) = self._config.top_k, choice.wordings
        if wording != probe.command:
            step["wording"] = wording
        step["value"] = float(decision.value) / self._trained.reward_scale
        step["probability"], step["alternatives"] = choice.probability, []
        chances = decision.probabilities[:_ALTERNATIVES].tolist()
        for command, said, chance in zip(probe.options[1:], wordings, chances, strict=False):
            other = Alternative(command=command, probability=chance)
            step["alternatives"] += [other | {"wording": said} if said != command else other] * (
                chance > 0
            )
        on_edges = decision.edge_weights.tolist()
        why = ranked(
            (edge, on_edges[at]) for at, edge in probe.scene.edges.items() if on_edges[at] > 0
        )
        step["explanation"] = [
            {"triple": list(triple), "sentence": sentence, "weight": weight}
            for triple, sentence, weight in why[:top_k]
        ]
        weights = {reason.triple: reason.weight for reason in why}
        step["attention"] = [weights.get(triple, 0) for triple in probe.episode.graph.triples()]
        if vocabulary := probe.envs.vocabulary:
            texts, lengths = texts_of(probe.episode.observation), probe.inputs.lengths.tolist()
            found = stretches(vocabulary.tokeniser, texts, lengths, decision.token_weights, top_k)
            step["substrings"] = [{"text": text, "weight": weight} for text, weight in found]
