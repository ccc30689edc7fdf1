"""Two softmaxes over one axis of words. Scores are the decoder's largest arrays, so passes are few."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

MASKED = -1e30
"""The score of a word that gets no attention."""

_Table = Float[Array, "dialogue row word"]
_Speakers = Bool[Array, "dialogue word"]


def _spread(pair: Float[Array, "dialogue row 2"], by_user: _Speakers) -> _Table:
    return jnp.where(by_user[:, None], pair[..., 1:], pair[..., :1])


def _sums(x: _Table, by_user: _Speakers) -> Float[Array, "dialogue row 2"]:
    speakers = jnp.stack([~by_user, by_user], axis=1).astype(x.dtype)
    return jnp.einsum("drw,dkw->drk", x, speakers, precision="highest")


@jax.custom_vjp
def softmax_by_speaker(scores: _Table, by_user: _Speakers) -> _Table:
    """The system's weights add up to one, and so do the user's."""
    tops = [jnp.where(own[:, None], scores, MASKED).max(-1) for own in (~by_user, by_user)]
    weights = jnp.exp(scores - _spread(lax.optimization_barrier(jnp.stack(tops, -1)), by_user))
    return weights * _spread(1 / _sums(weights, by_user), by_user)


def _forward(scores: Array, by_user: Array) -> tuple[Array, tuple[Array, Array]]:
    weights = softmax_by_speaker(scores, by_user)
    return weights, (weights, by_user)


def _backward(saved: tuple[Array, Array], d_weights: Array) -> tuple[Array, None]:
    weights, by_user = saved
    return weights * (d_weights - _spread(_sums(weights * d_weights, by_user), by_user)), None


softmax_by_speaker.defvjp(_forward, _backward)
