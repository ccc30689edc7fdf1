"""What the device side of PIN needs to know."""

from dataclasses import dataclass

import numpy as np
from ml_collections import ConfigDict, FrozenConfigDict

from pin_jax.errors import UserError
from pin_jax.models.pin.kernels import Kernels
from pin_jax.ranges import DROPOUT, NOT_NEGATIVE, POSITIVE, SHARE, one_of

DEFAULTS = {
    "kernels": "auto",
    "hidden_size": 128,
    "interactive": True,
    "distributed_copy": True,
    "recency_bias": False,
    "copy_onward": False,
    "gate_size": 0,
    "change_loss_weight": 0.0,
    "mend_typos": False,
    "shared_embeddings": True,
    "min_word_count": 2,
    "generate_all_words": False,
    "generate_all_slots": False,
    "value_loss_weight": 0.2,
    "teacher_forcing": 1.0,
    "dropout": 0.2,
    "dropout_per_occurrence": False,
    "word_dropout": 0.1,
    "value_swap": 0.4,
    "made_up_values": 0.3,
}
RANGES = {
    **dict.fromkeys(("hidden_size", "min_word_count", "value_loss_weight"), POSITIVE),
    **dict.fromkeys(("teacher_forcing", "value_swap", "made_up_values", "word_dropout"), SHARE),
    **dict.fromkeys(("gate_size", "change_loss_weight"), NOT_NEGATIVE),
    "dropout": DROPOUT,
    "kernels": one_of("auto", "plain", "packed"),
}

GENERATE, GATE_DONTCARE, GATE_NONE = range(3)
"""The classes of the slot gate."""


@dataclass(frozen=True)
class Settings:
    """The `model` part of the config, with the sizes that the assets give."""

    config: FrozenConfigDict
    kernels: Kernels
    numbers: bytes
    """For each word of the vocabulary, whether it is a number."""
    generated_words: int
    """The generator's softmax covers this many words, from the first."""
    slot_parts: tuple[tuple[int, ...], ...]
    """For each slot, the rows of its domain and its name in their table."""
    longest_value: int
    """Decoding steps, with the one for the end of the value."""

    @property
    def words(self) -> int:
        return len(self.numbers)

    @property
    def membership(self) -> np.ndarray:
        """`slot_parts` as a table of [slot, part]."""
        parts = 1 + max(map(max, self.slot_parts))
        return np.array([np.bincount(rows, minlength=parts) for rows in self.slot_parts], np.float32)


def check_config(config: ConfigDict) -> None:
    if config.change_loss_weight and not config.gate_size:
        raise UserError(
            "model.change_loss_weight needs the deep gate; set model.gate_size, or the weight to 0"
        )
