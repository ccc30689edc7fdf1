"""What the harness hands to each side's process, and what a side makes of it. Nothing here needs JAX."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pin_jax.data.corpus import Corpus

RUNS = 3
DECODED_STEPS = 10
LATE_TURN = 10

Decoded = dict[tuple[int, int], tuple[list[int], list[list[int]]]]
"""For each dialogue of the sample and turn: each slot's gate, and each slot's words."""


class Sample(NamedTuple):
    """The work, as pin_jax takes it."""

    corpus: Corpus
    members: list[int]
    """The training dialogues that are timed."""
    hidden: int
    words: int
    """The least size of the paper's vocabulary."""
    device: str


class Example(NamedTuple):
    """A turn, as word ids."""

    system: list[int]
    user: list[int]
    gates: list[int]
    targets: list[list[int]]


class Turns(NamedTuple):
    """The same work, as the baselines take it."""

    dialogues: list[list[Example]]
    slots: tuple[str, ...]
    slot_parts: tuple[tuple[int, ...], ...]
    hidden: int
    words: int
    device: str


class Recipe(NamedTuple):
    """A preset, as the baselines take it."""

    model: dict[str, Any]
    train: dict[str, Any]
    """Those two parts of its config."""
    precision: str
    generated_words: int
    """The generator's softmax covers this many words, from the first."""
    numbers: list[bool]
    """For each word of the vocabulary, whether it is a number."""


class Task(NamedTuple):
    """The work of a PyTorch side."""

    turns: Turns
    recipe: Recipe
    batches: dict[int, list[list[int]]]
    """For each batch size, the dialogues of each batch."""
    lengths: list[np.ndarray]
    """For each dialogue, the steps that each turn decodes each slot for, as its labels say."""


class BertTurns(NamedTuple):
    """The work of `bert_train`, as the baseline takes it."""

    tokens: list[np.ndarray]
    """For each turn, [token, piece or segment]."""
    labels: np.ndarray
    """[turn, slot]: the class, and a span's first and last token."""
    shape: dict[str, Any]
    device: str


class Trial(NamedTuple):
    """One side's work for one row, ready to be timed."""

    warm_up: Callable[[], object]
    run: Callable[[int], int]
    """Does the run with this number to its end, and returns the turns that it covered."""
    precision: str
    version: str
    device_bytes: Callable[[], int | None] = lambda: None
    """An accelerator's peak memory."""
    decoded: Callable[[], Decoded] = dict
    matrix_rate: Callable[[], float | None] = lambda: None
    """Floating-point operations a second in one large matmul."""
    flop_per_turn: Callable[[], float | None] = lambda: None
    """Counts the matmuls of a run, without the optimiser's."""
    facts: Callable[[], dict[str, float]] = dict
    """Further measurements, each under its unit."""
