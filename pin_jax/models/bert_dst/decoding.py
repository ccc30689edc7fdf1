"""From the outputs for a turn's windows to the state after it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pin_jax.data.dialogue import DONTCARE, NONE, State, Turn
from pin_jax.data.text import TextRules
from pin_jax.models.bert_dst.labels import ANY, KEEP, SPAN, Phrases
from pin_jax.models.bert_dst.pieces import Window


class Verdict(NamedTuple):
    """What a window does to a slot."""

    probability: float
    slot: int
    kind: int
    first: int = 0
    last: int = 0
    """A span's words, among the system's and the user's."""


def _best_span(window: Window, bounds: np.ndarray) -> tuple[float, int, int]:
    """The likeliest that lies within one utterance and does not end before it starts."""
    best = -np.inf, 0, 0
    for start, stop in ((1, window.user_start - 1), (window.user_start, len(window.words) - 1)):
        if start < stop:
            starts, ends = bounds[start:stop].T
            scores = np.maximum.accumulate(starts) + ends
            last = int(scores.argmax())
            best = max(best, (float(scores[last]), start + int(starts[: last + 1].argmax()), start + last))
    return best


def verdicts(window: Window, classes: np.ndarray, bounds: np.ndarray) -> list[Verdict]:
    """From the log-probabilities of [slot, class] and of [token, slot, start or end]."""
    found, kinds = [], classes.argmax(1)
    for slot in np.flatnonzero(kinds != KEEP).tolist():
        kind = int(kinds[slot])
        score, first, last = _best_span(window, bounds[:, slot]) if kind == SPAN else (0, 0, 0)
        if score > -np.inf:
            words = window.words[[first, last]].tolist()
            found.append(Verdict(float(np.exp(classes[slot, kind] + score)), slot, kind, *words))
    return found


class Updater:
    """Applies verdicts to a state. A span is spelled as it was labelled in training, or else as typed."""

    def __init__(self, slots: Sequence[str], phrases: Phrases, rules: TextRules) -> None:
        self._slots, self._phrases, self._rules = slots, phrases, rules

    def _value(self, verdict: Verdict, turn: Turn, normalised: bool) -> str:
        if verdict.kind != SPAN:
            return DONTCARE if verdict.kind == ANY else NONE
        system, user = (self._rules.words(text, normalised) for text in (turn.system, turn.user))
        words = (system + user)[verdict.first : verdict.last + 1]
        known = self._phrases[self._slots[verdict.slot]].get(" ".join(words))
        return known or self._rules.spell(words, [turn.system if verdict.first < len(system) else turn.user])

    def __call__(
        self, state: State, found: Sequence[Verdict], turn: Turn, normalised: bool
    ) -> tuple[State, dict[str, float]]:
        """The next state, and the probability of each change. Among windows, the surest wins."""
        surest = {self._slots[verdict.slot]: verdict for verdict in sorted(found)}
        state = state | {slot: self._value(verdict, turn, normalised) for slot, verdict in surest.items()}
        ordered = {slot: value for slot, value in sorted(state.items()) if value != NONE}
        return ordered, {slot: verdict.probability for slot, verdict in surest.items()}
