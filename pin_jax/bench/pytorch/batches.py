"""`released`'s batches, in which each turn is an example, with its whole history."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from pin_jax.bench.work import Example
from pin_jax.models.pin.vocabulary import EOS, PAD


class History(NamedTuple):
    """One speaker's utterances."""

    turns: list[Tensor]
    """For each turn, its words as [example, word]."""
    lengths: list[Tensor]
    """Of the examples that have the turn. They are on the host, where packing needs them."""
    places: Tensor
    """Where each real word lies among the padded turns, laid end to end."""
    words: Tensor
    padding: Tensor


class Batch(NamedTuple):
    examples: list[tuple[int, int]]
    """The dialogue and turn of each."""
    system: History
    user: History
    gates: Tensor
    """[example, slot]"""
    targets: Tensor
    """[example, slot, step]"""
    target_lengths: Tensor


def _history(dialogues: Sequence[Sequence[list[int]]], device: str) -> History:
    by_turn = [
        [torch.tensor(words, dtype=torch.long) for words in utterances]
        for utterances in itertools.zip_longest(*dialogues, fillvalue=[])
    ]
    turns = [pad_sequence(utterances, True, PAD) for utterances in by_turn]
    lengths = [torch.tensor(list(map(len, utterances))) for utterances in by_turn]
    real = torch.cat(
        [torch.arange(turn.shape[1]) < length[:, None] for turn, length in zip(turns, lengths, strict=True)],
        1,
    )
    lengths = [length[length > 0] for length in lengths]
    places = pad_sequence([row.nonzero()[:, 0] for row in real], True, -1)
    padding, places = places < 0, places.clamp(min=0)
    words = torch.cat(turns, 1).gather(1, places)
    return History(
        [turn.to(device) for turn in turns], lengths, *(x.to(device) for x in (places, words, padding))
    )


def make_batch(dialogues: Sequence[Sequence[Example]], members: Sequence[int], device: str) -> Batch:
    """Every turn of some dialogues, with the longest history first."""
    examples = [(member, turn) for member in members for turn in range(len(dialogues[member]))]
    examples.sort(key=lambda example: -example[1])
    histories = [dialogues[member][: turn + 1] for member, turn in examples]
    last = [history[-1] for history in histories]
    targets = pad_sequence([torch.tensor(words) for turn in last for words in turn.targets], True, EOS)
    return Batch(
        examples,
        _history([[turn.system for turn in history] for history in histories], device),
        _history([[turn.user for turn in history] for history in histories], device),
        torch.tensor([turn.gates for turn in last], device=device),
        targets.view(len(examples), -1, targets.shape[1]).to(device),
        torch.tensor([list(map(len, turn.targets)) for turn in last], device=device),
    )
