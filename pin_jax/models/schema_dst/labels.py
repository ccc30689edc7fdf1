"""What each turn does to each slot, and where its value was said, found from the labelled states."""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz

from pin_jax.data.dialogue import DONTCARE, State, filled
from pin_jax.data.schema import Slot
from pin_jax.data.text.plain import words
from pin_jax.data.text.typed import readings
from pin_jax.models.schema_dst.passages import Passage
from pin_jax.models.schema_dst.tables import Table

EMPTY_ID, DONTCARE_ID = range(2)
"""Any other value of a dialogue has a higher id, and -1 is no label."""
MENTIONS = 4
"""How many of a value's latest mentions count as right."""
COLUMNS = {"before": 0, "after": 1, "value": 2, "afternoon": 3}
COLUMNS_OF_SPANS = {"starts": slice(4, 4 + MENTIONS), "ends": slice(4 + MENTIONS, 4 + 2 * MENTIONS)}
_LONGEST_PHRASE = {"integer": 3, "weekday": 1, "time": 8}
_LEAST_LIKENESS = 86


def letters(text: str) -> str:
    """What two spellings of a name share: no case, spaces, punctuation or leading article."""
    return re.sub(r"^the\b|[\W_]+", "", text.lower().strip())


def likely_readings(kind: str, phrase: str) -> tuple[str, ...]:
    """Of a time's two readings, one that falls in the night is not meant unless the phrase says so."""
    meanings = readings(kind, phrase)
    return tuple(time for time in meanings if "06:00" <= time < "22:00") if meanings[1:] else meanings


class Mention(NamedTuple):
    first: int
    last: int
    """Tokens, counted through the dialogue."""
    afternoon: int = -1
    """For a time that leaves it open, whether the label is after noon."""


