"""Padded sequences, scans of static length and an ordinary softmax: for accelerators, and as a reference."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from pin_jax.models.pin.cells import Cell, Linear, Recurrent
from pin_jax.models.pin.kernels.base import (
    Kernels,
    Layer,
    Lengths,
    LogProbability,
    Room,
    States,
    Table,
    Words,
)
from pin_jax.models.pin.kernels.indexing import NOWHERE

_Inputs = Float[Array, "word speaker sequence hidden"]
_Live = Bool[Array, "word speaker direction sequence 1"]
_Scanned = Float[Array, "word speaker direction sequence state"]


class Plain(Kernels):
    """Places hold the first word of every sequence, then the second of every one, and so on."""

    static_loops = True

    def sparing_memory(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return jax.checkpoint(function)

    def places(self, starts: Lengths, lengths: Lengths, room: Room) -> Int[Array, "speaker place"]:
        position = jnp.arange(room.longest)[:, None]
        places = jnp.where(position < lengths[:, None], starts[:, None] + position, NOWHERE)
        return places.reshape(len(starts), -1)

    def layer(self, cell: Cell, weights: Recurrent, room: Room, table: Table | None = None) -> Layer:
        speakers, directions, _, hidden = weights.state.weight.shape

        def by_word(x: Array) -> Array:
            return x.reshape(speakers, room.longest, room.sequences, -1).swapaxes(0, 1)

        def run(_: None, inputs: Array, lengths: Lengths, initial: States) -> tuple[Words, States, None]:
            if table is not None:
                inputs = jax.vmap(lambda vectors, rows: vectors[rows])(table.vectors, inputs)
            live = by_word(self.places(jnp.zeros_like(lengths), lengths, room) < NOWHERE)
            states = scan_words(self, cell, weights, by_word(inputs), _by_direction(live, weights), initial)
            outputs = states[:, :, 0, :, :hidden]
            if directions == 2:
                outputs += states[::-1, :, 1, :, :hidden]
            return outputs.swapaxes(0, 1).reshape(speakers, -1, hidden), states[-1], None

        return Layer(run)

    def likelihood(
        self,
        log_probability: LogProbability,
        embeddings: Float[Array, "vocabulary hidden"],
        outputs: Float[Array, "target hidden"],
        targets: Int[Array, " target"],
        further: Any,
        count: Int[Array, ""],
    ) -> tuple[Float[Array, ""], Float[Array, " target"]]:
        softmax = jax.nn.softmax(self.project(embeddings, outputs))
        generated = (softmax * jax.nn.one_hot(targets, len(embeddings))).sum(1)
        terms = jnp.where(jnp.arange(len(targets)) < count, log_probability(generated, further), 0)
        return terms.sum(), lax.stop_gradient(terms)


def _by_direction(x: Array, weights: Recurrent) -> Array:
    """The second direction, if the layer has one, takes the words from the last back."""
    return jnp.stack([x, x[::-1]][: weights.state.weight.shape[1]], axis=2)


def _affine(kernels: Kernels, linear: Linear, x: Array) -> Array:
    """For one word of each sequence, or for all. Of a state, it maps the part that is the output."""
    axes = "wgdn"[-(x.ndim - 1) :]
    x = x[..., : linear.weight.shape[-1]]
    return kernels.matmul(f"{axes}i,gdoi->{axes}o", x, linear.weight) + linear.bias[..., None, :]


def _step(cell: Cell, live: Array, from_input: Array, from_state: Array, state: Array) -> Array:
    return jnp.where(live, cell.step(from_input, from_state, state), state)


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def scan_words(
    kernels: Kernels, cell: Cell, weights: Recurrent, inputs: _Inputs, live: _Live, initial: States
) -> _Scanned:
    """The state after each word. Padding leaves a state as it is."""
    recurrent = weights.state._replace(weight=weights.state.weight.astype(kernels.dtype))

    def word(state: States, given: tuple[Array, Array]) -> tuple[States, States]:
        state = _step(cell, *given, _affine(kernels, recurrent, state), state)
        return state, state

    unroll = math.gcd(kernels.sizes.unroll, len(inputs))
    from_input = _affine(kernels, weights.input, _by_direction(inputs, weights))
    return lax.scan(word, initial, (live, from_input), unroll=unroll)[1]


def _scan_forward(kernels: Kernels, cell: Cell, *arguments: Any) -> tuple[_Scanned, Any]:
    weights, inputs, live, initial = arguments
    states = scan_words(kernels, cell, *arguments)
    before = jnp.concatenate([initial[None], states[:-1]])
    # These two are a step's largest arrays, and products take them at this precision in any case.
    return states, (weights, inputs.astype(kernels.dtype), live, before.astype(kernels.dtype))


def _scan_backward(kernels: Kernels, cell: Cell, saved: Any, d_states: _Scanned) -> tuple[Any, ...]:
    """Only the states' gradient goes word by word. The rest is computed for all words at once.

    JAX's own rule would add to the weights' gradient at every word, and keep every gate until then.
    """
    weights, inputs, live, before = saved
    recurrent, before = weights.state.weight.astype(kernels.dtype), before.astype(jnp.float32)

    def maps(weights: Recurrent, inputs: _Inputs) -> tuple[Array, Array]:
        from_input = _affine(kernels, weights.input, _by_direction(inputs, weights))
        return from_input, _affine(kernels, weights.state, before)

    def word(d_later: States, given: tuple[Array, ...]) -> tuple[States, States]:
        d_state, live, from_input, from_state, state = given
        d_state += d_later
        d_mapped, d_before = jax.vjp(partial(_step, cell, live, from_input), from_state, state)[1](d_state)
        d_output = kernels.matmul("gdno,gdoi->gdni", d_mapped, recurrent)
        return d_before + jnp.pad(
            d_output, [(0, 0)] * 3 + [(0, state.shape[-1] - d_output.shape[-1])]
        ), d_state

    mapped, through_maps = jax.vjp(maps, weights, inputs.astype(jnp.float32))
    given, unroll = (d_states, live, *mapped, before), math.gcd(kernels.sizes.unroll, len(inputs))
    d_initial, d_states = lax.scan(word, jnp.zeros_like(before[0]), given, reverse=True, unroll=unroll)
    d_mapped = jax.vjp(partial(_step, cell, live, state=before), *mapped)[1](d_states)
    return *through_maps(d_mapped), None, d_initial


scan_words.defvjp(_scan_forward, _scan_backward)
