"""All that training, evaluation and tracking know of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import jax
import numpy as np
from ml_collections import ConfigDict, FrozenConfigDict

from pin_jax.data.batching.plan import Capacity, Examples, Plan
from pin_jax.data.corpus import Corpus
from pin_jax.data.dialogue import Dialogue, State, Turn
from pin_jax.data.schema import Schema
from pin_jax.errors import UserError
from pin_jax.ranges import Range, check_ranges, one_of
from pin_jax.runtime.hardware import cpu_multiplies_bfloat16

Params = Any
"""A tree of arrays."""

Block = dict[str, Any]
"""The arrays of one shard's share of a batch."""

MATRICES, OTHERS, PRETRAINED, FROZEN = "matrices", "others", "pretrained", "frozen"
"""The optimiser's groups. Muon takes `MATRICES`, and `PRETRAINED` learns at a share of the rate."""


class Model(ABC):
    """A model's settings and assets. It holds no weights, and knows no file, flag or device count."""

    defaults: ClassVar[Mapping[str, Any]]
    """The `model` part of a config, apart from `name` and `precision`."""
    ranges: ClassVar[Mapping[str, Range]] = {}
    """What those settings may be."""
    architecture: ClassVar[tuple[str, ...]]
    """The settings that the weights depend on, which fine-tuning takes over from the parent."""
    plan: ClassVar[type[Plan]]
    """How its examples are batched."""
    device_per_core: ClassVar[bool] = True
    """Whether it trains faster on a CPU with a device for each core than with XLA's threads."""
    evidence: ClassVar[str] = ""
    """Tells a reader of the report what `Stream.explain` gives."""

    values: frozenset[str] = frozenset()
    """The values that it knows from training."""
    block_size: int
    """The most that a device trains on at once, in its plan's unit; more takes another microbatch."""

    def __init__(self, config: ConfigDict, assets: dict[str, Any], platform: str | None = None) -> None:
        """`assets` come from `fit_assets`. `platform` is as JAX names it, by default the one in use."""
        check_ranges(config, {"precision": one_of("auto", "float32", "bfloat16"), **self.ranges}, "model.")
        self.config, self._assets = FrozenConfigDict(config), assets
        self.platform = platform or jax.default_backend()
        self.slots: tuple[str, ...] = tuple(assets["slots"])
        self.text: str = assets["text"]
        """The name of its text rules."""
        self.dtype = operand_dtype(config.precision, self.platform)
        """Of the operands of training's matrix products. Weights, states and sums are always float32."""

    @classmethod
    @abstractmethod
    def fit_assets(
        cls, config: ConfigDict, corpus: Corpus, parent: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        """What is fitted to the training dialogues, as JSON values, with at least `slots` and `text`."""

    def assets(self) -> dict[str, Any]:
        return self._assets

    def with_schema(self, schema: Schema) -> Self:
        """The model that tracks these slots. Most models have weights for their own slots alone."""
        if {slot.name for slot in schema} != set(self.slots):
            raise UserError(
                f"a {self.config.name} model tracks only the slots that it was trained on, and the schema "
                "has others; use a schema_dst model, such as bundled:schema_dst"
            )
        return self

    def for_dialogue(self, dialogue: Dialogue) -> Self:
        """The model as it tracks this dialogue, whose own schema counts only for a schema-guided model."""
        return self

    @abstractmethod
    def init(self, key: jax.Array) -> Params:
        """Fresh weights."""

    def parameter_groups(self, params: Params) -> Any:
        """A tree like `params` that names the optimiser's group for each array."""
        return jax.tree.map(lambda _: OTHERS, params)

    def with_pretrained(self, params: Params, train: ConfigDict) -> Params:
        """Fresh weights, with what was learnt elsewhere put in, such as an encoder or word vectors."""
        if train.word_vectors or train.char_ngrams:
            raise UserError(
                f"{self.config.name} has its own embeddings; unset train.word_vectors and char_ngrams"
            )
        return params

    @abstractmethod
    def warm_start(self, fresh: Callable[[], Params], parent: Any, parent_params: Params) -> Params:
        """All that a trained model of the same architecture knows, and `fresh` weights for the rest."""

    @abstractmethod
    def training_examples(self, dialogues: Sequence[Dialogue], params: Params = None) -> Examples:
        """Labelled examples, ready to be planned and packed. They may depend on the `FROZEN` weights."""

    @abstractmethod
    def loss(
        self, params: Params, block: Block, counts: jax.Array, batch_key: jax.Array, block_key: jax.Array
    ) -> dict[str, jax.Array]:
        """One block's share of the batch's `loss` and of its named parts.

        `counts` are the batch's denominators, the sum of its examples' `Examples.counts`. All blocks
        of a batch get the same `batch_key`.
        """

    @abstractmethod
    def prediction_blocks(
        self, dialogues: Sequence[Dialogue], shards: int, params: Params = None
    ) -> "PredictionBlocks":
        """The dialogues, dealt to `shards` devices in rounds. Blocks may depend on the `FROZEN` weights."""

    @abstractmethod
    def predict(self, params: Params, block: Block) -> Block:
        """The outputs for one block."""

    @abstractmethod
    def stream(self, params: Params) -> "Stream":
        """The start of a conversation, for weights that are on one device."""


def operand_dtype(precision: str, platform: str) -> str:
    """What `model.precision` comes to on a platform."""
    if precision != "auto":
        return precision
    return "bfloat16" if platform != "cpu" or cpu_multiplies_bfloat16() else "float32"


class Evidence(NamedTuple):
    """What a model attends to at one turn."""

    system: list[str]
    user: list[str]
    """The turn's words, as the model reads them."""
    attention: np.ndarray
    """[slot, word], over the words of this turn and of those before it."""
    facts: dict[str, np.ndarray]
    """Further numbers, each by slot."""


class Stream(Protocol):
    """Keeps what a model has made of a conversation so far. `copy.copy` gives one that goes its own way."""

    def update(self, turn: Turn, normalised: bool = False) -> tuple[State, dict[str, float]]:
        """The state after one more turn, and a probability for each filled slot."""

    def explain(self, turn: Turn, normalised: bool) -> Evidence:
        """Takes one more turn, as `update` does."""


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
