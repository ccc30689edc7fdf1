"""From decoded words to the values of a state."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from pin_jax.data.dialogue import DONTCARE, NONE, State
from pin_jax.data.text.grounding import Found, Grounder, Match, Words
from pin_jax.data.text.numerals import integer
from pin_jax.data.text.rules import TextRules, searchable
from pin_jax.data.text.styles import spelled
from pin_jax.models.interface import Block
from pin_jax.models.pin.assets import Values, any_of, stored_lexicon
from pin_jax.models.pin.settings import GATE_DONTCARE, GATE_NONE
from pin_jax.models.pin.vocabulary import SPECIAL_WORDS, CopyIds

_JOURNEYS = (("train-departure", "train-destination"), ("taxi-departure", "taxi-destination"))


class Labels:
    """What a model knows of each slot's values. With `mend_typos`, spacing and punctuation may differ."""

    def __init__(self, values: Values, rules: TextRules, mend_typos: bool) -> None:
        lexicon = stored_lexicon(values) or {}
        mend_typos = mend_typos and not rules.keeps_typing
        self._any_slot = Grounder(any_of(() if lexicon else values, rules), rules, mend_typos)
        self._by_slot = {slot: Grounder(entry, rules, mend_typos) for slot, entry in lexicon.items()}
        self.most_words = max(each.entry.most_words for each in (self._any_slot, *self._by_slot.values()))

    def __getitem__(self, slot: str) -> Grounder:
        return self._by_slot.get(slot, self._any_slot)


def _best(grounder: Grounder, words: Words, utterances: Sequence[str]) -> Found | None:
    """Of equally good stretches, the user's comes before the system's, and the latest first."""
    best = None
    for utterance in itertools.chain(utterances[::-2], utterances[-2::-2]):
        found = grounder.find(words, utterance)
        if found and found.match == Match.SAME_WORDS:
            return found
        if found and (not best or found.match > best.match):
            best = found
    return best


class Detokenizer:
    """Gives a value only if the dialogue says it, or if training shows that dialogues imply it."""

    def __init__(self, slots: Sequence[str], rules: TextRules, labels: Labels, ids: CopyIds) -> None:
        self.slots, self._rules, self._labels, self.ids = slots, rules, labels, ids
        self._journeys = [tuple(map(slots.index, ends)) for ends in _JOURNEYS if set(ends) <= set(slots)]

    def _is_contradicted(self, number: str, utterances: Sequence[str], decoded: Iterable[Words]) -> bool:
        """Whether the user has said another number that no slot accounts for, and not this one."""
        said = {integer(w) for text in utterances[1::2] for w in searchable(self._rules, text).split()}
        return number not in said and bool(said - {None, *map(integer, itertools.chain(*decoded))})

    def _value(self, slot: str, words: Words, utterances: Sequence[str], decoded: Iterable[Words]) -> str:
        """`decoded` has the words of all slots in this turn. The value `none` leaves the slot empty."""
        grounder = self._labels[slot]
        entry, label = grounder.entry, grounder.label(words)
        is_implied = label in entry.implied
        if label and is_implied and not any(map(str.isdigit, label)):
            return label
        found = _best(grounder, words, utterances)
        if found and (found.match >= Match.SAME_VALUE or not (entry.free or is_implied)):
            return found.value
        if entry.free:
            # A word that the model has never met, and that looks like the value, is the name that was meant.
            if found and not all(map(self.ids.knows, found.words)):
                return found.value
            return label or spelled(self._rules.spell(words, ()), words, None, entry.style)
        if not label or not is_implied:
            return NONE
        return NONE if label.isdecimal() and self._is_contradicted(label, utterances, decoded) else label

    def _without_circles(self, state: State, confidence: np.ndarray) -> State:
        """A journey does not end where it starts, so a place at both ends stays only at the surer one."""
        for ends in self._journeys:
            start, end = (state.get(self.slots[index]) for index in ends)
            if start == end and start not in (None, DONTCARE):
                del state[self.slots[min(ends, key=confidence.item)]]
        return state

    def states(self, outputs: Block, utterances: Sequence[str]) -> list[State]:
        """The states of a dialogue's last turns, from their outputs and all of its utterances."""
        gates, values = outputs["gates"], outputs["values"]
        rows: list[dict[str, Words]] = [{} for _ in gates]
        turns, slots = np.nonzero(gates != GATE_NONE)
        opened = (each.tolist() for each in (turns, slots, gates[turns, slots], values[turns, slots]))
        for turn, slot, gate, ids in zip(*opened, strict=True):
            words = tuple(self.ids.words[word] for word in ids if word >= len(SPECIAL_WORDS))
            if words or gate == GATE_DONTCARE:
                rows[turn][self.slots[slot]] = (DONTCARE,) if gate == GATE_DONTCARE else words
        # Under MultiWOZ's rules most values stand in the text as they are, which saves reading it again.
        lines = [] if self._rules.keeps_typing else [f" {text.lower()} " for text in utterances]
        states = []
        for heard, row in zip(itertools.count(len(utterances) - 2 * len(gates) + 2, 2), rows):
            text, state = "\n".join(lines[:heard]), {}
            for slot, words in row.items():
                if words == (DONTCARE,):
                    state[slot] = DONTCARE
                elif f" {(phrase := ' '.join(words))} " in text:
                    state[slot] = self._labels[slot].label(words) or phrase
                else:
                    state[slot] = self._value(slot, words, utterances[:heard], row.values())
            states.append({slot: value for slot, value in state.items() if value != NONE})
        return list(map(self._without_circles, states, outputs["confidence"]))
