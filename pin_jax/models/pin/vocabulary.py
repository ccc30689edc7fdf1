"""The words that PIN knows."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from pin_jax.data.dialogue import DONTCARE, NONE
from pin_jax.data.text.changes import Change
from pin_jax.data.text.lexicon import Lexicon, inflections
from pin_jax.data.text.privacy import Storable
from pin_jax.data.text.rules import TextRules

UNK, PAD, EOS, UNK_NUMBER = range(4)
# No word of a text holds a space, so none can be taken for these.
SPECIAL_WORDS = ("<unknown word>", "<empty utterance>", "<end of value>", "<unknown number>")


def is_number(word: str) -> bool:
    """Whether it has a digit. The encoder tells that much of an unknown word: a time is not a name."""
    return any(map(str.isdigit, word))


def headword(entry: str) -> str:
    """An entry of the vocabulary is a word, followed by any endings that it is read with: `greco o>a o>i`."""
    return entry if entry in SPECIAL_WORDS else entry.partition(" ")[0]


def _inflected(entry: str) -> Iterator[str]:
    word, *endings = entry.split(" ")
    changes = [(ending, said) for ending, _, said in (each.partition(">") for each in endings)]
    return inflections(word, () if entry in SPECIAL_WORDS else changes)


def _endings(
    lexicon: Lexicon, rules: TextRules, labelled: set[str], common: set[str]
) -> dict[str, list[str]]:
    """The endings of each label's word. A form that is a word in its own right keeps its own id."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    for entry in lexicon.values():
        ways: defaultdict[str, set[str]] = defaultdict(set)
        for phrase, value in entry.phrases.items() if entry.endings else ():
            ways[value].update(phrase.split(" "))
        for value, said in ways.items():
            for word, ending in itertools.product(
                filter(str.isalpha, rules.value_words(value)), entry.endings
            ):
                for form in inflections(word, [ending]):
                    if form not in labelled and (form in said or form not in common):
                        found[word].add(">".join(ending))
    return {word: sorted(endings) for word, endings in found.items()}


def fit_vocabulary(
    turns: Sequence[Change],
    lexicon: Lexicon,
    rules: TextRules,
    storable: Storable,
    min_count: int,
    inherited: Iterable[str],
) -> tuple[list[str], int]:
    """The vocabulary, and how many of its entries, from the first, labels use.

    Users' own values, such as order numbers, are new in every dialogue. So in their data a word counts
    once in a dialogue, and a rare word of a label stays unknown if it can be copied.
    """
    own, old = rules.keeps_typing, set(map(headword, inherited))
    stored = {value for entry in lexicon.values() for value in entry.phrases.values()}
    labelled = {word for value in stored for word in rules.value_words(value)}
    said: Counter[str] = Counter()
    needed: set[str] = set()
    for _, group in itertools.groupby(turns, lambda turn: turn.dialogue):
        its_turns = list(group)
        words = [word for turn in its_turns for word in turn.system + turn.user]
        said.update(heard := set(words) if own else words)
        for value in {v for turn in its_turns for s, v in turn.after.items() if s in lexicon}:
            its_words = set(rules.value_words(value))
            labelled |= its_words
            unsaid = its_words.difference(heard) if own else its_words
            needed.update(unsaid if value in stored else filter(storable.word, unsaid))
    common = old | {word for word, count in said.items() if count >= min_count and storable.word(word)}
    generated = dict.fromkeys([*SPECIAL_WORDS, NONE, DONTCARE, *sorted(needed | (labelled & common))])
    endings = _endings(lexicon, rules, labelled, common) if own else {}
    entries = [" ".join([word, *endings.get(word, ())]) for word in generated]
    forms = {form for entry in entries for form in _inflected(entry)}
    return [*entries, *sorted(common - generated.keys() - forms)], len(entries)


class CopyIds(dict[str, int]):
    """Word ids for copying. An unknown word gets a new id, past the vocabulary, and odd for a number."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        ids, words = _ids(tuple(vocabulary))
        super().__init__(ids)
        self.words, self._known = list(words), ids

    def knows(self, word: str) -> bool:
        return word in self._known

    def __missing__(self, word: str) -> int:
        if len(self.words) % 2 != is_number(word):
            self.words.append("")
        self[word] = len(self.words)
        self.words.append(word)
        return self[word]


@functools.lru_cache(maxsize=4)
def _ids(vocabulary: tuple[str, ...]) -> tuple[dict[str, int], list[str]]:
    """An inflected form has its word's id, so that the generator copies the word as it is labelled."""
    words = list(map(headword, vocabulary))
    forms = {
        form: index for index, entry in enumerate(vocabulary) if " " in entry for form in _inflected(entry)
    }
    return forms | {word: index for index, word in enumerate(words)}, words
