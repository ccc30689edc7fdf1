"""A schema as the network takes it: a vector for each name, description and listed value."""

import functools
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pin_jax.data.batching.ragged import runs
from pin_jax.data.dialogue import domain_and_name
from pin_jax.data.schema import TYPES, Schema, Slot
from pin_jax.data.text.plain import word_spans
from pin_jax.data.text.typed import WEEKDAYS
from pin_jax.models.schema_dst.head import CLOSED
from pin_jax.models.schema_dst.passages import spaced_words
from pin_jax.models.transformer.tokenizer import Tokenizer

ATTRACTION_TYPE = Slot("attraction-type", "the kind of attraction", service="finding things to see and do")
"""MultiWOZ's one slot that has both usual values and room for others."""
_ATTRACTIONS = (
    "architecture,boat,church,cinema,college,concert hall,entertainment,multiple sports,museum,nightclub,"
    "park,swimming pool,theatre"
)
_USUAL_VALUES = {
    "integer": tuple(map(str, range(9))),
    "weekday": WEEKDAYS,
    ATTRACTION_TYPE: tuple(_ATTRACTIONS.split(",")),
}
"""What a slot that is not closed can give without a span, as for "just me" or "somewhere to see a film"."""
_ROWS = 8
_WIDTH = 64
"""Pieces that the encoder reads of a text at once; a longer one is the mean of its parts."""
_TEXTS_A_ROW = 12
TEXTS_A_BATCH = _ROWS * _TEXTS_A_ROW


def _as_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_\d+$|_", " ", name).strip()


def _texts_of(slot: Slot) -> tuple[str, str, str]:
    domain, name = map(_as_words, domain_and_name(slot.name))
    return (
        name,
        slot.description or f"{domain} {name}".strip(),
        ": ".join(filter(None, (domain, slot.service))),
    )


class Table(NamedTuple):
    schema: Schema
    texts: list[tuple[str, str, str]]
    """Each slot's name, description and domain."""
    values: list[str]
    """The values that any slot lists, each once."""
    listed: np.ndarray
    """[slot, value]"""
    sorts: np.ndarray


@functools.lru_cache(maxsize=256)
def table_of(schema: Schema) -> Table:
    lists = [slot.values or _USUAL_VALUES.get(slot) or _USUAL_VALUES.get(slot.type, ()) for slot in schema]
    index = {value: number for number, value in enumerate(dict.fromkeys(v for each in lists for v in each))}
    listed = np.zeros((len(schema), len(index)), bool)
    for row, values in zip(listed, lists, strict=True):
        row[[index[value] for value in values]] = True
    sorts = np.array([CLOSED if slot.values else TYPES.index(slot.type) for slot in schema], np.int32)
    return Table(schema, list(map(_texts_of, schema)), list(index), listed, sorts)


class _Batch(NamedTuple):
    members: list[int]
    pieces: np.ndarray
    positions: np.ndarray
    places: np.ndarray
    """For each piece, its text's place among the members, or -1."""


def _batches(texts: list[np.ndarray]) -> Iterator[_Batch]:
    """Texts side by side in rows, since most are only a few pieces long."""
    rows: list[list[int]] = []
    used = _WIDTH
    for index, pieces in enumerate(texts):
        if used + len(pieces) > _WIDTH or len(rows[-1]) == _TEXTS_A_ROW:
            rows.append([])
            used = 0
        rows[-1].append(index)
        used += len(pieces)
    for start in range(0, len(rows), _ROWS):
        batch = _Batch([], *np.full((3, _ROWS, _WIDTH), -1, np.int32))
        for number, row in enumerate(rows[start : start + _ROWS]):
            lengths = np.array([len(texts[index]) for index in row])
            filled = number, slice(lengths.sum())
            batch.pieces[filled] = np.concatenate([texts[index] for index in row])
            batch.positions[filled] = runs(np.zeros_like(lengths), lengths)
            batch.places[filled] = len(batch.members) + np.arange(len(row)).repeat(lengths)
            batch.members.extend(row)
        yield batch


class TextVectors:
    """What one frozen encoder makes of each text, computed once. Threads may share it."""

    def __init__(self, tokenizer: Tokenizer, size: int, encode: Callable[..., np.ndarray]) -> None:
        self._tokenizer, self._encode, self._lock = tokenizer, encode, threading.Lock()
        self._known = {"": np.zeros((2, size), np.float32)}
        self.size = size

    def add(self, tables: Iterable[Table]) -> None:
        texts = {text for table in tables for each in (*table.texts, table.values) for text in each}
        with self._lock:
            parts = [
                (text, window.pieces[:-1])
                for text in sorted(texts - self._known.keys())
                for words in [_as_words(text)]
                for window in self._tokenizer.windows(spaced_words(words, word_spans(words)), (), _WIDTH + 1)
            ]
            found: dict[str, list[np.ndarray]] = {}
            for batch in _batches([pieces for _, pieces in parts]):
                for index, vectors in zip(batch.members, np.asarray(self._encode(*batch[1:])), strict=False):
                    found.setdefault(parts[index][0], []).append(vectors)
            self._known |= {text: np.mean(vectors, 0) for text, vectors in found.items()}

    def __call__(self, texts: Iterable[str]) -> np.ndarray:
        return np.array([self._known[text] for text in texts], np.float32).reshape(-1, 2, self.size)