class Said:
    """A dialogue's words, for finding values in."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self._passages = passages
        self.offsets = [0, *itertools.accumulate(map(len, passages))]
        self._words: list[str] = []
        self._firsts: list[int] = []
        self._lasts: list[int] = []
        for passage, offset in zip(passages, self.offsets, strict=False):
            said, previous = words(passage.turn.system) + words(passage.turn.user), -1
            for token, word in enumerate(passage.window.words.tolist(), offset):
                if word == previous >= 0:
                    self._lasts[-1] = token
                else:
                    # No value holds a line break, so none is found across two utterances.
                    self._words.append(said[word] if word >= 0 else "\n")
                    self._firsts.append(token)
                    self._lasts.append(token)
                previous = word

    @cached_property
    def _whole(self) -> tuple[str, list[int]]:
        return "".join(self._words), [0, *itertools.accumulate(map(len, self._words))]

    @cached_property
    def _bare(self) -> tuple[str, list[int]]:
        kept = [word if word[0].isalnum() or word == "\n" else "" for word in self._words]
        return "".join(kept), [0, *itertools.accumulate(map(len, kept))]

    def _found(self, wanted: str, text: str, starts: list[int]) -> Iterator[Mention]:
        place = text.find(wanted) if wanted else -1
        while place >= 0:
            first, after = bisect.bisect(starts, place) - 1, bisect.bisect_left(starts, place + len(wanted))
            if starts[first] == place and starts[after] == place + len(wanted):
                yield Mention(self._firsts[first], self._lasts[after - 1])
            place = text.find(wanted, place + 1)

    def verbatim(self, spellings: Sequence[str]) -> list[Mention]:
        found = [m for value in spellings for m in self._found("".join(words(value)), *self._whole)]
        return sorted(found or [m for value in spellings for m in self._found(letters(value), *self._bare)])

    def misspelt(self, value: str, end: int) -> list[Mention]:
        """The stretch before the token `end` that is most like a name."""
        (text, starts), wanted = self._bare, letters(value)
        text = text[: starts[bisect.bisect_left(self._firsts, end)]]
        near = len(text) > len(wanted) > 5 and fuzz.partial_ratio_alignment(
            wanted, text, score_cutoff=_LEAST_LIKENESS
        )
        if not near:
            return []
        first = bisect.bisect(starts, near.dest_start + 1) - 1
        last = bisect.bisect(starts, near.dest_end - 2) - 1
        crosses = first > last or "\n" in self._words[first : last + 1]
        return [] if crosses else [Mention(self._firsts[first], self._lasts[last])]

    def typed(self, kind: str, value: str, number: int) -> list[Mention]:
        """The longest phrases of one passage that read as the value."""
        passage, offset = self._passages[number], self.offsets[number]
        inside = range(
            *(bisect.bisect_left(self._firsts, each) for each in self.offsets[number : number + 2])
        )
        found: list[Mention] = []
        for first in inside:
            for last in reversed(range(first, min(first + _LONGEST_PHRASE[kind], inside.stop))):
                if found and self._lasts[last] <= found[-1].last:
                    break
                if not (self._words[first][0].isalnum() and self._words[last][0].isalnum()):
                    continue
                phrase = passage.phrase(self._firsts[first] - offset, self._lasts[last] - offset)
                if phrase and value in readings(kind, phrase):
                    meanings = likely_readings(kind, phrase)
                    half = meanings.index(value) if len(meanings) > 1 else -1
                    found.append(Mention(self._firsts[first], self._lasts[last], half))
                    break
        return found

    def mentions(self, slot: Slot, spellings: Sequence[str], number: int) -> list[Mention]:
        """Of a value that the passage `number` gives its slot."""
        if slot.type == "text":
            found, end = self.verbatim(spellings), self.offsets[number + 1]
            return found if found and found[0].last < end else self.misspelt(spellings[0], end) + found
        meanings = readings(slot.type, spellings[0])
        value = spellings[0] if spellings[0] in meanings or not meanings else meanings[0]
        earlier = (self.typed(slot.type, value, each) for each in range(number, max(number - 8, -1), -1))
        return next(filter(None, earlier), [])


def labels_of(passages: Sequence[Passage], table: Table) -> np.ndarray:
    """[passage, slot, column], with -1 wherever there is nothing. Spans count tokens through the dialogue."""
    said, index = Said(passages), {slot.name: number for number, slot in enumerate(table.schema)}
    labels = np.full((len(passages), len(index), 4 + 2 * MENTIONS), -1, np.int32)
    ids, before = {DONTCARE: DONTCARE_ID}, np.zeros(len(index), np.int32)
    known: State = {}
    rows: dict[str, list[int]] = {}
    for number, passage in enumerate(passages):
        labels[number, :, 0] = before
        if passage.turn.state is None or not passage.ends_turn:
            continue
        state = {name: value for name, value in filled(passage.turn.state).items() if name in index}
        labels[number, :, 1] = EMPTY_ID
        for name, value in state.items():
            spellings = [value, *(passage.turn.spellings or {}).get(name, ())]
            slot, is_new = table.schema[index[name]], known.get(name) not in spellings
            if is_new:
                same = next(filter(ids.__contains__, map(str.lower, spellings)), value.lower())
                listed = [
                    v.lower() if is_its else None
                    for v, is_its in zip(table.values, table.listed[index[name]].tolist(), strict=True)
                ]
                is_open = value != DONTCARE and not slot.values
                found = said.mentions(slot, spellings, number) if is_open else []
                found = [each for each in found if each.last < said.offsets[number + 1]][-MENTIONS:]
                unused = [-1] * (MENTIONS - len(found))
                rows[name] = [
                    ids.setdefault(same, len(ids) + 1),
                    listed.index(value.lower()) if value.lower() in listed else -1,
                    found[-1].afternoon if found else -1,
                    *[each.first for each in found] + unused,
                    *[each.last for each in found] + unused,
                ]
            labels[number, index[name], 1:] = rows[name]
            rows[name][2] = -1
        known, before = state, labels[number, :, 1]
    return labels
