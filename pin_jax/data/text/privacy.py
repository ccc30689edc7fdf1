"""Which values and words a model may store. What only one or two dialogues hold may tell of one person."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from pin_jax.data.corpus import Corpus
from pin_jax.data.text.changes import Change, all_turns
from pin_jax.data.text.rules import TextRules

LEAST_DIALOGUES = 3


def listed_values(corpus: Corpus) -> dict[str, list[str]]:
    """For each tracked slot, the values that the corpus's schemas list."""
    schemas = [corpus.schema, *(dialogue.schema for dialogue in corpus.splits["train"])]
    listed: dict[str, dict[str, None]] = {slot: {} for slot in corpus.slots}
    for schema in {id(schema): schema for schema in schemas}.values():
        for slot in schema or ():
            listed.get(slot.name, {}).update(dict.fromkeys(slot.values))
    return {slot: list(values) for slot, values in listed.items()}


def _letters(words: Iterable[str]) -> str:
    return "".join(word for word in words if word[0].isalnum())


class Storable:
    """Counts in how many training and dev dialogues each value and word occurs."""

    def __init__(
        self, turns: Iterable[Change], rules: TextRules, least: int, corpus: Corpus | None = None
    ) -> None:
        """`turns` are those of the training split. With `least` at 1, everything may be stored."""
        self.least = least
        self._values: Counter[str] = Counter()
        self._words: Counter[str] = Counter()
        self._said: set[str] = set()
        self._listed = {v for values in listed_values(corpus).values() for v in values} if corpus else set()
        if least > 1:
            self._count(turns, rules)
            self._count(all_turns(corpus.splits.get("dev", ()) if corpus else (), rules), rules)

    def _count(self, turns: Iterable[Change], rules: TextRules) -> None:
        dialogues: defaultdict[int, list[Change]] = defaultdict(list)
        for turn in turns:
            dialogues[turn.dialogue].append(turn)
        for its_turns in dialogues.values():
            words = [word for turn in its_turns for word in turn.system + turn.user]
            labelled = {value for turn in its_turns for value in turn.after.values()}
            values, letters = {value: rules.value_words(value) for value in labelled}, _letters(words)
            self._values.update(labelled)
            self._words.update(set(words).union(*values.values()))
            self._said.update(value for value, its_words in values.items() if _letters(its_words) in letters)

    def value(self, value: str) -> bool:
        """One that is never said cannot be copied, so a model has to know it."""
        return self._values[value] >= self.least or value not in self._said or value in self._listed

    def word(self, word: str) -> bool:
        return self.least == 1 or self._words[word] >= self.least
