"""Batches of whole dialogues for `tuned`. Only attention is padded, within small groups of dialogues."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pin_jax.bench.work import Example
from pin_jax.models.pin.vocabulary import PAD

_GROUP = 8
"""Dialogues that share a batched matmul on a CPU. A GPU takes them all at once, to launch fewer kernels."""


class Packed(NamedTuple):
    """Sequences laid out step by step, longest first, as in `PackedSequence`."""

    order: Tensor
    inverse: Tensor
    sizes: list[int]


class Speaker(NamedTuple):
    words: Tensor
    """Each turn's packed utterances, end to end."""
    turns: list[Packed]
    places: Tensor
    """For each word of each group's padded memory, its place among all that the speaker has said."""


class Group(NamedTuple):
    """Dialogues of about one length. Each pair is the system's and the user's."""

    words: tuple[Tensor, ...]
    """[dialogue, word]"""
    hidden: tuple[Tensor, ...]
    """[dialogue, turn, word]: minus infinity for the words that a turn must not see."""
    first_mentions: Tensor
    """[dialogue, word], over the system's words and then the user's."""


class Rows(NamedTuple):
    """Outputs of the generator, dealt to the groups' tables of [dialogue, row]."""

    tables: list[Tensor]
    turns: list[Tensor]
    """The place of each row's turn in its group's [dialogue x turn]."""
    back: Tensor
    """The place of each output in the tables, laid end to end."""


class Batch(NamedTuple):
    """A cell is one slot in one turn. The cells are in the order of `examples`."""

    examples: np.ndarray
    """[example, dialogue or turn]"""
    speakers: tuple[Speaker, ...]
    groups: list[Group]
    cells: Tensor
    """The place of each cell in the groups' [dialogue, turn, slot], laid end to end."""
    gates: np.ndarray
    targets: list[list[int]]


def _packed(lengths: np.ndarray, device: str) -> tuple[Packed, np.ndarray, np.ndarray]:
    """The layout, and the sequence and the step of each of its places."""
    order = np.argsort(-lengths, kind="stable")
    step, rank = np.nonzero(np.arange(lengths.max())[:, None] < lengths[order])
    forward, inverse = (torch.as_tensor(each, device=device) for each in (order, np.argsort(order)))
    return Packed(forward, inverse, np.bincount(step).tolist()), order[rank], step


def _speaker(
    said: list[list[list[int]]], groups: list[range], since: int, dtype: torch.dtype, device: str
) -> tuple[Speaker, list[np.ndarray], list[Tensor]]:
    """One speaker's utterances by dialogue and turn, with each group's words and mask."""
    turns, tokens = [], []
    for turn in range(len(said[0])):
        utterances = [each[turn] for each in said if len(each) > turn]
        layout, dialogues, steps = _packed(np.array(list(map(len, utterances))), device)
        turns.append(layout)
        tokens += [(d, turn, step, utterances[d][step]) for d, step in zip(dialogues, steps, strict=True)]
    dialogue, turn_of, _, words = np.array(tokens).T
    places, memories, masks = [], [], []
    for group in groups:
        own = [np.flatnonzero(dialogue == member) for member in group]
        table = np.array(
            [np.pad(each, (0, max(map(len, own)) - len(each)), constant_values=-1) for each in own]
        )
        later = turn_of[table][:, None] > np.arange(since, len(said[group[0]]))[:, None]
        masks.append(
            torch.tensor(np.where(later | (table < 0)[:, None], -np.inf, 0), dtype=dtype, device=device)
        )
        memories.append(np.where(table < 0, PAD, words[table]))
        places.append(table.clip(0).ravel())
    new, everywhere = (
        torch.tensor(x, device=device) for x in (words[turn_of >= since], np.concatenate(places))
    )
    return Speaker(new, turns[since:], everywhere), memories, masks


def _first_mentions(words: np.ndarray) -> np.ndarray:
    _, first, which = np.unique(words, return_index=True, return_inverse=True)
    return first[which]


