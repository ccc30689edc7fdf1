"""The interactive encoder's scan over turns (Eq. 1-2), and the scan back for its gradient.

Everything here is a list over teams. A team is the speakers who share a word loop: one team of
both, or two teams of one.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from pin_jax.models.pin import gru
from pin_jax.models.pin.gru import Gates, Linear, Spans, States, Tape, Words
from pin_jax.models.pin.kernel_config import KernelConfig


class Layers(NamedTuple):
    """A team's weights, but for the lower input map, which is applied before the scan."""

    lower_recurrent: Linear
    upper_input: Linear
    upper_recurrent: Linear

    def cast(self, tuning: KernelConfig) -> "Layers":
        return Layers(*(linear.cast(tuning) for linear in self))


class Text(NamedTuple):
    """A team's packed words, which are in the order of turns."""

    spans: Spans
    """With a leading axis of turns."""
    lookup: Int[Array, "speaker word"]
    """Each word's row among the projected embeddings."""


class _Forward(NamedTuple):
    lower: Words
    upper_inputs: Gates
    upper: Words
    lower_tape: Tape | None
    upper_tape: Tape | None


class _Backward(NamedTuple):
    lower: Words
    lower_gates: tuple[Gates, Gates]
    upper_gates: tuple[Gates, Gates]


def _exchange(states: list[States], interactive: bool) -> list[States]:
    """Hands each speaker the other's states."""
    return [team[::-1] for team in states[::-1]] if interactive else states


def _turn_words(spans: Spans) -> tuple[Array, Array]:
    return spans.start[:, 0], spans.length.sum(1)


def _scan_turns(
    layers: list[Layers],
    inputs: list[Gates],
    texts: list[Text],
    initial: list[States],
    interactive: bool,
    tuning: KernelConfig,
    record: bool,
) -> tuple[list[States], list[_Forward]]:
    layers = [team.cast(tuning) for team in layers]
    (speakers, words), hidden = texts[0].lookup.shape, initial[0].shape[-1]
    outputs = jnp.zeros((speakers, words, hidden))
    tape = Tape.empty(speakers, 2, words, hidden) if record else None
    empty = _Forward(outputs, jnp.zeros((speakers, 2, words, 3 * hidden)), outputs, tape, tape)

    def lower(team: int, spans: Spans, state: States, kept: _Forward) -> tuple[States, _Forward]:
        recurrent, lookup = layers[team].lower_recurrent, texts[team].lookup
        state, out, tape = gru.run(
            recurrent, inputs[team], lookup, spans, state, kept.lower, kept.lower_tape, tuning
        )
        return state, kept._replace(lower=out, lower_tape=tape)

    def upper(team: int, spans: Spans, state: States, kept: _Forward) -> tuple[States, _Forward]:
        _, linear, recurrent = layers[team]
        projected = gru.project(linear, kept.lower, *_turn_words(spans), kept.upper_inputs, tuning)
        state, out, tape = gru.run(
            recurrent, projected, None, spans, state, kept.upper, kept.upper_tape, tuning
        )
        return state, kept._replace(upper_inputs=projected, upper=out, upper_tape=tape)

    def turn(carry: Any, spans: list[Spans]) -> tuple[Any, None]:
        for layer in (lower, upper):
            carry = _each_team(layer, spans, _exchange(carry[0], interactive), carry[1])
        return carry, None

    return lax.scan(turn, (initial, [empty] * len(texts)), [text.spans for text in texts])[0]


def _each_team(layer: Any, *arguments: list[Any]) -> tuple[list[States], list[Any]]:
    with jax.named_scope(layer.__name__):
        results = [layer(team, *own) for team, own in enumerate(zip(*arguments, strict=True))]
    return [state for state, _ in results], [kept for _, kept in results]


@partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def encode_turns(
    layers: list[Layers],
    inputs: list[Gates],
    texts: list[Text],
    initial: list[States],
    interactive: bool,
    tuning: KernelConfig,
) -> tuple[list[Words], list[States]]:
    """The upper layers' output at each word, and their states after the last turn."""
    final, kept = _scan_turns(layers, inputs, texts, initial, interactive, tuning, record=False)
    return [team.upper for team in kept], final


def _encode_forward(
    layers: list[Layers],
    inputs: list[Gates],
    texts: list[Text],
    initial: list[States],
    interactive: bool,
    tuning: KernelConfig,
) -> tuple[Any, Any]:
    final, kept = _scan_turns(layers, inputs, texts, initial, interactive, tuning, record=True)
    return ([team.upper for team in kept], final), (layers, inputs, texts, kept)


def _encode_backward(interactive: bool, tuning: KernelConfig, saved: Any, d_results: Any) -> tuple[Any, ...]:
    layers, inputs, texts, kept = saved
    layers = [[linear.transposed(tuning) for linear in team] for team in layers]
    d_upper, d_final = d_results
    gates = jnp.zeros_like(kept[0].upper_inputs)
    empty = _Backward(jnp.zeros_like(d_upper[0]), (jnp.zeros_like(inputs[0]), gates), (gates, gates))

    def upper(team: int, spans: Spans, d_state: States, d: _Backward) -> tuple[States, _Backward]:
        _, linear, recurrent = layers[team]
        d_state, d_gates = gru.run_backward(
            recurrent, None, spans, kept[team].upper_tape, d_state, d_upper[team], d.upper_gates, tuning
        )
        d_lower = gru.project_backward(linear, d_gates[0], *_turn_words(spans), d.lower, tuning)
        return d_state, d._replace(lower=d_lower, upper_gates=d_gates)

    def lower(team: int, spans: Spans, d_state: States, d: _Backward) -> tuple[States, _Backward]:
        recurrent, lookup = layers[team][0], texts[team].lookup
        d_state, d_gates = gru.run_backward(
            recurrent, lookup, spans, kept[team].lower_tape, d_state, d.lower, d.lower_gates, tuning
        )
        return d_state, d._replace(lower_gates=d_gates)

    def turn(carry: Any, spans: list[Spans]) -> tuple[Any, None]:
        for layer in (upper, lower):
            d_states, d = _each_team(layer, spans, *carry)
            carry = _exchange(d_states, interactive), d
        return carry, None

    all_spans = [text.spans for text in texts]
    (d_initial, d), _ = lax.scan(turn, (d_final, [empty] * len(texts)), all_spans, reverse=True)

    def weight_gradients(spans: Spans, kept: Any, d: _Backward) -> Layers:
        gradient = partial(gru.linear_gradient, count=spans.length.sum((0, 2)), tuning=tuning)
        return Layers(
            gradient(kept.lower_tape.before, d.lower_gates[1]),
            gradient(kept.lower, d.upper_gates[0]),
            gradient(kept.upper_tape.before, d.upper_gates[1]),
        )

    with jax.named_scope("weight_gradients"):
        d_layers = list(map(weight_gradients, all_spans, kept, d))
    return d_layers, [team.lower_gates[0] for team in d], None, d_initial


encode_turns.defvjp(_encode_forward, _encode_backward)
