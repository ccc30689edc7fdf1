"""How a text slot spells the words that were said."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pin_jax.data.augmentation.schemas import is_plain
from pin_jax.data.dialogue import Dialogue, filled
from pin_jax.data.schema import Schema, Slot
from pin_jax.data.text.plain import tidy
from pin_jax.models.schema_dst.labels import letters

_POSSESSIVE = re.compile(r"['\u2019 ]s\b")


@dataclass(frozen=True)
class Spelling:
    """By default, as typed. It may change case, spaces, punctuation, an article and a possessive."""

    lower_case: bool = False
    names: Mapping[str, str] = field(default_factory=dict)
    """A public corpus's labels, by their `letters`."""

    def __call__(self, phrase: str, heard: Sequence[str] = ()) -> str:
        """A short form gives the one known name that holds it, if the utterances `heard` have that whole."""
        spelled = tidy(phrase).lower() if self.lower_case else phrase
        if not self.names:
            return spelled
        key = letters(phrase)
        if name := self.names.get(key) or self.names.get(letters(_POSSESSIVE.sub("", phrase))):
            return name
        # MultiWOZ mostly labels a name without its article.
        spelled = spelled.removeprefix("the ")
        longer = [
            whole for whole, name in self.names.items() if key in whole and f" {spelled} " in f" {name} "
        ]
        said = [whole for whole in longer if any(whole in letters(text) for text in heard)]
        return self.names[said[0]] if len(said) == 1 else spelled


def fit_spelling(dialogues: Sequence[Dialogue]) -> dict[str, Any]:
    """As JSON values. Only MultiWOZ's labels are kept, since a user's own may be private."""
    names: Counter[str] = Counter()
    lower_case, drops_capitals = True, False
    for dialogue in dialogues:
        values = {value for turn in dialogue.turns for value in filled(turn.state or {}).values()}
        text = "".join(filter(str.isalnum, "".join(turn.user for turn in dialogue.turns)))
        lower_case &= all(value == value.lower() for value in values)
        said = (each for each in map(letters, values) if each in text.lower())
        drops_capitals |= dialogue.multiwoz or any(each not in text for each in said)
        names.update(filter(is_plain, values) if dialogue.multiwoz else ())
    # Of the labels that share their letters, the commonest comes last and wins.
    ranked = sorted((name for name in names if not any(map(str.isdigit, name))), key=lambda n: (names[n], n))
    return {
        "lower_case": lower_case and drops_capitals,
        "names": sorted({letters(n): n for n in ranked}.values()),
    }


def spellings_for(schema: Schema, fitted: dict[str, Any]) -> dict[Slot, Spelling]:
    spelling = Spelling(
        fitted["lower_case"], {letters(name): name for name in fitted["names"] if letters(name)}
    )
    return dict.fromkeys(schema, spelling)
