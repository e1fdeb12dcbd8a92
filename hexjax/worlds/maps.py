"""Laying rooms on a 5 by 5 grid by a random walk.

A cell is one bit of a 32-bit number. Each row has a spare bit, so that no step wraps round.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from hexjax.worlds.arrays import ABSENT, at, pick

_GRID = np.uint32(sum(1 << 6 * row + column for row in range(5) for column in range(5)))


class _Walk(NamedTuple):
    cells: Array  # [R] each room's cell, or 0
    links: Array  # [R] the cells that the walk has gone to from each room
    room: Array  # []
    seed: Array  # []


def draw_map(seed: Array, may_adjoin: np.ndarray, stages: np.ndarray, size: int | Array) -> Array:
    """[R, 4] the room to the north, south, east and west of each, or `ABSENT`.

    The walk steps to a neighbouring cell, evenly among those where a room that may adjoin its own
    stands or can be built, and links the two. It builds the rooms stage by stage, from room 0 each
    time, and starts afresh if it has walled itself in.

    Args:
        seed: [] 32 random bits.
        may_adjoin: [R, R], symmetric.
        stages: [R] rising from 0, which is room 0's alone.
        size: [] how many rooms to lay. They must be whole stages.
    """
    rooms = np.arange(len(stages))

    def waiting(cells: Array) -> Array:
        return (cells == 0) & (stages == at(stages, jnp.sum(cells > 0) % len(stages)))

    def start(seed: Array) -> _Walk:
        row, column = jnp.divmod(_scramble(seed) % 25, 5)
        cells = jnp.where(rooms == 0, 1 << 6 * row + column, 0)
        return _Walk(cells, cells * 0, (seed * 0).astype(int), seed + 1)

    def step(walk: _Walk) -> _Walk:
        cells, links, room, seed = walk
        noise = (_scramble(seed + np.arange(4 + len(rooms), dtype=np.uint32)) >> 1).astype(int)
        free, friends = _GRID & ~cells.sum(), at(may_adjoin, room)
        newcomers = friends & waiting(cells)
        ahead = _around(at(cells, room))
        allowed = jnp.sum(cells * friends) | free * newcomers.any()
        cell = at(ahead, pick(ahead & allowed > 0, noise[:4]))
        reached = pick(jnp.where(cell & free > 0, newcomers, cells == cell), noise[4:])
        links, cells = links | cell * (rooms == room), cells | cell * (rooms == reached)
        is_stage_over = ~jnp.any(waiting(cells) & waiting(walk.cells))
        return _Walk(cells, links, jnp.where(is_stage_over, 0, reached), seed + len(noise))

    def can_grow(walk: _Walk) -> Array:
        has_space = jnp.any(_around(walk.cells) & _GRID & ~walk.cells.sum() > 0, axis=1)
        return is_short(walk) & jnp.any(has_space[:, None] & may_adjoin & waiting(walk.cells))

    def is_short(walk: _Walk) -> Array:
        return jnp.sum(walk.cells > 0) < jnp.minimum(size, len(rooms))

    def attempt(walk: _Walk) -> _Walk:
        return lax.while_loop(can_grow, step, start(walk.seed))

    cells, links, _, _ = lax.while_loop(is_short, attempt, start(seed))
    is_linked = (links[:, None] & cells > 0) | (cells[:, None] & links > 0)
    leads_to = is_linked[:, None] & (_around(cells)[..., None] == cells)
    return jnp.max(jnp.where(leads_to, rooms, ABSENT), axis=-1)


def _around(cells: Array) -> Array:
    """[..., 4]. A step off the grid gives a bit that is not in it, or none."""
    return jnp.stack([cells >> 6, cells << 6, cells << 1, cells >> 1], axis=-1)


def _scramble(counter: Array) -> Array:
    """MurmurHash3's finaliser. A step that split a key would cost ten times as much."""
    bits = (counter ^ counter >> 16) * np.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
    return bits ^ bits >> 16
