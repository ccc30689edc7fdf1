"""Greedy decoding, on the rows that are still live. A row is one slot in one turn."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from pin_jax.models.pin.decoder import Decoder, Reading, Source, mixture
from pin_jax.models.pin.vocabulary import EOS, UNK

_LEAST_ROWS = 16
"""Fewer rows take as long, since the product with the vocabulary then waits for memory."""


class Extent(NamedTuple):
    """How many words each row may get. Between the two, it ends with its first EOS."""

    least: Int[Array, "dialogue turn slot"]
    most: Int[Array, "dialogue turn slot"]


class _Rows(NamedTuple):
    live: Bool[Array, "dialogue row"]
    step: Int[Array, "dialogue row"]
    last_word: Int[Array, "dialogue row"]
    output: Float[Array, "dialogue row hidden"]
    input_term: Float[Array, "dialogue row"]
    probability: Float[Array, "dialogue row"]


def _first_mentions(words: Int[Array, " word"]) -> Int[Array, " word"]:
    order = jnp.argsort(words)
    return order[jnp.searchsorted(words[order], words, method="scan_unrolled")]


def _best(scores: Float[Array, "choice row"]) -> tuple[Int[Array, " row"], Float[Array, " row"]]:
    """`argmax` and `max`. XLA's own `argmax` takes one number at a time on a CPU."""
    top, index = scores.max(0), jnp.arange(len(scores), dtype=jnp.float32)[:, None]
    return jnp.where(scores == top, index, len(scores) - 1).min(0).astype(jnp.int32), top


def _likeliest(
    reading: Reading, logits: Array, words: Int[Array, " word"], first_mentions: Int[Array, " word"]
) -> tuple[Int[Array, " row"], Float[Array, " row"]]:
    """The argmax of the mixture for rows of one dialogue, and its probability.

    It is the vocabulary's own best word or a word of the memory, so the mixture is never built.
    """
    best_word, top = _best(logits)
    total = jnp.exp(logits - top).sum(0)
    copied = jax.ops.segment_sum(reading.copy.T, first_mentions, len(words))
    said = jnp.exp(logits.at[words].get(mode="fill", fill_value=-jnp.inf) - top) / total
    best_place, in_memory = _best(mixture(reading.alpha_logit, said, copied))
    generated = mixture(reading.alpha_logit, 1 / total, jnp.zeros(()))
    return jnp.where(in_memory >= generated, words[best_place], best_word), jnp.maximum(in_memory, generated)


def generate(
    decoder: Decoder,
    embeddings: Float[Array, "vocabulary hidden"],
    source: Source,
    slot_inputs: Float[Array, "slot hidden"],
    first_output: Float[Array, "dialogue turn slot hidden"],
    turn_numbers: Int[Array, " turn"],
    extent: Extent,
    steps: int | None = None,
) -> tuple[Int[Array, "dialogue turn slot step"], Float[Array, "dialogue turn slot"]]:
    """The words of each row, padded with EOS, and their probability.

    With `steps`, the loop has that static length, and takes every row in each of them.
    """
    settings, kernels = decoder.settings, decoder.settings.kernels
    dialogues, turns, slots = extent.most.shape
    shape = (dialogues, turns * slots)
    size = shape[1] if steps else min(max(kernels.sizes.decoded_rows, _LEAST_ROWS // dialogues), shape[1])
    dialogue = jnp.arange(dialogues)[:, None]
    least, most = (bound.reshape(shape) for bound in extent)
    table = embeddings[: settings.generated_words].astype(kernels.dtype)
    first_mentions = jax.vmap(_first_mentions)(source.memory.words)

    def advance(carry: tuple[_Rows, Array]) -> tuple[_Rows, Array]:
        rows, values = carry
        row = lax.top_k(rows.live.astype(jnp.float32), size)[1]
        now = jax.tree.map(lambda array: array[dialogue, row], rows)
        turn, slot = turn_numbers[row // slots], row % slots
        reading = decoder.read(source, now.output, now.input_term, turn, slot, now.last_word)
        logits = kernels.project(table, now.output).mT
        word, probability = jax.vmap(_likeliest)(reading, logits, source.memory.words, first_mentions)

        inputs, step = embeddings[jnp.where(word < settings.words, word, UNK)], now.step + 1
        live = ((word != EOS) | (step < least[dialogue, row])) & (step < most[dialogue, row])
        output = decoder.step(inputs, now.output)
        after = _Rows(live, step, word, output, decoder.input_term(inputs), now.probability * probability)

        row = jnp.where(now.live, row, shape[1])
        rows = jax.tree.map(lambda array, new: array.at[dialogue, row].set(new, mode="drop"), rows, after)
        return rows, values.at[dialogue, row, now.step].set(word, mode="drop")

    input_term, none = (
        jnp.tile(decoder.input_term(slot_inputs), (dialogues, turns)),
        jnp.zeros(shape, jnp.int32),
    )
    rows = _Rows(most > 0, none, none - 1, first_output.reshape(*shape, -1), input_term, jnp.ones(shape))
    values = jnp.full((*shape, steps or settings.longest_value), EOS)
    if steps:
        rows, values = lax.fori_loop(0, steps, lambda _, carry: advance(carry), (rows, values))
    else:
        rows, values = lax.while_loop(lambda carry: carry[0].live.any(), advance, (rows, values))
    return values.reshape(dialogues, turns, slots, -1), rows.probability.reshape(dialogues, turns, slots)
