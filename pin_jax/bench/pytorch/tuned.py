"""PIN with every saving of work that pin_jax makes.

A dialogue is encoded once for all its turns, a repeated word is projected once, only live slots are
decoded, and neither the attention contexts nor the mixture is built.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, embedding

from pin_jax.bench.pytorch.gru import LibraryGru, LoopGru
from pin_jax.bench.pytorch.likelihood import NegativeLogLikelihood
from pin_jax.bench.pytorch.linear import Linear
from pin_jax.bench.pytorch.network import Network
from pin_jax.bench.pytorch.packing import Batch, Packed, Rows, Targets, deal
from pin_jax.bench.work import DECODED_STEPS
from pin_jax.models.pin.vocabulary import EOS

_ALPHA, _BETA, _TERMS = 3, 4, 5
"""An attention context is used only for five numbers: the gate's three logits, and terms of these two."""


class Carry(NamedTuple):
    """What a conversation keeps between turns, for the system and for the user."""

    states: list[Tensor]
    vectors: list[Tensor]


class _Memory(NamedTuple):
    """One speaker's words in one group."""

    vectors: Tensor
    terms: Tensor
    slot_scores: Tensor


def _argmax(scores: Tensor) -> Tensor:
    """On a CPU, NumPy's is five times as fast as PyTorch's."""
    return torch.from_numpy(scores.numpy().argmax(-1)) if scores.is_cpu else scores.argmax(-1)


def _joined(parts: list[Tensor], places: Tensor) -> Tensor:
    """Rows from the groups' tables."""
    return torch.cat([part.flatten(0, 1) for part in parts]).index_select(0, places)


