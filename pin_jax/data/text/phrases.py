"""Learns from the training turns which other phrases stand for a value."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from rapidfuzz.distance import Indel

from pin_jax.data.dialogue import State
from pin_jax.data.text.changes import Change
from pin_jax.data.text.rules import TextRules

Phrases = dict[str, dict[str, str]]
"""For each slot, the value that a phrase stands for. A phrase is words joined by spaces."""

_LONGEST_PARAPHRASE = 3
_LEAST_PRECISION = 0.6
_LEAST_LIKENESS = 0.75


def _short_phrases(words: list[str]) -> set[str]:
    shifted = [words[start:] for start in range(_LONGEST_PARAPHRASE)]
    return {
        " ".join(phrase)
        for length in range(1, _LONGEST_PARAPHRASE + 1)
        for phrase in zip(*shifted[:length], strict=False)
    }


def _renames(phrase: str, said: str) -> bool:
    """Whether it is the name with one word exchanged, as `warkworth hotel` is: that names another place."""
    words, its_words = phrase.split(" "), said.split(" ")
    different = [pair for pair in zip(words, its_words, strict=False) if pair[0] != pair[1]]
    return (
        len(words) == len(its_words) > len(different) == 1
        and Indel.normalized_similarity(*different[0]) < _LEAST_LIKENESS
    )


def _is_alike(phrase: str, said: str) -> bool:
    return Indel.normalized_similarity(said, phrase) >= _LEAST_LIKENESS


def _support(said: str, waiting: list[set[str]]) -> dict[str, int]:
    """In how many of a value's turns each phrase stands. One is enough if it is like the value."""
    counts = Counter(phrase for phrases in waiting for phrase in phrases)
    return {
        phrase: count
        for phrase, count in counts.items()
        if (count > 1 or _is_alike(phrase, said)) and not _renames(phrase, said)
    }


def _covering(
    slot: str, value: str, said: str, waiting: list[set[str]], uses: dict[str, list[State]]
) -> Iterator[str]:
    """A few phrases that cover the turns in which a value is given unsaid, and are seldom used without it."""
    support = {phrase: count for phrase, count in _support(said, waiting).items() if phrase in uses}
    alike = {phrase for phrase in support if _is_alike(phrase, said)}

    def is_precise(phrase: str) -> bool:
        # A use beside the value itself, or after it has been given, speaks neither for nor against.
        allowed = support[phrase] / _LEAST_PRECISION - support[phrase] - (phrase not in alike)
        # Another spelling of the value may be meant for another slot.
        meant = (value in s.values() if phrase in alike else s.get(slot) == value for s in uses[phrase])
        against = (is_meant for is_meant in meant if not is_meant)
        return all(count <= allowed for count, _ in enumerate(against, 1))

    for phrase in sorted(support, key=lambda p: (p not in alike, -support[p], p.count(" "), -len(p), p)):
        if is_precise(phrase):
            rest = [phrases for phrases in waiting if phrase not in phrases]
            if len(waiting) - len(rest) > (phrase not in alike):
                waiting = rest
                yield phrase


def paraphrases(
    unsaid: Mapping[tuple[str, str], Sequence[Change]], turns: Sequence[Change], rules: TextRules, least: int
) -> Iterator[tuple[str, str, str]]:
    """Slots, phrases and values, from the turns that give each value unsaid.

    A phrase must occur in `least` dialogues: a rarer one may be a mistake, or tell of one person.
    """
    waiting = {label: [_short_phrases(turn.user) for turn in its] for label, its in unsaid.items()}
    said = {value: " ".join(rules.value_words(value)) for _, value in unsaid}
    candidates = {phrase for (_, value), each in waiting.items() for phrase in _support(said[value], each)}
    users: defaultdict[str, list[Change]] = defaultdict(list)
    for turn in turns if candidates else ():
        for phrase in candidates & _short_phrases(turn.user):
            users[phrase].append(turn)
    uses = {
        phrase: [turn.after for turn in its]
        for phrase, its in users.items()
        if len({turn.dialogue for turn in its}) >= least
    }
    for (slot, value), phrases in waiting.items():
        yield from ((slot, phrase, value) for phrase in _covering(slot, value, said[value], phrases, uses))
