"""BERT (Devlin et al., 2019) on rows that each hold several sequences."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array, Float, Int

from pin_jax.models.dropout import dropout
from pin_jax.models.matmul import matmul

ACTIVATIONS = {
    # Flax's exact one uses erfc, which takes several passes on a CPU.
    "gelu": lambda x: x / 2 * (1 + jax.lax.erf(x * 0.5**0.5)),
    "gelu_new": nn.gelu,
    "gelu_pytorch_tanh": nn.gelu,
    "relu": nn.relu,
}
NEVER = -1e30
"""The logit of what cannot be."""
_EMBEDDINGS = ("pieces", "segments", "positions")
_KEPT = "product"
"""The backward pass keeps these, and computes the rest of a layer again."""
weight_init = nn.initializers.normal(0.02)


@dataclass(frozen=True)
class Shape:
    """The names are those of a checkpoint's `config.json`, and the defaults those of BERT-base."""

    vocab_size: int = 30522
    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    max_position_embeddings: int = 512
    type_vocab_size: int = 2
    hidden_act: str = "gelu"
    layer_norm_eps: float = 1e-12
    hidden_dropout_prob: float = 0.1
    attention_probs_dropout_prob: float = 0.1


class Linear(nn.Module):
    outputs: int
    dtype: str = "float32"

    @nn.compact
    def __call__(self, x: Float[Array, "tokens inputs"]) -> Float[Array, "tokens outputs"]:
        # The weights' gradient takes a transposed copy of whichever side comes first, so the narrower does.
        axes = "io" if x.shape[-1] < self.outputs else "oi"
        weight = self.param("weight", weight_init, tuple(sorted((x.shape[-1], self.outputs))))
        bias = self.param("bias", nn.initializers.zeros, (self.outputs,))
        return checkpoint_name(matmul(f"ti,{axes}->to", x, weight, self.dtype), _KEPT) + bias


Attention = Callable[[Float[Array, "tokens 3 heads size"], Array | None], Float[Array, "tokens heads size"]]
"""From each token's query, key and value, and a key for dropout, to what the token reads."""


def attended(
    queries: Array, keys: Array, values: Array, bias: Array, rate: float, key: Array | None
) -> Array:
    """Scaled dot-product attention over arrays of [..., head, token, size]."""
    # These two are a thirtieth of the arithmetic, and casting their operands costs what it saves.
    scores = jnp.einsum("...qd,...kd->...qk", queries * queries.shape[-1] ** -0.5, keys)
    return jnp.einsum("...qk,...kd->...qd", dropout(nn.softmax(scores + bias), rate, key), values)


class Layer(nn.Module):
    """`attention` decides which tokens see which."""

    shape: Shape
    dtype: str
    attention: Attention

    @nn.compact
    def __call__(
        self, x: Float[Array, "tokens hidden"], key: Array | None
    ) -> tuple[Float[Array, "tokens hidden"], None]:
        shape, hidden = self.shape, self.shape.hidden_size
        draws = [None] * 3 if key is None else list(jax.random.split(key, 3))
        linear = partial(Linear, dtype=self.dtype)

        def added(name: str, x: Array, change: Array, key: Array | None) -> Array:
            change = dropout(linear(hidden, name=name)(change), shape.hidden_dropout_prob, key)
            return nn.LayerNorm(shape.layer_norm_eps, name=f"{name}_norm")(x + change)

        with jax.named_scope("attention"):
            parts = linear(3 * hidden, name="attention")(x).reshape(len(x), 3, shape.num_attention_heads, -1)
            x = added("attended", x, self.attention(parts, draws[0]).reshape(x.shape), draws[1])
        with jax.named_scope("feed_forward"):
            inner = ACTIVATIONS[shape.hidden_act](linear(shape.intermediate_size, name="inner")(x))
            return added("outer", x, inner, draws[2]), None


def embedded(tables: Mapping[str, Array], ids: Mapping[str, Array]) -> Float[Array, "tokens hidden"]:
    """The sum of each token's embeddings of its piece, its segment and its position."""
    piece, segment, position = (
        jnp.take(tables[name], ids[name].ravel(), axis=0, mode="clip") for name in _EMBEDDINGS
    )
    return piece + segment + position


class Bert(nn.Module):
    """A token sees only those of its own sequence, so no sequence's outputs depend on its neighbours."""

    shape: Shape
    dtype: str

    @nn.compact
    def __call__(
        self,
        pieces: Int[Array, "rows width"],
        segments: Int[Array, "rows width"],
        positions: Int[Array, "rows width"],
        sequences: Int[Array, "rows width"],
        firsts: Int[Array, " sequences"],
        key: Array | None = None,
    ) -> tuple[Float[Array, "tokens hidden"], Float[Array, "sequences hidden"]]:
        """Each token's vector, row after row, and the pooled vector of the tokens at `firsts`."""
        shape = self.shape

        sizes = (shape.vocab_size, shape.type_vocab_size, shape.max_position_embeddings)
        tables = {
            name: self.param(name, weight_init, (size, shape.hidden_size))
            for name, size in zip(_EMBEDDINGS, sizes, strict=True)
        }
        x = embedded(tables, {"pieces": pieces, "segments": segments, "positions": positions})
        keys = None
        if key is not None:
            key, layers_key = jax.random.split(key)
            keys = jax.random.split(layers_key, shape.num_hidden_layers)
        x = dropout(nn.LayerNorm(shape.layer_norm_eps, name="norm")(x), shape.hidden_dropout_prob, key)
        layers = nn.scan(
            nn.remat(Layer, prevent_cse=False, policy=jax.checkpoint_policies.save_only_these_names(_KEPT)),
            variable_axes={"params": 0},
            split_rngs={"params": True},
            length=shape.num_hidden_layers,
        )
        bias = jnp.where(sequences[:, None, :, None] == sequences[:, None, None, :], 0, NEVER)

        def attention(parts: Array, key: Array | None) -> Array:
            by_row = parts.reshape(*pieces.shape, *parts.shape[1:])
            queries, keys, values = (part.swapaxes(1, 2) for part in jnp.unstack(by_row, axis=2))
            return attended(queries, keys, values, bias, shape.attention_probs_dropout_prob, key).swapaxes(
                1, 2
            )

        x, _ = layers(shape, self.dtype, attention, name="layers")(x, keys)
        return x, jnp.tanh(Linear(shape.hidden_size, self.dtype, name="pooler")(x[firsts]))
