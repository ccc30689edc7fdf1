"""GRUs over packed words, with the backward pass written out.

A buffer holds the words of many sequences end to end, and loops run only over the words that are
there. Of a GRU's six matrix products for a word, two are sequential: `run` and `run_backward` do
those. The other four are large products over packed words.

Axes: `group` has weights of its own (a speaker), and `way` is the direction; way 1 reads backwards.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from pin_jax.models.matmul import matmul
from pin_jax.models.pin.few_rows import few_rows_matmul
from pin_jax.models.pin.kernel_config import KernelConfig

States = Float[Array, "group way sequence hidden"]
Words = Float[Array, "group word hidden"]
Gates = Float[Array, "group way word 3*hidden"]
Transposed = Float[Array, "group way hidden 3*hidden"]


class Linear(NamedTuple):
    """One of a GRU's two affine maps, with the gates in the order r, z, n."""

    weight: Float[Array, "group way 3*hidden hidden"]
    bias: Float[Array, "group way 3*hidden"]

    def cast(self, tuning: KernelConfig) -> "Linear":
        """Casts once, so that no loop has to."""
        return Linear(self.weight.astype(tuning.dtype), self.bias)

    def __call__(self, rows: Array, tuning: KernelConfig) -> Array:
        rows = jnp.broadcast_to(rows, self.weight.shape[:-2] + rows.shape[-2:])
        return few_rows_matmul(self.weight, rows, tuning) + self.bias[..., None, :]

    def transposed(self, tuning: KernelConfig) -> Transposed:
        """What takes the gradient of the outputs to that of the inputs."""
        return self.weight.mT.astype(tuning.dtype)


class Spans(NamedTuple):
    """Where each sequence lies among the packed words."""

    start: Int[Array, "group sequence"]
    length: Int[Array, "group sequence"]


class Tape(NamedTuple):
    """What the backward pass needs of each word."""

    gates: Float[Array, "group way word 4*hidden"]
    before: Float[Array, "group way word hidden"]

    @classmethod
    def empty(cls, groups: int, ways: int, words: int, hidden: int) -> "Tape":
        return cls(jnp.zeros((groups, ways, words, 4 * hidden)), jnp.zeros((groups, ways, words, hidden)))


def cell(from_input: Array, from_state: Array, state: Array) -> tuple[Array, tuple[Array, ...]]:
    """PyTorch's GRU cell, given both affine maps. Returns the new state, and the gates."""
    input_r, input_z, input_n = jnp.split(from_input, 3, axis=-1)
    state_r, state_z, state_n = jnp.split(from_state, 3, axis=-1)
    r, z = _sigmoid(input_r + state_r), _sigmoid(input_z + state_z)
    n = jnp.tanh(input_n + r * state_n)
    return n + z * (state - n), (r, z, n, state_n)


def _sigmoid(x: Array) -> Array:
    return 0.5 * jnp.tanh(0.5 * x) + 0.5


def _cell_backward(gates: Array, before: Array, d: Array) -> tuple[Array, Array, Array]:
    """The gradients of the cell's three arguments."""
    r, z, n, state_n = jnp.split(gates, 4, axis=-1)
    dn = d * (1 - z) * (1 - n * n)
    dz = d * (before - n) * z * (1 - z)
    dr = dn * state_n * r * (1 - r)
    return jnp.concatenate([dr, dz, dn], -1), jnp.concatenate([dr, dz, dn * r], -1), d * z


def _at(buffer: Array, words: Int[Array, "... group way row"]) -> Any:
    """Indexes the rows of a buffer, which may lack the `way` axis."""
    group = jnp.arange(len(buffer))[:, None, None]
    if buffer.ndim < 4:
        return buffer.at[group, words]
    return buffer.at[group, jnp.arange(buffer.shape[1])[:, None], words]


def _read(buffer: Array, words: Array) -> Array:
    return _at(buffer, words).get(mode="clip", wrap_negative_indices=False)


def _write(buffer: Array, words: Array, rows: Array) -> Array:
    return _at(buffer, words).set(rows, mode="drop", wrap_negative_indices=False)


def _add(buffer: Array, words: Array, rows: Array) -> Array:
    return _at(buffer, words).add(rows, mode="drop", wrap_negative_indices=False)


_NOWHERE = 2**30
"""The index of padding: writes to it are dropped."""


