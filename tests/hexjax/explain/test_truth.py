"""The true causes of choices, and the verdict on reasons, for an agent whose rules are known."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hexjax
from hexjax.envs.observations import Encoder
from hexjax.explain import score_explainers
from hexjax.explain.scoring.benchmark import chance
from hexjax.explain.scoring.faithfulness import measure_faithfulness
from hexjax.explain.scoring.truth import Truth
from hexjax.explain.scoring.verdicts import verdict_on_reasons
from hexjax.knowledge import Triple, extract_by_rules
from hexjax.models import Agent, Belief, Needs, Trace
from hexjax.training.sources import sizes_of
from hexjax.worlds.cooking import CATALOGUE, Cut
from runjax import UserError

pytestmark = pytest.mark.slow
LEVEL = hexjax.Cooking(1)
VOCABULARY = LEVEL.vocabulary
STEPS = (
    ("examine cookbook", [("cookbook", "in", "kitchen")]),
    ("take carrot from counter", [("meal", "needs", "carrot")]),
    ("take knife from table", [("you", "have", "carrot")]),
    *[
        (f"{verb} carrot with knife", [("you", "have", "knife"), ("carrot", "needs", way)])
        for verb, way in (("slice", "sliced"), ("dice", "diced"), ("chop", "chopped"))
    ],
)
COMMANDS = ("look", *(command for command, _ in STEPS))


def carrots(key):
    """The recipe is a carrot, cut one way or another. The rest is as drawn."""
    game, ids = LEVEL.draw(key), CATALOGUE.id
    house = game.house.put(ids["carrot"], ids["counter"]).put(ids["knife"], ids["table"])
    foods, cuts = game.recipe.foods.at[0].set(ids["carrot"]), game.cuts.at[ids["carrot"]].set(0)
    recipe = game.recipe.replace(foods=foods, heats=0 * game.recipe.heats)
    return game.replace(house=house, recipe=recipe, cuts=cuts)


ENV = hexjax.Cooking(1, draw=carrots, max_commands=4)


class Cook(Agent):
    """Plays the last of `STEPS` whose triples are all in its graph."""

    sureness: float = 8.0
    needs = Needs(subgraphs=None, text=False)

    @nn.nowrap
    def initial_carry(self, batch_size):
        return jnp.zeros((batch_size, 0))

    def __call__(self, carry, inputs, keys=None):
        def one(graph):
            def has(subject, relation, object_):
                ends = graph.nodes.pieces[jnp.stack([graph.senders, graph.receivers])]
                names = VOCABULARY.nodes([subject, object_]).pieces[:, None]
                is_it = (ends == names).all(axis=(0, 2))
                return (is_it & (graph.edges == VOCABULARY.relations[relation])).any()

            holds = [True, *(jnp.array([has(*t) for t in triples]).all() for _, triples in STEPS)]
            last = jnp.max(jnp.array(holds) * jnp.arange(len(holds)))
            logits = self.sureness * nn.one_hot(last, len(holds))
            return Belief(nn.log_softmax(logits), jnp.zeros(1), jnp.zeros(()))

        return carry, jax.vmap(jax.vmap(one))(inputs.graph), Trace()

    @property
    def actions(self):
        return jnp.array([LEVEL.encode(command) for command in COMMANDS])

    def sample(self, beliefs, keys):
        return self.actions[beliefs.state.argmax(axis=-1)]

    def score(self, beliefs, commands):
        is_it = (commands[:, :, None] == self.actions).all(axis=-1)
        return jnp.where(is_it, beliefs.state[:, None], -jnp.inf).max(axis=-1)

    def likeliest(self, beliefs, count):
        scores, places = jax.lax.top_k(beliefs.state, len(COMMANDS))
        return self.actions[places], jnp.exp(scores)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    config = hexjax.TrainConfig()
    parts = Cook(None), {}, Encoder(VOCABULARY, config.model, Cook.needs), extract_by_rules
    place = tmp_path_factory.mktemp("run"), config, None, 0
    return hexjax.TrainedAgent(*place, *parts, game=ENV, sizes=sizes_of(ENV.spec, VOCABULARY))


@pytest.fixture(scope="module")
def episodes(trained):
    return list(hexjax.evaluate(trained, hexjax.EvaluateConfig(8)).trajectories())


def test_the_causes_are_the_facts_in_the_rules(trained, episodes):
    for episode in episodes[:3]:
        commands = [step["command"] for step in episode["steps"]]
        truth = Truth(ENV, trained.agent, {}, episode["emulator_seed"], commands)
        cut = Cut(int(carrots(jax.random.key(episode["emulator_seed"])).recipe.cuts[0]))
        known = list(map(Triple._make, episode["steps"][3]["triples"]))
        causes = {triple for triple in known if truth.is_cause(3, triple)}
        assert {("carrot", "needs", cut.name.lower()), ("you", "have", "knife")} < causes
        # Without these, an earlier command fails. Other foods and furniture change nothing.
        earlier = {"meal", "you", "carrot", "cookbook", "table", "counter"}
        assert {triple.subject for triple in causes} <= earlier < {t.subject for t in known}


def test_explainers_are_scored_by_kind_of_choice(trained):
    def stove(probe):
        return np.where([triple.subject == "stove" for triple in probe.triples], 0, -np.inf)

    explainers = {"stove": stove, "chance": chance, "silent": lambda p: [0] * len(p.triples)}
    scores = score_explainers(trained, ENV, explainers, episodes=4)
    rows = {(row.pop("explainer"), row.pop("choice")): row for row in scores.records()}
    assert rows["because", "cut"] == {"steps": 4, "caused": 4, "first": 1, "missed": 0, "idle": 0}
    assert rows["because", "all"]["first"] == 1 > rows["chance", "all"]["first"]
    assert rows["stove", "all"] == {"steps": 16, "caused": 16, "first": 0, "missed": 1, "idle": 1}
    assert ("silent", "all") not in rows
    with pytest.raises(UserError, match="only in cooking"):
        score_explainers(trained, "courier")


def test_the_verdict_can_say_no(trained, episodes):
    def verdict(trained, episodes):
        with trained.open() as envs:
            settings = {"steps": 32, "top_k": 3, "seed": 0, "explainers": {}}
            return verdict_on_reasons(*measure_faithfulness(trained, envs, episodes, **settings))

    def shuffled(episode):
        steps = episode["steps"]
        pairs = zip(steps, rng.permutation(steps), strict=True)
        return episode | {"steps": [a | {"explanation": b["explanation"]} for a, b in pairs]}

    rng = np.random.default_rng(0)
    assert verdict(trained, episodes).startswith("The reasons pass their check")
    assert verdict(trained, list(map(shuffled, episodes))).startswith("Do not trust")
    aimless = dataclasses.replace(trained, agent=Cook(None, 0.1))
    assert "too near random" in verdict(aimless, episodes)
