"""The named sets of text rules. A model records the name of those that prepared its text."""

import functools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pin_jax.data.dialogue import Dialogue
from pin_jax.data.text import plain
from pin_jax.data.text.clock import times
from pin_jax.data.text.multiwoz import normalise_faithfully
from pin_jax.data.text.numerals import Rewrite, numbers, rewritten
from pin_jax.errors import UserError

_DETACHED_CONTRACTION = re.compile(r" (n't|'(?:d|ll|m|re|ve))\b", re.IGNORECASE)
_AFTER_A_TIME = re.compile(r"(?<=[0-9]:[0-9]{2})(?=[a-z])(?![ap]m\b)")
# These are one piece to MultiWOZ's rules, and several words to the plain ones.
_MULTIWOZ_PIECE = re.compile(
    r"""\b(?: [0-9]{1,2}:[0-9]{2}(?:[ap]m)? | [0-9]{1,9}\.[0-9]{1,9} | b&b
          | [a-z]{1,5}(?:n['\u2019]t|['\u2019](?:d|ll|m|re|ve)) )\b
        | (?<=\w)['\u2019]s\b""",
    re.VERBOSE | re.IGNORECASE,
)
_AS_TYPED = "-as-typed"
_UTTERANCES = 4096
"""So many cached utterances hold the longest dialogue allowed."""


class TextRules(ABC):
    """How text becomes words, and how words lead back to the text."""

    keeps_typing = True
    """Whether `typed` gives the characters that were typed. MultiWOZ's rules give their own spelling."""
    rewrites = True
    """Whether words differ from the text in more than letter case, as `2` does from `two`."""

    @abstractmethod
    def words(self, text: str, normalised: bool) -> list[str]:
        """The words of an utterance; `normalised` is its dialogue's flag."""

    def cased_words(self, text: str, normalised: bool) -> list[str]:
        """The same words, with their capitals if the rules' corpora have any."""
        return self.words(text, normalised)

    def value_words(self, value: str) -> list[str]:
        """The words of a label, as the readers give it."""
        return self.words(value, True)

    def is_name(self, slot: str) -> bool:
        """Whether the slot takes names that its labels often misspell, so no paraphrase is learnt."""
        return False

    @abstractmethod
    def typed(self, text: str, first: int, last: int) -> str:
        """The stretch of an utterance from one of its words to another."""

    def spell(self, words: Sequence[str], utterances: Sequence[str]) -> str:
        """The latest stretch of the utterances that has these words, or else the words joined."""
        for utterance in reversed(utterances if self.keeps_typing and words else ()):
            if (first := last_place(words, searchable(self, utterance))) >= 0:
                return self.typed(utterance, first, first + len(words) - 1)
        return plain.joined(words) if self.keeps_typing else " ".join(words)


@functools.lru_cache(maxsize=_UTTERANCES)
def searchable(rules: TextRules, utterance: str) -> str:
    """A raw utterance's words, with a space on each side of each."""
    return f" {' '.join(rules.words(utterance, False))} "


def last_place(words: Sequence[str], said: str) -> int:
    """The index of the word at which these last start in a `searchable` text, or -1."""
    place = said.rfind(f" {' '.join(words)} ")
    return said.count(" ", 0, place) if place >= 0 else -1


class _PlainRules(TextRules):
    rewrites = False

    def words(self, text: str, normalised: bool) -> list[str]:
        return plain.words(text)

    def cased_words(self, text: str, normalised: bool) -> list[str]:
        return plain.cased_words(text)

    def typed(self, text: str, first: int, last: int) -> str:
        spans = plain.word_spans(text)
        return text[spans[first][0] : spans[last][1]]


@dataclass(frozen=True)
class _MultiwozRules(TextRules):
    clock: bool
    """Whether times are `HH:MM` and `guest house` is two words, as in some copies of the corpus."""

    keeps_typing = False

    def words(self, text: str, normalised: bool) -> list[str]:
        text = plain.tidy(text)
        if self.clock:
            text = text if normalised else _AFTER_A_TIME.sub(" ", _DETACHED_CONTRACTION.sub(r"\1", text))
            text = rewritten(text, times(text, normalised))
        if not normalised:
            text = normalise_faithfully(rewritten(text, numbers(text)))
        return _split(text, self.clock)

    def value_words(self, value: str) -> list[str]:
        return self.words(value, True) if ":" in value else _split(value, self.clock)

    def is_name(self, slot: str) -> bool:
        return slot.endswith(("-name", "-food", "-departure", "-destination"))

    def typed(self, text: str, first: int, last: int) -> str:
        return " ".join(self.words(text, False)[first : last + 1])


@dataclass(frozen=True)
class _AlignedRules(TextRules):
    """Reads as a MultiWOZ model does, but piece by piece, so that words lead back to their characters."""

    parent: _MultiwozRules

    def _pieces(self, text: str) -> Iterator[Rewrite]:
        """Each word, with the stretch that it comes from."""
        special = {
            found.start(): Rewrite(*found.span(), found[0]) for found in _MULTIWOZ_PIECE.finditer(text)
        }
        special |= {found.start: found for found in numbers(text)}
        special |= {found.start: found for found in (times(text) if self.parent.clock else ())}
        done = 0
        for (start, end), word in zip(plain.word_spans(text), plain.words(text), strict=True):
            is_hyphen = word == "-" and text[start - 1 : start].isalnum() and text[end : end + 1].isalnum()
            if start < done or is_hyphen:
                continue
            _, done, piece = special.get(start, (start, end, word))
            is_read = start in special or (word.isalpha() and word.isascii())
            for each in _read_alone(piece, self.parent.clock) if is_read else [word]:
                yield Rewrite(start, done, each)

    def words(self, text: str, normalised: bool) -> list[str]:
        return [piece.text for piece in self._pieces(text)]

    def typed(self, text: str, first: int, last: int) -> str:
        pieces = list(self._pieces(text))
        return text[pieces[first].start : pieces[last].end]


@functools.lru_cache(maxsize=1 << 16)
def _read_alone(piece: str, clock: bool) -> list[str]:
    return _split(normalise_faithfully(piece), clock)


def _split(normalised: str, clock: bool) -> list[str]:
    return (normalised.replace("guesthouse", "guest house") if clock else normalised).split()


_MULTIWOZ_RULES = {"multiwoz": _MultiwozRules(clock=False), "multiwoz-clock": _MultiwozRules(clock=True)}
_RULES: dict[str, TextRules] = {
    **_MULTIWOZ_RULES,
    **{name + _AS_TYPED: _AlignedRules(rules) for name, rules in _MULTIWOZ_RULES.items()},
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


def rules_after(parent: Mapping[str, Any] | None, corpus: str, slots: Iterable[str]) -> str:
    """The name of a new model's rules, from its parent's assets and the name of its corpus's rules.

    A model that keeps some of its parent's slots must go on reading as the parent did.
    """
    if not parent or parent["text"] == "plain" or set(parent["slots"]).isdisjoint(slots):
        return corpus
    inherited: str = parent["text"].removesuffix(_AS_TYPED)
    if corpus == "plain":
        return inherited + _AS_TYPED
    return inherited if _MULTIWOZ_RULES[inherited].clock else corpus
