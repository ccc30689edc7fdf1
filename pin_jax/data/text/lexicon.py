"""How each slot's values are said and spelled, as the training dialogues show it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from rapidfuzz.distance import Prefix

from pin_jax.data.dialogue import DONTCARE
from pin_jax.data.text.changes import Change
from pin_jax.data.text.phrases import paraphrases
from pin_jax.data.text.privacy import LEAST_DIALOGUES, Storable
from pin_jax.data.text.rules import TextRules
from pin_jax.data.text.styles import KNOWN, READ, TYPED, fit_style

OPEN_SLOT_VALUES = 20
"""A slot with this many values takes names, places or times, for which any other would do."""
_OFTEN = 0.2
"""A value, or a slot, that is given unsaid in this share of its dialogues may be predicted unsaid."""
_LEAST_STEM, _LONGEST_ENDING, _LEAST_INFLECTED = 3, 3, 3


@dataclass
class SlotLexicon:
    """All that a model stores of one slot's values."""

    phrases: dict[str, str] = field(default_factory=dict)
    """The value that each phrase stands for: a value's own words, or a paraphrase."""
    endings: list[tuple[str, str]] = field(default_factory=list)
    """Inflections, each the ending of a label's word and the ending with which it is said."""
    implied: list[str] = field(default_factory=list)
    """The values that a dialogue may imply without saying them, such as `yes`."""
    free: bool = False
    """Whether that holds for any value, as it does for dates that the labels put in one format."""
    ordinary: bool = False
    """Whether its values are English words and no names, so that `boating` says `boat`."""
    style: str = TYPED
    """How labels spell what was typed."""
    most_words: int = 0
    """The length of the longest value, stored or not."""

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "endings": list(map(tuple, stored["endings"]))})


Lexicon = dict[str, SlotLexicon]


def handed_down(entry: SlotLexicon, old_rules: TextRules, rules: TextRules) -> SlotLexicon:
    """A copy of a parent's entry for a model with other rules, which goes on spelling as the parent did."""
    own_words = {" ".join(rules.value_words(value)): value for value in entry.phrases.values()}
    style = entry.style if old_rules.keeps_typing else READ
    return replace(entry, phrases=entry.phrases | own_words, style=style)


class Mention(NamedTuple):
    """The turn that first gives a slot a value in a dialogue."""

    value: str
    words: list[str]
    turn: Change
    said_in: tuple[str, bool] | None
    """The latest utterance that says it word for word, and whether that is of this turn."""


def _mentions(turns: Sequence[Change], rules: TextRules) -> defaultdict[str, list[Mention]]:
    mentions: defaultdict[str, list[Mention]] = defaultdict(list)
    value_words: dict[str, list[str]] = {}
    heard: list[tuple[str, str]] = []
    seen: set[tuple[str, str]] = set()
    dialogue = -1
    for turn in turns:
        if turn.dialogue != dialogue:
            dialogue, heard, seen = turn.dialogue, [], set()
        heard += [
            (turn.turn.system, f" {' '.join(turn.system)} "),
            (turn.turn.user, f" {' '.join(turn.user)} "),
        ]
        for slot, value in sorted(turn.after.items() - seen):
            seen.add((slot, value))
            if value not in value_words:
                value_words[value] = rules.value_words(value)
            if value != DONTCARE and (words := value_words[value]):
                phrase = f" {' '.join(words)} "
                places = (
                    (text, age < 2) for age, (text, said) in enumerate(reversed(heard)) if phrase in said
                )
                mentions[slot].append(Mention(value, words, turn, next(places, None)))
    return mentions


def inflections(word: str, endings: Sequence[tuple[str, str]]) -> Iterator[str]:
    """The other forms in which a label's word may be said."""
    for ending, said in endings:
        if word.endswith(ending) and len(word) - len(ending) >= _LEAST_STEM:
            yield word.removesuffix(ending) + said


