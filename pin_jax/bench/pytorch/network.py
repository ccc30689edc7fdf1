"""The weights and the encoder, which both baselines share. Names are those of `bench/weights.py`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from pin_jax.bench.pytorch.batches import Batch, History
from pin_jax.models.pin.vocabulary import UNK

DROPOUT = 0.3
"""Of embeddings, of words and of the generator's first input alike."""


class Memory(NamedTuple):
    vectors: Tensor
    words: Tensor
    padding: Tensor


class Layer(nn.Module):
    """A bidirectional GRU whose two directions are added up."""

    def __init__(self, hidden: int, words: int = 0) -> None:
        super().__init__()
        self.gru = nn.GRU(hidden, hidden, batch_first=True, bidirectional=True)
        if words:
            self.embedding = nn.Embedding(words, hidden)

    def forward(self, inputs: Tensor, lengths: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        packed, state = self.gru(pack_padded_sequence(inputs, lengths, True, enforce_sorted=False), state)
        forwards, backwards = pad_packed_sequence(packed, True)[0].chunk(2, -1)
        return forwards + backwards, state

    def embed(self, history: History) -> Sequence[Tensor]:
        words = torch.cat(history.turns, 1)
        if self.training:
            words = words.masked_fill(torch.rand(words.shape, device=words.device) < DROPOUT, UNK)
        embedded = nn.functional.dropout(self.embedding(words), DROPOUT, self.training)
        return embedded.split([turn.shape[1] for turn in history.turns], 1)


class DecoderWeights(nn.Module):
    def __init__(self, hidden: int, slots: Sequence[str], parts: int) -> None:
        super().__init__()
        self.gru = nn.GRU(hidden, hidden)
        self.Slot_emb = nn.Embedding(parts, hidden)
        self.slot_att = nn.ParameterDict({slot: nn.Parameter(torch.empty(1, hidden)) for slot in slots})
        self.W_ratio = nn.Linear(4 * hidden, 1)
        self.W_copy = nn.Linear(3 * hidden, 1)
        self.W_gate = nn.Linear(2 * hidden, 3)


class Network(nn.Module):
    """A baseline adds the decoder's arithmetic."""

    membership: Tensor

    def __init__(
        self, weights: Mapping[str, np.ndarray], slots: Sequence[str], slot_parts: Sequence[Sequence[int]]
    ) -> None:
        super().__init__()
        words, hidden = weights["sys_encoder.embedding.weight"].shape
        parts = len(weights["decoder.Slot_emb.weight"])
        self.slots = slots
        self.sys_encoder, self.user_encoder = Layer(hidden, words), Layer(hidden, words)
        self.Irnn_user, self.Irnn_sys = Layer(hidden), Layer(hidden)
        self.decoder = DecoderWeights(hidden, slots, parts)
        self.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
        membership = [torch.tensor(rows).bincount(minlength=parts) for rows in slot_parts]
        self.register_buffer("membership", torch.stack(membership).float())

    @property
    def table(self) -> nn.Embedding:
        """The decoder's embeddings."""
        return self.sys_encoder.embedding

    def slot_inputs(self) -> Tensor:
        return nn.functional.dropout(self.membership @ self.decoder.Slot_emb.weight, DROPOUT, self.training)

    def encode(self, batch: Batch) -> tuple[Memory, Memory]:
        """The system's memory and the user's."""
        system, user = batch.system, batch.user
        embedded = self.sys_encoder.embed(system), self.user_encoder.embed(user)
        system_state = user_state = None
        outputs: tuple[list[Tensor], list[Tensor]] = [], []
        for x_system, x_user, n_system, n_user in zip(*embedded, system.lengths, user.lengths, strict=True):
            lower_system, g_system = self.sys_encoder(x_system, n_system, user_state)
            lower_user, g_user = self.user_encoder(x_user, n_user, system_state)
            upper_system, system_state = self.Irnn_user(lower_system, n_system, g_user)
            upper_user, user_state = self.Irnn_sys(lower_user, n_user, g_system)
            outputs[0].append(upper_system)
            outputs[1].append(upper_user)
        return _memory(outputs[0], system), _memory(outputs[1], user)

    def losses(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The sums over the target words and over the gates, teacher-forced."""
        log_probs, gate_logits = self(batch)
        real = torch.arange(log_probs.shape[-1], device=log_probs.device) < batch.target_lengths[..., None]
        gates = nn.functional.cross_entropy(gate_logits.flatten(0, 1), batch.gates.flatten(), reduction="sum")
        return -torch.where(real, log_probs, 0).sum(), gates

    def decode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The gates as [example, slot], and greedy words as [example, slot, step]."""
        raise NotImplementedError


def _memory(outputs: list[Tensor], history: History) -> Memory:
    padded = torch.cat(outputs, 1)
    vectors = padded.gather(1, history.places[..., None].expand(-1, -1, padded.shape[-1]))
    return Memory(vectors, history.words, history.padding)
