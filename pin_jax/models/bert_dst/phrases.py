"""What BERT-DST fits to the text of its training dialogues: which phrases stand for which values."""

from typing import Any

from ml_collections import ConfigDict

from pin_jax.data.corpus import Corpus
from pin_jax.data.text.changes import all_turns
from pin_jax.data.text.lexicon import SlotLexicon, fit_lexicon, handed_down
from pin_jax.data.text.phrases import Phrases
from pin_jax.data.text.privacy import LEAST_DIALOGUES, Storable, listed_values
from pin_jax.data.text.rules import rules_after, text_rules
from pin_jax.data.text.styles import LOWER, TYPED
from pin_jax.errors import UserError

Styles = dict[str, str] | bool
"""Each slot's style or, for all slots alike, whether labels are in lower case."""
Choices = dict[str, list[str]]
"""The values of each closed slot."""


def choices_of(closed_slots: str, phrases: Phrases) -> Choices:
    choices = {}
    for slot in filter(None, map(str.strip, closed_slots.split(","))):
        if slot not in phrases:
            raise UserError(f"model.closed_slots names {slot!r}, but the slots are {', '.join(phrases)}")
        choices[slot] = sorted(set(phrases[slot].values()))
        if not choices[slot]:
            raise UserError(
                f"model.closed_slots names {slot!r}, but none of its values is in {LEAST_DIALOGUES} "
                "dialogues; list them in a schema"
            )
    return choices


def style_of(slot: str, styles: Styles) -> str:
    return styles[slot] if isinstance(styles, dict) else LOWER if styles else TYPED


def text_assets(config: ConfigDict, corpus: Corpus, parent: dict[str, Any] | None) -> dict[str, Any]:
    """The assets `text`, `phrases` and `lower_case`. Slots that are kept go on as the parent had them."""
    text = rules_after(parent, corpus.text, corpus.slots)
    rules, inherited = text_rules(text), {}
    if parent:
        for slot in set(parent["slots"]).intersection(corpus.slots):
            entry = SlotLexicon(parent["phrases"][slot], style=style_of(slot, parent["lower_case"]))
            inherited[slot] = handed_down(entry, text_rules(parent["text"]), rules)
    turns = list(all_turns(corpus.splits["train"], rules))
    # A model that gives only known values has to know them all.
    is_private = rules.keeps_typing and not config.known_values_only
    storable = Storable(turns, rules, LEAST_DIALOGUES if is_private else 1, corpus)
    lexicon = fit_lexicon(turns, listed_values(corpus), rules, storable, inherited, same_turn=True)
    return {
        "text": text,
        "phrases": {slot: entry.phrases for slot, entry in lexicon.items()},
        "lower_case": {slot: entry.style for slot, entry in lexicon.items()},
    }
