"""BERT (Devlin et al., 2019) on rows that each hold several sequences."""

from dataclasses import dataclass
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from pin_jax.models.dropout import dropout
from pin_jax.models.products import product

ACTIVATIONS = {
    "gelu": partial(nn.gelu, approximate=False),
    "gelu_new": nn.gelu,
    "gelu_pytorch_tanh": nn.gelu,
    "relu": nn.relu,
}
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
        weight = self.param("weight", weight_init, (x.shape[-1], self.outputs))
        bias = self.param("bias", nn.initializers.zeros, (self.outputs,))
        return product("ti,io->to", x, weight, self.dtype) + bias


class Layer(nn.Module):
    shape: Shape
    dtype: str

    @nn.compact
    def __call__(
        self, x: Float[Array, "tokens hidden"], key: Array | None, visible: Bool[Array, "rows 1 width width"]
    ) -> tuple[Float[Array, "tokens hidden"], None]:
        shape, hidden = self.shape, self.shape.hidden_size
        keys = [None] * 3 if key is None else list(jax.random.split(key, 3))
        linear = partial(Linear, dtype=self.dtype)

        def added(name: str, x: Array, change: Array, key: Array | None) -> Array:
            change = dropout(linear(hidden, name=name)(change), shape.hidden_dropout_prob, key)
            return nn.LayerNorm(shape.layer_norm_eps, name=f"{name}_norm")(x + change)

        def heads(name: str) -> Array:
            by_head = (len(visible), visible.shape[-1], shape.num_attention_heads, -1)
            return linear(hidden, name=name)(x).reshape(by_head).swapaxes(1, 2)

        with jax.named_scope("attention"):
            queries = heads("query")
            scores = product("rhqd,rhkd->rhqk", queries * queries.shape[-1] ** -0.5, heads("key"), self.dtype)
            weights = nn.softmax(jnp.where(visible, scores, -1e30))
            weights = dropout(weights, shape.attention_probs_dropout_prob, keys[0])
            context = product("rhqk,rhkd->rhqd", weights, heads("value"), self.dtype)
            x = added("attended", x, context.swapaxes(1, 2).reshape(x.shape), keys[1])
        with jax.named_scope("feed_forward"):
            inner = ACTIVATIONS[shape.hidden_act](linear(shape.intermediate_size, name="inner")(x))
            return added("outer", x, inner, keys[2]), None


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
            Layer,
            variable_axes={"params": 0},
            split_rngs={"params": True},
            in_axes=(0, nn.broadcast),
            length=shape.num_hidden_layers,
        )
        visible = sequences[:, None, :, None] == sequences[:, None, None, :]
        x, _ = layers(shape, self.dtype, name="layers")(x, keys, visible)
        return x, jnp.tanh(Linear(shape.hidden_size, self.dtype, name="pooler")(x[firsts]))
