"""Which examples make each update, and the few shapes that hold them."""

import functools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from pin_jax.data.batching.ragged import pad_rows


class Capacity(NamedTuple):
    """The shape of a block."""

    examples: int
    longest: tuple[int, ...]
    """Room for each example, by the columns of `Examples.longest`."""
    summed: tuple[int, ...]
    """Room for all of them together, by the columns of `Examples.summed`."""


class Examples(Protocol):
    """A model's training examples. Each array has a row for each example."""

    @property
    def longest(self) -> np.ndarray:
        """Sizes to which every example of a block is padded: its steps, its words, then any others."""

    @property
    def summed(self) -> np.ndarray:
        """Sizes of what a block packs end to end."""

    @property
    def counts(self) -> np.ndarray:
        """Labelled turns, then any other denominators of the loss."""

    def augmented(self, rng: np.random.Generator) -> "Examples":
        """The examples of one epoch, in the same order."""

    def pack(self, members: np.ndarray, capacity: Capacity) -> dict[str, Any]:
        """One block: a tree of arrays, whose shapes and structure depend on the capacity alone."""


class Bucket(NamedTuple):
    """One compiled shape."""

    microbatches: int
    capacity: Capacity


@dataclass(frozen=True)
class Epoch:
    """The examples of an epoch, and for each step its members and their bucket."""

    examples: Examples
    batches: list[np.ndarray]
    buckets: list[Bucket]


def deal(batch: np.ndarray, blocks: int) -> np.ndarray:
    """Deals a batch to and fro, which evens out the blocks. A row is a block, and -1 an empty place."""
    rounds = pad_rows(batch, np.array([len(batch)]), (1, -(-len(batch) // blocks) * blocks), -1)
    rounds = rounds.reshape(-1, blocks)
    rounds[1::2] = rounds[1::2, ::-1].copy()
    return rounds.T


class Plan(ABC):
    """The epochs of a run. The seed, the epoch and the batch size alone decide what is in a batch."""

    def __init__(
        self,
        examples: Examples,
        *,
        seed: int,
        batch_size: int,
        shards: int,
        microbatches: int,
        shapes: int,
        block_words: int,
    ) -> None:
        self._examples, self._seed, self._shards = examples, seed, shards
        self._batch_size = min(batch_size, len(examples.longest))
        self._microbatches, self._block_words = microbatches, block_words
        self.steps_per_epoch = math.ceil(len(examples.longest) / batch_size)
        self._draw = functools.lru_cache(maxsize=1)(self._draw_afresh)
        # One draw serves every seed, so that their runs have the same shapes and share compiled programs.
        self.buckets = self._fit_buckets(*self._draw(0, 0), shapes)

    def epoch(self, number: int) -> Epoch:
        examples, batches = self._draw(self._seed, number)
        return Epoch(examples, batches, [self.bucket_for(examples, batch) for batch in batches])

    def _draw_afresh(self, seed: int, epoch: int) -> tuple[Examples, list[np.ndarray]]:
        rng = np.random.default_rng([seed, epoch])
        examples = self._examples.augmented(rng)
        return examples, self._batches(examples, rng)

    @abstractmethod
    def _batches(self, examples: Examples, rng: np.random.Generator) -> list[np.ndarray]:
        """Every example once. Each batch runs from its longest example down."""

    @abstractmethod
    def _fit_buckets(self, examples: Examples, batches: list[np.ndarray], shapes: int) -> list[Bucket]:
        """At most `shapes` buckets, from the smallest up."""

    @abstractmethod
    def bucket_for(self, examples: Examples, batch: np.ndarray) -> Bucket:
        """The lowest bucket that holds a batch, or else the top one, enlarged."""


def best_cuts(costs: np.ndarray, most: int) -> list[int]:
    """Cuts rising costs into at most `most` runs, each of which pays its last cost. Gives their ends."""
    ends = [len(costs)]
    candidates = np.arange(1, len(costs) + 1)
    for _ in range(most - 1):
        bounds = np.array([0, *ends])
        above = np.searchsorted(bounds, candidates)
        saving = (candidates - bounds[above - 1]) * (costs[bounds[above] - 1] - costs)
        if saving.max() <= 0:
            break
        ends = sorted([*ends, int(saving.argmax()) + 1])
    return ends
