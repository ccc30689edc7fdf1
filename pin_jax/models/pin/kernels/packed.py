"""Loops that run only over the words that are there. Their lengths depend on the data, which suits a CPU."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from pin_jax.models.pin.cells import Cell, Recurrent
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
from pin_jax.models.pin.kernels.indexing import NOWHERE, run_of_each, starts_of
from pin_jax.models.pin.kernels.packed_layer import Fixed, Tape, rewind, run, start
from pin_jax.models.pin.kernels.packed_rows import LONG_ROWS


class Packed(Kernels):
    """Places hold one sequence after another."""

    static_loops = False

    def places(self, starts: Lengths, lengths: Lengths, room: Room) -> Int[Array, "speaker place"]:
        def of_speaker(starts: Array, lengths: Array) -> Array:
            shift = (starts - starts_of(lengths))[run_of_each(lengths, room.together)]
            place = jnp.arange(room.together)
            return jnp.where(place < lengths.sum(), place + shift, NOWHERE)

        return jax.vmap(of_speaker)(starts, lengths)

    def layer(self, cell: Cell, weights: Recurrent, room: Room, table: Table | None = None) -> Layer:
        # Each speaker has a word loop of its own, since the system says more than the user.
        def own(tree: Any, speaker: int) -> Any:
            return jax.tree.map(lambda array: array[speaker], tree)

        speakers = range(len(weights.state.weight))
        fixed = [Fixed.of(own(weights, s), self.dtype) for s in speakers]

        def each(tapes: tuple[Tape, ...], *arguments: Array) -> tuple[Words, States, tuple[Tape, ...]]:
            results = [run(cell, fixed[s], tapes[s], *own(arguments, s)) for s in speakers]
            outputs, final, tapes = zip(*results, strict=True)
            return jnp.stack(outputs), jnp.stack(final), tapes

        return Layer(
            each, tuple(start(cell, room.total, *own((weights, table), s), fixed[s]) for s in speakers)
        )

    def finish(self, layers: Sequence[Layer], results: Any) -> Any:
        return rewind([layer.tape for layer in layers], results)

    def likelihood(
        self,
        log_probability: LogProbability,
        embeddings: Float[Array, "vocabulary hidden"],
        outputs: Float[Array, "target hidden"],
        targets: Int[Array, " target"],
        further: Any,
        count: Int[Array, ""],
    ) -> tuple[Float[Array, ""], Float[Array, " target"]]:
        return _likelihood(self, log_probability, embeddings, outputs, further, targets, count)


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _likelihood(kernels: Kernels, log_probability: LogProbability, *arguments: Any) -> tuple[Array, Array]:
    return _likelihood_forward(kernels, log_probability, *arguments)[0]


def _likelihood_forward(
    kernels: Kernels, log_probability: LogProbability, *arguments: Any
) -> tuple[Any, Any]:
    """Takes a chunk's gradients while its logits are at hand, so that none is kept or computed again."""
    embeddings, outputs, further, targets, count = arguments
    size, table = min(LONG_ROWS, len(outputs)), embeddings.astype(kernels.dtype)
    target_rows = embeddings.at[targets].get(mode="fill", fill_value=0)
    products = target_rows.astype(kernels.dtype) * outputs.astype(kernels.dtype).astype(jnp.float32)
    target_logits = jnp.where(targets < len(table), products.sum(1), -jnp.inf)

    def total(log_generated: Array, further: Any, rows: Array) -> tuple[Array, Array]:
        terms = jnp.where(rows < count, log_probability(jnp.exp(log_generated), further), 0)
        return terms.sum(), terms

    def chunk(index: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        log_generated, expected, d_table = carry
        rows = index * size + jnp.arange(size)
        output, target_logit, its_further = jax.tree.map(lambda x: x[rows], (outputs, target_logits, further))
        logits = kernels.matmul("vh,rh->vr", table, output)
        top = logits.max(0)
        weights = jnp.exp(logits - top)
        normaliser = weights.sum(0)
        own = target_logit - top - jnp.log(normaliser)
        share, _ = jax.grad(total, has_aux=True)(own, its_further, rows)
        mean = kernels.matmul("vr,vh->rh", weights, table) / normaliser[:, None]
        d_table -= kernels.matmul("vr,rh->vh", weights, output * (share / normaliser)[:, None])
        return log_generated.at[rows].set(own, mode="drop"), expected.at[rows].set(mean, mode="drop"), d_table

    zeros = jnp.zeros_like(target_logits), jnp.zeros_like(outputs), jnp.zeros_like(embeddings)
    log_generated, expected, d_table = lax.fori_loop(0, -(-count // size), chunk, zeros)
    results, (share, d_further) = jax.value_and_grad(total, (0, 1), has_aux=True)(
        log_generated, further, jnp.arange(len(targets))
    )
    d_table = d_table.at[targets].add(share[:, None] * outputs, mode="drop")
    return results, (d_table, share[:, None] * (target_rows - expected), d_further)


def _likelihood_backward(_: Kernels, __: LogProbability, gradients: Any, d: tuple[Array, Array]) -> Any:
    return *jax.tree.map(lambda gradient: d[0] * gradient, gradients), None, None


_likelihood.defvjp(_likelihood_forward, _likelihood_backward)
