"""What PIN fits to its training dialogues."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ml_collections import ConfigDict

from pin_jax.data.corpus import Corpus
from pin_jax.data.dialogue import DONTCARE, LISTED_NONE
from pin_jax.data.text.changes import Change, all_turns
from pin_jax.data.text.lexicon import Lexicon, SlotLexicon, fit_lexicon, handed_down
from pin_jax.data.text.privacy import LEAST_DIALOGUES, Storable, listed_values
from pin_jax.data.text.rules import TextRules, rules_after, text_rules
from pin_jax.models.pin.vocabulary import fit_vocabulary

Values = Sequence[str] | Mapping[str, Any]
"""The stored values, commonest first. As a mapping, its key `LEXICON` holds each slot's lexicon."""
LEXICON = ""

_FEW_DIALOGUES = 10
_LEAST_ROOM = 31
"""Users' own values may run far longer than any that was labelled, or than any of MultiWOZ's."""


def stored_lexicon(values: Values) -> Lexicon | None:
    if not isinstance(values, Mapping):
        return None
    return {slot: SlotLexicon.from_dict(entry) for slot, entry in values[LEXICON].items()}


def any_of(values: Iterable[str], rules: TextRules) -> SlotLexicon:
    """A slot's lexicon where only a list of values is stored, which does not tell how they are said."""
    phrases = {" ".join(rules.value_words(value)): value for value in reversed(list(values))}
    longest = max((1 + phrase.count(" ") for phrase in phrases), default=0)
    return SlotLexicon(
        {phrase: value for phrase, value in phrases.items() if phrase}, free=True, most_words=longest
    )


def _inherited(parent: dict[str, Any], slots: Sequence[str], rules: TextRules) -> Lexicon:
    old_rules, lexicon = text_rules(parent["text"]), stored_lexicon(parent["values"])
    return {
        slot: handed_down(lexicon[slot] if lexicon else any_of(parent["values"], old_rules), old_rules, rules)
        for slot in slots
        if slot in parent["slots"]
    }


def _stored_values(turns: Sequence[Change], lexicon: Lexicon, rules: TextRules) -> Values:
    labelled = (turn.after for turn in turns if turn.turn.state is not None)
    counts = Counter(v for state in labelled for s, v in state.items() if s in lexicon and v != DONTCARE)
    known = {value for entry in lexicon.values() for value in entry.phrases.values()}
    values = sorted(known, key=lambda value: (-counts[value], value))
    bare = (any_of(set(entry.phrases.values()), rules) for entry in lexicon.values())
    is_bare = all(
        e == SlotLexicon(b.phrases, most_words=b.most_words)
        for e, b in zip(lexicon.values(), bare, strict=True)
    )
    # A handful of dialogues cannot show that a slot's values are always said, and a list makes no such claim.
    is_few = turns[-1].dialogue + 1 < _FEW_DIALOGUES
    if is_few and is_bare and known == counts.keys() - {LISTED_NONE}:
        return values
    return dict.fromkeys(values) | {LEXICON: {slot: asdict(entry) for slot, entry in lexicon.items()}}


def fit_assets(config: ConfigDict, corpus: Corpus, parent: dict[str, Any] | None) -> dict[str, Any]:
    text = rules_after(parent, corpus.text, corpus.slots)
    rules = text_rules(text)
    turns = list(all_turns(corpus.splits["train"], rules))
    is_private = rules.keeps_typing and config.min_word_count > 1
    storable = Storable(turns, rules, LEAST_DIALOGUES if is_private else 1, corpus)
    inherited = _inherited(parent, corpus.slots, rules) if parent else {}
    lexicon = fit_lexicon(turns, listed_values(corpus), rules, storable, inherited)
    if text != corpus.text and rules.keeps_typing:
        for entry in lexicon.values():
            entry.most_words = max(entry.most_words, _LEAST_ROOM)
    inherited_words = parent["vocabulary"] if parent else ()
    vocabulary, label_words = fit_vocabulary(
        turns, lexicon, rules, storable, config.min_word_count, inherited_words
    )
    return {
        "slots": list(corpus.slots),
        "text": text,
        "vocabulary": vocabulary,
        "label_words": label_words,
        "values": _stored_values(turns, lexicon, rules),
    }
