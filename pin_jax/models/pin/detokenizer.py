"""From decoded words to the values of a state."""

import difflib
import functools
from collections.abc import Sequence

import numpy as np

from pin_jax.data.dialogue import DONTCARE, NONE, State
from pin_jax.data.text.rules import TextRules
from pin_jax.models.pin.settings import GATE_DONTCARE, GATE_NONE
from pin_jax.models.pin.vocabulary import SPECIAL_WORDS, CopyIds, is_number

_LEAST_LIKENESS = 0.85
"""About one wrong letter in seven. Any looser, and new names would be taken for known ones."""


class Labels:
    """The values that were labelled in training, commonest first."""

    def __init__(self, values: Sequence[str], rules: TextRules, mend_typos: bool) -> None:
        self._by_words = {tuple(rules.value_words(value)): value for value in reversed(values)}
        self.most_words = max(map(len, self._by_words), default=0)
        self._names = [value for value in values if not is_number(value)] if mend_typos else []
        self._nearest = functools.lru_cache(maxsize=2**14)(self._search)

    def _search(self, value: str) -> str | None:
        near = [] if is_number(value) else difflib.get_close_matches(value, self._names, 1, _LEAST_LIKENESS)
        return near[0] if near else None

    def find(self, words: tuple[str, ...]) -> str | None:
        """The label with these words or, where typos are mended, with nearly their letters."""
        return self._by_words.get(words) or (self._nearest(" ".join(words)) if self._names else None)


class Detokenizer:
    """Turns decoded words into values: as labelled in training if they were, else as typed."""

    def __init__(self, slots: Sequence[str], rules: TextRules, labels: Labels, ids: CopyIds) -> None:
        self.slots, self._rules, self._labels, self.ids = slots, rules, labels, ids

    def states(self, gates: np.ndarray, values: np.ndarray, utterances: Sequence[str]) -> list[State]:
        """The states of a dialogue's last turns, from their outputs and all of its utterances."""
        states: list[State] = [{} for _ in gates]
        unheard = len(utterances) - 2 * len(gates)
        turns, slots = np.nonzero(gates != GATE_NONE)
        rows = zip(
            turns.tolist(),
            slots.tolist(),
            gates[turns, slots].tolist(),
            values[turns, slots].tolist(),
            strict=True,
        )
        for turn, slot, gate, ids in rows:
            words = tuple(self.ids.words[word] for word in ids if word >= len(SPECIAL_WORDS))
            if gate == GATE_DONTCARE:
                states[turn][self.slots[slot]] = DONTCARE
            elif words and words != (NONE,):
                known = self._labels.find(words)
                states[turn][self.slots[slot]] = known or self._rules.spell(
                    words, utterances[: unheard + 2 * turn + 2]
                )
        return states
