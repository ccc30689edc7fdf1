"""A slot gate that looks at the other slots and remembers earlier turns; an extension of PIN."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from pin_jax.models.pin.cells import GRU
from pin_jax.models.pin.encoder import Memory
from pin_jax.models.pin.parameters import embedding_init, recurrent_params, uniform_param
from pin_jax.models.pin.settings import Settings

GateState = Float[Array, "dialogue slot gate_size"]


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
        self.turns = recurrent_params(self, "turns", GRU, size)
        self.output_weight = uniform_param(self, "output_weight", (4, size), size)
        self.output_bias = self.param("output_bias", nn.initializers.zeros, (slots, 4))

    def word_terms(self, memory: Memory) -> Float[Array, "dialogue word gate_size"]:
        return memory.by_speaker(self.settings.kernels, self.read_weight[:2, 0])

    def __call__(
        self,
        contexts: Float[Array, "dialogue turn slot gate_size"],
        output: Float[Array, "dialogue turn slot hidden"],
        state: GateState,
    ) -> tuple[Float[Array, "dialogue turn slot 4"], GateState]:
        """From the attended `word_terms`, and the state that the turns before these left."""
        kernels = self.settings.kernels
        own = jax.nn.relu(contexts + kernels.project(self.read_weight[2, 0], output) + self.slot_bias)
        others = jnp.einsum("sz,dtzg->dtsg", self.slot_mixing, own)
        features = own + jnp.tanh(kernels.project(self.mixed_weight[0, 0], others))

        def turn(state: Array, from_input: Array) -> tuple[Array, Array]:
            state = GRU.step(from_input, kernels.affine(self.turns.state, state), state)
            return state, state

        state, states = lax.scan(turn, state, kernels.affine(self.turns.input, features.swapaxes(0, 1)))
        return (states.swapaxes(0, 1) + features) @ self.output_weight.T + self.output_bias, state
