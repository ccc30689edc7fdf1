"""BERT (Devlin et al., 2019) on rows that each hold several sequences."""

from dataclasses import dataclass
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array, Bool, Float, Int

from pin_jax.models.dropout import dropout
from pin_jax.models.matmul import matmul

ACTIVATIONS = {
    # Flax's exact one uses erfc, which takes several passes on a CPU.
    "gelu": lambda x: x / 2 * (1 + jax.lax.erf(x * 0.5**0.5)),
    "gelu_new": nn.gelu,
    "gelu_pytorch_tanh": nn.gelu,
    "relu": nn.relu,
}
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


class Layer(nn.Module):
    shape: Shape
    dtype: str

    @nn.compact
    def __call__(
        self, x: Float[Array, "tokens hidden"], key: Array | None, visible: Bool[Array, "rows 1 width width"]
    ) -> tuple[Float[Array, "tokens hidden"], None]:
        shape, hidden = self.shape, self.shape.hidden_size
        draws = [None] * 3 if key is None else list(jax.random.split(key, 3))
        linear = partial(Linear, dtype=self.dtype)

        def added(name: str, x: Array, change: Array, key: Array | None) -> Array:
            change = dropout(linear(hidden, name=name)(change), shape.hidden_dropout_prob, key)
            return nn.LayerNorm(shape.layer_norm_eps, name=f"{name}_norm")(x + change)

        with jax.named_scope("attention"):
            by_head = (len(visible), visible.shape[-1], 3, shape.num_attention_heads, -1)
            parts = linear(3 * hidden, name="attention")(x).reshape(by_head)
            queries, keys, values = (part.swapaxes(1, 2) for part in jnp.unstack(parts, axis=2))
            # These two are a thirtieth of the arithmetic, and casting their operands costs what it saves.
            scores = jnp.einsum("rhqd,rhkd->rhqk", queries * queries.shape[-1] ** -0.5, keys)
            weights = nn.softmax(jnp.where(visible, scores, -1e30))
            weights = dropout(weights, shape.attention_probs_dropout_prob, draws[0])
            context = jnp.einsum("rhqk,rhkd->rhqd", weights, values)
            x = added("attended", x, context.swapaxes(1, 2).reshape(x.shape), draws[1])
        with jax.named_scope("feed_forward"):
            inner = ACTIVATIONS[shape.hidden_act](linear(shape.intermediate_size, name="inner")(x))
            return added("outer", x, inner, draws[2]), None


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

        def embedded(name: str, size: int, ids: Array) -> Array:
            table = self.param(name, weight_init, (size, shape.hidden_size))
            return jnp.take(table, ids.ravel(), axis=0, mode="clip")

        x = (
            embedded("pieces", shape.vocab_size, pieces)
            + embedded("segments", shape.type_vocab_size, segments)
            + embedded("positions", shape.max_position_embeddings, positions)
        )
        keys = None
        if key is not None:
            key, layers_key = jax.random.split(key)
            keys = jax.random.split(layers_key, shape.num_hidden_layers)
        x = dropout(nn.LayerNorm(shape.layer_norm_eps, name="norm")(x), shape.hidden_dropout_prob, key)
        layers = nn.scan(
            nn.remat(Layer, prevent_cse=False, policy=jax.checkpoint_policies.save_only_these_names(_KEPT)),
            variable_axes={"params": 0},
            split_rngs={"params": True},
            in_axes=(0, nn.broadcast),
            length=shape.num_hidden_layers,
        )
        visible = sequences[:, None, :, None] == sequences[:, None, None, :]
        x, _ = layers(shape, self.dtype, name="layers")(x, keys, visible)
        return x, jnp.tanh(Linear(shape.hidden_size, self.dtype, name="pooler")(x[firsts]))
