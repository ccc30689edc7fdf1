"""What a recurrent layer is made of: two affine maps, and a cell that combines their results."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float


class Linear(NamedTuple):
    """An affine map. A layer has one for each speaker and direction."""

    weight: Float[Array, "*stack outputs inputs"]
    bias: Float[Array, "*stack outputs"]


class Recurrent(NamedTuple):
    """The weights of a recurrent layer."""

    input: Linear
    state: Linear


class Cell(NamedTuple):
    """The part of a recurrent layer that has no weights. JAX differentiates it."""

    step: Callable[[Array, Array, Array], Array]
    """Gives the new state from the map of the input, the map of the last output, and the state."""
    gates: int
    """Each map gives this many vectors of the hidden size."""
    states: int = 1
    """The state is this many vectors of the hidden size, end to end. The first is the output."""


def _sigmoid(x: Array) -> Array:
    """A CPU computes this form faster than `jax.nn.sigmoid`."""
    return 0.5 * jnp.tanh(0.5 * x) + 0.5


def _gru(
    from_input: Float[Array, "*row gates"],
    from_state: Float[Array, "*row gates"],
    state: Float[Array, "*row hidden"],
) -> Float[Array, "*row hidden"]:
    input_r, input_z, input_n = jnp.split(from_input, 3, axis=-1)
    state_r, state_z, state_n = jnp.split(from_state, 3, axis=-1)
    r, z = _sigmoid(input_r + state_r), _sigmoid(input_z + state_z)
    n = jnp.tanh(input_n + r * state_n)
    return n + z * (state - n)


GRU = Cell(_gru, gates=3)
"""PyTorch's GRU, with the gates in the order r, z, n."""
