"""From the outputs for a turn's windows to the state after it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pin_jax.data.dialogue import DONTCARE, NONE, State, Turn
from pin_jax.data.text.phrases import Phrases
from pin_jax.data.text.rules import TextRules
from pin_jax.data.text.styles import spelled
from pin_jax.models.bert_dst.labels import ANY, KEEP, SPAN
from pin_jax.models.bert_dst.phrases import Choices, Styles, style_of
from pin_jax.models.interface import Block
from pin_jax.models.transformer.tokenizer import Window

Span = tuple[float, int, int]
"""A log-probability, and the first and last token."""


class SlotUpdate(NamedTuple):
    """What a window does to a slot. The value `none` empties it."""

    probability: float
    slot: str
    value: str


def updated(state: State, updates: Iterable[SlotUpdate]) -> tuple[State, dict[str, float]]:
    """The next state, and the probability of each change. Among a turn's windows, the surest wins."""
    surest = {update.slot: update for update in sorted(updates)}
    state = state | {slot: update.value for slot, update in surest.items()}
    ordered = {slot: value for slot, value in sorted(state.items()) if value != NONE}
    return ordered, {slot: update.probability for slot, update in surest.items()}


def outputs_of(window: Window, outputs: Block, place: int = 0, first: int = 0) -> Block:
    """One window's share of a block's outputs, from its place and its first token."""
    tokens = slice(first, first + len(window.pieces))
    return {name: array[tokens if name == "bounds" else place] for name, array in outputs.items()}


def _utterances(window: Window) -> Iterator[tuple[int, int]]:
    first_word = int((window.words >= 0).argmax()) or len(window.words)
    for start, stop in ((first_word, window.user_start - 1), (window.user_start, len(window.words) - 1)):
        if start < stop:
            yield start, stop


def _likeliest_spans(window: Window, bounds: np.ndarray) -> Iterator[Span]:
    """One for each utterance, which does not end before it starts."""
    for start, stop in _utterances(window):
        starts, ends = bounds[start:stop].T
        scores = np.maximum.accumulate(starts) + ends
        last = int(scores.argmax())
        yield float(scores[last]), start + int(starts[: last + 1].argmax()), start + last


class Decoder:
    """A span is spelled as it was labelled in training, or else in the style of its slot's labels."""

    def __init__(
        self,
        slots: Sequence[str],
        phrases: Phrases,
        rules: TextRules,
        known_only: bool,
        styles: Styles,
        choices: Choices,
    ) -> None:
        self._styles, self._choices = styles, choices
        self._slots, self._phrases, self._rules, self._known_only = slots, phrases, rules, known_only
        self._most_words = {slot: 1 + max((p.count(" ") for p in phrases[slot]), default=0) for slot in slots}

    def _known_spans(self, slot: str, said: list[str], window: Window, bounds: np.ndarray) -> Iterator[Span]:
        words = window.words.tolist()
        for start, stop in _utterances(window):
            for first in range(start, stop):
                for last in range(first, stop):
                    if words[last] - words[first] >= self._most_words[slot]:
                        break
                    if " ".join(said[words[first] : words[last] + 1]) in self._phrases[slot]:
                        yield float(bounds[first, 0] + bounds[last, 1]), first, last

    def _span(
        self, slot: str, turn: Turn, normalised: bool, window: Window, bounds: np.ndarray
    ) -> tuple[float, str]:
        """The best span's log-probability and value."""
        system, user = (self._rules.words(text, normalised) for text in (turn.system, turn.user))
        said = system + user
        known_only = self._known_only
        spans = (
            self._known_spans(slot, said, window, bounds) if known_only else _likeliest_spans(window, bounds)
        )
        if not (best := max(spans, default=None)):
            return -np.inf, NONE
        score, first, last = best
        text, before = (turn.system, 0) if first < window.user_start else (turn.user, len(system))
        first, last = window.words[[first, last]].tolist()
        words = said[first : last + 1]
        typed = phrase = " ".join(words)
        if self._rules.keeps_typing:
            typed = self._rules.typed(text, first - before, last - before)
        return score, spelled(typed, words, self._phrases[slot].get(phrase), style_of(slot, self._styles))

    def __call__(self, turn: Turn, normalised: bool, window: Window, outputs: Block) -> Iterator[SlotUpdate]:
        """From the network's `outputs_of` this window."""
        classes = outputs["classes"]
        kinds = classes.argmax(1)
        for index in np.flatnonzero(kinds != KEEP).tolist():
            slot, kind = self._slots[index], kinds[index]
            score, value = 0.0, DONTCARE if kind == ANY else NONE
            if kind == SPAN and slot in self._choices:
                score, value = max(zip(outputs["choices"][index].tolist(), self._choices[slot], strict=False))
            elif kind == SPAN:
                score, value = self._span(slot, turn, normalised, window, outputs["bounds"][:, index])
            # It is one span that must be likelier than keeping the value, not all spans together.
            if classes[index, kind] + score > classes[index, KEEP]:
                yield SlotUpdate(float(np.exp(classes[index, kind] + score)), slot, value)
