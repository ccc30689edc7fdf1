"""What each turn does to each slot, and which words say so, found from the labelled states."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from pin_jax.data.dialogue import DONTCARE
from pin_jax.data.text.changes import Change
from pin_jax.data.text.phrases import Phrases
from pin_jax.data.text.rules import TextRules

CLASSES = 4
KEEP, ANY, SPAN, CLEAR = range(CLASSES)
"""The paper's none, dontcare and span, and one for corpora whose slots are emptied again."""
UNLABELLED = -1
NOWHERE = -1
"""The place of a closed slot's value that is given in other words than the known ones."""


class Label(NamedTuple):
    kind: int
    first: int = 0
    last: int = 0
    """A span's words, among the system's and the user's."""


class Labeller:
    """Takes a dialogue's turns in order.

    With `repeated_values`, a value that the system merely repeats is a span too. With `misheard_values`,
    a value that its own turn does not say stays new until some turn does. The new value of one of the
    `closed` slots has a label even if no words for it are found.
    """

    def __init__(
        self,
        phrases: Phrases,
        rules: TextRules,
        repeated_values: bool,
        misheard_values: bool = False,
        closed: Collection[str] = (),
    ) -> None:
        self._closed = closed
        self._rules, self._repeated_values, self._misheard_values = rules, repeated_values, misheard_values
        self._missed: set[tuple[int, str]] = set()
        self._ways: defaultdict[tuple[str, str], list[list[str]]] = defaultdict(list)
        for slot, its_phrases in phrases.items():
            for phrase, value in its_phrases.items():
                self._ways[slot, value].append(phrase.split(" "))

    def _mentions(self, slot: str, value: str, change: Change, by_system: bool) -> Iterator[Label]:
        """Verbatim ones before paraphrases, the user's before the system's, and each from the last back."""
        speakers = [(change.user, len(change.system))]
        if by_system:
            speakers.append((change.system, 0))
        for way in (self._rules.value_words(value), *self._ways.get((slot, value), ())):
            for words, offset in speakers:
                if way and way[0] in words:
                    for start in reversed(range(len(words) - len(way) + 1)):
                        if words[start : start + len(way)] == way:
                            yield Label(SPAN, offset + start, offset + start + len(way) - 1)

    def __call__(self, change: Change) -> dict[str, Label]:
        """The labels other than `KEEP`."""
        labels = {slot: Label(CLEAR) for slot in change.before if slot not in change.after}
        taken: list[Label] = []
        # Longer values go first, so that the 2 of "2:00 pm" is not taken for a number of tickets.
        for slot, value in sorted(change.after.items(), key=lambda item: -len(item[1])):
            changed = change.before.get(slot) != value or (change.dialogue, slot) in self._missed
            self._missed.discard((change.dialogue, slot))
            by_system = changed or self._repeated_values
            mentions = [] if value == DONTCARE else list(self._mentions(slot, value, change, by_system))
            free = [m for m in mentions if all(m.last < t.first or t.last < m.first for t in taken)]
            if free or (mentions and changed):
                labels[slot] = (free or mentions)[0]
                taken.append(labels[slot])
            elif changed or value == DONTCARE:
                if slot in self._closed and value not in (DONTCARE, change.before.get(slot)):
                    labels[slot] = Label(SPAN, NOWHERE, NOWHERE)
                else:
                    # The states do not tell whether a user has said again that they do not care.
                    labels[slot] = Label(ANY if changed and value == DONTCARE else UNLABELLED)
                if self._misheard_values and value != DONTCARE:
                    self._missed.add((change.dialogue, slot))
            elif self._misheard_values and any(self._mentions(slot, value, change, by_system=True)):
                # To take a value that the system repeats does no harm, and elsewhere it mends a miss.
                labels[slot] = Label(UNLABELLED)
        return labels | dict.fromkeys(change.unlabelled_slots, Label(UNLABELLED))
