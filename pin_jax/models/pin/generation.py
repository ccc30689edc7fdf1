"""Greedy decoding, on the rows that are still live. A row is one slot in one turn."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from pin_jax.models.pin import gru
from pin_jax.models.pin.decoder import Decoder, Reading, Slots, Source
from pin_jax.models.pin.few_rows import few_rows_matmul
from pin_jax.models.pin.vocabulary import EOS, UNK

_LEAST_ROWS = 16
"""Fewer rows take as long, since the product with the vocabulary then waits for memory."""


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
    alpha = jax.nn.sigmoid(reading.alpha_logit)
    best_word, top = _best(logits)
    generated = alpha / jnp.exp(logits - top).sum(0)
    copied = jax.ops.segment_sum(reading.copy.T, first_mentions, len(words)) * (1 - alpha)
    said = logits.at[words].get(mode="fill", fill_value=-jnp.inf)
    best_place, in_memory = _best(copied + generated * jnp.exp(said - top))
    return jnp.where(in_memory >= generated, words[best_place], best_word), jnp.maximum(in_memory, generated)


def generate(
    decoder: Decoder,
    embeddings: Float[Array, "vocabulary hidden"],
    source: Source,
    slots: Slots,
    first_output: Float[Array, "dialogue turn slot hidden"],
    turn_numbers: Int[Array, " turn"],
    wanted: Bool[Array, "dialogue turn slot"],
    lengths: Int[Array, "dialogue turn slot"] | None = None,
) -> tuple[Int[Array, "dialogue turn slot step"], Float[Array, "dialogue turn slot"]]:
    """The words of the wanted rows, padded with EOS, and their probability.

    A row ends with EOS or, if `lengths` are given, after that many steps.
    """
    settings, tuning = decoder.settings, decoder.settings.tuning
    dialogues, turns, slot_count = wanted.shape
    shape = (dialogues, turns * slot_count)
    size = min(max(tuning.decoded_rows, _LEAST_ROWS // dialogues), shape[1])
    dialogue = jnp.arange(dialogues)[:, None]
    table = embeddings[: settings.generated_words].astype(tuning.dtype)
    input_map, recurrent_map = decoder.input_map.cast(tuning), decoder.recurrent_map.cast(tuning)
    first_mentions = jax.vmap(_first_mentions)(source.memory.words)

    def advance(carry: tuple[_Rows, Array]) -> tuple[_Rows, Array]:
        rows, values = carry
        row = lax.top_k(rows.live.astype(jnp.float32), size)[1]
        now = jax.tree.map(lambda array: array[dialogue, row], rows)
        output = now.output.reshape(dialogues * size, -1)
        turn, slot = turn_numbers[row // slot_count], row % slot_count
        reading = decoder.read(source, now.output, now.input_term, turn, slot, now.last_word)
        logits = few_rows_matmul(table, output, tuning).reshape(dialogues, size, -1).mT
        word, probability = jax.vmap(_likeliest)(reading, logits, source.memory.words, first_mentions)

        inputs = embeddings[jnp.where(word < settings.words, word, UNK)]
        from_input = input_map(inputs.reshape(output.shape), tuning)
        output, _ = gru.cell(from_input, recurrent_map(output, tuning), output)
        step = now.step + 1
        goes_on = word != EOS if lengths is None else step < lengths.reshape(shape)[dialogue, row]
        live = goes_on & (step < settings.longest_value)
        output = output.reshape(inputs.shape)
        after = _Rows(live, step, word, output, decoder.input_term(inputs), now.probability * probability)

        row = jnp.where(now.live, row, shape[1])
        rows = jax.tree.map(lambda array, new: array.at[dialogue, row].set(new, mode="drop"), rows, after)
        return rows, values.at[dialogue, row, now.step].set(word, mode="drop")

    input_term = jnp.tile(decoder.input_term(slots.inputs), (dialogues, turns))
    steps = jnp.zeros(shape, jnp.int32)
    output = first_output.reshape(*shape, -1)
    rows = _Rows(wanted.reshape(shape), steps, steps - 1, output, input_term, jnp.ones(shape))
    values = jnp.full((*shape, settings.longest_value), EOS)
    rows, values = lax.while_loop(lambda carry: carry[0].live.any(), advance, (rows, values))
    return values.reshape(*wanted.shape, -1), rows.probability.reshape(wanted.shape)