class Tuned:
    """A network's weights, made ready for one update or for any number of predictions."""

    def __init__(self, network: Network, dtype: torch.dtype, library_gru: bool) -> None:
        self._network, self._dtype, decoder = network, dtype, network.decoder
        gru: type[LibraryGru | LoopGru] = LibraryGru if library_gru else LoopGru
        self._lower = [gru(layer.gru, dtype) for layer in (network.sys_encoder, network.user_encoder)]
        self._upper = [gru(layer.gru, dtype) for layer in (network.Irnn_user, network.Irnn_sys)]
        self._generator = gru(decoder.gru, dtype)
        self._hidden = hidden = decoder.gru.hidden_size
        self._alpha, beta = decoder.W_ratio.weight.view(4, hidden), decoder.W_copy.weight.view(3, hidden)[1]
        gate, slots = decoder.W_gate.weight.view(3, 2, hidden), list(map(decoder.slot_att.get, network.slots))
        self._queries = [
            torch.cat([gate[:, speaker], self._alpha[None, 1 + speaker], sign * beta[None], *slots]).to(dtype)
            for speaker, sign in enumerate((1, -1))
        ]
        self._table = network.table.weight[: network.recipe.generated_words]
        if not torch.is_grad_enabled():
            self._logits = Linear(self._table, None, dtype)

    def _embed(self, speaker: int, words: Tensor) -> list[Tensor]:
        network, gru = self._network, self._lower[speaker]
        table = (network.sys_encoder, network.user_encoder)[speaker].embedding
        words = network.as_read(words)
        if network.training and network.recipe.model["dropout_per_occurrence"]:
            return gru.project(network.dropout(table(words)))
        distinct, lookup = words.unique(return_inverse=True)
        return [embedding(lookup, rows) for rows in gru.project(network.dropout(table(distinct)))]

    def encode(self, batch: Batch, carry: Carry | None = None) -> Carry:
        by_turn = []
        for index, speaker in enumerate(batch.speakers):
            counts = [sum(turn.sizes) for turn in speaker.turns]
            parts = (rows.split(counts) for rows in self._embed(index, speaker.words))
            by_turn.append(zip(speaker.turns, zip(*parts, strict=True), strict=True))

        def run(
            gru: LibraryGru | LoopGru, layout: Packed, inputs: list[Tensor], state: Tensor
        ) -> list[Tensor]:
            outputs, state = gru(inputs, layout.sizes, state.index_select(1, layout.order))
            return [outputs, state.index_select(1, layout.inverse)]

        zeros = self._table.new_zeros(2, batch.speakers[0].turns[0].sizes[0], self._hidden)
        states = carry.states if carry else [zeros, zeros]
        vectors = [[kept] for kept in carry.vectors] if carry else [[], []]
        for turn in zip(*by_turn, strict=True):
            lower = [run(self._lower[own], turn[own][0], turn[own][1], states[1 - own]) for own in range(2)]
            states = []
            for own, gru in enumerate(self._upper):
                outputs, state = run(gru, turn[own][0], gru.project(lower[own][0]), lower[1 - own][1])
                vectors[own].append(outputs.to(self._dtype))
                states.append(state)
        return Carry(states, list(map(torch.cat, vectors)))

    def _memories(self, batch: Batch, vectors: list[Tensor]) -> list[tuple[_Memory, ...]]:
        """For each group, both speakers'."""
        memories = []
        for own, speaker in enumerate(batch.speakers):
            shapes = [group.words[own].shape for group in batch.groups]
            padded, sizes = vectors[own].index_select(0, speaker.places), [shape.numel() for shape in shapes]
            scores = (padded @ self._queries[own].T).split([_TERMS, len(self._network.slots)], 1)
            groups = zip(shapes, *(x.split(sizes) for x in (padded, *scores)), strict=True)
            memories.append([_Memory(*(x.unflatten(0, shape) for x in arrays)) for shape, *arrays in groups])
        return list(zip(*memories, strict=True))

    def _slot_contexts(self, batch: Batch, memories: list[tuple[_Memory, ...]], cells: Tensor) -> Tensor:
        def context(memory: _Memory, hidden: Tensor) -> Tensor:
            scores = memory.slot_scores.mT.contiguous()[:, None] + hidden[:, :, None]
            return scores.softmax(-1).flatten(1, 2).bmm(memory.vectors)

        pairs = (map(context, pair, group.hidden) for pair, group in zip(memories, batch.groups, strict=True))
        return _joined([system + user for system, user in pairs], cells).float()

    def _read(
        self, batch: Batch, memories: list[tuple[_Memory, ...]], outputs: Tensor, rows: Rows
    ) -> tuple[list[list[Tensor]], list[Tensor]]:
        """For each group, the outputs' attention on each speaker, and the terms of their contexts."""
        places = torch.cat([table.flatten() for table in rows.tables])
        queries = outputs.index_select(0, places).split([table.numel() for table in rows.tables])
        attention, terms = [], []
        for group, pair, query, table, turns in zip(batch.groups, memories, queries, *rows[:2], strict=True):
            query = query.view(*table.shape, self._hidden)
            masks = (
                hidden.flatten(0, 1).index_select(0, turns).unflatten(0, table.shape)
                for hidden in group.hidden
            )
            weights = [
                mask.baddbmm_(query, memory.vectors.mT).softmax(-1)
                for mask, memory in zip(masks, pair, strict=True)
            ]
            attention.append(weights)
            terms.append(weights[0].bmm(pair[0].terms).float() + weights[1].bmm(pair[1].terms))
        return attention, terms

    def _inputs(self, words: Tensor, slots: Tensor | None = None) -> tuple[list[Tensor], Tensor]:
        """The generator's projected inputs and their terms in alpha: for `slots`, then for `words`."""
        distinct, lookup = self._network.as_fed(words).unique(return_inverse=True)
        inputs = self._network.table(distinct)
        if slots is not None:
            first = self._network.slot_inputs()
            inputs, lookup = torch.cat([first, inputs]), torch.cat([slots, lookup + len(first)])
        terms = inputs @ self._alpha[3] + self._network.decoder.W_ratio.bias
        return [embedding(lookup, rows) for rows in self._generator.project(inputs)], terms[lookup]

    def losses(self, batch: Batch, targets: Targets) -> tuple[Tensor, Tensor]:
        """The means over the target words and over the gates, teacher-forced."""
        memories, rows = self._memories(batch, self.encode(batch).vectors), targets.rows
        contexts = self._slot_contexts(batch, memories, batch.cells[targets.layout.order])
        projected, input_terms = self._inputs(targets.fed, targets.slots)
        outputs, _ = self._generator(projected, targets.layout.sizes, contexts[None])
        output_terms, outputs = outputs @ self._alpha[0], outputs.to(self._dtype)
        attention, terms = self._read(batch, memories, outputs, rows)
        readings = []
        for group, weights, its_terms, table in zip(batch.groups, attention, terms, rows.tables, strict=True):
            wanted = targets.words[table].int()[..., None]
            copied = (
                (each * (words[:, None] == wanted).to(each.dtype)).sum(-1, keepdim=True)
                for each, words in zip(weights, group.words, strict=True)
            )
            readings.append(torch.cat([its_terms, *copied], -1))
        reading, trained = _joined(readings, rows.back), targets.trained
        gate_logits = reading[: len(targets.gates), :_ALPHA] + self._network.decoder.W_gate.bias
        alpha, beta, system, user = reading[trained, _ALPHA:].unbind(1)
        alpha = alpha + (output_terms + input_terms)[trained]
        copied_share = (-alpha).sigmoid() * (beta.sigmoid() * system + (-beta).sigmoid() * user)
        values = NegativeLogLikelihood.apply(
            self._table,
            outputs.index_select(0, trained),
            alpha.sigmoid(),
            copied_share,
            targets.words[trained],
        )
        return values / max(len(trained), 1), cross_entropy(gate_logits, targets.gates)

    def _likeliest(
        self,
        batch: Batch,
        memories: list[tuple[_Memory, ...]],
        outputs: Tensor,
        input_terms: Tensor,
        rows: Rows,
    ) -> Tensor:
        """The argmax of the mixture, which is the vocabulary's own best word or a word of the memory."""
        softmax = self._logits(outputs).softmax(1)
        best, own_terms = _argmax(softmax), outputs @ self._alpha[0] + input_terms
        top, choices = softmax.gather(1, best[:, None]), []
        for group, table, weights, terms in zip(
            batch.groups, rows.tables, *self._read(batch, memories, outputs, rows), strict=True
        ):
            alpha = (terms[..., _ALPHA] + own_terms[table])[..., None].sigmoid()
            beta, words = terms[..., _BETA:].sigmoid(), torch.cat(group.words, 1).long()[:, None]
            copy = torch.cat([weights[0] * ((1 - alpha) * beta), weights[1] * ((1 - alpha) * (1 - beta))], -1)
            known = words < softmax.shape[1]
            mixture = softmax.take(table[..., None] * softmax.shape[1] + words * known) * known * alpha
            mixture.scatter_add_(2, group.first_mentions[:, None].expand_as(copy), copy)
            place = _argmax(mixture)[..., None]
            is_said = mixture.gather(2, place) >= alpha * top[table]
            choices.append(torch.where(is_said[..., 0], words[:, 0].gather(1, place[..., 0]), best[table]))
        return _joined(choices, rows.back)

    def decode(
        self, batch: Batch, vectors: list[Tensor], lengths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's gate and greedy words. `lengths` stand in for a trained model's gates and ends."""
        memories, cells = self._memories(batch, vectors), np.arange(len(lengths))
        slots = torch.as_tensor(cells % len(self._network.slots), device=batch.cells.device)
        projected, input_terms = self._inputs(slots[:0], slots)
        outputs, _ = self._generator(
            projected, [len(cells)], self._slot_contexts(batch, memories, batch.cells)[None]
        )
        rows = deal(batch, cells)
        terms = _joined(self._read(batch, memories, outputs, rows)[1], rows.back)
        gates = _argmax(terms[:, :_ALPHA] + self._network.decoder.W_gate.bias)
        values, words = np.full((len(cells), DECODED_STEPS), EOS), None
        for step in range(lengths.max()):
            (live,) = np.nonzero(lengths[cells] > step)
            cells, outputs = cells[live], outputs[live]
            if words is None:
                input_terms = input_terms[live]
            else:
                projected, input_terms = self._inputs(words[live])
                outputs, _ = self._generator(projected, [len(cells)], outputs[None])
            words = self._likeliest(batch, memories, outputs, input_terms, deal(batch, cells))
            values[cells, step] = words.cpu().numpy()
        return gates.cpu().numpy(), values
