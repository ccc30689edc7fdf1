"""BERT-DST behind the model interface."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import jax
import numpy as np
from ml_collections import ConfigDict

from pin_jax.data.batching.row_plan import RowPlan
from pin_jax.data.corpus import Corpus
from pin_jax.data.dialogue import Dialogue, Turn, as_heard
from pin_jax.data.text.changes import all_turns, changes
from pin_jax.data.text.rules import text_rules
from pin_jax.models.bert_dst.decoding import Decoder
from pin_jax.models.bert_dst.features import Labelled
from pin_jax.models.bert_dst.labels import Labeller
from pin_jax.models.bert_dst.network import Network
from pin_jax.models.bert_dst.phrases import choices_of, text_assets
from pin_jax.models.bert_dst.pieces import Splitter
from pin_jax.models.bert_dst.prediction import Prediction
from pin_jax.models.bert_dst.streaming import Streaming, alone, widths
from pin_jax.models.interface import Block, Model, Params
from pin_jax.models.transformer import checkpoint
from pin_jax.models.transformer.encoder import Shape
from pin_jax.ranges import DROPOUT, NOT_NEGATIVE, SHARE

_DEFAULTS = {
    "encoder": "google-bert/bert-base-uncased",
    "shared_encoder": True,
    "earlier_utterances": 0,
    "dropout": 0.3,
    "value_dropout": 0.3,
    "random_pieces": 0.5,
    "repeated_values": False,
    "known_values_only": False,
    "closed_slots": "",
    "recognised_speech": False,
}


class BertDst(Model):
    """BERT-DST (Chao and Lane, 2019)."""

    defaults = _DEFAULTS
    ranges: ClassVar = {
        "dropout": DROPOUT,
        "value_dropout": DROPOUT,
        "random_pieces": SHARE,
        "earlier_utterances": NOT_NEGATIVE,
    }
    architecture = ("encoder", "shared_encoder")
    plan = RowPlan
    # Its products are large enough for XLA's threads, and each device would repeat a costly update.
    device_per_core = False
    evidence = (
        "Choose a slot to see which words of this turn it takes for its value. Span and dontcare are the "
        "probabilities of those two classes; with neither, the slot keeps its value."
    )

    def __init__(self, config: ConfigDict, assets: dict[str, Any], platform: str | None = None) -> None:
        super().__init__(config, assets, platform)
        # Both are counted in word pieces.
        self.block_size, self._prediction_size = (2**13, 2**10) if self.platform == "cpu" else (2**18, 2**15)
        self.values = frozenset(value for phrases in assets["phrases"].values() for value in phrases.values())
        self._rules = text_rules(self.text)
        self._splitter = Splitter(assets["encoder"], self._rules, config.earlier_utterances)
        phrases, known_only = assets["phrases"], config.known_values_only
        self.choices = choices_of(config.closed_slots, phrases)
        self._decoder = Decoder(
            self.slots, phrases, self._rules, known_only, assets["lower_case"], self.choices
        )
        shape = Shape(**assets["encoder"]["shape"])
        sizes = tuple(len(self.choices.get(slot, ())) for slot in self.slots)
        network = functools.partial(
            Network, self.config, shape, sizes, self._splitter.unknown, assets["clears"]
        )
        # Rounding to bfloat16 would let a near tie depend on a turn's neighbours.
        self._network, self._exact = network(self.dtype), network("float32")
        self._predict = jax.jit(self.predict)
        self._is_compiled = False

    @classmethod
    def fit_assets(
        cls, config: ConfigDict, corpus: Corpus, parent: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        encoder = parent["encoder"] if parent else checkpoint.describe(config.encoder)
        assets = text_assets(config, corpus, parent)
        turns = changes(corpus.splits["train"], text_rules(assets["text"]))
        return assets | {
            "slots": list(corpus.slots),
            "clears": any(turn.before.keys() - turn.after.keys() for turn in turns),
            "encoder": encoder,
        }

    def training_examples(self, dialogues: Sequence[Dialogue], params: Params = None) -> Labelled:
        heard, repeated = self.config.recognised_speech, self.config.repeated_values
        labeller = Labeller(self._assets["phrases"], self._rules, repeated, heard, self.choices)
        read = map(as_heard, dialogues) if heard else dialogues
        return Labelled.of(all_turns(read, self._rules), self.slots, self._splitter, labeller, self.choices)

    def prediction_blocks(
        self, dialogues: Sequence[Dialogue], shards: int, params: Params = None
    ) -> Prediction:
        return Prediction(dialogues, self._splitter, self._decoder, shards, self._prediction_size)

    def _empty_block(self, width: int) -> Block:
        return alone(next(self._splitter.windows(Turn(""), False)), width)

    def stream(self, params: Params) -> Streaming:
        if not self._is_compiled:
            for width in widths(self._splitter.longest):
                self._predict.lower(params, self._empty_block(width)).compile()
            self._is_compiled = True
        return Streaming(functools.partial(self._predict, params), self._splitter, self._decoder, self._rules)

    def init(self, key: jax.Array) -> Params:
        return self._network.init(key, self._empty_block(8))["params"]

    def warm_start(self, fresh: Callable[[], Params], parent: Any, parent_params: Params) -> Params:
        """A slot starts from the old one of its name. Any other gets fresh heads on an old encoder."""
        known = np.isin(self.slots, parent.slots)
        sources = [parent.slots.index(slot) if slot in parent.slots else 0 for slot in self.slots]
        old = parent_params["reader"]
        heads = {name: np.array(array) for name, array in fresh()["reader"].items() if name != "bert"}
        for name in heads.keys() - {"choice_weight"}:
            heads[name][known] = old[name][sources][known]
        for slot in self.choices.keys() & parent.choices.keys():
            _, here, there = np.intersect1d(self.choices[slot], parent.choices[slot], return_indices=True)
            index = self.slots.index(slot)
            heads["choice_weight"][index][..., here] = old["choice_weight"][sources[index]][..., there]
        shared = self.config.shared_encoder
        return {"reader": heads | {"bert": jax.tree.map(lambda x: x if shared else x[sources], old["bert"])}}

    def with_pretrained(self, params: Params, train: ConfigDict) -> Params:
        reader = super().with_pretrained(params, train)["reader"]
        return {"reader": reader | {"bert": checkpoint.with_weights(reader["bert"], self.config.encoder)}}

    def loss(
        self, params: Params, block: Block, counts: jax.Array, batch_key: jax.Array, block_key: jax.Array
    ) -> Any:
        return self._network.apply({"params": params}, block, counts, block_key, method="loss")

    def predict(self, params: Params, block: Block) -> Any:
        with jax.default_matmul_precision("highest"):
            return self._exact.apply({"params": params}, block)
