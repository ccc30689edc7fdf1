"""PIN on the device: its parameters, its loss and its prediction."""

import math
from functools import partial
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Float, Int

from pin_jax.models.interface import Block
from pin_jax.models.pin.decoder import Decoder, Slots
from pin_jax.models.pin.deep_gate import GateState
from pin_jax.models.pin.encoder import NEVER, Encoder, Memory
from pin_jax.models.pin.generation import generate
from pin_jax.models.pin.gru import States
from pin_jax.models.pin.layers import embedding_init
from pin_jax.models.pin.settings import GENERATE, Settings
from pin_jax.models.pin.targets import Targets, likelihood


class Pass(NamedTuple):
    """The forward pass over a training block."""

    memory: Memory
    gate_logits: Float[Array, "dialogue turn slot 3+"]
    log_likelihood: Float[Array, ""]
    target_log_probs: Float[Array, " target"]


class Carry(NamedTuple):
    """All that a conversation's next turn needs of the earlier ones."""

    memory: Memory
    encoder: States
    gate: GateState


class Network(nn.Module):
    """`features.py` describes the blocks that it reads."""

    settings: Settings

    def setup(self) -> None:
        config = self.settings.config
        # The decoder shares the first table, which is the system's if there are two.
        shape = (1 if config.shared_embeddings else 2, self.settings.words, config.hidden_size)
        self.embeddings = self.param("embeddings", embedding_init, shape)
        self.encoder = Encoder(self.settings)
        self.decoder = Decoder(self.settings)

    def create(self) -> None:
        """Makes the parameters without tracing the model."""
        _ = self.encoder.lower, self.decoder.slot_vectors
        if self.settings.config.gate_size:
            _ = self.decoder.deep_gate.slot_bias

    def _encode(
        self, block: Block, key: Array | None = None, initial: States | None = None
    ) -> tuple[Memory, States]:
        packed = len(block["packed_room"])
        return self.encoder(self.embeddings, block["words"], block["lengths"], packed, key, initial)

    def forward(self, block: Block, batch_key: Array, block_key: Array) -> Pass:
        forcing = self.settings.config.teacher_forcing
        slot_key, coin_key = jax.random.split(batch_key)
        memory, _ = self._encode(block, block_key)
        source, slots = self.decoder.source(memory), self.decoder.slots(slot_key)
        dialogues, turns, _ = block["gates"].shape
        state = self.decoder.empty_gate_state(dialogues)
        output, gate_logits, _ = self.decoder.first_step(source, slots, jnp.arange(turns), state)
        targets = Targets(block["targets"], block["target_lengths"], len(block["target_room"]))
        coin = None if forcing == 1 else jax.random.bernoulli(coin_key, forcing)
        total, each = likelihood(self.decoder, self.embeddings[0], source, slots, output, targets, coin)
        return Pass(memory, gate_logits, total, each)

    def loss(self, block: Block, counts: Array, batch_key: Array, block_key: Array) -> dict[str, Array]:
        result, gates = self.forward(block, batch_key, block_key), block["gates"]
        turns, target_words = jnp.maximum(counts, 1)
        errors = optax.softmax_cross_entropy(result.gate_logits[..., :3], jax.nn.one_hot(gates, 3))
        gate, value = errors.sum() / (turns * gates.shape[-1]), -result.log_likelihood / target_words
        config = self.settings.config
        losses = {"loss": gate + config.value_loss_weight * value, "gate_loss": gate, "value_loss": value}
        if config.change_loss_weight:
            errors = optax.sigmoid_binary_cross_entropy(result.gate_logits[..., 3], block["changes"] > 0)
            losses["change_loss"] = errors.sum(where=block["changes"] >= 0) / (turns * gates.shape[-1])
            losses["loss"] += config.change_loss_weight * losses["change_loss"]
        return losses

    def predict(self, block: Block) -> Block:
        """For each slot of each turn: `gates`, the words of `values`, and their `confidence`.

        A block that holds `target_lengths` is decoded to those, whatever its gates say.
        """
        memory, slots = self._encode(block)[0], self.decoder.slots()
        dialogues, turns, _ = block["lengths"].shape
        together = min(self.settings.tuning.decoded_dialogues, dialogues)

        def decode(group: tuple[Memory, Array, Array | None]) -> Block:
            memory, said, lengths = group
            state = self.decoder.empty_gate_state(together)
            return self.decode(memory, slots, jnp.arange(turns), said[..., 0] > 0, state, lengths)[0]

        groups = (memory, block["lengths"], block.get("target_lengths"))
        outputs = lax.map(decode, jax.tree.map(lambda x: x.reshape(-1, together, *x.shape[1:]), groups))
        return jax.tree.map(lambda x: x.reshape(dialogues, *x.shape[2:]), outputs)

    def advance(self, carry: Carry, block: Block) -> tuple[Block, Carry]:
        """`predict` for one more turn of one dialogue: number `turn`, after `heard` words.

        With the key `explain`, it adds each slot's `attention`, `alpha` and `beta` at the first word.
        """
        new, states = self._encode(block, initial=carry.encoder)
        new = new._replace(turn=jnp.where(new.turn < NEVER, block["turn"], NEVER))
        places = block["heard"] + jnp.arange(new.words.shape[1])
        memory = jax.tree.map(lambda kept, more: kept.at[:, places].set(more, mode="drop"), carry.memory, new)
        turn, real = block["turn"][None], jnp.ones((1, 1), bool)
        slots = self.decoder.slots()
        outputs, gate = self.decode(memory, slots, turn, real, carry.gate, block.get("target_lengths"))
        if "explain" in block:
            source, slot = self.decoder.source(memory), jnp.arange(len(slots.inputs))[None]
            output = self.decoder.first_step(source, slots, turn, carry.gate)[0][:, 0]
            term, start = self.decoder.input_term(slots.inputs), jnp.full_like(slot, -1)
            alpha, attention, copy = self.decoder.read(source, output, term, turn[None], slot, start)
            beta = copy.sum(-1, where=~memory.by_user[:, None])
            outputs |= {"attention": attention, "alpha": jax.nn.sigmoid(alpha), "beta": beta}
        return outputs, Carry(memory, states, gate)

    def decode(
        self,
        memory: Memory,
        slots: Slots,
        turns: Int[Array, " turn"],
        real: Array,
        gate_state: GateState,
        lengths: Array | None = None,
    ) -> tuple[Block, GateState]:
        """Decodes `turns` of some dialogues, a few at a time, as far as any of them is `real`."""
        source = self.decoder.source(memory)
        window = math.gcd(self.settings.tuning.decoded_turns, len(turns))

        def first_words(index: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
            put = partial(lax.dynamic_update_slice_in_dim, start_index=index * window, axis=1)
            these = lax.dynamic_slice_in_dim(turns, index * window, window)
            output, logits, state = self.decoder.first_step(source, slots, these, carry[2])
            return put(carry[0], output), put(carry[1], logits[..., :3]), state

        rows = (*real.shape, len(slots.inputs))
        empty = jnp.zeros((*rows, memory.vectors.shape[-1])), jnp.zeros((*rows, 3)), gate_state
        output, logits, gate_state = lax.fori_loop(0, -(-real.sum(1).max() // window), first_words, empty)
        gates = logits.argmax(-1)
        wanted = (gates == GENERATE) & real[..., None] if lengths is None else lengths > 0
        with jax.named_scope("generate"):
            values, probability = generate(
                self.decoder, self.embeddings[0], source, slots, output, turns, wanted, lengths
            )
        confidence = jax.nn.softmax(logits).max(-1) * probability
        return {"gates": gates, "values": values, "confidence": confidence}, gate_state
