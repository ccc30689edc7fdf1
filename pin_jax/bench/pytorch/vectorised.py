"""What a capable PyTorch user makes of PIN: all slots in one batch, and no mixture in training."""

from typing import NamedTuple

import torch
from torch import Tensor

from pin_jax.bench.pytorch.batches import Batch
from pin_jax.bench.pytorch.network import Memory, Network
from pin_jax.bench.work import DECODED_STEPS
from pin_jax.models.pin.settings import GENERATE


class _Reading(NamedTuple):
    contexts: Tensor
    alpha: Tensor
    copy: Tensor
    """Over the system's words and then the user's."""


def _attend(memory: Memory, queries: Tensor) -> tuple[Tensor, Tensor]:
    weights = queries.bmm(memory.vectors.mT).masked_fill(memory.padding[:, None], -torch.inf).softmax(2)
    return weights.bmm(memory.vectors), weights


class Vectorised(Network):
    def _start(self, batch: Batch) -> tuple[tuple[Memory, Memory], Tensor, Tensor, Tensor]:
        """The memories, their words, and the generator's first state and input with a row for each slot."""
        memories, examples = self.encode(batch), len(batch.gates)
        queries = torch.cat([self.decoder.slot_att[slot] for slot in self.slots]).expand(examples, -1, -1)
        system, user = (_attend(memory, queries)[0] for memory in memories)
        words = torch.cat([memory.words for memory in memories], 1)[:, None]
        return memories, words, (system + user).flatten(0, 1)[None], self.slot_inputs().repeat(examples, 1)

    def _read(self, memories: tuple[Memory, Memory], outputs: Tensor, inputs: Tensor) -> _Reading:
        contexts, weights = zip(*(_attend(memory, outputs) for memory in memories), strict=True)
        both = torch.cat(contexts, 2)
        alpha = self.decoder.W_ratio(torch.cat([outputs, both, inputs], 2)).sigmoid()
        logits = [self.decoder.W_copy(torch.cat([outputs, context, inputs], 2)) for context in contexts]
        beta = (logits[0] - logits[1]).sigmoid()
        return _Reading(both, alpha, torch.cat([beta * weights[0], (1 - beta) * weights[1]], 2))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        memories, words, state, first = self._start(batch)
        examples, _, steps = batch.targets.shape
        # Attention does not feed back, so the generator runs through all steps in one call.
        inputs = torch.cat([first[None], self.table(batch.targets.flatten(0, 1).T[:-1])])
        outputs, _ = self.decoder.gru(inputs, state)
        outputs, inputs = (x.transpose(0, 1).reshape(examples, -1, x.shape[-1]) for x in (outputs, inputs))
        contexts, alpha, copy = self._read(memories, outputs, inputs)
        targets = batch.targets.view(examples, -1, 1)
        logits = outputs.flatten(0, 1) @ self.table.weight.T
        generated = (-torch.nn.functional.cross_entropy(logits, targets.flatten(), reduction="none")).exp()
        copied = (copy * (words == targets)).sum(2, keepdim=True)
        mixture = alpha * generated.view_as(alpha) + (1 - alpha) * copied
        return mixture.log().view_as(batch.targets), self.decoder.W_gate(contexts[:, ::steps])

    def decode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Stops when the longest labelled value has ended, as a trained model would."""
        memories, words, state, x = self._start(batch)
        shape = (*batch.gates.shape, -1)
        steps = int(torch.where(batch.gates == GENERATE, batch.target_lengths, 1).max())
        decoded = []
        for step in range(min(steps, DECODED_STEPS)):
            _, state = self.decoder.gru(x[None], state)
            contexts, alpha, copy = self._read(memories, state.view(shape), x.view(shape))
            if step == 0:
                gates = self.decoder.W_gate(contexts).argmax(-1)
            mixture = (state.view(shape) @ self.table.weight.T).softmax(2).mul_(alpha)
            decoded.append(mixture.scatter_add_(2, words.expand_as(copy), (1 - alpha) * copy).argmax(2))
            x = self.table(decoded[-1].flatten())
        return gates, torch.stack(decoded, 2)
