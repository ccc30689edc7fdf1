"""PIN behind the model interface."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import jax
from ml_collections import ConfigDict, FrozenConfigDict

from pin_jax.data.corpus import Corpus
from pin_jax.data.dialogue import DONTCARE, NONE, Dialogue
from pin_jax.data.text import text_rules
from pin_jax.errors import UserError
from pin_jax.models.interface import Block, Params
from pin_jax.models.pin.features import Labelled, Speech
from pin_jax.models.pin.network import Network
from pin_jax.models.pin.prediction import Prediction, Speller
from pin_jax.models.pin.settings import Settings, check_config
from pin_jax.models.pin.swapping import Swapping, find_mentions
from pin_jax.models.pin.vocabulary import CopyIds, choose_words
from pin_jax.models.tuning import Tuning

_PAPER_STEPS = 10
_MOST_ATTENTION = 2**28
"""Turns x slots x words of one training dialogue; the backward pass keeps several such tables."""


def slot_parts(slots: Sequence[str]) -> tuple[list[str], tuple[tuple[int, ...], ...]]:
    """The domains and names that the slots are made of, and each slot's among them."""
    split = [slot.split("-", 1) for slot in slots]
    parts = list(dict.fromkeys(part for its_parts in split for part in its_parts))
    return parts, tuple(tuple(map(parts.index, its_parts)) for its_parts in split)


class Pin:
    """See `pin_jax.models.interface.Model`."""

    def __init__(self, config: ConfigDict, assets: dict[str, Any], tuning: Tuning) -> None:
        check_config(config)
        self._assets, self.tuning = assets, tuning
        self.slots, self.text = tuple(assets["slots"]), assets["text"]
        self.rules = text_rules(self.text)
        self._labels = {tuple(self.rules.value_words(value)): value for value in reversed(assets["values"])}
        words = len(assets["vocabulary"])
        steps = 1 + max(map(len, self._labels), default=0)
        self.settings = Settings(
            FrozenConfigDict(config),
            tuning,
            words,
            words if config.generate_all_words else assets["label_words"],
            slot_parts(self.slots)[1],
            # Users' own values may run far longer than any that was labelled.
            max(3 * steps, 32) if self.text == "plain" else max(steps, _PAPER_STEPS),
        )
        self.network = Network(self.settings)

    @staticmethod
    def fit_assets(config: ConfigDict, corpus: Corpus) -> dict[str, Any]:
        rules, slots = text_rules(corpus.text), set(corpus.slots)
        said: Counter[str] = Counter()
        values: Counter[str] = Counter()
        for dialogue in corpus.splits["train"]:
            for turn in dialogue.turns:
                said.update(
                    rules.words(turn.system, dialogue.normalised)
                    + rules.words(turn.user, dialogue.normalised)
                )
            values.update(
                {v: 1 for turn in dialogue.turns for s, v in (turn.state or {}).items() if s in slots}
            )
        labelled = {word for value in values for word in rules.value_words(value)}
        vocabulary, label_words = choose_words(said, labelled, config.min_word_count)
        return {
            "slots": list(corpus.slots),
            "text": corpus.text,
            "vocabulary": vocabulary,
            "label_words": label_words,
            "values": sorted(values.keys() - {NONE, DONTCARE}, key=lambda value: (-values[value], value)),
        }

    def assets(self) -> dict[str, Any]:
        return self._assets

    def copy_ids(self) -> CopyIds:
        return CopyIds(self._assets["vocabulary"])

    def training_examples(self, dialogues: Sequence[Dialogue]) -> Labelled:
        config = self.settings.config
        dialogues = [d for d in dialogues if any(turn.state is not None for turn in d.turns)]
        data = Labelled.of(dialogues, self.slots, self.rules, self.copy_ids(), config.generate_all_slots)
        attention = data.longest[:, :2].prod(1) * len(self.slots)
        if attention.max() > _MOST_ATTENTION:
            raise UserError(
                f"dialogue {dialogues[attention.argmax()].id!r} is too long to train on: its turns x words x"
                f" slots come to {attention.max():,}, and the limit is {_MOST_ATTENTION:,}"
            )
        if not config.value_swap:
            return data
        return Swapping(
            data.speech,
            data.labels,
            data.values,
            find_mentions(data),
            config.value_swap,
            config.made_up_values,
        )

    def prediction_blocks(self, dialogues: Sequence[Dialogue], shards: int) -> Prediction:
        ids = self.copy_ids()
        speller = Speller(self.slots, self.rules, self._labels, ids)
        return Prediction(
            dialogues, Speech.of(dialogues, self.rules, ids), speller, shards, self.tuning.prediction_words
        )

    def init(self, key: jax.Array) -> Params:
        return self.network.init(key, method="create")["params"]

    def loss(
        self, params: Params, block: Block, counts: jax.Array, batch_key: jax.Array, block_key: jax.Array
    ) -> dict[str, jax.Array]:
        return self.apply(params, "loss", block, counts, batch_key, block_key)

    def predict(self, params: Params, block: Block) -> Block:
        return self.apply(params, "predict", block)

    def apply(self, params: Params, method: str, *arguments: Any) -> Any:
        """Calls a method of the network."""
        return self.network.apply({"params": params}, *arguments, method=method)
