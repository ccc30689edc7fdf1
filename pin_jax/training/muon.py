"""Muon (Jordan et al., 2024): momentum whose singular values are all brought near one.

optax has a version too, but its products are float32, which on a CPU takes a quarter of the step.
"""

import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from pin_jax.models.matmul import laid_out, matmul

_ITERATIONS = 3
_A, _B, _C = 3.4445, -4.7750, 2.0315
_ADAM_SIZE = 0.2
"""The root mean square of Adam's updates, so that one rate suits both."""


def orthogonalised(matrices: Float[Array, "*stack outputs inputs"], dtype: str) -> Array:
    """Newton-Schulz iterations on each matrix, scaled to the size of Adam's updates."""
    x = matrices.reshape(-1, *matrices.shape[-2:])
    tall = x.shape[1] > x.shape[2]
    x = _with_norm(laid_out(x.mT) if tall else x, 1)
    for iteration in range(_ITERATIONS):
        gram = matmul("mik,mjk->mij", x, x, dtype)
        if iteration == 0:
            # This bounds the largest singular value more tightly, which saves an iteration.
            bound = _norm(gram)
            x, gram = x * bound**-0.5, gram / bound
        x = _A * x + matmul(
            "mij,mjk->mik", _B * gram + _C * matmul("mij,mjk->mik", gram, gram, dtype), x, dtype
        )
    x = _with_norm(x, _ADAM_SIZE * x[0].size ** 0.5)
    return (x.mT if tall else x).reshape(matrices.shape)


def _norm(x: Array) -> Array:
    return jnp.sqrt(jnp.square(x).sum((1, 2), keepdims=True) + 1e-30)


def _with_norm(x: Array, norm: float) -> Array:
    return x * (norm / _norm(x))


def muon(dtype: str) -> optax.GradientTransformation:
    return optax.chain(
        optax.trace(0.9, nesterov=True), optax.stateless_with_tree_map(lambda x, _: orthogonalised(x, dtype))
    )
