"""The structure of the authors' code.

Each turn encodes its history again, the slots take their steps one at a time, and every step builds the
whole mixture.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from pin_jax.bench.pytorch.batches import Batch, History
from pin_jax.bench.pytorch.network import Layer, Network
from pin_jax.bench.work import DECODED_STEPS


class Memory(NamedTuple):
    vectors: Tensor
    words: Tensor
    padding: Tensor


def _layer(layer: Layer, inputs: Tensor, lengths: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
    """Runs the examples whose history is this long, which come first, and adds up the two directions."""
    state = None if state is None else state[:, : len(lengths)].contiguous()
    packed = pack_padded_sequence(inputs[: len(lengths)], lengths, True, enforce_sorted=False)
    packed, state = layer.gru(packed, state)
    forwards, backwards = pad_packed_sequence(packed, True)[0].chunk(2, -1)
    return forwards + backwards, state


def _memory(outputs: list[Tensor], history: History) -> Memory:
    pad = torch.nn.functional.pad
    padded = torch.cat([pad(turn, (0, 0, 0, 0, 0, len(outputs[0]) - len(turn))) for turn in outputs], 1)
    vectors = padded.gather(1, history.places[..., None].expand(-1, -1, padded.shape[-1]))
    return Memory(vectors, history.words, history.padding)


def _attend(memory: Memory, query: Tensor) -> tuple[Tensor, Tensor]:
    scores = (memory.vectors * query[:, None]).sum(2).masked_fill(memory.padding, -torch.inf)
    weights = scores.softmax(1)
    return (weights[..., None] * memory.vectors).sum(1), weights


class Released(Network):
    def _embed(self, layer: Layer, history: History) -> Sequence[Tensor]:
        embedded = self.dropout(layer.embedding(self.as_read(torch.cat(history.turns, 1))))
        return embedded.split([turn.shape[1] for turn in history.turns], 1)

    def _encode(self, batch: Batch) -> tuple[Memory, Memory]:
        """The system's memory and the user's."""
        system, user = batch.system, batch.user
        embedded = self._embed(self.sys_encoder, system), self._embed(self.user_encoder, user)
        system_state = user_state = None
        outputs: tuple[list[Tensor], list[Tensor]] = [], []
        for x_system, x_user, n_system, n_user in zip(*embedded, system.lengths, user.lengths, strict=True):
            lower_system, g_system = _layer(self.sys_encoder, x_system, n_system, user_state)
            lower_user, g_user = _layer(self.user_encoder, x_user, n_user, system_state)
            upper_system, system_state = _layer(self.Irnn_user, lower_system, n_system, g_user)
            upper_user, user_state = _layer(self.Irnn_sys, lower_user, n_user, g_system)
            outputs[0].append(upper_system)
            outputs[1].append(upper_user)
        return _memory(outputs[0], system), _memory(outputs[1], user)

    def _mixture(self, memories: tuple[Memory, Memory], output: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """One step's distribution over the vocabulary, and both contexts."""
        contexts, weights = zip(*(_attend(memory, output) for memory in memories), strict=True)
        generated = (output @ self.table.weight.T).softmax(1)
        system, user = (
            torch.zeros_like(generated).scatter_add(1, self.as_fed(memory.words), its_weights)
            for memory, its_weights in zip(memories, weights, strict=True)
        )
        alpha = self.decoder.W_ratio(torch.cat([output, *contexts, x], 1)).sigmoid()
        beta = torch.cat([self.decoder.W_copy(torch.cat([output, c, x], 1)) for c in contexts], 1).softmax(1)
        copied = beta[:, :1] * system + beta[:, 1:] * user
        return alpha * generated + (1 - alpha) * copied, torch.cat(contexts, 1)

    def _run(self, batch: Batch, targets: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        memories, slot_inputs = self._encode(batch), self.slot_inputs()
        (examples, slots), device = batch.gates.shape, batch.gates.device
        steps = DECODED_STEPS if targets is None else targets.shape[-1]
        mixtures = torch.zeros(slots, examples, steps, self.table.num_embeddings, device=device)
        gate_logits = torch.zeros(slots, examples, 3, device=device)
        words = []
        for slot, name in enumerate(self.slots):
            system, user = (_attend(memory, self.decoder.slot_att[name])[0] for memory in memories)
            state, x = (system + user)[None], slot_inputs[slot].expand(examples, -1)
            for step in range(steps):
                _, state = self.decoder.gru(x[None], state)
                mixture, contexts = self._mixture(memories, state[0], x)
                if step == 0:
                    gate_logits[slot] = self.decoder.W_gate(contexts)
                best = mixture.argmax(1)
                words.append(best.tolist())
                mixtures[slot, :, step] = mixture
                x = self.table(best if targets is None else targets[:, slot, step])
        decoded = torch.tensor(words).view(slots, steps, examples).permute(2, 0, 1)
        return mixtures.transpose(0, 1), gate_logits.transpose(0, 1), decoded

    def losses(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The means over the target words and over the gates, teacher-forced."""
        targets = self.as_fed(batch.targets)
        mixtures, gate_logits, _ = self._run(batch, targets)
        probabilities = mixtures.gather(3, targets[..., None])[..., 0]
        real = torch.arange(mixtures.shape[2], device=mixtures.device) < batch.target_lengths[..., None]
        gates = torch.nn.functional.cross_entropy(gate_logits.flatten(0, 1), batch.gates.flatten())
        return -probabilities[real].log().mean(), gates

    def decode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The gates as [example, slot], and greedy words as [example, slot, step]."""
        _, gate_logits, words = self._run(batch, None)
        return gate_logits.argmax(-1), words
