"""The host's side of a conversation: it keeps the state, and feeds the network a window at a time."""

from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np

from pin_jax.data.batching.plan import Capacity
from pin_jax.data.dialogue import State, Turn
from pin_jax.data.text.rules import TextRules
from pin_jax.models.bert_dst.decoding import Decoder, outputs_of, updated
from pin_jax.models.bert_dst.features import pack
from pin_jax.models.bert_dst.labels import ANY, SPAN
from pin_jax.models.bert_dst.pieces import Earlier, Splitter
from pin_jax.models.interface import Block, Evidence
from pin_jax.models.transformer.tokenizer import Window, tokens_of

_WIDTHS = (64, 192)
"""With the encoder's window, these are the shapes of a conversation."""


def widths(longest: int) -> list[int]:
    return [*(width for width in _WIDTHS if width < longest), longest]


def alone(window: Window, width: int) -> Block:
    return pack(tokens_of([window]), np.zeros(1, int), Capacity(1, (1, width), ()))


class Streaming:
    """`Stream` for BERT-DST."""

    def __init__(
        self, predict: Callable[[Block], Block], splitter: Splitter, decoder: Decoder, rules: TextRules
    ) -> None:
        self._predict, self._splitter, self._decoder, self._rules = predict, splitter, decoder, rules
        self._state: State = {}
        self._confidence: dict[str, float] = {}
        self._earlier: Earlier = ()
        self._words = 0

    def _read(self, turn: Turn, normalised: bool) -> Iterator[tuple[Window, Block]]:
        for window in self._splitter.windows(turn, normalised, self._earlier):
            width = next(width for width in widths(self._splitter.longest) if width >= len(window.pieces))
            yield window, outputs_of(window, jax.device_get(self._predict(alone(window, width))))

    def _take(self, turn: Turn, normalised: bool) -> Sequence[tuple[Window, Block]]:
        read = list(self._read(turn, normalised))
        found = [update for each in read for update in self._decoder(turn, normalised, *each)]
        self._state, changed = updated(self._state, found)
        self._confidence = self._confidence | changed
        self._earlier = self._splitter.after(self._earlier, turn)
        return read

    def update(self, turn: Turn, normalised: bool = False) -> tuple[State, dict[str, float]]:
        """A value keeps the probability that it had in the turn that last gave it."""
        self._take(turn, normalised)
        return self._state, {slot: self._confidence[slot] for slot in self._state}

    def explain(self, turn: Turn, normalised: bool) -> Evidence:
        read = self._take(turn, normalised)
        system, user = (self._rules.words(text, normalised) for text in (turn.system, turn.user))
        before, self._words = self._words, self._words + len(system) + len(user)
        classes = np.exp([outputs["classes"] for _, outputs in read])
        weights = np.zeros((self._words, classes.shape[1]))
        for (window, outputs), its_classes in zip(read, classes, strict=True):
            starts, ends = np.exp(outputs["bounds"]).T
            inside = (starts.cumsum(1) * ends[:, ::-1].cumsum(1)[:, ::-1]).T * its_classes[:, SPAN]
            said = window.words >= 0
            np.maximum.at(weights, before + window.words[said], inside[said])
        facts = {"span": classes[..., SPAN].max(0), "dontcare": classes[..., ANY].max(0)}
        return Evidence(system, user, weights.T, facts)
