"""PIN behind the model interface."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar

import jax
import numpy as np
from ml_collections import ConfigDict

from pin_jax.data.batching.padded_plan import PaddedPlan
from pin_jax.data.corpus import Corpus
from pin_jax.data.dialogue import Dialogue
from pin_jax.data.text.rules import text_rules
from pin_jax.data.word_vectors import starting_vectors
from pin_jax.errors import UserError
from pin_jax.models.interface import MATRICES, OTHERS, Block, Model, Params
from pin_jax.models.pin.assets import fit_assets
from pin_jax.models.pin.decoder import Decoder
from pin_jax.models.pin.detokenizer import Detokenizer, Labels
from pin_jax.models.pin.encoder import Encoder
from pin_jax.models.pin.features import Labelled, TokenizedDialogues
from pin_jax.models.pin.kernels import choose_kernels
from pin_jax.models.pin.network import Carry, Network
from pin_jax.models.pin.parameters import PREPARED
from pin_jax.models.pin.prediction import Prediction
from pin_jax.models.pin.settings import DEFAULTS, RANGES, Settings, check_config
from pin_jax.models.pin.streaming import Streaming
from pin_jax.models.pin.swapping import Swapping, find_mentions
from pin_jax.models.pin.vocabulary import SPECIAL_WORDS, CopyIds, is_number
from pin_jax.models.pin.warm_start import ARCHITECTURE, Weights, inherited
from pin_jax.runtime.mesh import whole_loops

_PAPER_STEPS = 10
_MATRICES = ("_input_weight", "_recurrent_weight", "read_weight", "mixed_weight", "recency")
"""How the names of the parameters that Muon takes end."""


def slot_parts(slots: Sequence[str]) -> tuple[list[str], tuple[tuple[int, ...], ...]]:
    """The domains and names that the slots are made of, and each slot's among them."""
    split = [slot.split("-", 1) for slot in slots]
    parts = list(dict.fromkeys(part for its_parts in split for part in its_parts))
    return parts, tuple(tuple(map(parts.index, its_parts)) for its_parts in split)


