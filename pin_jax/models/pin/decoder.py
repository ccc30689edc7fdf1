"""Slot-level context, the generator's step and the slot gate (Eq. 3-10)."""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from pin_jax.models.dropout import dropout
from pin_jax.models.matmul import matmul
from pin_jax.models.pin import gru
from pin_jax.models.pin.deep_gate import DeepGate, GateState
from pin_jax.models.pin.encoder import Memory
from pin_jax.models.pin.layers import embedding_init, gru_params, uniform_param
from pin_jax.models.pin.settings import Settings

_MASKED = -1e30
_BIAS_SCALE = 4
"""Biases on attention have several units to travel, which at the weights' rate would take the whole run."""


class Source(NamedTuple):
    """A memory, with what every turn's decoder needs of it."""

    memory: Memory
    slot_scores: Float[Array, "dialogue slot word"]
    gate_terms: Float[Array, "dialogue 3 word"] | Float[Array, "dialogue word gate"]
    mixture_terms: Float[Array, "dialogue 2 word"]
    """Each word's terms in the logits of alpha and beta. These and the gate's are all that the
    attention contexts are used for, so the contexts are never built."""


class Slots(NamedTuple):
    """The generator's first input, which is the same in every turn."""

    inputs: Float[Array, "slot hidden"]
    projected: Float[Array, "slot 3*hidden"]


class Reading(NamedTuple):
    """What one output of the generator makes of the memory."""

    alpha_logit: Float[Array, "dialogue row"]
    attention: Float[Array, "dialogue row word"]
    """Each speaker's weights add up to one."""
    copy: Float[Array, "dialogue row word"]
    """The copy distribution over both speakers' words."""


def _softmax_by_speaker(scores: Array, visible: Bool[Array, "..."], by_user: Bool[Array, "..."]) -> Array:
    """Two softmaxes over one axis of words: each speaker's weights add up to one."""

    def each(reduce: Callable[..., Array], x: Array, neutral: float) -> Array:
        user = reduce(jnp.where(by_user, x, neutral), -1, keepdims=True)
        return jnp.where(by_user, user, reduce(jnp.where(by_user, neutral, x), -1, keepdims=True))

    scores = jnp.where(visible, scores, _MASKED)
    weights = jnp.exp(scores - lax.stop_gradient(each(jnp.max, scores, _MASKED)))
    return weights / each(jnp.sum, weights, 0)


