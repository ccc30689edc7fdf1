"""The structure of the authors' code: a slot at a time, and the whole mixture at every step."""

import torch
from torch import Tensor

from pin_jax.bench.pytorch.batches import Batch
from pin_jax.bench.pytorch.network import Memory, Network
from pin_jax.bench.work import DECODED_STEPS


def _attend(memory: Memory, query: Tensor) -> tuple[Tensor, Tensor]:
    scores = (memory.vectors * query[:, None]).sum(2).masked_fill(memory.padding, -torch.inf)
    weights = scores.softmax(1)
    return (weights[..., None] * memory.vectors).sum(1), weights


class Released(Network):
    def _mixture(self, memories: tuple[Memory, Memory], output: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """One step's distribution over the vocabulary, and both contexts."""
        contexts, weights = zip(*(_attend(memory, output) for memory in memories), strict=True)
        generated = (output @ self.table.weight.T).softmax(1)
        system, user = (
            torch.zeros_like(generated).scatter_add(1, memory.words, its_weights)
            for memory, its_weights in zip(memories, weights, strict=True)
        )
        alpha = self.decoder.W_ratio(torch.cat([output, *contexts, x], 1)).sigmoid()
        beta = torch.cat([self.decoder.W_copy(torch.cat([output, c, x], 1)) for c in contexts], 1).softmax(1)
        copied = beta[:, :1] * system + beta[:, 1:] * user
        return alpha * generated + (1 - alpha) * copied, torch.cat(contexts, 1)

    def _run(self, batch: Batch, targets: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        memories, slot_inputs = self.encode(batch), self.slot_inputs()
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

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        mixtures, gate_logits, _ = self._run(batch, batch.targets)
        return mixtures.gather(3, batch.targets[..., None])[..., 0].log(), gate_logits

    def decode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        _, gate_logits, words = self._run(batch, None)
        return gate_logits.argmax(-1), words
