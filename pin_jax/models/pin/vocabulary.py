"""The words that PIN knows."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pin_jax.data.corpus import Corpus
from pin_jax.data.dialogue import DONTCARE, NONE
from pin_jax.data.text.rules import text_rules

UNK, PAD, EOS, UNK_NUMBER = range(4)
# No word of a text holds a space, so none can be taken for these.
SPECIAL_WORDS = ("<unknown word>", "<empty utterance>", "<end of value>", "<unknown number>")


def is_number(word: str) -> bool:
    """Whether it has a digit. The encoder tells that much of an unknown word: a time is not a name."""
    return any(map(str.isdigit, word))


def fit_vocabulary(
    corpus: Corpus, min_count: int, inherited: Iterable[str]
) -> tuple[list[str], int, list[str]]:
    """The vocabulary; how many of its words, from the first, labels use; and the values, commonest first.

    Users' own values, such as order numbers, are new in every dialogue. So under the plain rules a word
    counts once in a dialogue, and a rare word of a label stays unknown if it can be copied.
    """
    rules, slots, plain = text_rules(corpus.text), set(corpus.slots), corpus.text == "plain"
    said = Counter(dict.fromkeys(inherited, min_count))
    values: Counter[str] = Counter()
    labelled: set[str] = set()
    needed: set[str] = set()
    for dialogue in corpus.splits["train"]:
        texts = (text for turn in dialogue.turns for text in (turn.system, turn.user))
        words = [word for text in texts for word in rules.words(text, dialogue.normalised)]
        said.update(set(words) if plain else words)
        its_values = [v for turn in dialogue.turns for s, v in (turn.state or {}).items() if s in slots]
        values.update(its_values)
        its_words = {word for value in set(its_values) for word in rules.value_words(value)}
        labelled |= its_words
        needed |= its_words.difference(words) if plain else its_words
    common = {word for word, count in said.items() if count >= min_count}
    generated = dict.fromkeys([*SPECIAL_WORDS, NONE, DONTCARE, *sorted(needed | (labelled & common))])
    ranked = sorted(values.keys() - {NONE, DONTCARE}, key=lambda value: (-values[value], value))
    return [*generated, *sorted(common - generated.keys())], len(generated), ranked


class CopyIds(dict[str, int]):
    """Word ids for copying. An unknown word gets a new id, past the vocabulary, and odd for a number."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        super().__init__(zip(vocabulary, range(len(vocabulary)), strict=True))
        self.words = list(vocabulary)

    def __missing__(self, word: str) -> int:
        if len(self.words) % 2 != is_number(word):
            self.words.append("")
        self[word] = len(self.words)
        self.words.append(word)
        return self[word]
