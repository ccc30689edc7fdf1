"""The generator's likelihood of the labelled values."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from pin_jax.models.pin import gru
from pin_jax.models.pin.decoder import Decoder, Slots, Source
from pin_jax.models.pin.generation import generate
from pin_jax.models.pin.layers import distinct, run_of_each, starts_of
from pin_jax.models.pin.mixture import log_likelihood
from pin_jax.models.pin.vocabulary import UNK

_LEAST_COPIED = 1e-20
"""Keeps the loss finite for a target that the memory does not hold."""


class Targets(NamedTuple):
    """A block's target words, end to end in the order of dialogue, turn and slot."""

    words: Int[Array, " target"]
    lengths: Int[Array, "dialogue turn slot"]
    """With EOS; 0 for a row on which the generator is not trained."""
    per_dialogue: int
    """Room for the targets of one dialogue."""


def likelihood(
    decoder: Decoder,
    embeddings: Float[Array, "vocabulary hidden"],
    source: Source,
    slots: Slots,
    first_output: Float[Array, "dialogue turn slot hidden"],
    targets: Targets,
    teacher_forced: Bool[Array, ""] | None,
) -> tuple[Float[Array, ""], Float[Array, " target"]]:
    """The summed log-probability of the targets, and each one's; always teacher-forced without a coin."""
    settings = decoder.settings
    _, turns, slot_count = targets.lengths.shape
    lengths, place = targets.lengths.ravel(), jnp.arange(len(targets.words))
    row, count = run_of_each(lengths, len(place)), lengths.sum()
    step = place - starts_of(lengths)[row]

    def own_choices() -> Array:
        fixed = lax.stop_gradient((embeddings, source, slots, first_output))
        frozen = decoder.clone().bind(lax.stop_gradient(decoder.variables))
        values, _ = generate(frozen, *fixed, jnp.arange(turns), targets.lengths > 0, targets.lengths)
        return values.reshape(len(lengths), -1)[row, step]

    chosen = targets.words
    if teacher_forced is not None:
        chosen = lax.cond(teacher_forced, lambda: targets.words, own_choices)
    fed = jnp.roll(jnp.where(chosen < settings.words, chosen, UNK), 1)

    with jax.named_scope("later_words"):
        first = first_output.reshape(len(lengths), -1)
        later, later_term = _later_outputs(
            decoder, embeddings, first, lengths, fed, (step > 0) & (place < count)
        )
        outputs = jnp.where(step[:, None] == 0, first[row], later)
        input_term = jnp.where(step == 0, decoder.input_term(slots.inputs)[row % slot_count], later_term)

    with jax.named_scope("copy"):
        # Attention alone is padded, to a table of [dialogue, target], so that it is one matmul.
        starts = starts_of(targets.lengths.sum((1, 2)))
        table = starts[:, None] + jnp.arange(targets.per_dialogue)
        last_word = jnp.where(step > 0, jnp.roll(chosen, 1), -1)
        rows = outputs, input_term, row // slot_count % turns, row % slot_count, last_word
        reading = decoder.read(source, *(each[table] for each in rows))
        is_target = source.memory.words[:, None] == targets.words[table][..., None]
        copied = jnp.where(is_target, reading.copy, 0).sum(-1)
        dialogue = row // (turns * slot_count)
        back = dialogue, place - starts[dialogue]
        alpha_logit = reading.alpha_logit[back]
        log_copied = jax.nn.log_sigmoid(-alpha_logit) + jnp.log(copied[back] + _LEAST_COPIED)

    with jax.named_scope("vocabulary"):
        generated, log_alpha = embeddings[: settings.generated_words], jax.nn.log_sigmoid(alpha_logit)
        return log_likelihood(
            generated, outputs, log_alpha, log_copied, targets.words, count, settings.tuning
        )


def _later_outputs(
    decoder: Decoder, embeddings: Array, first: Array, lengths: Array, fed: Array, is_later: Array
) -> tuple[Float[Array, "target hidden"], Float[Array, " target"]]:
    """The generator's outputs and input terms after the first word. Attention does not feed back."""
    tuning = decoder.settings.tuning
    words, lookup, count = distinct(fed, is_later, decoder.settings.words)
    inputs = embeddings[words]
    projected = gru.project_all(decoder.input_map, inputs[None], count[None], tuning)
    # Every target has a word and EOS, so half as many rows as words are enough.
    (rows,) = jnp.nonzero(lengths, size=len(fed) // 2)
    remaining = jnp.where(jnp.arange(len(rows)) < (lengths > 0).sum(), lengths[rows] - 1, 0)
    spans = gru.Spans(starts_of(lengths)[None, rows] + 1, remaining[None])
    outputs = gru.run_all(
        decoder.recurrent_map, projected, lookup[None], spans, first[None, None, rows], tuning
    )
    return outputs[0], decoder.input_term(inputs)[lookup]
