"""All that training, evaluation and tracking know of a model."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from pin_jax.data.dialogue import Dialogue, State, Turn
from pin_jax.data.plan import Capacity, Examples, Plan
from pin_jax.models.tuning import Tuning

Params = Any
"""A tree of arrays."""

Block = dict[str, Any]
"""The arrays of one shard's share of a batch."""


class Model(Protocol):
    """A model's settings and assets. It holds no weights, and knows no file, flag or device count."""

    slots: tuple[str, ...]
    values: frozenset[str]
    """Those that were labelled in training."""
    tuning: Tuning
    text: str
    """The name of its text rules."""
    plan: type[Plan]
    """How its examples are batched."""
    evidence: str
    """Tells a reader of the report what `Follower.explain` gives."""

    def assets(self) -> dict[str, Any]:
        """What was fitted to the training dialogues, as JSON values."""

    def training_examples(self, dialogues: Sequence[Dialogue]) -> Examples:
        """Labelled examples, ready to be planned and packed."""

    def prediction_blocks(self, dialogues: Sequence[Dialogue], shards: int) -> "PredictionBlocks":
        """The dialogues, dealt to `shards` devices in rounds."""

    def init(self, key: jax.Array) -> Params:
        """Fresh weights."""

    def inherit(self, params: Params, parent: "Model", parent_params: Params) -> Params:
        """Fresh weights, with all that a trained model of the same architecture knows put in."""

    def with_pretrained(self, params: Params, word_vectors: str, char_ngrams: str) -> Params:
        """Fresh weights, with what was learnt elsewhere put in: an encoder, or any of these files."""

    def follower(self, params: Params) -> "Follower":
        """The start of a conversation, for weights that are on one device."""

    def loss(
        self, params: Params, block: Block, counts: jax.Array, batch_key: jax.Array, block_key: jax.Array
    ) -> dict[str, jax.Array]:
        """One block's share of the batch's `loss` and of its named parts.

        `counts` are the batch's denominators, the sum of its examples' `Examples.counts`. All blocks
        of a batch get the same `batch_key`.
        """

    def predict(self, params: Params, block: Block) -> Block:
        """The outputs for one block."""


class Evidence(NamedTuple):
    """What a model attends to at one turn."""

    system: list[str]
    user: list[str]
    """The turn's words, as the model reads them."""
    attention: np.ndarray
    """[slot, word], over the words of this turn and of those before it."""
    facts: dict[str, np.ndarray]
    """Further numbers, each by slot."""


class Follower(Protocol):
    """Keeps what a model has made of a conversation so far."""

    def hear(self, turn: Turn) -> tuple[State, dict[str, float]]:
        """The state after one more turn, and a probability for each filled slot."""

    def explain(self, turn: Turn, normalised: bool) -> Evidence:
        """Takes one more turn, as `hear` does."""


class PredictionBlocks(Protocol):
    """The host's side of batch prediction."""

    rounds: list[tuple[Capacity, list[np.ndarray]]]
    """For each round, its capacity and the examples of each shard."""

    def pack(self, members: np.ndarray, capacity: Capacity) -> Block:
        """One shard's block."""

    def decode(self, members: np.ndarray, outputs: Block) -> None:
        """Takes the outputs for one block."""

    def states(self) -> list[list[State]]:
        """Those of each dialogue, once every block is decoded."""
