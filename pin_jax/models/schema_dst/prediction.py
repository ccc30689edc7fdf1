"""The host's side of batch prediction: dialogues to rows, and outputs to states."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from pin_jax.data.batching.plan import Capacity
from pin_jax.data.dialogue import State
from pin_jax.models.interface import Block
from pin_jax.models.schema_dst.decoding import Belief, Decoder
from pin_jax.models.schema_dst.passages import Passage
from pin_jax.models.schema_dst.rows import (
    USUAL_ROOM,
    WIDEST_ROOM,
    Room,
    Stretch,
    fill_rows,
    pack,
    places_in,
    widest_view,
)
from pin_jax.models.schema_dst.tables import Table, TextVectors


class Prediction:
    """`PredictionBlocks` for the schema-guided tracker. Its members are rows."""

    def __init__(
        self,
        dialogues: Sequence[tuple[list[Passage], Table]],
        vectors: TextVectors,
        decoder: Callable[[Table], Decoder],
        shards: int,
        block_tokens: int,
    ) -> None:
        self._dialogues, self._vectors, self._decoder = dialogues, vectors, decoder
        self._parts = [
            (number, *bounds)
            for number, (passages, table) in enumerate(dialogues)
            for bounds in widest_view(table).stretches(list(map(len, passages)))
        ]
        self._stretches = [
            Stretch.of(dialogues[number][0][start:end], dialogues[number][1])
            for number, start, _, end in self._parts
        ]
        self._beliefs = [[Belief({}, {})] for _ in dialogues]
        self._early: dict[int, Block] = {}
        self._rows: list[list[int]] = []
        self.rounds: list[tuple[Capacity, list[np.ndarray]]] = []
        waiting = list(range(len(self._parts)))
        tables = list({id(table): table for _, table in dialogues}.values())
        for least in (USUAL_ROOM, WIDEST_ROOM) if waiting else ():
            room = least.for_tables(tables)
            fits = {part for part in waiting if all(np.less_equal(self._stretches[part].size, room))}
            self._plan(sorted(fits), room, shards, max(1, block_tokens // room.tokens))
            waiting = [part for part in waiting if part not in fits]

    def _plan(self, parts: list[int], room: Room, shards: int, rows: int) -> None:
        first = len(self._rows)
        self._rows += [
            [parts[i] for i in row] for row in fill_rows([self._stretches[p] for p in parts], room)
        ]
        members = np.arange(first, len(self._rows))
        for start in range(0, len(members), rows * shards):
            blocks = [members[start + shard * rows :][:rows] for shard in range(shards)]
            self.rounds.append((Capacity(rows, room, ()), blocks))

    def pack(self, members: np.ndarray, capacity: Capacity) -> Block:
        rows = [[self._stretches[part] for part in self._rows[member]] for member in members]
        return pack(rows + [[]] * (capacity.examples - len(rows)), Room(*capacity.longest), self._vectors)

    def decode(self, members: np.ndarray, outputs: Block) -> None:
        for index, member in enumerate(members):
            stretches = [self._stretches[part] for part in self._rows[member]]
            for part, stretch, start in zip(self._rows[member], stretches, places_in(stretches), strict=True):
                tokens, _, cells, _, values = (
                    slice(a, a + n) for a, n in zip(start, stretch.size, strict=True)
                )
                columns = {"starts": tokens, "ends": tokens, "listed": values, "copied": cells}
                own = {name: array[index, cells] for name, array in outputs.items()}
                self._early[part] = own | {name: own[name][:, its] for name, its in columns.items()}
                self._decode_in_order(part)

    def _decode_in_order(self, first: int) -> None:
        """A stretch starts from the state that the one before it leaves, so it may have to wait."""
        for part in itertools.takewhile(self._early.__contains__, itertools.count(first)):
            number, start, new, end = self._parts[part]
            (passages, table), beliefs = self._dialogues[number], self._beliefs[number]
            if len(beliefs) != new + 1:
                return
            outputs, decoder, slots = self._early.pop(part), self._decoder(table), len(table.schema)
            for turn in range(new, end):
                cells = slice((turn - start) * slots, (turn - start + 1) * slots)
                own = {name: array[cells] for name, array in outputs.items()}
                own["copied"] = own["copied"][:, cells]
                beliefs.append(decoder(beliefs[-1], own, passages[start : turn + 1]))

    def states(self) -> list[list[State]]:
        return [
            [belief.state for passage, belief in zip(passages, beliefs[1:], strict=True) if passage.ends_turn]
            for (passages, _), beliefs in zip(self._dialogues, self._beliefs, strict=True)
        ]
