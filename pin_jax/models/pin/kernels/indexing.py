"""Index arithmetic on the device, for sequences that lie end to end."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

NOWHERE = 2**30
"""The index of padding. A write to it is dropped."""


def starts_of(lengths: Int[Array, "*batch run"]) -> Int[Array, "*batch run"]:
    """Where each of consecutive runs starts."""
    return jnp.cumsum(lengths, -1) - lengths


def run_of_each(lengths: Int[Array, " run"], size: int) -> Int[Array, " place"]:
    """For each of `size` places, the index of the run that holds it; past them all, their number."""
    return jnp.cumsum(jnp.zeros(size, jnp.int32).at[jnp.cumsum(lengths)].add(1, mode="drop"))


def distinct(
    ids: Int[Array, " word"], live: Bool[Array, " word"], limit: int, room: int
) -> tuple[Int[Array, " row"], Int[Array, " word"], Int[Array, ""]]:
    """The distinct live `ids`, which are under `limit`; each id's place among them; and their number."""
    present = jnp.zeros(limit, bool).at[jnp.where(live, ids, limit)].set(True, mode="drop")
    (values,) = jnp.nonzero(present, size=min(limit, room))
    return values, (jnp.cumsum(present) - 1)[ids], present.sum()
