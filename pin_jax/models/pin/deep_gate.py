"""A slot gate that looks at the other slots and remembers earlier turns; an extension of PIN."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from pin_jax.models.matmul import matmul
from pin_jax.models.pin import gru
from pin_jax.models.pin.encoder import Memory
from pin_jax.models.pin.layers import embedding_init, gru_params, uniform_param
from pin_jax.models.pin.settings import Settings

Features = Float[Array, "dialogue turn slot gate"]
GateState = Float[Array, "dialogue slot gate"]


class DeepGate(nn.Module):
    """Gives a fourth logit beside the gate's three: whether the slot changed in this turn."""

    settings: Settings

    def setup(self) -> None:
        config, slots = self.settings.config, len(self.settings.slot_parts)
        hidden, size = config.hidden_size, config.gate_size
        # Maps of the system's words, the user's words and the generator's first output.
        self.read_weight = uniform_param(self, "read_weight", (3, 1, size, hidden), hidden)
        self.slot_bias = self.param("slot_bias", embedding_init, (slots, size))
        self.slot_mixing = self.param("slot_mixing", nn.initializers.zeros, (slots, slots))
        self.mixed_weight = uniform_param(self, "mixed_weight", (1, 1, size, size), size)
        self.input_map, self.recurrent_map = gru_params(self, "turns", 1, 1, size)
        self.output_weight = uniform_param(self, "output_weight", (4, size), size)
        self.output_bias = self.param("output_bias", nn.initializers.zeros, (slots, 4))

    def _map(self, x: Array, weight: Array) -> Array:
        rows = matmul("ri,oi->ro", x.reshape(-1, x.shape[-1]), weight, self.settings.tuning.dtype)
        return rows.reshape(*x.shape[:-1], -1)

    def word_terms(self, memory: Memory) -> Float[Array, "dialogue word gate"]:
        system, user = (self._map(memory.vectors, self.read_weight[speaker, 0]) for speaker in (0, 1))
        return jnp.where(memory.by_user[..., None], user, system)

    def features(self, weights: Array, word_terms: Array, output: Array) -> Features:
        """Each slot's view of a turn, from the first word's attention and output."""
        context = matmul("dtsw,dwg->dtsg", weights, word_terms, self.settings.tuning.dtype)
        own = jax.nn.relu(context + self._map(output, self.read_weight[2, 0]) + self.slot_bias)
        others = jnp.einsum("sz,dtzg->dtsg", self.slot_mixing, own)
        return own + jnp.tanh(self._map(others, self.mixed_weight[0, 0]))

    def logits(
        self, features: Features, state: GateState
    ) -> tuple[Float[Array, "dialogue turn slot 4"], GateState]:
        """A scan over the turns, from the state that the turns before them left."""

        def turn(state: Array, from_input: Array) -> tuple[Array, Array]:
            from_state = self._map(state, self.recurrent_map.weight[0, 0]) + self.recurrent_map.bias[0, 0]
            state, _ = gru.cell(from_input, from_state, state)
            return state, state

        inputs = self._map(features.swapaxes(0, 1), self.input_map.weight[0, 0]) + self.input_map.bias[0, 0]
        state, states = lax.scan(turn, state, inputs)
        return (states.swapaxes(0, 1) + features) @ self.output_weight.T + self.output_bias, state
