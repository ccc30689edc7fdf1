"""The log-probability of target words under the mixture of Eq. 9, which is never built."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from pin_jax.models.matmul import matmul
from pin_jax.models.pin.kernel_config import KernelConfig


@partial(jax.custom_vjp, nondiff_argnums=(6,))
def log_likelihood(
    table: Float[Array, "vocabulary hidden"],
    outputs: Float[Array, "word hidden"],
    log_alpha: Float[Array, " word"],
    log_copied: Float[Array, " word"],
    targets: Int[Array, " word"],
    count: Int[Array, ""],
    tuning: KernelConfig,
) -> tuple[Float[Array, ""], Float[Array, " word"]]:
    """The sum over the first `count` targets, and each one's term. Only the sum is differentiable.

    `log_copied` is the copy side's whole share. A target past the table can only be copied.
    """
    return _forward(table, outputs, log_alpha, log_copied, targets, count, tuning)[0]


def _forward(
    table: Array,
    outputs: Array,
    log_alpha: Array,
    log_copied: Array,
    targets: Array,
    count: Array,
    tuning: KernelConfig,
) -> tuple[Any, Any]:
    # A chunk's gradients are taken while its logits are at hand, so none is kept or computed again.
    size, cast = min(tuning.long_rows, len(outputs)), table.astype(tuning.dtype)
    target_rows = table.at[targets].get(mode="fill", fill_value=0)
    target_logit = (target_rows.astype(tuning.dtype) * outputs.astype(tuning.dtype).astype(jnp.float32)).sum(
        1
    )
    unnormalised = jnp.where(targets < len(table), log_alpha + target_logit, -jnp.inf)

    def chunk(index: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        normalisers, expected, d_table = carry
        rows = index * size + jnp.arange(size)
        output = outputs.at[rows].get(mode="clip")
        logits = matmul("vh,rh->vr", cast, output, tuning.dtype)
        top = logits.max(0)
        weights = jnp.exp(logits - top)
        total = weights.sum(0)
        normaliser = top + jnp.log(total)
        share = jax.nn.sigmoid(unnormalised[rows] - normaliser - log_copied[rows]) * (rows < count)
        mean = matmul("vr,vh->rh", weights, cast, tuning.dtype) / total[:, None]
        d_table -= matmul("vr,rh->vh", weights, output * (share / total)[:, None], tuning.dtype)
        return (
            normalisers.at[rows].set(normaliser, mode="drop"),
            expected.at[rows].set(mean, mode="drop"),
            d_table,
        )

    zeros = jnp.zeros_like(log_alpha), jnp.zeros_like(outputs), jnp.zeros_like(table)
    normalisers, expected, d_table = lax.fori_loop(0, -(-count // size), chunk, zeros)
    live = jnp.arange(len(targets)) < count
    log_generated = unnormalised - normalisers
    terms = jnp.where(live, jnp.logaddexp(log_generated, log_copied), 0)
    share = jnp.where(live, jax.nn.sigmoid(log_generated - log_copied), 0)
    d_table = d_table.at[targets].add(share[:, None] * outputs, mode="drop")
    return (terms.sum(), terms), (d_table, share[:, None] * (target_rows - expected), share, live - share)


def _backward(tuning: KernelConfig, gradients: tuple[Array, ...], d: tuple[Array, Array]) -> tuple[Any, ...]:
    return (*(d[0] * gradient for gradient in gradients), None, None)


log_likelihood.defvjp(_forward, _backward)
