"""Windows as flat arrays, and their packing into the rows of a block."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pin_jax.data.batching.plan import Capacity
from pin_jax.data.batching.ragged import Ragged, runs
from pin_jax.data.batching.row_plan import lay_out
from pin_jax.data.text.changes import Change
from pin_jax.errors import UserError
from pin_jax.models.bert_dst.labels import ANY, KEEP, NOWHERE, SPAN, UNLABELLED, Label, Labeller
from pin_jax.models.bert_dst.phrases import Choices
from pin_jax.models.bert_dst.pieces import Earlier, Splitter
from pin_jax.models.interface import Block
from pin_jax.models.transformer.tokenizer import Window, tokens_of

logger = logging.getLogger(__name__)


def pack(tokens: Ragged, firsts: np.ndarray, capacity: Capacity) -> Block:
    """A block in which each of these windows starts at its place in `firsts`, counted row after row."""
    rows, width = capacity.longest
    columns = np.zeros((rows * width, tokens.values.shape[1] + 1), np.int32)
    columns[:, -1] = capacity.examples
    places = np.repeat(np.arange(len(firsts)), tokens.lengths)
    columns[runs(firsts, tokens.lengths)] = np.column_stack([tokens.values, places])
    columns = columns.reshape(rows, width, -1)
    block = {name: columns[..., index] for index, name in enumerate(("pieces", "segments", "positions"))}
    return block | {
        "edges": columns[..., 3:5] > 0,
        "places": columns[..., -1],
        "firsts": np.pad(firsts, (0, capacity.examples - len(firsts))).astype(np.int32),
    }


def _in_window(label: Label, window: Window, is_last: bool) -> tuple[int, int, int]:
    """A class, with the first and last piece of its span."""
    if label.kind != SPAN or label.first == NOWHERE:
        # Nothing says which window of a long turn holds the cause of these.
        return label if is_last or label.kind == UNLABELLED else Label(KEEP)
    inside = np.flatnonzero((window.words >= label.first) & (window.words <= label.last))
    if not len(inside):
        return KEEP, 0, 0
    whole = (window.words[inside[0]], window.words[inside[-1]]) == (label.first, label.last)
    return (SPAN, inside[0], inside[-1]) if whole else (UNLABELLED, 0, 0)


@dataclass(frozen=True)
class Labelled:
    """`Examples` for BERT-DST: the windows of the labelled turns."""

    tokens: Ragged
    labels: np.ndarray
    """[window, slot]: the class, and a span's first and last piece."""
    chosen: np.ndarray
    """[window, slot]: which of its values a closed slot has after the turn."""
    ends_turn: np.ndarray

    @classmethod
    def of(
        cls,
        turns: Iterable[Change],
        slots: Sequence[str],
        splitter: Splitter,
        labeller: Labeller,
        choices: Choices,
    ) -> Self:
        windows, rows, chosen, ends_turn = [], [], [], []
        numbers = {(slot, value): n for slot, values in choices.items() for n, value in enumerate(values)}
        places = {slot: index for index, slot in enumerate(slots)}
        new: Counter[int] = Counter()
        earlier: dict[int, Earlier] = {}
        for change in turns:
            context = earlier.get(change.dialogue, ())
            earlier[change.dialogue] = splitter.after(context, change.turn)
            if change.turn.state is None:
                continue
            labels = {slot: label for slot, label in labeller(change).items() if slot in places}
            new.update(
                label.kind for s, label in labels.items() if change.before.get(s) != change.after.get(s)
            )
            its_windows = list(splitter.windows(change.turn, change.normalised, context))
            its_choices = [numbers.get((slot, change.after.get(slot, "")), UNLABELLED) for slot in slots]
            chosen += [its_choices] * len(its_windows)
            for window in its_windows:
                row, is_last = np.zeros((len(slots), 3), np.int16), window is its_windows[-1]
                for slot, label in labels.items():
                    row[places[slot]] = _in_window(label, window, is_last)
                windows.append(window)
                rows.append(row)
                ends_turn.append(is_last)
        if not new[SPAN] and not new[ANY]:
            raise UserError("no turn says its values, so BERT-DST has no spans to learn; use --config=pin")
        logger.info(
            "%d of %d new values have no span in their turn, and are not trained on%s",
            new[UNLABELLED],
            new[UNLABELLED] + new[SPAN],
            "; --config=pin can learn such values" if 10 * new[UNLABELLED] > new[SPAN] else "",
        )
        return cls(tokens_of(windows), np.array(rows), np.array(chosen), np.array(ends_turn))

    @cached_property
    def longest(self) -> np.ndarray:
        return np.stack([np.ones_like(self.tokens.lengths), self.tokens.lengths], 1)

    @property
    def summed(self) -> np.ndarray:
        return self.tokens.lengths[:, None]

    @cached_property
    def counts(self) -> np.ndarray:
        classes = self.labels[..., 0]
        return np.stack([self.ends_turn, (classes != UNLABELLED).sum(1), (classes == SPAN).sum(1)], 1)

    def augmented(self, rng: np.random.Generator) -> Self:
        return self

    def pack(self, members: np.ndarray, capacity: Capacity) -> Block:
        (rows, width), tokens = capacity.longest, self.tokens[members]
        row, column = lay_out(tokens.lengths, rows)
        block = pack(tokens, row * width + column, capacity)
        labels = np.full((capacity.examples, *self.labels.shape[1:]), (UNLABELLED, 0, 0), np.int32)
        labels[: len(members)] = self.labels[members]
        chosen = np.full(labels.shape[:2], UNLABELLED, np.int32)
        chosen[: len(members)] = self.chosen[members]
        classes, spans = labels[..., 0], labels[..., 1:] + block["firsts"][:, None, None]
        has_span = (classes == SPAN) & (labels[..., 1] != NOWHERE)
        places, slots = np.nonzero(has_span)
        first, last = spans[places, slots].T
        value_of = np.full(rows * width, -1, np.int32)
        value_of[runs(first, last - first + 1)] = np.repeat(slots, last - first + 1)
        return block | {
            "classes": classes,
            "spans": spans,
            "has_span": has_span,
            "chosen": np.where(classes == SPAN, chosen, UNLABELLED),
            "value_of": value_of.reshape(rows, width),
        }
