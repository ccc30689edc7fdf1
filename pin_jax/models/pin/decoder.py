"""Slot-level context, the generator's step and the slot gate (Eq. 3-10)."""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from pin_jax.models.pin import gru
from pin_jax.models.pin.encoder import Memory
from pin_jax.models.pin.layers import dropout, embedding_init, gru_params, uniform_param
from pin_jax.models.pin.settings import Settings
from pin_jax.models.products import product

_MASKED = -1e30


class Source(NamedTuple):
    """A memory, with what every turn's decoder needs of it."""

    memory: Memory
    slot_scores: Float[Array, "dialogue slot word"]
    gate_terms: Float[Array, "dialogue 3 word"]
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
        hidden, slot_parts = self.settings.config.hidden_size, self.settings.slot_parts
        parts = 1 + max(max(rows) for rows in slot_parts)
        self.slot_vectors = self.param("slot_vectors", embedding_init, (len(slot_parts), hidden))
        self.slot_parts = self.param("slot_parts", embedding_init, (parts, hidden))
        self.input_map, self.recurrent_map = gru_params(self, "generator", 1, 1, hidden)
        # Rows: the generator's output, the system's context, the user's context, the generator's input.
        self.alpha_weight = uniform_param(self, "alpha_weight", (4, hidden), 4 * hidden)
        self.alpha_bias = uniform_param(self, "alpha_bias", (), 4 * hidden)
        # The output, the input and the bias are the same for both speakers, and cancel out of beta.
        self.beta_weight = uniform_param(self, "beta_weight", (hidden,), 3 * hidden)
        self.gate_weight = uniform_param(self, "gate_weight", (3, 2, hidden), 2 * hidden)
        self.gate_bias = uniform_param(self, "gate_bias", (3,), 2 * hidden)

    def _product(self, spec: str, a: Array, b: Array) -> Array:
        return product(spec, a, b, self.settings.tuning.dtype)

    def _affine(self, linear: gru.Linear, x: Array) -> Array:
        rows = self._product("ri,oi->ro", x.reshape(-1, x.shape[-1]), linear.weight[0, 0])
        return rows.reshape(*x.shape[:-1], -1) + linear.bias[0, 0]

    def slots(self, key: Array | None = None) -> Slots:
        membership = np.zeros((len(self.slot_vectors), len(self.slot_parts)), np.float32)
        for slot, rows in enumerate(self.settings.slot_parts):
            np.add.at(membership[slot], list(rows), 1)
        inputs = dropout(membership @ self.slot_parts, self.settings.config.dropout, key)
        return Slots(inputs, self._affine(self.input_map, inputs))

    def source(self, memory: Memory) -> Source:
        beta = jnp.stack([self.beta_weight, -self.beta_weight])
        by_speaker = jnp.concatenate([self.gate_weight, self.alpha_weight[None, 1:3], beta[None]])
        queries = jnp.concatenate([by_speaker[:, 0], by_speaker[:, 1], self.slot_vectors])
        scores = self._product("dwh,qh->dwq", memory.vectors, queries).mT
        terms = jnp.where(memory.by_user[:, None], scores[:, 5:10], scores[:, :5])
        return Source(memory, scores[:, 10:], terms[:, :3], terms[:, 3:])

    def first_step(
        self, source: Source, slots: Slots, turns: Int[Array, " turn"]
    ) -> tuple[Float[Array, "dialogue turn slot hidden"], Float[Array, "dialogue turn slot 3"]]:
        """The generator's first output and the gate's logits, for all slots of these turns at once."""
        memory = source.memory
        visible = (memory.turn[:, None] <= turns[:, None])[:, :, None]
        by_user = memory.by_user[:, None, None]
        with jax.named_scope("slot_context"):
            weights = _softmax_by_speaker(source.slot_scores[:, None], visible, by_user)
            context = self._product("dtsw,dwh->dtsh", weights, memory.vectors)
        with jax.named_scope("first_word"):
            all_slots = jax.vmap(gru.cell, in_axes=(0, 2, 2), out_axes=2)
            output, _ = all_slots(slots.projected, self._affine(self.recurrent_map, context), context)
        with jax.named_scope("gate"):
            scores = self._product("dtsh,dwh->dtsw", output, memory.vectors)
            weights = _softmax_by_speaker(scores, visible, by_user)
            return output, self._product("dtsw,dkw->dtsk", weights, source.gate_terms) + self.gate_bias

    def input_term(self, inputs: Float[Array, "*row hidden"]) -> Float[Array, " *row"]:
        """The term of the generator's input in alpha's logit."""
        return inputs @ self.alpha_weight[3] + self.alpha_bias

    def read(
        self,
        source: Source,
        output: Float[Array, "dialogue row hidden"],
        input_term: Float[Array, "dialogue row"],
        turn: Int[Array, "dialogue row"],
    ) -> Reading:
        """Attends the memory from outputs of the generator (Eq. 6-9)."""
        memory = source.memory
        visible, by_user = memory.turn[:, None] <= turn[..., None], memory.by_user[:, None]
        scores = self._product("drh,dwh->drw", output, memory.vectors)
        weights = _softmax_by_speaker(scores, visible, by_user)
        terms = self._product("drw,dkw->drk", weights, source.mixture_terms)
        if self.settings.config.distributed_copy:
            beta_logit = terms[..., 1:]
            copy = weights * jnp.where(by_user, jax.nn.sigmoid(-beta_logit), jax.nn.sigmoid(beta_logit))
        else:
            copy = jax.nn.softmax(jnp.where(visible, scores, _MASKED))
        return Reading(terms[..., 0] + output @ self.alpha_weight[0] + input_term, copy)
