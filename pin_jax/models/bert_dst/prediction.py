"""The host's side of prediction: dialogues to blocks of windows, and outputs to states."""

import bisect
from collections.abc import Sequence

import numpy as np

from pin_jax.data.batching.plan import Capacity
from pin_jax.data.dialogue import Dialogue, State, Turn
from pin_jax.models.bert_dst.decoding import Decoder, SlotUpdate, outputs_of, updated
from pin_jax.models.bert_dst.features import pack
from pin_jax.models.bert_dst.pieces import Earlier, Splitter
from pin_jax.models.interface import Block
from pin_jax.models.transformer.tokenizer import Window, tokens_of

_WIDTH = 128
_SHORTEST = 8
"""A row has places for windows of this length; shorter ones leave it partly empty."""
_FEW_ROWS = 2


def fill_rows(lengths: np.ndarray, members: np.ndarray, width: int) -> list[list[int]]:
    """Fills one row after another, each time with the longest member that fits."""
    waiting: dict[int, list[int]] = {}
    for member, length in zip(members.tolist(), lengths[members].tolist(), strict=True):
        waiting.setdefault(length, []).append(member)
    sizes, rows = sorted(waiting), []
    while sizes:
        row: list[int] = []
        room = width
        while len(row) < width // _SHORTEST and (fitting := bisect.bisect(sizes, room)):
            size = sizes[fitting - 1]
            row.append(waiting[size].pop())
            room -= size
            if not waiting[size]:
                del sizes[fitting - 1]
        rows.append(row)
    return rows


class Prediction:
    """`PredictionBlocks` for BERT-DST. Its members are windows, and a turn that recurs is read once."""

    def __init__(
        self,
        dialogues: Sequence[Dialogue],
        splitter: Splitter,
        decoder: Decoder,
        shards: int,
        block_tokens: int,
    ) -> None:
        self._decoder = decoder
        self._windows: list[Window] = []
        self._turns: list[tuple[Turn, bool]] = []
        members: dict[tuple[Earlier, str, str, bool], range] = {}
        self._members: list[list[range]] = [[] for _ in dialogues]
        for dialogue, its_members in zip(dialogues, self._members, strict=True):
            earlier: Earlier = ()
            for turn in dialogue.turns:
                if (text := (earlier, turn.system, turn.user, dialogue.normalised)) not in members:
                    start = len(self._windows)
                    self._windows += splitter.windows(turn, dialogue.normalised, earlier)
                    members[text] = range(start, len(self._windows))
                    self._turns += [(turn, dialogue.normalised)] * len(members[text])
                its_members.append(members[text])
                earlier = splitter.after(earlier, turn)
        self._updates: dict[int, list[SlotUpdate]] = {}
        self._firsts = np.zeros(len(self._windows), int)
        self.rounds: list[tuple[Capacity, list[np.ndarray]]] = []
        if self._windows:
            self._tokens = tokens_of(self._windows)
            long = self._tokens.lengths > _WIDTH
            for width, chosen in ((_WIDTH, ~long), (splitter.longest, long)):
                self._plan(np.flatnonzero(chosen), width, shards, max(1, block_tokens // width))

    def _plan(self, members: np.ndarray, width: int, shards: int, most_rows: int) -> None:
        lengths = self._tokens.lengths
        rows = fill_rows(lengths, members, width)
        # One shape serves all rounds; a smaller one would take longer to compile than it saves.
        count = most_rows if len(rows) > _FEW_ROWS * shards else -(-len(rows) // shards) or 1
        for index, row in enumerate(rows):
            self._firsts[row] = index % count * width + np.cumsum(lengths[row]) - lengths[row]
        blocks = [
            np.array([member for row in rows[start : start + count] for member in row], int)
            for start in range(0, -(-len(rows) // (count * shards)) * count * shards, count)
        ]
        capacity = Capacity(count * (width // _SHORTEST), (count, width), ())
        self.rounds += [(capacity, blocks[start : start + shards]) for start in range(0, len(blocks), shards)]

    def pack(self, members: np.ndarray, capacity: Capacity) -> Block:
        return pack(self._tokens[members], self._firsts[members], capacity)

    def decode(self, members: np.ndarray, outputs: Block) -> None:
        for place, member in enumerate(members.tolist()):
            (turn, normalised), window = self._turns[member], self._windows[member]
            its = outputs_of(window, outputs, place, self._firsts[member])
            self._updates[member] = list(self._decoder(turn, normalised, window, its))

    def states(self) -> list[list[State]]:
        every = []
        for turns in self._members:
            states: list[State] = [{}]
            for members in turns:
                found = (update for member in members for update in self._updates[member])
                states.append(updated(states[-1], found)[0])
            every.append(states[1:])
        return every
