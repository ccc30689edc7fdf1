"""The floating-point operations of each side's matrix products, for one turn's forward pass.

Padded words and turns are left out. Training takes three times as many.
"""

import numpy as np

from pin_jax.bench.work import DECODED_STEPS, Turns
from pin_jax.models.pin.features import Labelled
from pin_jax.models.pin.model import Pin
from pin_jax.models.pin.settings import GENERATE


def _gru_map(hidden: int) -> int:
    """One of a GRU's two affine maps, for one row."""
    return 2 * 3 * hidden * hidden


def decoded_lengths(gates: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The steps of each row in the `evaluate` row, where the labels say what a trained model would do."""
    return np.where(gates == GENERATE, np.minimum(lengths, DECODED_STEPS), 0)


def ours(model: Pin, data: Labelled, training: bool) -> float:
    settings, tokenized = model.settings, data.tokenized
    hidden, slots, words = settings.config.hidden_size, len(model.slots), len(tokenized.ids)
    steps = data.values.lengths[data.labels.values]
    if not training:
        steps = decoded_lengths(data.gates(data.labels.values), steps)
    by_user = np.repeat(np.arange(tokenized.utterances.values.size) % 2, tokenized.utterances.values.ravel())
    distinct = len(np.unique(2 * tokenized.ids + by_user))
    projected = words if training and settings.config.dropout_per_occurrence else distinct
    turns = np.split(tokenized.utterances.values.sum(1), tokenized.utterances.offsets[1:-1])
    memory = np.concatenate([np.cumsum(said) for said in turns])

    encoder = 2 * (3 * words + projected) * _gru_map(hidden) + 2 * hidden * words * (slots + 10)
    first_words = slots * (len(memory) * _gru_map(hidden) + 4 * hidden * memory.sum())
    later_words = np.maximum(steps - 1, 0).sum() * _gru_map(hidden) * (1 if training else 2)
    reading = 2 * hidden * (steps.sum(1) * (memory + settings.generated_words)).sum()
    return float(encoder + first_words + later_words + reading) / len(memory)


def baseline(work: Turns, kind: str, batch_size: int, training: bool) -> float:
    """Every slot of a batch takes as many steps as its longest value."""
    hidden, slots, total = work.hidden, len(work.slots), 0
    for position in range(max(map(len, work.dialogues))):
        histories = [turns[: position + 1] for turns in work.dialogues if len(turns) > position]
        for start in range(0, len(histories), batch_size):
            batch = histories[start : start + batch_size]
            steps = max(len(target) for history in batch for target in history[-1].targets)
            if not training:
                steps = DECODED_STEPS if kind == "released" else min(steps, DECODED_STEPS)
            for history in batch:
                memory = sum(len(turn.system) + len(turn.user) for turn in history)
                step = 2 * _gru_map(hidden) + 4 * hidden * memory + 2 * hidden * work.words
                total += 8 * memory * _gru_map(hidden) + slots * (4 * hidden * memory + steps * step)
    return total / sum(map(len, work.dialogues))
