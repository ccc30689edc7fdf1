"""The device side of BERT-DST: encoders, the class and span heads of all slots, and the loss."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from ml_collections import FrozenConfigDict

from pin_jax.models.bert_dst.labels import CLASSES, CLEAR
from pin_jax.models.dropout import dropout
from pin_jax.models.interface import Block
from pin_jax.models.transformer.encoder import NEVER, Bert, Shape, weight_init

_LEAST_SHARE = 1e-12


def _cross_entropy(log_probabilities: Array, labels: Array, count: Array) -> Array:
    """The sum over `labels`, divided by the batch's `count`. A label of -1 matches nothing."""
    right = labels[..., None] == jnp.arange(log_probabilities.shape[-1])
    return -jnp.where(right, log_probabilities, 0).sum() / jnp.maximum(count, 1)


class Reader(nn.Module):
    """An encoder with the heads of its slots (Eq. 2, 3 and 6)."""

    config: FrozenConfigDict
    shape: Shape
    unknown: int
    choices: int
    """The most values that a closed slot has."""
    dtype: str

    def _disguised(self, pieces: Array, key: Array) -> Array:
        """Slot-value dropout."""
        draw, choice = jax.random.uniform(key, (2, *pieces.shape))
        rate, size = self.config.value_dropout, self.shape.vocab_size
        # A vocabulary starts with unused pieces and single letters, and goes on from common words to rare.
        stranger = (size * (0.065 + 0.6 * choice**2)).astype(pieces.dtype)
        hidden = jnp.where(draw < rate * self.config.random_pieces, stranger, self.unknown)
        return jnp.where(draw < rate, hidden, pieces)

    @nn.compact
    def __call__(
        self, block: Block, slots: Int[Array, " slots"], key: Array | None
    ) -> tuple[Block, dict[str, Float[Array, "slots places_or_tokens outputs"]]]:
        keys = [None] * 4 if key is None else list(jax.random.split(key, 4))
        pieces = block["pieces"]
        if keys[0] is not None:
            pieces = jnp.where(jnp.isin(block["value_of"], slots), self._disguised(pieces, keys[0]), pieces)
        tokens, pooled = Bert(self.shape, self.dtype, name="bert")(
            pieces, block["segments"], block["positions"], block["places"], block["firsts"], keys[1]
        )

        def head(name: str, x: Array, outputs: int, key: Array | None) -> Array:
            weight = self.param(f"{name}_weight", weight_init, (len(slots), x.shape[-1], outputs))
            return jnp.einsum("ti,sio->sto", dropout(x, self.config.dropout, key), weight)

        # The span head has none, since it would cancel out of a softmax over tokens.
        bias = self.param("class_bias", nn.initializers.zeros, (len(slots), 1, CLASSES))
        logits = {
            "classes": head("class", pooled, CLASSES, keys[2]) + bias,
            "bounds": head("span", tokens, 2, keys[3]),
        }
        if self.choices:
            logits["choices"] = head("choice", tokens, self.choices, keys[3])
        return block, logits


class Network(nn.Module):
    config: FrozenConfigDict
    shape: Shape
    choices: tuple[int, ...]
    """How many values each slot has to choose from, or 0 unless it is closed."""
    unknown: int
    """The id of `[UNK]`."""
    clears: bool
    """Whether training ever emptied a slot."""
    dtype: str

    @nn.compact
    def __call__(self, block: Block, key: Array | None = None) -> Block:
        """Log-probabilities: `classes` [place, slot, class], and `bounds` [token, slot, start or end].

        With closed slots, `choices` [place, slot, value] are those of the value, if the class is a span.
        """
        settings = self.config, self.shape, self.unknown, max(self.choices), self.dtype
        slots = jnp.arange(len(self.choices))
        if self.config.shared_encoder:
            _, logits = Reader(*settings, name="reader")(block, slots, key)
        else:
            readers = nn.scan(Reader, variable_axes={"params": 0}, split_rngs={"params": True})
            keys = None if key is None else jax.random.split(key, len(slots))
            _, logits = readers(*settings, name="reader")(block, slots[:, None], keys)
            logits = {name: array[:, 0] for name, array in logits.items()}
        classes, bounds = logits["classes"].swapaxes(0, 1), logits["bounds"].swapaxes(0, 1)
        if not self.clears:
            classes = classes.at[..., CLEAR].set(NEVER)
        bounds = jnp.where(block["edges"].reshape(-1, 1, 2), bounds, NEVER)
        # Padding has the place after the last.
        places, count = block["places"].ravel(), len(classes) + 1
        bounds -= jax.ops.segment_max(jax.lax.stop_gradient(bounds), places, count)[places]
        bounds -= jnp.log(jax.ops.segment_sum(jnp.exp(bounds), places, count)[places])
        outputs = {"classes": nn.log_softmax(classes), "bounds": bounds}
        if "choices" in logits:
            # Each token votes for a value, as far as the span is likely to start there.
            exists = np.arange(max(self.choices)) < np.array(self.choices)[:, None]
            votes = nn.softmax(jnp.where(exists, logits["choices"].swapaxes(0, 1), NEVER))
            shares = jax.ops.segment_sum(jnp.exp(bounds[..., :1]) * votes, places, count)
            outputs["choices"] = jnp.log(jnp.maximum(shares[:-1], _LEAST_SHARE))
        return outputs

    def loss(self, block: Block, counts: Array, key: Array) -> dict[str, Array]:
        """`counts` are the batch's labelled turns, class labels and span labels."""
        outputs = self(block, key)
        losses = {"class_loss": _cross_entropy(outputs["classes"], block["classes"], counts[1])}
        found = jnp.take_along_axis(outputs["bounds"], block["spans"], axis=0)
        found = -jnp.where(block["has_span"][..., None], found, 0).sum((0, 1)) / jnp.maximum(counts[2], 1)
        losses |= {"start_loss": found[0], "end_loss": found[1]}
        total = 0.8 * losses["class_loss"] + 0.1 * found.sum()
        if "choices" in outputs:
            losses["choice_loss"] = _cross_entropy(outputs["choices"], block["chosen"], counts[2])
            total += 0.2 * losses["choice_loss"]
        return losses | {"loss": total}
