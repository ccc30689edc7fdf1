"""The device side of the schema-guided tracker: the encoder, the slot layers and the loss."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array
from ml_collections import FrozenConfigDict

from pin_jax.models.interface import Block, Params
from pin_jax.models.schema_dst.head import ANY, CLEAR, COPY, KEEP, LISTED, SPAN, Head, unit
from pin_jax.models.schema_dst.labels import DONTCARE_ID, EMPTY_ID
from pin_jax.models.schema_dst.reader import Memory, layer_of, read
from pin_jax.models.schema_dst.tables import TEXTS_A_BATCH
from pin_jax.models.transformer.encoder import NEVER, Bert, Shape

_REWRITE = -0.4
"""Setting a value again is right too, and mends an earlier miss, but keeping it is worth more."""


@dataclass(frozen=True)
class Network:
    """Its weights are the frozen `encoder`, trained copies of its `upper` layers, and the `head`.

    The frozen encoder reads the schema, so a slot's vectors are computed once and never drift.
    """

    config: FrozenConfigDict
    shape: Shape
    unknown: int
    dtype: str

    @property
    def _head(self) -> Head:
        return Head(self.config.slot_size, self.config.slot_layers, self.config.dropout, self.dtype)

    def around(self, encoder: Params, head: Params) -> Params:
        """All weights, for a new pretrained encoder."""
        layers = range(self.shape.num_hidden_layers)[-self.config.trained_layers :]
        upper = {str(index): layer_of(encoder, index) for index in layers}
        return {"encoder": encoder, "centre": encoder["pieces"].mean(0), "upper": upper, "head": head}

    def init(self, key: Array, block: Block) -> Params:
        ids, tokens = block["pieces"], jnp.zeros((*block["pieces"].shape, self.shape.hidden_size))
        encoder_key, head_key = jax.random.split(key)
        encoder = Bert(self.shape, self.dtype).init(encoder_key, ids, ids, ids, ids, ids[0, :1])["params"]
        return self.around(encoder, self._head.init(head_key, tokens, tokens, block, Memory())["params"])

    def _plain(self, params: Params, pieces: Array) -> Array:
        return params["encoder"]["pieces"][pieces] - params["centre"]

    def text_vectors(self, params: Params, pieces: Array, positions: Array, places: Array) -> Array:
        """For each text in the rows, the mean of the encoder's outputs and of its pieces' own embeddings."""
        outputs, _ = Bert(self.shape, self.dtype).apply(
            {"params": params["encoder"]}, pieces, jnp.zeros_like(pieces), positions, places, places[0, :1]
        )
        inside = jax.nn.one_hot(places.ravel(), TEXTS_A_BATCH).T
        is_word = (positions.ravel() > 0) & (places.ravel() == jnp.roll(places.ravel(), -1))
        return unit(
            jnp.stack([inside @ outputs, (inside * is_word) @ self._plain(params, pieces.ravel())], 1)
        )

    def __call__(self, params: Params, block: Block, memory: Memory, key: Array | None = None) -> Block:
        pieces = block["pieces"]
        if key is not None:
            key, word_key = jax.random.split(key)
            masked = jax.random.bernoulli(word_key, self.config.piece_dropout, pieces.shape)
            pieces = jnp.where(masked & block["edges"].any(-1), self.unknown, pieces)
        with jax.named_scope("encoder"):
            tokens = read(self.shape, self.dtype, params, pieces, block, memory)
        plain = unit(self._plain(params, pieces))
        return self._head.apply({"params": params["head"]}, tokens, plain, block, memory, key)  # type: ignore[return-value]

    def loss(self, params: Params, block: Block, counts: Array, key: Array) -> dict[str, Array]:
        """A cell's likelihood adds up every way of arriving at its label, so no span need be labelled."""
        outputs = self(params, block, Memory(), key)
        operations, before, after = outputs["operations"], block["before"], block["after"]

        def chosen(log_probabilities: Array, indices: Array) -> Array:
            found = jnp.take_along_axis(log_probabilities, jnp.maximum(indices, 0), -1)
            return jnp.where(indices >= 0, found, NEVER)

        spans = chosen(outputs["starts"], block["starts"]) + chosen(outputs["ends"], block["ends"])
        changed = before != after
        sources = (before[:, None] == after[..., None]) & (changed & (after > DONTCARE_ID))[..., None]
        ways = [
            jnp.where(changed & (after == EMPTY_ID), operations[..., CLEAR], NEVER),
            jnp.where(after == DONTCARE_ID, operations[..., ANY], NEVER),
            operations[..., SPAN] + jax.nn.logsumexp(spans, -1),
            operations[..., LISTED] + chosen(outputs["listed"], block["value"][..., None])[..., 0],
            operations[..., COPY] + jax.nn.logsumexp(jnp.where(sources, outputs["copied"], NEVER), -1),
        ]
        written = jax.nn.logsumexp(jnp.stack(ways), 0)
        likelihood = jnp.where(changed, written, jnp.logaddexp(operations[..., KEEP], written + _REWRITE))
        # A value that was never said cannot be learnt.
        labelled = (after >= 0) & (likelihood > -1e3)
        half = jax.nn.log_sigmoid(outputs["afternoon"] * (2 * block["afternoon"] - 1))
        losses = {
            "change_loss": -jnp.where(labelled & changed, likelihood, 0).sum(),
            "keep_loss": -jnp.where(labelled & ~changed, likelihood, 0).sum(),
            "clock_loss": -jnp.where(block["afternoon"] >= 0, half, 0).sum(),
        }
        losses = {name: total / jnp.maximum(counts[0], 1) for name, total in losses.items()}
        return losses | {"loss": losses["change_loss"] + losses["keep_loss"] + losses["clock_loss"]}