def _fit_endings(unsaid: Sequence[Mention]) -> list[tuple[str, str]]:
    """The changes of ending that several of a slot's words go through."""
    shown: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for mention in unsaid:
        for word in filter(str.isalpha, set(mention.words).difference(mention.turn.user)):
            for said in filter(str.isalpha, mention.turn.user):
                stem = Prefix.similarity(word, said)
                if stem >= max(_LEAST_STEM, len(word) - _LONGEST_ENDING, len(said) - _LONGEST_ENDING):
                    shown[word[stem:], said[stem:]].add(word)
    return sorted(change for change, words in shown.items() if len(words) >= _LEAST_INFLECTED)


def _is_explained(mention: Mention, entry: SlotLexicon) -> bool:
    said = f" {' '.join(mention.turn.user)} "
    forms = (any(f" {f} " in said for f in (w, *inflections(w, entry.endings))) for w in mention.words)
    ways = (phrase for phrase, value in entry.phrases.items() if value == mention.value)
    return all(forms) or any(f" {phrase} " in said for phrase in ways)


def _fit_implied(entry: SlotLexicon, mentions: Sequence[Mention], is_stored: Callable[[str], bool]) -> None:
    counts = Counter(mention.value for mention in mentions)
    unsaid = [mention for mention in mentions if not mention.said_in]
    entry.free |= sum(not _is_explained(mention, entry) for mention in unsaid) > _OFTEN * len(mentions)
    if len(counts) < OPEN_SLOT_VALUES or len(unsaid) > (1 - _OFTEN) * len(mentions):
        found = Counter(mention.value for mention in unsaid)
        # Where a slot's values are nearly always said, one or two exceptions are slips of the labels.
        least = 1 if len(unsaid) >= _OFTEN * len(mentions) else LEAST_DIALOGUES
        often = {value for value, count in found.items() if count >= max(least, _OFTEN * counts[value])}
        entry.implied = sorted({*entry.implied, *filter(is_stored, often)})


def fit_lexicon(
    turns: Sequence[Change],
    listed: Mapping[str, Sequence[str]],
    rules: TextRules,
    storable: Storable,
    inherited: Lexicon | None = None,
    *,
    same_turn: bool = False,
) -> Lexicon:
    """An entry for each slot of `listed`, which adds to the one that is `inherited`, if any.

    With `same_turn`, a value that only an earlier turn says counts as unsaid.
    """
    mentions = _mentions(turns, rules)
    lexicon = {slot: (inherited or {}).get(slot, SlotLexicon()) for slot in listed}
    unsaid: dict[tuple[str, str], list[Change]] = {}
    labels: dict[str, list[str]] = {}
    for slot in lexicon:
        counts = Counter(mention.value for mention in mentions[slot])
        # Of two values that share a phrase, the commoner comes last and wins.
        labels[slot] = sorted(filter(storable.value, counts), key=lambda value: (counts[value], value))
        found: dict[str, list[Change]] = {value: [] for value in labels[slot] if not rules.is_name(slot)}
        for mention in mentions[slot]:
            if mention.value in found and not (mention.said_in and (mention.said_in[1] or not same_turn)):
                found[mention.value].append(mention.turn)
        unsaid |= {(slot, value): its_turns for value, its_turns in found.items() if its_turns}
    for slot, phrase, value in paraphrases(unsaid, turns, rules, LEAST_DIALOGUES):
        lexicon[slot].phrases[phrase] = value
    for slot, entry in lexicon.items():
        its = mentions[slot]
        entry.phrases |= {
            " ".join(rules.value_words(value)): value for value in (*labels[slot], *listed[slot])
        }
        entry.phrases.pop("", None)
        entry.most_words = max([entry.most_words, *(len(mention.words) for mention in its)])
        said = ((each.value, each.words, each.said_in[0]) for each in its if each.said_in)
        entry.style = KNOWN if listed[slot] else fit_style(said, rules, entry.style)
        if not rules.is_name(slot):
            entry.ordinary |= not rules.keeps_typing
            entry.endings = sorted(
                {*entry.endings, *_fit_endings([each for each in its if not each.said_in])}
            )
            _fit_implied(entry, its, storable.value)
    return lexicon
