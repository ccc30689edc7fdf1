import jax
import jax.numpy as jnp
import numpy as np
import pytest

from pin_jax.models.matmul import matmul

SIZES = dict(zip("tiodswh", range(2, 9), strict=True))


@pytest.mark.parametrize("spec", ["ti,io->to", "ti,oi->to", "dtsw,dwh->dtsh", "dwh,oh->dwo"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.1)])
def test_gradients_are_those_of_einsum(spec, dtype, tolerance):
    rng = np.random.default_rng(0)
    a, b, d = (
        rng.normal(size=[SIZES[x] for x in axes]).astype("f") for axes in spec.replace("->", ",").split(",")
    )
    ours = jax.jit(lambda: jax.vjp(lambda a, b: matmul(spec, a, b, dtype), a, b)[1](d))()
    for actual, expected in zip(ours, jax.vjp(lambda a, b: jnp.einsum(spec, a, b), a, b)[1](d), strict=True):
        np.testing.assert_allclose(actual, expected, atol=tolerance)
