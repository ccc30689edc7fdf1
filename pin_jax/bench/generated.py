"""Meaningless dialogues with the lengths, vocabulary and label counts of MultiWOZ 2.1's training split."""

import numpy as np

from pin_jax.data.corpus import Corpus
from pin_jax.data.dialogue import Dialogue, State, Turn
from pin_jax.data.text.multiwoz_labels import SLOTS

_DIALOGUES_BY_TURNS = (
    *(0, 10, 122, 576, 850, 854, 1003, 1253, 1187, 875, 490, 331),
    *(161, 95, 49, 24, 15, 2, 0, 1, 2, 3, 1),
)
_SYSTEM_WORDS, _USER_WORDS = (18.6, 7.7), (13.6, 6.2)
"""An utterance's mean and deviation."""
_NEW_SLOTS_BY_TURN = (1.5, 1.3, 1.0, 1.2, 1.2, 1.2, 1.0, 0.9, 0.7, 0.6, 0.4, 0.2)
_VALUE_LENGTHS = (0.83, 0.101, 0.043, 0.017, 0.007, 0.002)
_LABEL_WORDS, _WORDS, _ZIPF = 826, 14_000, 1.74
_VALUES_OF_A_SLOT = (8, 8, 150)
"""In rotation: two slots in three take few values."""


def generated_corpus(seed: int = 0) -> Corpus:
    rng = np.random.default_rng(seed)
    weights = (np.arange(_WORDS) + 4.0) ** -_ZIPF
    stream = iter(rng.choice(_WORDS, 2_500_000, p=weights / weights.sum()).tolist())

    def utterance(mean: float, deviation: float, values: list[str]) -> str:
        said = " ".join(values).split()
        length = max(1, round(rng.gamma((mean / deviation) ** 2, deviation**2 / mean)))
        return " ".join([*(f"w{next(stream)}" for _ in range(length - len(said))), *said])

    def values_of(count: int) -> list[str]:
        # Only names run to several words, and they are a third of the labels.
        shares = np.array(_VALUE_LENGTHS) * 3 - np.eye(6)[0] * 2 if count > 20 else np.eye(6)[0]
        lengths = 1 + rng.choice(6, count, p=shares)
        return [" ".join(f"v{word}" for word in rng.integers(_LABEL_WORDS, size=n)) for n in lengths]

    values = {slot: values_of(_VALUES_OF_A_SLOT[index % 3]) for index, slot in enumerate(SLOTS)}

    def dialogue(length: int) -> Dialogue:
        unfilled, turns = [SLOTS[index] for index in rng.permutation(len(SLOTS))], []
        state: State = {}
        for position in range(length):
            count = rng.poisson(_NEW_SLOTS_BY_TURN[min(position, len(_NEW_SLOTS_BY_TURN) - 1)])
            new = {slot: values[slot][rng.integers(len(values[slot]))] for slot in unfilled[:count]}
            state, unfilled = state | new, unfilled[count:]
            system = utterance(*_SYSTEM_WORDS, []) if position else ""
            turns.append(Turn(utterance(*_USER_WORDS, list(new.values())), system, state))
        return Dialogue(tuple(turns), normalised=True, multiwoz=True)

    lengths = rng.permutation(np.repeat(np.arange(len(_DIALOGUES_BY_TURNS)), _DIALOGUES_BY_TURNS))
    return Corpus({"train": list(map(dialogue, lengths))}, tuple(SLOTS), "multiwoz", "generated")
