"""The schema-guided tracker behind the model interface."""

import copy
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import jax
import numpy as np
from ml_collections import ConfigDict

from pin_jax.data.batching.plan import Examples
from pin_jax.data.corpus import Corpus
from pin_jax.data.dialogue import Dialogue, Turn
from pin_jax.data.schema import Schema, schema_of, schema_records
from pin_jax.models.interface import FROZEN, MATRICES, OTHERS, PRETRAINED, Block, Model, Params
from pin_jax.models.schema_dst.decoding import Decoder
from pin_jax.models.schema_dst.examples import Mixture, RowsPlan, training_rows
from pin_jax.models.schema_dst.head import HEADS
from pin_jax.models.schema_dst.network import Network
from pin_jax.models.schema_dst.passages import LONGEST_PASSAGE, Passage, passages_of
from pin_jax.models.schema_dst.prediction import Prediction
from pin_jax.models.schema_dst.reader import Memory, unstacked
from pin_jax.models.schema_dst.rows import Room, pack
from pin_jax.models.schema_dst.schemas import schema_for
from pin_jax.models.schema_dst.spelling import fit_spelling, spellings_for
from pin_jax.models.schema_dst.streaming import Steps, Streaming, step_of
from pin_jax.models.schema_dst.tables import Table, TextVectors, table_of
from pin_jax.models.transformer import checkpoint
from pin_jax.models.transformer.encoder import Shape
from pin_jax.models.transformer.tokenizer import Tokenizer
from pin_jax.ranges import DROPOUT, NOT_NEGATIVE, POSITIVE, SHARE, Range