class Pin(Model):
    """PIN (Chen et al., 2020). A subclass changes the model by naming subclasses of its parts."""

    encoder: ClassVar[type[Encoder]] = Encoder
    decoder: ClassVar[type[Decoder]] = Decoder
    network: ClassVar[type[Network]] = Network
    streaming: ClassVar[type[Streaming]] = Streaming

    defaults = DEFAULTS
    ranges = RANGES
    architecture = ARCHITECTURE
    plan = PaddedPlan
    evidence = (
        "Choose a slot to see where the first word of its value attends. Alpha is the share of that word "
        "which is generated rather than copied; beta is the system's share of the copy."
    )

    def __init__(self, config: ConfigDict, assets: dict[str, Any], platform: str | None = None) -> None:
        super().__init__(config, assets, platform)
        check_config(config)
        kernels = choose_kernels(config.kernels, self.platform, self.dtype)
        self.block_size = kernels.sizes.training_words
        self.values = frozenset(assets["values"])
        self.rules = text_rules(self.text)
        # Users' own values come back as typed, however near they are to another.
        self._labels = Labels(assets["values"], self.rules, config.mend_typos and self.text != "plain")
        words = len(assets["vocabulary"])
        steps = 1 + self._labels.most_words
        self.settings = Settings(
            self.config,
            kernels,
            bytes(map(is_number, assets["vocabulary"])),
            words if config.generate_all_words else assets["label_words"],
            slot_parts(self.slots)[1],
            # Users' own values may run far longer than any that was labelled.
            max(3 * steps, 32) if self.text == "plain" else max(steps, _PAPER_STEPS),
        )
        self._network = self._network_for(self.settings)
        # Rounding to bfloat16 would let a near tie depend on a dialogue's batch mates.
        self._exact = self._network_for(replace(self.settings, kernels=replace(kernels, dtype="float32")))
        self._advance = jax.jit(partial(self._infer, "advance"), compiler_options=whole_loops(self.platform))
        self._prepare = jax.jit(
            lambda params: self._exact.apply({"params": params}, method="create", mutable=PREPARED)[1]
        )
        self._streamed: dict[str, Any] = {}
        """The variables of the last conversation, which the next is likely to share."""

    def _network_for(self, settings: Settings) -> Network:
        return self.network(settings, self.encoder(settings), self.decoder(settings))

    @classmethod
    def fit_assets(
        cls, config: ConfigDict, corpus: Corpus, parent: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        return fit_assets(config, corpus, parent)

    def parameter_groups(self, params: Params) -> Any:
        return jax.tree.map_with_path(
            lambda path, _: MATRICES if path[-1].key.endswith(_MATRICES) else OTHERS, params
        )

    def copy_ids(self) -> CopyIds:
        return CopyIds(self._assets["vocabulary"])

    def training_examples(self, dialogues: Sequence[Dialogue], params: Params = None) -> Labelled:
        config = self.settings.config
        dialogues = [d for d in dialogues if any(turn.state is not None for turn in d.turns)]
        ids = self.copy_ids()
        data = Labelled.of(dialogues, self.slots, self.rules, ids, config.generate_all_slots)
        # Each slot of each turn attends every word, and so does each word of a labelled value.
        scores = (data.tokenized.turns * len(self.slots) + data.counts[:, 1]) * data.tokenized.words.lengths
        if scores.max() > (limit := self.settings.kernels.sizes.training_scores):
            raise UserError(
                f"dialogue {dialogues[scores.argmax()].id!r} is too long to train on: its words x (turns x "
                f"slots + words of its labels) come to {scores.max():,}, and the limit is {limit:,}. "
                "Split it, or leave it out"
            )
        if not config.value_swap:
            return data
        return Swapping(
            data.tokenized,
            data.labels,
            data.values,
            find_mentions(data),
            np.array(list(map(is_number, ids.words))),
            self.settings.words,
            config.value_swap,
            config.made_up_values,
        )

    def _detokenizer(self) -> Detokenizer:
        return Detokenizer(self.slots, self.rules, self._labels, self.copy_ids())

    def stream(self, params: Params) -> Streaming:
        place = partial(jax.device_put, device=params["embeddings"].sharding)
        streamed = self._streamed
        if streamed.get("params") is not params:
            self._streamed = streamed = {"params": params} | self._prepare(params)
        return self.streaming(
            partial(self._advance, streamed), self._start, self.rules, self._detokenizer(), place
        )

    @cached_property
    def _start(self) -> Carry:
        shapes = jax.eval_shape(
            lambda: self._exact.init_with_output(jax.random.key(0), method="empty_carry")[0]
        )
        return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)

    def prediction_blocks(
        self, dialogues: Sequence[Dialogue], shards: int, params: Params = None
    ) -> Prediction:
        detokenizer = self._detokenizer()
        return Prediction(
            dialogues,
            TokenizedDialogues.of(dialogues, self.rules, detokenizer.ids),
            detokenizer,
            shards,
            self.settings.kernels.sizes.prediction_words,
        )

    def init(self, key: jax.Array) -> Params:
        return self._network.init(key, method="create")["params"]

    def warm_start(self, fresh: Callable[[], Params], parent: Any, parent_params: Params) -> Params:
        old = Weights(parent_params, parent.assets(), parent.settings)
        return inherited(Weights(fresh(), self._assets, self.settings), old)

    def with_pretrained(self, params: Params, train: ConfigDict) -> Params:
        word_vectors, char_ngrams = train.word_vectors, train.char_ngrams
        if not word_vectors and not char_ngrams:
            return params
        embeddings, special = np.array(params["embeddings"]), len(SPECIAL_WORDS)
        vectors = starting_vectors(self._assets["vocabulary"][special:], word_vectors, char_ngrams)
        size = vectors.shape[1]
        if size > embeddings.shape[-1]:
            raise UserError(
                f"the word vectors have {size} numbers each; set model.hidden_size to that or more"
            )
        embeddings[:, special:, :size] = vectors
        return params | {"embeddings": embeddings}

    def loss(
        self, params: Params, block: Block, counts: jax.Array, batch_key: jax.Array, block_key: jax.Array
    ) -> dict[str, jax.Array]:
        return self.apply(params, "loss", block, counts, batch_key, block_key)

    def predict(self, params: Params, block: Block) -> Block:
        return self._infer("predict", {"params": params}, block)

    def _infer(self, method: str, variables: dict[str, Any], *arguments: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return self._exact.apply(variables, *arguments, method=method)

    def apply(self, params: Params, method: str, *arguments: Any) -> Any:
        """Calls a method of the network."""
        return self._network.apply({"params": params}, *arguments, method=method)