def _over_words(
    spans: Spans,
    states: States,
    buffers: Any,
    scan: Callable[[Array, Any, Int[Array, "step group way lane"], Bool[Array, "..."]], tuple[Array, Any]],
    tuning: KernelConfig,
    reverse: bool,
) -> tuple[States, Any]:
    """Calls `scan` on every chunk of steps that holds a word, for sequences of like length together."""
    _, ways, sequences, _ = states.shape
    lanes = min(tuning.lanes, sequences)
    order = jnp.argsort(-spans.length, axis=1)
    order = jnp.pad(order, ((0, 0), (0, -sequences % lanes)), constant_values=_NOWHERE)[:, None]
    backwards = (jnp.arange(ways) == 1)[:, None]

    def tile(index: Array, carry: tuple[States, Any]) -> tuple[States, Any]:
        states, buffers = carry
        members = lax.dynamic_slice_in_dim(order, index * lanes, lanes, axis=2)
        start = _read(spans.start, members)
        length = jnp.where(members < sequences, _read(spans.length, members), 0)
        chunks = -(-length.max() // tuning.steps)

        def chunk(index: Array, carry: tuple[Array, Any]) -> tuple[Array, Any]:
            first = (chunks - 1 - index if reverse else index) * tuning.steps
            step = first + jnp.arange(tuning.steps)[:, None, None, None]
            words = start + jnp.where(backwards, length - 1 - step, step)
            return scan(*carry, jnp.where(step < length, words, _NOWHERE), (step < length)[..., None])

        state, buffers = lax.fori_loop(0, chunks, chunk, (_read(states, members), buffers))
        return _write(states, members, state), buffers

    tiles = -(-(spans.length > 0).sum(1).max() // lanes)
    return lax.fori_loop(0, tiles, tile, (states, buffers))


def run(
    recurrent: Linear,
    inputs: Gates,
    lookup: Int[Array, "group word"] | None,
    spans: Spans,
    initial: States,
    outputs: Words,
    tape: Tape | None,
    tuning: KernelConfig,
) -> tuple[States, Words, Tape | None]:
    """Runs the sequences, adding each way's states to `outputs`, and returns the final states too.

    `inputs` are already projected; `lookup` gives each word's row in them, if that is not its own.
    """

    def step(state: Array, word: Any) -> tuple[Array, Any]:
        from_input, live = word
        after, gates = cell(from_input, recurrent(state, tuning), state)
        return jnp.where(live, after, state), (after, Tape(jnp.concatenate(gates, -1), state))

    def scan(state: Array, buffers: Any, words: Array, live: Array) -> tuple[Array, Any]:
        outputs, tape = buffers
        from_input = _read(inputs, words if lookup is None else _read(lookup, words))
        state, results = lax.scan(step, state, (from_input, live), unroll=True)
        after, recorded = results
        if tape is not None:
            tape = Tape(
                _write(tape.gates, words, recorded.gates), _write(tape.before, words, recorded.before)
            )
        return state, (_add(outputs, words, after), tape)

    final, (outputs, tape) = _over_words(spans, initial, (outputs, tape), scan, tuning, reverse=False)
    return final, outputs, tape


def run_backward(
    recurrent: Transposed,
    lookup: Int[Array, "group word"] | None,
    spans: Spans,
    tape: Tape,
    d_final: States,
    d_outputs: Words,
    d_gates: tuple[Gates, Gates],
    tuning: KernelConfig,
) -> tuple[States, tuple[Gates, Gates]]:
    """The gradient of `run`'s initial states. `d_gates` gains those of both affine maps' results."""

    def step(d_state: Array, word: Any) -> tuple[Array, Any]:
        gates, before, d_output, live = word
        d_input, d_recurrent, d_before = _cell_backward(gates, before, d_state + d_output)
        d_before += few_rows_matmul(recurrent, d_recurrent, tuning)
        return jnp.where(live, d_before, d_state), (d_input, d_recurrent)

    def scan(d_state: Array, d_gates: Any, words: Array, live: Array) -> tuple[Array, Any]:
        read = (_read(tape.gates, words), _read(tape.before, words), _read(d_outputs, words), live)
        d_state, results = lax.scan(step, d_state, read, reverse=True, unroll=True)
        d_input, d_recurrent = results
        rows = words if lookup is None else jnp.where(live[..., 0], _read(lookup, words), _NOWHERE)
        return d_state, (_add(d_gates[0], rows, d_input), _write(d_gates[1], words, d_recurrent))

    return _over_words(spans, d_final, d_gates, scan, tuning, reverse=True)


def _over_rows(first: Array, count: Array, size: int, body: Callable[[Array, Any], Any], carry: Any) -> Any:
    """Calls `body` with chunks of the indices `first` to `first + count`, which differ by group."""

    def chunk(index: Array, carry: Any) -> Any:
        offset = index * size + jnp.arange(size)
        return body(jnp.where(offset < count[:, None], first[:, None] + offset, _NOWHERE)[:, None], carry)

    return lax.fori_loop(0, -(-count.max() // size), chunk, carry)


def project(
    linear: Linear, words: Words, first: Array, count: Array, into: Gates, tuning: KernelConfig
) -> Gates:
    """Applies an affine map to a run of words."""

    def body(rows: Array, into: Gates) -> Gates:
        return _write(into, rows, linear(_read(words, rows), tuning))

    return _over_rows(first, count, min(tuning.rows, words.shape[1]), body, into)


def project_backward(
    linear: Transposed, d_gates: Gates, first: Array, count: Array, into: Words, tuning: KernelConfig
) -> Words:
    """The gradient of the words that `project` read."""

    def body(rows: Array, into: Words) -> Words:
        by_way = few_rows_matmul(linear, _read(d_gates, rows), tuning)
        return _write(into, rows, reduce(jnp.add, jnp.split(by_way, by_way.shape[1], axis=1)))

    return _over_rows(first, count, min(tuning.rows, into.shape[1]), body, into)


def linear_gradient(inputs: Array, d_gates: Gates, count: Array, tuning: KernelConfig) -> Linear:
    """The gradient of an affine map, over the first `count` words."""
    groups, ways, words, width = d_gates.shape

    def body(rows: Array, total: Array) -> Array:
        read = jnp.broadcast_to(_read(inputs, rows), (groups, ways, rows.shape[-1], inputs.shape[-1]))
        # A row of ones gives the bias its gradient. It also keeps XLA from folding the transposition
        # into the product, which a CPU would then compute in float32 whatever the precision.
        affine = jnp.concatenate([read.mT, jnp.ones((groups, ways, 1, rows.shape[-1]))], axis=2)
        d = jnp.where((rows < words)[..., None], _read(d_gates, rows), 0)
        return total + matmul("gwir,gwro->gwio", affine, d, tuning.dtype)

    zeros = jnp.zeros((groups, ways, inputs.shape[-1] + 1, width))
    total = _over_rows(jnp.zeros_like(count), count, min(tuning.long_rows, words), body, zeros)
    return Linear(total[:, :, :-1].mT, total[:, :, -1])


@partial(jax.custom_vjp, nondiff_argnums=(3,))
def project_all(linear: Linear, words: Words, count: Int[Array, " group"], tuning: KernelConfig) -> Gates:
    """`project` for the first `count` words; differentiable."""
    groups, ways, width = linear.bias.shape
    into = jnp.zeros((groups, ways, words.shape[1], width))
    return project(linear.cast(tuning), words, jnp.zeros_like(count), count, into, tuning)


def _project_all_forward(
    linear: Linear, words: Words, count: Array, tuning: KernelConfig
) -> tuple[Gates, Any]:
    return project_all(linear, words, count, tuning), (linear, words, count)


def _project_all_backward(tuning: KernelConfig, saved: Any, d_gates: Gates) -> tuple[Linear, Words, None]:
    linear, words, count = saved
    first, into = jnp.zeros_like(count), jnp.zeros_like(words)
    d_words = project_backward(linear.transposed(tuning), d_gates, first, count, into, tuning)
    return linear_gradient(words, d_gates, count, tuning), d_words, None


project_all.defvjp(_project_all_forward, _project_all_backward)


@partial(jax.custom_vjp, nondiff_argnums=(5,))
def run_all(
    recurrent: Linear, inputs: Gates, lookup: Array, spans: Spans, initial: States, tuning: KernelConfig
) -> Words:
    """`run` for a layer on its own; differentiable."""
    return _run_all_forward(recurrent, inputs, lookup, spans, initial, tuning)[0]


def _run_all_forward(
    recurrent: Linear, inputs: Gates, lookup: Array, spans: Spans, initial: States, tuning: KernelConfig
) -> tuple[Words, Any]:
    groups, ways, _, hidden = initial.shape
    outputs = jnp.zeros((*lookup.shape, hidden))
    empty = Tape.empty(groups, ways, lookup.shape[1], hidden)
    _, outputs, tape = run(recurrent.cast(tuning), inputs, lookup, spans, initial, outputs, empty, tuning)
    return outputs, (recurrent, inputs, lookup, spans, initial, tape)


def _run_all_backward(tuning: KernelConfig, saved: Any, d_outputs: Words) -> tuple[Any, ...]:
    recurrent, inputs, lookup, spans, initial, tape = saved
    zeros = jnp.zeros_like(inputs), jnp.zeros((*tape.before.shape[:-1], inputs.shape[-1]))
    d_initial, (d_inputs, d_recurrent) = run_backward(
        recurrent.transposed(tuning), lookup, spans, tape, jnp.zeros_like(initial), d_outputs, zeros, tuning
    )
    count = jnp.where(spans.length > 0, spans.start + spans.length, 0).max(1)
    return linear_gradient(tape.before, d_recurrent, count, tuning), d_inputs, None, None, d_initial


run_all.defvjp(_run_all_forward, _run_all_backward)
