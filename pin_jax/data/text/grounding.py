"""Finds a generated value in the dialogue, so that a model gives what was said and nothing else."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from rapidfuzz.distance import OSA, Indel

from pin_jax.data.text.lexicon import SlotLexicon, inflections
from pin_jax.data.text.numerals import LINKS
from pin_jax.data.text.rules import TextRules, last_place, searchable
from pin_jax.data.text.styles import READ, spelled

Words = tuple[str, ...]

_LEAST_LIKENESS, _LEAST_LIKENESS_ALONE = 0.6, 0.75
_STEM = 4
_KINDS = (("restaurant",), ("hotel",), ("airport",))
"""A known name stays the same place when its last word, which only says what it is, goes unsaid."""
_NO_NAMES = LINKS.union(*_KINDS, ["a", "an"])
_SPARE_WORDS = 4
"""A stretch with a value's letters has at most this many more words than the value."""
# Marks stay between two digits and at a value's ends: `2 3` is not `23`, and `b -` is not `b`.
_SILENT = re.compile(r"(?<=[^\W0-9])[ '.,-]+(?=\w)|(?<=[0-9])[ '.,-]+(?=[^\W0-9])")


class Match(IntEnum):
    """How a stretch of the dialogue resembles the generated words, from worst to best."""

    START = 1
    ALIKE = 2
    SAME_VALUE = 3
    SAME_WORDS = 4


class Found(NamedTuple):
    match: Match
    value: str
    words: Words


def _letters(words: Sequence[str]) -> set[str]:
    """The words less spacing, punctuation and `the`, with and without a possessive `s`."""
    words = [word for word in words if word != "the"]
    return {_SILENT.sub("", " ".join(each)) for each in (words, [w for w in words if w not in ("s", "-s")])}


def _is_complete(said: Sequence[str], end: int) -> bool:
    """Whether a name stops before this word, as it does not in `london euston`."""
    return end == len(said) or said[end] in LINKS or not said[end][0].isalnum()


def _is_alike(word: str, said: str, least: float) -> bool:
    return word == said or (
        word[0] == said[0]
        and (word + said).isalpha()
        and said not in LINKS
        and Indel.normalized_similarity(word, said) >= least
    )


class Grounder:
    """One slot's search. It keeps nothing of a dialogue but a bounded cache, so conversations share it."""

    def __init__(self, entry: SlotLexicon, rules: TextRules, mend_spacing: bool) -> None:
        self.entry, self._rules = entry, rules
        self._ways: defaultdict[str, list[Words]] = defaultdict(list)
        self._by_letters: dict[str, str] = {}
        for phrase, value in entry.phrases.items():
            self._ways[value].append(tuple(phrase.split(" ")))
            if mend_spacing and phrase == value:
                self._by_letters |= dict.fromkeys(_letters(phrase.split(" ")), value)
        self._inverse = [(said, ending) for ending, said in entry.endings]
        self.label = functools.lru_cache(maxsize=1 << 10)(self._label)
        self.find = functools.lru_cache(maxsize=1 << 12)(self._find)

    def _label(self, words: Words) -> str | None:
        """The known value that these words stand for."""
        phrases = self.entry.phrases
        forms = (
            (*words[:index], form, *words[index + 1 :])
            for index, word in enumerate(words)
            for form in inflections(word, self._inverse)
        )
        found = (phrases.get(" ".join(form)) for form in (words, *forms))
        spaced = map(self._by_letters.get, sorted(_letters(words)) if self._by_letters else ())
        return next(filter(None, itertools.chain(found, spaced, self._misspelled(words))), None)

    def _misspelled(self, words: Words) -> Iterator[str]:
        """The ordinary word that this one is a slip or the plural of, as `firday` is."""
        (word, *more) = words
        if self.entry.ordinary and not more and word.isalpha() and len(word) > _STEM:
            for phrase, value in reversed(self.entry.phrases.items()):
                is_near = OSA.distance(phrase, word) <= 1 or word == f"{phrase}es"
                if phrase == value and phrase[0] == word[0] and is_near:
                    yield value

    def _is_form(self, word: str, said: str) -> bool:
        shares_stem = (
            self.entry.ordinary and word.isalpha() and len(word) >= _STEM and word[:_STEM] == said[:_STEM]
        )
        return said == word or shares_stem or said in inflections(word, self.entry.endings)

    def _word_for_word(self, words: Words, said: Words, start: int) -> tuple[Match, int] | None:
        """How the stretch that starts here resembles the words, and where it ends."""
        pairs = list(zip(words, said[start : start + len(words)], strict=False))
        if len(pairs) == len(words):
            if all(self._is_form(*pair) for pair in pairs):
                return Match.SAME_VALUE, start + len(words)
            least = _LEAST_LIKENESS_ALONE if len(words) == 1 else _LEAST_LIKENESS
            if all(_is_alike(*pair, least) for pair in pairs):
                return Match.ALIKE, start + len(words)
        same = next((index for index, pair in enumerate(pairs) if pair[0] != pair[1]), len(pairs))
        # The start of a MultiWOZ name is a name, but the start of a user's own code or address is nothing.
        if self._rules.keeps_typing and self.entry.style != READ:
            return None
        if not same or not _is_complete(said, start + same) or {*words[:same]} <= _NO_NAMES:
            return None
        is_same_place = words[same:] in _KINDS and self.label(words)
        return Match.SAME_VALUE if is_same_place else Match.START, start + same

    def _stretches(self, words: Words, said: Words) -> Iterator[tuple[Match, int, int]]:
        """Those that resemble the words without being them, each with its start and end."""
        ways = self._ways.get(self.label(words) or "", ())
        initials = {word[0] for word in (*words[:2], *(way[0] for way in ways))}
        letters = _letters(words)
        for start in (index for index, word in enumerate(said) if word[0] in initials):
            for way in ways:
                end = start + len(way)
                if said[start:end] == way and (way[-1] not in words[:-1] or _is_complete(said, end)):
                    yield Match.SAME_VALUE, start, end
            if any(each.startswith(_SILENT.sub("", said[start])) for each in letters):
                ends = range(start + 1, min(start + len(words) + _SPARE_WORDS, len(said)) + 1)
                if end := next((end for end in ends if letters & _letters(said[start:end])), 0):
                    yield Match.SAME_VALUE, start, end
            if found := self._word_for_word(words, said, start):
                yield found[0], start, found[1]

    def _find(self, words: Words, utterance: str) -> Found | None:
        """The best stretch of an utterance for the generated words, and the value that it gives."""
        text = searchable(self._rules, utterance)
        if (start := last_place(words, text)) >= 0:
            match, said = Match.SAME_WORDS, words
        elif best := max(self._stretches(words, its_words := tuple(text.split())), default=None):
            match, start, end = best
            said = its_words[start:end]
        else:
            return None
        label = self.label(said)
        # A name that is itself a known value stands for that, whatever it resembles.
        if match == Match.SAME_VALUE and (self.entry.ordinary or not label):
            label = self.label(words) or label
        keeps_typing = self._rules.keeps_typing
        typed = self._rules.typed(utterance, start, start + len(said) - 1) if keeps_typing else " ".join(said)
        return Found(match, spelled(typed, said, label, self.entry.style), said)
