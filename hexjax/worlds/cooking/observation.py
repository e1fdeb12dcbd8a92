"""What a player could know of a cooking game: the facts seen so far, and the four texts."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from hexjax.worlds import sight
from hexjax.worlds.arrays import ABSENT, at, pack
from hexjax.worlds.cooking.rules import COOK, PREPARE, TEMPLATES, Result, State
from hexjax.worlds.cooking.tables import (
    CATALOGUE,
    COOKBOOK,
    CUT_WORDS,
    HEAT_WORDS,
    MEAL,
    NOWHERE,
)
from hexjax.worlds.house import EXAMINE, of
from hexjax.worlds.phrases import Narrator, Phrasebook, say
from hexjax.worlds.sight import IS, NEEDS

_CUT_IDS, _HEAT_IDS = (
    np.array([CATALOGUE.id.get(word, 0) for word in words]) for words in (CUT_WORDS, HEAT_WORDS)
)
_DEEDS = {
    "examine": "You see nothing special about the {}.",
    "put": "You put the {} down.",
    "insert": "You put the {} away.",
    "cook": "",  # told by its outcome
    "prepare": "You prepare the meal.",
    **dict.fromkeys(["look", "inventory", "go"], ""),  # another of the texts says it all
}
_THINGS = [CATALOGUE.names[thing] for thing in CATALOGUE.portables]
_VERBS = [template.split()[0] for template in TEMPLATES]

BOOK = Phrasebook()
_NARRATOR = Narrator(BOOK, CATALOGUE, TEMPLATES)
_LABELS = BOOK.add("{1} {2} {0}{3}", _THINGS, CUT_WORDS, HEAT_WORDS, ",.")
_DONE = np.stack([BOOK.add(_DEEDS.get(v, f"You {v} the {{}}."), CATALOGUE.words) for v in _VERBS])
_COOKED = BOOK.add("The {} is {} now.", CATALOGUE.words, HEAT_WORDS)
_OPENING = BOOK.add("Cook the meal in the kitchen's cookbook, and eat it.")
_REFUSED, _FULL = BOOK.add("You cannot do that."), BOOK.add("Your hands are full.")
_NOT_READY = BOOK.add("Some ingredient is missing or not ready.")
_RECIPE, _FINALLY = BOOK.add("The recipe needs:"), BOOK.add("Then prepare the meal.")
_INGREDIENTS = BOOK.add("{}{}", CATALOGUE.entities, ",.")
_CUT_IT = BOOK.add("{1} the {0}.", CATALOGUE.entities, ["", "Slice", "Dice", "Chop"])
_COOK_IT = BOOK.add("{1} the {0}.", CATALOGUE.entities, ["", "Fry", "Roast", "Grill"])
_POINT, _WON, _LOST = BOOK.add("{}", ["You gain a point.", "You have won.", "You have lost."])


def graph(state: State, max_nodes: int, max_edges: int) -> tuple[Array, Array, Array]:
    """All that the player knows, as `sight.numbered` gives it."""
    game, recipe, things = state.game, state.game.recipe, CATALOGUE.portables
    is_known = of(sight.known(game.house, state.seen), things)
    looks = jnp.stack([at(_CUT_IDS, of(game.cuts, things)), at(_HEAT_IDS, of(game.heats, things))])
    needs = jnp.stack([at(_CUT_IDS, recipe.cuts) * recipe.tells_cuts, at(_HEAT_IDS, recipe.heats)])
    is_read = state.has_read & (recipe.foods != NOWHERE)
    rows = [
        *sight.facts(game.house, state.seen),
        pack(things, IS, looks, is_known & (looks > 0)),
        pack(MEAL, NEEDS, recipe.foods, is_read),
        pack(recipe.foods, NEEDS, needs, is_read & (needs > 0)),
    ]
    return sight.numbered(rows, len(CATALOGUE.names), max_nodes, max_edges)


def texts(state: State) -> tuple[Array, Array, Array, Array]:
    """The room, the inventory, the reply and the last command, as rows of phrases of `BOOK`."""
    game, things = state.game, CATALOGUE.portables
    labels = at(_LABELS, things - things[0], of(game.cuts, things), of(game.heats, things))
    command = jnp.where(
        state.last.result > Result.UNSPELT, _NARRATOR.command(state.last.command), ABSENT
    )
    look, inventory = _NARRATOR.look(game.house, labels), _NARRATOR.inventory(game.house, labels)
    return look, inventory, _reply(state), command


def _reply(state: State) -> Array:
    (verb, first, _), recipe = state.last.command, state.game.recipe
    is_reading = (state.last.result == Result.DONE) & (verb == EXAMINE) & (first == COOKBOOK)
    cooked = at(_COOKED, first, at(state.game.heats, first))
    done = jnp.where(verb == COOK, cooked, jnp.where(is_reading, _RECIPE, at(_DONE, verb, first)))
    failed = jnp.where(verb == PREPARE, _NOT_READY, _FULL)
    by_result = jnp.stack([_OPENING, _REFUSED, _REFUSED, failed, done])

    is_listed = is_reading & (recipe.foods != NOWHERE)
    is_last = jnp.append(~is_listed[1:], True)
    ways = jnp.stack([recipe.cuts * recipe.tells_cuts, recipe.heats], axis=1)  # [I, 2]
    directions = at(np.stack([_CUT_IT, _COOK_IT]), np.arange(2), recipe.foods[:, None], ways)
    closings = jnp.stack([is_reading, state.last.reward > 0, state.is_won, state.is_lost])
    rows = [
        say(at(by_result, state.last.result)),
        say(at(_INGREDIENTS, recipe.foods, is_last.astype(int)), is_listed),
        say(directions, is_listed[:, None] & (ways > 0)),
        say(np.array([_FINALLY, _POINT, _WON, _LOST]), closings),
    ]
    return jnp.concatenate(rows)
