"""Dropout that is cheap on a CPU."""

import jax
import jax.numpy as jnp
from jaxtyping import Array


def dropout(x: Array, rate: float, key: Array | None) -> Array:
    """Does nothing without a key."""
    if key is None or rate == 0:
        return x
    # Four draws to a word of random bits: the generator is slow on a CPU.
    draws = jax.random.bits(key, (-(-x.size // 4),), jnp.uint32).view(jnp.uint8)[: x.size].reshape(x.shape)
    dropped = min(round(rate * 256), 255)
    return jnp.where(draws >= dropped, x * (256 / (256 - dropped)), 0)