def pack(dialogues: Sequence[Sequence[Example]], dtype: torch.dtype, device: str, since: int = 0) -> Batch:
    """The dialogues come with the most turns first. The turns before `since` have been encoded already."""
    size = _GROUP if device == "cpu" else len(dialogues)
    members = [range(len(dialogues))[start : start + size] for start in range(0, len(dialogues), size)]
    sides = (
        [[t.system for t in turns] for turns in dialogues],
        [[t.user for t in turns] for turns in dialogues],
    )
    speakers, words, masks = zip(
        *(_speaker(said, members, since, dtype, device) for said in sides), strict=True
    )
    groups = [
        Group(
            tuple(torch.tensor(each, dtype=torch.int32, device=device) for each in its_words),
            its_masks,
            torch.tensor(np.array(list(map(_first_mentions, np.hstack(its_words)))), device=device),
        )
        for its_words, its_masks in zip(zip(*words, strict=True), zip(*masks, strict=True), strict=True)
    ]
    examples = [(d, turn) for d, turns in enumerate(dialogues) for turn in range(len(turns) - since)]
    real = [
        turn < len(dialogues[d])
        for group in members
        for d in group
        for turn in range(since, len(dialogues[group[0]]))
    ]
    labelled = [turn for turns in dialogues for turn in turns[since:]]
    return Batch(
        np.array(examples),
        speakers,
        groups,
        torch.tensor(np.flatnonzero(np.repeat(real, len(labelled[0].gates))), device=device),
        np.array([turn.gates for turn in labelled]).ravel(),
        [target for turn in labelled for target in turn.targets],
    )


def deal(batch: Batch, cells: np.ndarray) -> Rows:
    """The rows for some outputs of the generator, given the cell of each."""
    dialogue, turn = batch.examples[cells // (len(batch.gates) // len(batch.examples))].T
    order, counts = (
        np.argsort(dialogue, kind="stable"),
        np.bincount(dialogue, minlength=batch.examples[-1, 0] + 1),
    )
    starts, first = np.cumsum(counts) - counts, 0
    tables, turns, real = [], [], []
    for group in batch.groups:
        size, its_turns, _ = group.hidden[0].shape
        own, first = slice(first, first + size), first + size
        row = np.arange(counts[own].max())
        is_real = row < counts[own, None]
        table = order[(starts[own, None] + row) * is_real]
        tables.append(table)
        turns.append((np.arange(size)[:, None] * its_turns + turn[table] * is_real).ravel())
        real.append(is_real.ravel())
    back = np.empty_like(order)
    back[order] = np.flatnonzero(np.concatenate(real))

    def tensors(arrays: list[np.ndarray]) -> list[Tensor]:
        return [torch.as_tensor(array, device=batch.cells.device) for array in arrays]

    return Rows(tensors(tables), tensors(turns), *tensors([back]))


class Targets(NamedTuple):
    """The generator's steps under teacher forcing. Every cell takes one, for its gate."""

    layout: Packed
    rows: Rows
    slots: Tensor
    """That of each first step."""
    fed: Tensor
    """The word before each later step."""
    words: Tensor
    """Each step's target, or -1."""
    trained: Tensor
    """The steps that have one."""
    gates: Tensor
    """Each first step's label."""


def targets_of(batch: Batch) -> Targets:
    device, first = str(batch.cells.device), len(batch.gates)
    layout, cells, steps = _packed(np.array([len(target) or 1 for target in batch.targets]), device)
    words = np.array([(batch.targets[cell] or [-1])[step] for cell, step in zip(cells, steps, strict=True)])
    fed = [batch.targets[cell][step - 1] for cell, step in zip(cells[first:], steps[first:], strict=True)]
    slots = cells[:first] % (first // len(batch.examples))
    arrays = slots, fed, words, np.flatnonzero(words >= 0), batch.gates[cells[:first]]
    return Targets(
        layout, deal(batch, cells), *(torch.tensor(x, dtype=torch.long, device=device) for x in arrays)
    )
