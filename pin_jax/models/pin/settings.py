"""What the device side of PIN needs to know."""

from dataclasses import dataclass

import numpy as np
from ml_collections import ConfigDict, FrozenConfigDict

from pin_jax.errors import UserError
from pin_jax.models.tuning import Tuning

GENERATE, GATE_DONTCARE, GATE_NONE = range(3)
"""The classes of the slot gate."""


@dataclass(frozen=True)
class Settings:
    """The `model` part of the config, with the sizes that the assets give."""

    config: FrozenConfigDict
    tuning: Tuning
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
    for name in ("hidden_size", "min_word_count"):
        if config[name] < 1:
            raise UserError(f"model.{name} is {config[name]}; it must be at least 1")
    for name in ("teacher_forcing", "value_swap", "made_up_values", "word_dropout"):
        if not 0 <= config[name] <= 1:
            raise UserError(f"model.{name} is {config[name]}; it must be from 0 to 1")
    if not 0 <= config.dropout < 1:
        raise UserError(f"model.dropout is {config.dropout}; it must be at least 0 and under 1")
    if config.gate_size < 0 or config.change_loss_weight < 0:
        raise UserError("model.gate_size and model.change_loss_weight must be 0 or more")
    if config.change_loss_weight and not config.gate_size:
        raise UserError(
            "model.change_loss_weight needs the deep gate; set model.gate_size, or the weight to 0"
        )
    if not config.value_loss_weight > 0:
        raise UserError(f"model.value_loss_weight is {config.value_loss_weight}; it must be above 0")
