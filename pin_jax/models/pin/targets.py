"""The generator's likelihood of the labelled values."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from pin_jax.models.pin.decoder import Decoder, Source, mixture
from pin_jax.models.pin.generation import Extent, generate
from pin_jax.models.pin.kernels.base import Room, Table
from pin_jax.models.pin.kernels.indexing import NOWHERE, distinct, run_of_each, starts_of
from pin_jax.models.pin.vocabulary import UNK

_LEAST_PROBABILITY = 1e-20
"""Keeps the loss finite for a target that can be neither generated nor copied."""


class Targets(NamedTuple):
    """Each dialogue's target words, end to end in the order of turn and slot."""

    words: Int[Array, "dialogue target"]
    lengths: Int[Array, "dialogue turn slot"]
    """With EOS; 0 for a row on which the generator is not trained."""
    room: Room


def _log_probability(generated: Array, further: tuple[Array, Array]) -> Array:
    alpha_logit, copied = further
    return jnp.log(mixture(alpha_logit, generated, copied) + _LEAST_PROBABILITY)


def likelihood(
    decoder: Decoder,
    embeddings: Float[Array, "vocabulary hidden"],
    source: Source,
    slot_inputs: Float[Array, "slot hidden"],
    first_output: Float[Array, "dialogue turn slot hidden"],
    targets: Targets,
    teacher_forced: Bool[Array, ""] | None,
) -> tuple[Float[Array, ""], Float[Array, " target"]]:
    """The summed log-probability of the targets, and each one's.

    The generator is fed the targets unless `teacher_forced` is false, when it is fed its own choices.
    """
    settings, kernels, room = decoder.settings, decoder.settings.kernels, targets.room
    dialogues, turns, slots = targets.lengths.shape
    lengths, dialogue = targets.lengths.reshape(dialogues, -1), jnp.arange(dialogues)[:, None]
    row = jax.vmap(run_of_each, (0, None))(lengths, targets.words.shape[1])
    live, step = row < turns * slots, jnp.arange(row.shape[1]) - starts_of(lengths)[dialogue, row]

    def own_choices() -> Array:
        fixed = lax.stop_gradient((embeddings, source, slot_inputs, first_output))
        frozen = decoder.clone().bind(lax.stop_gradient(decoder.variables))
        extent, steps = (
            Extent(targets.lengths, targets.lengths),
            room.longest if kernels.static_loops else None,
        )
        values, _ = generate(frozen, *fixed, jnp.arange(turns), extent, steps)
        return values.reshape(*lengths.shape, -1)[dialogue, row, step]

    chosen = targets.words
    if teacher_forced is not None and kernels.static_loops:
        chosen = jnp.where(teacher_forced, targets.words, own_choices())
    elif teacher_forced is not None:
        chosen = lax.cond(teacher_forced, lambda: targets.words, own_choices)
    last_word = jnp.where(live & (step > 0), jnp.roll(chosen, 1, axis=1), -1)

    with jax.named_scope("later_words"):
        outputs, later_term = _outputs(decoder, embeddings, first_output, lengths, last_word, room)
        input_term = jnp.where(step == 0, decoder.input_term(slot_inputs)[row % slots], later_term)
    with jax.named_scope("copy"):
        reading = decoder.read(source, outputs, input_term, row // slots, row % slots, last_word)
        copied = jnp.where(source.memory.words[:, None] == targets.words[..., None], reading.copy, 0).sum(-1)
    with jax.named_scope("vocabulary"):
        real = jnp.nonzero(live, size=room.total)
        further, table = (reading.alpha_logit[real], copied[real]), embeddings[: settings.generated_words]
        return kernels.likelihood(
            _log_probability, table, outputs[real], targets.words[real], further, live.sum()
        )


def _outputs(
    decoder: Decoder,
    embeddings: Float[Array, "vocabulary hidden"],
    first_output: Float[Array, "dialogue turn slot hidden"],
    lengths: Int[Array, "dialogue row"],
    last_word: Int[Array, "dialogue target"],
    room: Room,
) -> tuple[Float[Array, "dialogue target hidden"], Float[Array, "dialogue target"]]:
    """The generator's output at each target, and the input terms of those after a value's first.

    Attention does not feed back, so Eq. 5 runs through the later words as one layer.
    """
    kernels, known = decoder.settings.kernels, decoder.settings.words
    fed = jnp.where(last_word < known, last_word, UNK).ravel()
    words, rows, count = distinct(fed, fed >= 0, known, room.total)
    inputs = embeddings[words]
    layer = kernels.layer(decoder.cell, decoder.generator, room, Table(inputs[None], count[None]))

    dialogue, row = values = jnp.nonzero(lengths, size=room.sequences)
    is_value = jnp.arange(room.sequences) < jnp.count_nonzero(lengths)
    starts = jnp.where(is_value, dialogue * last_word.shape[1] + starts_of(lengths)[values], NOWHERE)
    remaining = jnp.where(is_value, lengths[values] - 1, 0)[None]
    first = first_output.reshape(*lengths.shape, -1)[dialogue, row]
    places = kernels.places(starts[None] + 1, remaining, room)
    later, _ = layer(rows.at[places].get(mode="clip"), remaining, first[None, None])
    outputs = jnp.zeros((fed.size, first.shape[1])).at[starts].add(first, mode="drop")
    outputs = outputs.at[places].add(kernels.finish([layer], later), mode="drop")
    return outputs.reshape(*last_word.shape, -1), decoder.input_term(inputs)[rows].reshape(last_word.shape)
