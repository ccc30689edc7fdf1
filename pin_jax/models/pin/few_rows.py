"""The matrix product inside a loop over words."""

from jax import lax
from jaxtyping import Array, Float

from pin_jax.models.matmul import mixed_einsum
from pin_jax.models.pin.kernel_config import KernelConfig


def few_rows_matmul(
    weights: Float[Array, "*group outputs inputs"],
    rows: Float[Array, "*group rows inputs"],
    tuning: KernelConfig,
) -> Float[Array, "*group rows outputs"]:
    """`rows @ weights.T`, for use inside a loop."""
    if not tuning.weights_first:
        return mixed_einsum("...ri,...oi->...ro", rows, weights, tuning.dtype)
    # XLA's CPU kernels repack their right operand on every call, which for the weights costs as much
    # as the matmul. The barrier keeps the compiler from swapping the operands back.
    return lax.optimization_barrier(mixed_einsum("...oi,...ri->...or", weights, rows, tuning.dtype)).mT
