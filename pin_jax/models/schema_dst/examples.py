"""An epoch's dialogues, real and made up, as the rows that are trained on."""

import functools
import itertools
import math
import random
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from ml_collections import FrozenConfigDict

from pin_jax.data.augmentation.edits import edited, swapped, without_leading_zeros
from pin_jax.data.augmentation.simulation import simulated, simulated_over
from pin_jax.data.augmentation.sketching import sketched, sketches_for
from pin_jax.data.batching.plan import Bucket, Capacity, Examples, Plan
from pin_jax.data.dialogue import DONTCARE, Dialogue, filled
from pin_jax.data.schema import Schema
from pin_jax.models.interface import Block
from pin_jax.models.schema_dst.labels import labels_of
from pin_jax.models.schema_dst.passages import Passage
from pin_jax.models.schema_dst.rows import USUAL_ROOM, Room, Stretch, fill_rows, pack
from pin_jax.models.schema_dst.tables import TextVectors, table_of

_LEAST_DIALOGUES = 120
"""A smaller corpus is repeated within an epoch, with other swaps, since each epoch ends with a checkpoint."""


class Mixture:
    """Draws the dialogues of an epoch, each with its schema."""

    def __init__(self, dialogues: Sequence[Dialogue], schema: Schema, config: FrozenConfigDict) -> None:
        self._schema, self._config = schema, config
        labelled = [
            replace(dialogue, schema=dialogue.schema or schema)
            for dialogue in dialogues
            if any(turn.state is not None for turn in dialogue.turns)
        ]
        self._own = [dialogue for dialogue in labelled if dialogue.schema == schema]
        self._others = [dialogue for dialogue in labelled if dialogue.schema != schema]
        self._withheld = frozenset().union(*(dialogue.unlabelled_slots for dialogue in labelled))
        seen = defaultdict(set)
        for turn in (turn for dialogue in labelled for turn in dialogue.turns):
            for slot, value in filled(turn.state or {}).items():
                seen[slot].add(value)
        self._values = {slot: sorted(values - {DONTCARE}) for slot, values in seen.items()}

    def __call__(self, rng: random.Random) -> tuple[list[Dialogue], list[Dialogue]]:
        """The real dialogues, and those that are made up."""
        config, values = self._config, self._values
        count = min(config.other_dialogues or len(self._others), len(self._others))
        real = self._own + rng.sample(self._others, count)
        real *= max(1, _LEAST_DIALOGUES // len(real))
        if config.value_swap:
            real = [swapped(d, d.schema or (), values, rng, config.value_swap) for d in real]
            real = [without_leading_zeros(d) if d.multiwoz and rng.random() < 0.5 else d for d in real]

        def some(share: float) -> range:
            return range(round(share * len(real)))

        made = [edited(d, d.schema or (), values, rng) for d in rng.choices(real, k=len(some(config.edited)))]
        made += (
            replace(simulated_over(self._schema, values, rng), schema=self._schema)
            for _ in some(config.simulated)
        )
        made += (simulated(rng) for _ in some(config.invented))
        if sketches := sketches_for(self._schema) if config.sketched else ():
            # Each is used as often as any other.
            drawn = itertools.cycle(rng.sample(sketches, len(sketches)))
            made += (sketched(next(drawn), self._schema, values, rng) for _ in some(config.sketched))
        # Made-up dialogues range over the whole schema, and would teach a domain that is withheld.
        return real, [replace(dialogue, unlabelled_slots=self._withheld) for dialogue in made]


def _stretches(dialogue: Dialogue, passages: list[Passage], room: Room) -> Iterator[Stretch]:
    table = table_of(dialogue.schema or ())
    labels, lengths = labels_of(passages, table), list(map(len, passages))
    labels[:, [slot.name in dialogue.unlabelled_slots for slot in table.schema], 1:] = -1
    for start, new, end in room.view(table).stretches(lengths):
        own = labels[start:end].copy()
        own[: new - start, :, 1:] = -1
        spans = own[..., 4:].reshape(*own.shape[:2], 2, -1) - sum(lengths[:start])
        own[..., 4:] = np.where(spans[:, :, :1] < 0, -1, spans).reshape(*own.shape[:2], -1)
        yield Stretch.of(passages[start:end], table, own)


def _balanced(dialogues: Iterable[tuple[Dialogue, list[Passage]]]) -> Room:
    """A row whose tokens and cells fill up at about the same time."""
    tokens, cells = np.sum(
        [(len(each), len(d.schema or ())) for d, passages in dialogues for each in passages], 0
    )
    return USUAL_ROOM._replace(
        cells=min(64 * math.ceil(USUAL_ROOM.tokens * cells / tokens / 64), 2 * USUAL_ROOM.cells)
    )


class Rows:
    """`Examples` for the schema-guided tracker. Every epoch has as many rows as the first."""

    def __init__(
        self, rows: list[list[Stretch]], room: Room, vectors: TextVectors, redraw: Callable[[int], "Rows"]
    ) -> None:
        self.rows, self.room, self._vectors, self._redraw = rows, room, vectors, redraw
        self.longest, self.summed = np.tile(room, (len(rows), 1)), np.zeros((len(rows), 0), int)
        self.counts = np.array([[sum(stretch.labelled_turns for stretch in row)] for row in rows])

    def augmented(self, rng: np.random.Generator) -> "Rows":
        # A plan seeds its generator with the run's seed and the epoch's number.
        return self._redraw(int(rng.integers(2**62)))

    def pack(self, members: np.ndarray, capacity: Capacity) -> Block:
        rows = [self.rows[member] for member in members] + [[]] * (capacity.examples - len(members))
        return pack(rows, Room(*capacity.longest), self._vectors, labelled=True)


def training_rows(mixture: Mixture, split: Callable[[Dialogue], list[Passage]], vectors: TextVectors) -> Rows:
    lock, first = threading.Lock(), None

    @functools.lru_cache(maxsize=2)
    def draw(seed: int) -> Rows:
        rng = random.Random(seed)
        groups = mixture(rng)
        tables = list(map(table_of, {dialogue.schema for group in groups for dialogue in group}))
        split_groups = [[(dialogue, split(dialogue)) for dialogue in group] for group in groups]
        room = first.room if first else _balanced(itertools.chain(*split_groups))
        room = room.for_tables(tables)
        vectors.add(tables)
        real, made = ([s for each in group for s in _stretches(*each, room)] for group in split_groups)
        rng.shuffle(made)
        while True:
            stretches = rng.sample(real + made, len(real) + len(made))
            rows = [[stretches[index] for index in row] for row in fill_rows(stretches, room)]
            excess = len(rows) - len(first.rows) if first else 0
            if first and ((excess > 0 and not made) or room != first.room):
                return first
            if excess <= 0:
                return Rows(rows + [[]] * -excess, room, vectors, redraw)
            del made[-(4 * excess + len(made) // 200) :]

    def redraw(seed: int) -> Rows:
        with lock:
            # A plan first asks for the draw that it fits its bucket to, and that has been made already.
            seeds[:] = seeds or [seed]
            return first if first and seed == seeds[0] else draw(seed)

    seeds: list[int] = []
    first = draw(0)
    return first


class RowsPlan(Plan):
    """All rows have one shape, so a batch is any `batch_size` of them."""

    def _batches(self, examples: Examples, rng: np.random.Generator) -> list[np.ndarray]:
        order = rng.permutation(len(examples.longest))
        return np.split(order, range(self._batch_size, len(order), self._batch_size))

    def _fit_buckets(self, examples: Examples, batches: list[np.ndarray], shapes: int) -> list[Bucket]:
        room, per_shard = Room(*examples.longest[0].tolist()), -(-self._batch_size // self._shards)
        microbatches = max(self._microbatches, -(-per_shard // max(1, self._block_words // room.tokens)))
        return [Bucket(microbatches, Capacity(-(-per_shard // microbatches), room, ()))]

    def bucket_for(self, examples: Examples, batch: np.ndarray) -> Bucket:
        return self.buckets[0]