class Decoder(nn.Module):
    """One GRU for all slots. Training and prediction drive the same pieces."""

    settings: Settings

    def setup(self) -> None:
        config, slot_parts = self.settings.config, self.settings.slot_parts
        hidden = config.hidden_size
        parts = self.settings.membership.shape[1]
        self.slot_vectors = self.param("slot_vectors", embedding_init, (len(slot_parts), hidden))
        self.slot_parts = self.param("slot_parts", embedding_init, (parts, hidden))
        self.input_map, self.recurrent_map = gru_params(self, "generator", 1, 1, hidden)
        # Rows: the generator's output, the system's context, the user's context, the generator's input.
        self.alpha_weight = uniform_param(self, "alpha_weight", (4, hidden), 4 * hidden)
        self.alpha_bias = uniform_param(self, "alpha_bias", (), 4 * hidden)
        # The output, the input and the bias are the same for both speakers, and cancel out of beta.
        self.beta_weight = uniform_param(self, "beta_weight", (hidden,), 3 * hidden)
        if config.gate_size:
            self.deep_gate = DeepGate(self.settings)
        else:
            self.gate_weight = uniform_param(self, "gate_weight", (3, 2, hidden), 2 * hidden)
            self.gate_bias = uniform_param(self, "gate_bias", (3,), 2 * hidden)
        if config.recency_bias:
            # For the slot's attention and the generator's, by speaker: the terms of `_recency`.
            self.recency = self.param("recency", nn.initializers.zeros, (2, len(slot_parts), 2, 3))
        if config.copy_onward:
            self.onward = self.param("onward", nn.initializers.ones, ())

    def _product(self, spec: str, a: Array, b: Array) -> Array:
        return matmul(spec, a, b, self.settings.tuning.dtype)

    def _affine(self, linear: gru.Linear, x: Array) -> Array:
        rows = self._product("ri,oi->ro", x.reshape(-1, x.shape[-1]), linear.weight[0, 0])
        return rows.reshape(*x.shape[:-1], -1) + linear.bias[0, 0]

    def slots(self, key: Array | None = None) -> Slots:
        inputs = dropout(
            jnp.asarray(self.settings.membership) @ self.slot_parts, self.settings.config.dropout, key
        )
        return Slots(inputs, self._affine(self.input_map, inputs))

    def source(self, memory: Memory) -> Source:
        beta = jnp.stack([self.beta_weight, -self.beta_weight])
        deep = self.settings.config.gate_size > 0
        by_speaker = jnp.stack([self.alpha_weight[1:3], beta, *([] if deep else self.gate_weight)])
        queries = jnp.concatenate([by_speaker[:, 0], by_speaker[:, 1], self.slot_vectors])
        scores = self._product("dwh,qh->dwq", memory.vectors, queries).mT
        system, user, slot_scores = jnp.split(scores, [len(by_speaker), 2 * len(by_speaker)], axis=1)
        terms = jnp.where(memory.by_user[:, None], user, system)
        gate_terms = self.deep_gate.word_terms(memory) if deep else terms[:, 2:]
        return Source(memory, slot_scores, gate_terms, terms[:, :2])

    def _recency(self, attention: int, slot: Array, age: Array, by_user: Array) -> Array | float:
        """The bias on attention to words that are `age` turns old."""
        if not self.settings.config.recency_bias:
            return 0.0
        weights = _BIAS_SCALE * self.recency[attention, slot][..., None]
        terms = age == 0, age == 1, -jnp.log1p(jnp.maximum(age, 0))
        return sum(
            jnp.where(by_user, weights[..., 1, i, :], weights[..., 0, i, :]) * term
            for i, term in enumerate(terms)
        )

    def first_step(
        self, source: Source, slots: Slots, turns: Int[Array, " turn"], gate_state: GateState
    ) -> tuple[Float[Array, "dialogue turn slot hidden"], Float[Array, "dialogue turn slot 3+"], GateState]:
        """The generator's first output and the gate's logits, for all slots of these turns at once."""
        memory, slot = source.memory, jnp.arange(len(slots.inputs))
        age = (turns[:, None] - memory.turn[:, None])[:, :, None]
        visible, by_user = age >= 0, memory.by_user[:, None, None]
        with jax.named_scope("slot_context"):
            scores = source.slot_scores[:, None] + self._recency(0, slot, age, by_user)
            weights = _softmax_by_speaker(scores, visible, by_user)
            context = self._product("dtsw,dwh->dtsh", weights, memory.vectors)
        with jax.named_scope("first_word"):
            all_slots = jax.vmap(gru.cell, in_axes=(0, 2, 2), out_axes=2)
            output, _ = all_slots(slots.projected, self._affine(self.recurrent_map, context), context)
        with jax.named_scope("gate"):
            scores = self._product("dtsh,dwh->dtsw", output, memory.vectors)
            weights = _softmax_by_speaker(scores + self._recency(1, slot, age, by_user), visible, by_user)
            if self.settings.config.gate_size:
                features = self.deep_gate.features(weights, source.gate_terms, output)
                return output, *self.deep_gate.logits(features, gate_state)
            logits = jnp.einsum("dtsw,dkw->dtsk", weights, source.gate_terms) + self.gate_bias
            return output, logits, gate_state

    def empty_gate_state(self, dialogues: int) -> GateState:
        return jnp.zeros((dialogues, len(self.slot_vectors), self.settings.config.gate_size))

    def input_term(self, inputs: Float[Array, "*row hidden"]) -> Float[Array, " *row"]:
        """The term of the generator's input in alpha's logit."""
        return inputs @ self.alpha_weight[3] + self.alpha_bias

    def read(
        self,
        source: Source,
        output: Float[Array, "dialogue row hidden"],
        input_term: Float[Array, "dialogue row"],
        turn: Int[Array, "dialogue row"],
        slot: Int[Array, "dialogue row"],
        last_word: Int[Array, "dialogue row"],
    ) -> Reading:
        """Attends the memory from outputs of the generator (Eq. 6-9). `last_word` is -1 at first."""
        memory = source.memory
        age = turn[..., None] - memory.turn[:, None]
        visible, by_user = age >= 0, memory.by_user[:, None]
        scores = self._product("drh,dwh->drw", output, memory.vectors) + self._recency(1, slot, age, by_user)
        if self.settings.config.copy_onward:
            before = jnp.pad(memory.words[:, :-1], ((0, 0), (1, 0)), constant_values=-2)
            scores += _BIAS_SCALE * self.onward * (before[:, None] == last_word[..., None])
        weights = _softmax_by_speaker(scores, visible, by_user)
        terms = jnp.einsum("drw,dkw->drk", weights, source.mixture_terms)
        if self.settings.config.distributed_copy:
            beta_logit = terms[..., 1:]
            copy = weights * jnp.where(by_user, jax.nn.sigmoid(-beta_logit), jax.nn.sigmoid(beta_logit))
        else:
            copy = jax.nn.softmax(jnp.where(visible, scores, _MASKED))
        return Reading(terms[..., 0] + output @ self.alpha_weight[0] + input_term, weights, copy)
