"""Learns from the training turns which phrases stand for which values."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from pin_jax.data.dialogue import DONTCARE, State
from pin_jax.data.text.rules import TextRules
from pin_jax.models.bert_dst.labels import Change, Phrases

_LONGEST_PARAPHRASE = 3
_LEAST_PRECISION = 0.6
_LEAST_LIKENESS = 0.75


def _short_phrases(words: list[str]) -> set[str]:
    return {
        " ".join(words[start : start + length])
        for length in range(1, _LONGEST_PARAPHRASE + 1)
        for start in range(len(words) - length + 1)
    }


def _paraphrases(
    slot: str, value: str, said: str, waiting: list[set[str]], uses: dict[str, list[State]]
) -> Iterator[str]:
    """A few phrases that cover the turns in which a value is given unsaid, and are seldom used without it."""
    support = Counter(phrase for phrases in waiting for phrase in phrases)
    alike = set(difflib.get_close_matches(said, support, len(support) + 1, _LEAST_LIKENESS))

    def is_precise(phrase: str) -> bool:
        # A use beside the value itself, or after it has been given, speaks neither for nor against.
        allowed = support[phrase] / _LEAST_PRECISION - support[phrase] - (phrase not in alike)
        against = (state for state in uses[phrase] if state.get(slot) != value)
        return all(count <= allowed for count, _ in enumerate(against, 1))

    for phrase in sorted(support, key=lambda p: (p not in alike, -support[p], p.count(" "), -len(p), p)):
        if (phrase in alike or support[phrase] > 1) and is_precise(phrase):
            rest = [phrases for phrases in waiting if phrase not in phrases]
            if len(waiting) - len(rest) > (phrase not in alike):
                waiting = rest
                yield phrase


def fit_phrases(turns: Sequence[Change], slots: Sequence[str], rules: TextRules) -> Phrases:
    """The labelled values under their own words, and the paraphrases that the turns show."""
    counts = Counter((s, v) for turn in turns for s, v in turn.after.items() if s in slots and v != DONTCARE)
    # Of two values that share a phrase, the commoner comes last and wins.
    labels = sorted(counts, key=lambda label: (counts[label], label))
    said_as = {value: " ".join(rules.value_words(value)) for _, value in labels}
    unsaid: defaultdict[tuple[str, str], list[set[str]]] = defaultdict(list)
    for turn in turns:
        text = f" {' '.join(turn.system)}  {' '.join(turn.user)} "
        for slot, value in turn.after.items() - turn.before.items():
            if (slot, value) in counts and f" {said_as[value]} " not in text:
                unsaid[slot, value].append(_short_phrases(turn.user))
    uses: dict[str, list[State]] = {p: [] for each in unsaid.values() for phrases in each for p in phrases}
    for turn in turns if uses else ():
        for phrase in uses.keys() & _short_phrases(turn.user):
            uses[phrase].append(turn.after)
    phrases: Phrases = {slot: {} for slot in slots}
    for slot, value in filter(unsaid.__contains__, labels):
        found = _paraphrases(slot, value, said_as[value], unsaid[slot, value], uses)
        phrases[slot].update(dict.fromkeys(found, value))
    for slot, value in labels:
        phrases[slot][said_as[value]] = value
    return phrases


def labels_drop_capitals(turns: Sequence[Change]) -> bool:
    """Whether all values are labelled in lower case, though some were said with capitals."""
    new = [(value, turn.turn.user) for turn in turns for _, value in turn.after.items() - turn.before.items()]
    return all(value == value.lower() for value, _ in new) and any(
        value in text.lower() and value not in text for value, text in new
    )
