"""The words that PIN knows."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pin_jax.data.dialogue import DONTCARE, NONE

UNK, PAD, EOS = range(3)
# No word of a text holds a space, so none can be taken for these.
SPECIAL_WORDS = ("<unknown word>", "<empty utterance>", "<end of value>")


def choose_words(said: Counter[str], labelled: Iterable[str], min_count: int) -> tuple[list[str], int]:
    """The vocabulary, and how many of its words, from the first, can be generated from labels alone."""
    generated = dict.fromkeys([*SPECIAL_WORDS, NONE, DONTCARE, *sorted(labelled)])
    others = sorted(word for word, count in said.items() if count >= min_count and word not in generated)
    return [*generated, *others], len(generated)


class CopyIds(dict[str, int]):
    """Word ids for copying. An unknown word gets a new id, past the vocabulary, when it is looked up."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        super().__init__(zip(vocabulary, range(len(vocabulary)), strict=True))
        self.words = list(vocabulary)

    def __missing__(self, word: str) -> int:
        self[word] = len(self.words)
        self.words.append(word)
        return self[word]
