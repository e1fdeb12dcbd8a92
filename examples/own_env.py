"""A game of your own in pure JAX: check it, train HEX-RL on it, and read the reasons.

    python examples/own_env.py

A note says which of three keys opens the chest. Any other key snaps in the lock.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

import hexjax
from hexjax.envs import Timestep, Vocabulary, WholeWords, graph_of
from hexjax.knowledge import Turn
from hexjax.models import Inputs

# A name's place here is both its word in an action and its node. "you" must be node 0.
NAMES = ["you", "vault", "note", "chest", "red key", "green key", "blue key"]
YOU, VAULT, NOTE, CHEST = range(4)
KEYS = np.arange(4, 7)
TEMPLATES = ["read OBJ", "unlock OBJ with OBJ"]
READ, UNLOCK = range(2)
REPLIES = ["A chest, a note and three keys.", "Nothing happens.", "It opens!", "The key snaps."]
REPLIES += [f"It says: use the {NAMES[key]}." for key in KEYS]
OPENING, NOTHING, WON, LOST = range(4)  # and after them, the note for each key

VOCABULARY = Vocabulary(TEMPLATES, NAMES, WholeWords(REPLIES + NAMES))
IN, HAVE, NEEDS = (VOCABULARY.relations[name] for name in ("in", "have", "needs"))
TOKENS = np.array([(VOCABULARY.tokeniser.encode(reply) + [0] * 9)[:9] for reply in REPLIES])
ACTIONS = np.array([[READ, NOTE, 0], *([UNLOCK, CHEST, key] for key in KEYS)])


class State(struct.PyTreeNode):
    key: jax.Array  # [] the one that fits
    has_read: jax.Array  # []
    reply: jax.Array  # [] a place in REPLIES
    steps: jax.Array  # []

    @property
    def is_over(self):
        return (self.reply == WON) | (self.reply == LOST)


def triples(state):
    """[7, 3] what the player knows. Relation 0 is padding."""
    scene = [[YOU, IN, VAULT], [NOTE, IN, VAULT], [CHEST, IN, VAULT]]
    scene += [[YOU, HAVE, key] for key in KEYS]
    return jnp.array([*scene, [CHEST, NEEDS * state.has_read, state.key * state.has_read]])


def observe(state, reward):
    tokens = jnp.asarray(TOKENS)[state.reply]
    observation = Inputs(
        tokens=tokens,
        lengths=jnp.array([0, 0, (tokens > 0).sum(), 0]),  # look, inventory, reply, command
        score=jnp.int32(state.reply == WON),
        graph=graph_of(VOCABULARY.nodes(NAMES), triples(state)),
        is_first=state.steps == 0,
    )
    is_late = ~state.is_over & (state.steps >= 10)
    return Timestep(observation, jnp.float32(reward), state.is_over, is_late, jnp.asarray(ACTIONS))


class Vault(hexjax.Env):  # which brings `restart`
    name, vocabulary, spec = "vault", VOCABULARY, VOCABULARY.spec
    encode, decode = VOCABULARY.encode, VOCABULARY.decode

    def reset(self, key):
        state = State(
            jax.random.choice(key, KEYS), jnp.bool_(False), jnp.int32(OPENING), jnp.int32(0)
        )
        return state, observe(state, 0)

    def step(self, state, action):
        reads, *tries = (action == ACTIONS).all(axis=1) & ~state.is_over
        wins = jnp.stack(tries)[state.key - KEYS[0]]
        cases = [state.is_over, wins, sum(tries) > 0, reads]
        reply = jnp.select(cases, [state.reply, WON, LOST, state.key], NOTHING)
        state = State(state.key, state.has_read | reads, reply, state.steps + 1)
        return state, observe(state, wins)

    def turn(self, state):
        relations = {IN: "in", HAVE: "have", NEEDS: "needs"}
        known = [(NAMES[s], relations[r], NAMES[o]) for s, r, o in triples(state).tolist() if r]
        reply = int(state.reply)
        ending = {WON: "victory", LOST: "defeat"}.get(reply)
        valid = [hexjax.games.Action(self.decode(ids), ids[0], ()) for ids in ACTIONS.tolist()]
        return Turn.of(
            known, REPLIES[reply], score=int(reply == WON), ending=ending, valid_actions=valid
        )


def main(out="runs/vault", steps=120_000):
    hexjax.prepare_process()
    env = Vault()
    hexjax.check_env(env)
    hexjax.train(env, out, hexjax.TrainConfig(steps=steps))
    evaluation = hexjax.evaluate(out, game=env)
    for step in next(evaluation.trajectories())["steps"]:
        print(f"> {step['command']}\n  Because: {step['because']}\n{step['text']}")
    return evaluation


if __name__ == "__main__":
    main()
