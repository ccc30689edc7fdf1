"""Parameters and small operations that the encoder and the decoder share."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array

from pin_jax.models.pin.gru import Linear

embedding_init = nn.initializers.normal(0.1)


def uniform_param(module: nn.Module, name: str, shape: tuple[int, ...], inputs: int) -> Array:
    """A parameter that starts as PyTorch's do."""
    bound = inputs**-0.5
    return module.param(name, lambda key: jax.random.uniform(key, shape, minval=-bound, maxval=bound))


def gru_params(module: nn.Module, name: str, groups: int, ways: int, hidden: int) -> tuple[Linear, Linear]:
    """The input map and the recurrent map of a GRU."""

    def linear(part: str) -> Linear:
        shape = (groups, ways, 3 * hidden)
        return Linear(
            uniform_param(module, f"{name}_{part}_weight", (*shape, hidden), hidden),
            uniform_param(module, f"{name}_{part}_bias", shape, hidden),
        )

    return linear("input"), linear("recurrent")


def distinct(ids: Array, live: Array, limit: int) -> tuple[Array, Array, Array]:
    """The distinct live `ids`, which are under `limit`; each id's place among them; and their number."""
    present = jnp.zeros(limit, bool).at[jnp.where(live, ids, limit)].set(True, mode="drop")
    (values,) = jnp.nonzero(present, size=min(limit, len(ids)))
    return values, (jnp.cumsum(present) - 1)[ids], present.sum()


def starts_of(lengths: Array, axis: int = -1) -> Array:
    """Where each of consecutive runs starts."""
    return jnp.cumsum(lengths, axis) - lengths


def run_of_each(lengths: Array, size: int) -> Array:
    """For each of `size` places, the index of the run that holds it; past them all, their number."""
    return jnp.cumsum(jnp.zeros(size, jnp.int32).at[jnp.cumsum(lengths)].add(1, mode="drop"))
