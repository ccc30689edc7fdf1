"""The named sets of text rules. A model records the name of those that prepared its text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from pin_jax.data.dialogue import Dialogue
from pin_jax.data.text import plain
from pin_jax.data.text.clock import normalise_with_clock
from pin_jax.data.text.multiwoz import normalise
from pin_jax.errors import UserError


class TextRules(Protocol):
    """How text becomes words, and how decoded words become a value."""

    def words(self, text: str, normalised: bool) -> list[str]:
        """The words of an utterance; `normalised` is its dialogue's flag."""

    def cased_words(self, text: str, normalised: bool) -> list[str]:
        """The same words, with their capitals if the rules' corpora have any."""

    def value_words(self, value: str) -> list[str]:
        """The words of a label, as the readers give it."""

    def spell(self, words: Sequence[str], utterances: Sequence[str]) -> str:
        """The value that decoded words stand for, given the dialogue so far, oldest first."""


@dataclass(frozen=True)
class _MultiwozRules:
    normalise: Callable[[str], str]

    def words(self, text: str, normalised: bool) -> list[str]:
        return (plain.tidy(text) if normalised else self.normalise(text)).split()

    cased_words = words

    def value_words(self, value: str) -> list[str]:
        return value.split()

    def spell(self, words: Sequence[str], utterances: Sequence[str]) -> str:
        return " ".join(words)


class _PlainRules:
    def words(self, text: str, normalised: bool) -> list[str]:
        return plain.words(text)

    def cased_words(self, text: str, normalised: bool) -> list[str]:
        return plain.cased_words(text)

    def value_words(self, value: str) -> list[str]:
        return plain.words(value)

    def spell(self, words: Sequence[str], utterances: Sequence[str]) -> str:
        return plain.as_typed(words, utterances) or plain.joined(words)


_RULES: dict[str, TextRules] = {
    "multiwoz": _MultiwozRules(normalise),
    "multiwoz-clock": _MultiwozRules(normalise_with_clock),
    "plain": _PlainRules(),
}


def text_rules(name: str) -> TextRules:
    if name not in _RULES:
        raise UserError(f"unknown text rules {name!r}; choose from {', '.join(_RULES)}")
    return _RULES[name]


def rules_for(dialogues: Sequence[Dialogue]) -> str:
    """The name of the rules that prepare raw text as these dialogues have it."""
    if not all(dialogue.multiwoz for dialogue in dialogues):
        return "plain"
    if not all(dialogue.normalised for dialogue in dialogues):
        return "multiwoz"
    text = " ".join(f"{turn.system} {turn.user}" for dialogue in dialogues[:1000] for turn in dialogue.turns)
    # TRADE's own text spells a quarter of these otherwise; a copy on the clock misses hardly any.
    tidied = len(re.findall(r" (?:[0-9]{2}:[0-9]{2}|guest house)\b", text))
    untidied = len(re.findall(r" (?:[0-9]:[0-9]{2}|guesthouse)", text))
    return "multiwoz-clock" if tidied > 50 * untidied else "multiwoz"