class SchemaDst(Model):
    """Slots are given as text, so one set of weights tracks any schema."""

    defaults: ClassVar = {
        "encoder": "sentence-transformers/all-MiniLM-L6-v2",
        "trained_layers": 4,
        "slot_size": 192,
        "slot_layers": 3,
        "dropout": 0.1,
        "piece_dropout": 0.04,
        "value_swap": 0.4,
        "edited": 0.4,
        "simulated": 0.2,
        "invented": 0.2,
        "sketched": 0.0,
        "other_dialogues": 0,
        "readiness": 1.0,
    }
    ranges: ClassVar = {
        **dict.fromkeys(("trained_layers", "slot_layers", "readiness"), POSITIVE),
        **dict.fromkeys(("edited", "simulated", "invented", "sketched", "other_dialogues"), NOT_NEGATIVE),
        **dict.fromkeys(("dropout", "piece_dropout"), DROPOUT),
        "slot_size": Range(lambda size: size > 0 and size % HEADS == 0, f"a multiple of {HEADS}"),
        "value_swap": SHARE,
    }
    architecture = ("encoder", "trained_layers", "slot_size", "slot_layers")
    plan = RowsPlan
    evidence = (
        "Choose a slot to see which words this turn would change it for. Change is the probability that the "
        "turn does anything but keep the slot's value, and dontcare that it sets that."
    )

    def __init__(self, config: ConfigDict, assets: dict[str, Any], platform: str | None = None) -> None:
        super().__init__(config, assets, platform)
        # Both are counted in word pieces.
        self.block_size, self._prediction_size = (2**10, 2**10) if self.platform == "cpu" else (2**16, 2**14)
        self._schema, self._is_given = schema_of(assets["schema"]), False
        self._spellings = spellings_for(self._schema, assets["spelling"])
        self.values = frozenset([*assets["spelling"]["names"], *(v for s in self._schema for v in s.values)])
        self._tokenizer, self._shape = Tokenizer(assets["encoder"]), Shape(**assets["encoder"]["shape"])
        # Dropout inside the encoder costs a fifth of a step, and the masked pieces do its work.
        shape = Shape(**assets["encoder"]["shape"] | {"hidden_dropout_prob": 0})
        network = functools.partial(Network, self.config, shape, self._tokenizer.unknown)
        # Rounding to bfloat16 would let a near tie depend on a dialogue's neighbours.
        self._network, self._exact = network(self.dtype), network("float32")
        self._step, self._encode = step_of(self._outputs), jax.jit(self._exact.text_vectors)
        self._lock = threading.Lock()
        self._vectors: dict[bytes, TextVectors] = {}
        self._steps: dict[Schema, tuple[Params, Steps]] = {}

    @classmethod
    def fit_assets(
        cls, config: ConfigDict, corpus: Corpus, parent: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        schema = schema_for(corpus, schema_of(parent["schema"]) if parent else ())
        own = [dialogue for dialogue in corpus.splits["train"] if dialogue.schema in (None, schema)]
        return {
            "slots": [slot.name for slot in schema],
            "text": "plain",
            "schema": schema_records(schema),
            "spelling": fit_spelling(own),
            "encoder": parent["encoder"] if parent else checkpoint.describe(config.encoder),
        }

    def with_schema(self, schema: Schema) -> Self:
        model = copy.copy(self)
        model._schema, model._is_given, model.slots = schema, True, tuple(slot.name for slot in schema)
        return model

    def for_dialogue(self, dialogue: Dialogue) -> Self:
        return self.with_schema(dialogue.schema) if dialogue.schema and not self._is_given else self

    def init(self, key: jax.Array) -> Params:
        vectors = TextVectors(self._tokenizer, self._shape.hidden_size, np.add)
        return self._network.init(key, pack([[]], Room(8, 1, 1, 1, 1), vectors))

    def parameter_groups(self, params: Params) -> Any:
        def group(path: Any, array: Any) -> str:
            if path[0].key == "head":
                return MATRICES if path[-1].key == "matrix" and min(array.shape) >= 32 else OTHERS
            return PRETRAINED if path[0].key == "upper" else FROZEN

        return jax.tree.map_with_path(group, params)

    def with_pretrained(self, params: Params, train: ConfigDict) -> Params:
        encoder = checkpoint.with_weights(
            super().with_pretrained(params, train)["encoder"], self.config.encoder
        )
        return self._network.around(encoder, params["head"])

    def warm_start(self, fresh: Callable[[], Params], parent: Any, parent_params: Params) -> Params:
        """No weight belongs to a slot, so all of them carry over."""
        return parent_params

    def _text_vectors(self, params: Params) -> TextVectors:
        """Those of the frozen encoder in `params`, which its mean embedding tells from any other."""
        name = np.asarray(params["centre"]).tobytes()
        with self._lock:
            if name not in self._vectors:
                # Training gives its arrays away at each step, so this keeps copies, on one device.
                frozen = {part: params[part] for part in ("encoder", "centre")}
                frozen = jax.device_put(jax.tree.map(np.array, frozen), jax.local_devices()[0])
                encode = functools.partial(self._encode, frozen)
                self._vectors[name] = TextVectors(self._tokenizer, self._shape.hidden_size, encode)
            return self._vectors[name]

    def _split(self, turn: Turn) -> list[Passage]:
        return passages_of(turn, self._tokenizer, min(LONGEST_PASSAGE, self._shape.max_position_embeddings))

    def _passages(self, dialogue: Dialogue) -> list[Passage]:
        return [passage for turn in dialogue.turns for passage in self._split(turn)]

    def _decoder(self, table: Table) -> Decoder:
        return Decoder(table, self._spellings, self.config.readiness)

    def training_examples(self, dialogues: Sequence[Dialogue], params: Params = None) -> Examples:
        return training_rows(
            Mixture(dialogues, self._schema, self.config), self._passages, self._text_vectors(params)
        )

    def loss(
        self, params: Params, block: Block, counts: jax.Array, batch_key: jax.Array, block_key: jax.Array
    ) -> dict[str, jax.Array]:
        return self._network.loss(params, block, counts, block_key)

    def prediction_blocks(
        self, dialogues: Sequence[Dialogue], shards: int, params: Params = None
    ) -> Prediction:
        work = [(self._passages(d), table_of(self.for_dialogue(d)._schema)) for d in dialogues]
        vectors = self._text_vectors(params)
        vectors.add(table for _, table in work)
        return Prediction(work, vectors, self._decoder, shards, self._prediction_size)

    def _outputs(self, params: Params, block: Block, memory: Memory) -> Block:
        with jax.default_matmul_precision("highest"):
            return self._exact(params, block, memory)

    def predict(self, params: Params, block: Block) -> Block:
        outputs = self._outputs(params, block, Memory())
        return {name: array for name, array in outputs.items() if name != "evidence"}

    def stream(self, params: Params) -> Streaming:
        table, vectors = table_of(self._schema), self._text_vectors(params)
        with self._lock:
            known, steps = self._steps.get(self._schema, (None, None))
            if steps is None or known is not params:
                vectors.add([table])
                steps = Steps(self._step, jax.device_put(unstacked(params)), table, vectors)
                steps.prepare(self._split(Turn(""))[0])
                self._steps[self._schema] = params, steps
        return Streaming(steps, self._decoder(table), self._split)
