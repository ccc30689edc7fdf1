"""A topic is a schema's slot joined to its wordings: it draws labels and puts them into words."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

from pin_jax.data.augmentation.catalogue import Domain, SlotEntry
from pin_jax.data.augmentation.parties import party
from pin_jax.data.augmentation.pools import drawn, from_pattern
from pin_jax.data.augmentation.spoken import drawn_time, said
from pin_jax.data.augmentation.templates import expanded, one_of
from pin_jax.data.augmentation.typing_styles import verbatim
from pin_jax.data.augmentation.wordings import WEEKDAYS, worded
from pin_jax.data.schema import Slot

CANONICAL = {
    "integer": re.compile(r"0|[1-9]\d{0,5}"),
    "time": re.compile(r"(?:[01]\d|2[0-3]):[0-5]\d"),
    "weekday": re.compile("|".join(WEEKDAYS)),
}
"""The labels of each type."""

_PEOPLE = re.compile(r"people|guests|party|passengers|persons|travell?ers|diners|group.?size|headcount")
_HEDGE = re.compile(
    r"^(?:ideally|preferably|hopefully|maybe|perhaps|specifically|namely|say|and|but"
    r"|in particular|especially|something|somewhere|anywhere|like|such as"
    r"|has to be|must be|that's|that is|which is),? "
    r"|,? (?:please|maybe|perhaps|ideally|if [a-z' ]+)$"
)
_FAMILIES = {
    **dict.fromkeys(("city", "country", "street_address", "street_or_place", "venue", "company"), "place"),
    **dict.fromkeys(("full_name", "first_name", "last_name", "nickname", "username"), "name"),
    "people": "integer",
    "date": "weekday",
}


@dataclass(slots=True, eq=False)
class Topic:
    slot: Slot
    entry: SlotEntry
    domain: Domain
    meanings: Mapping[str, str] = field(default_factory=dict)
    """For a closed slot, each label that may be drawn, with the entry's own name for it."""
    seen: Sequence[str] = ()
    """Labels from a corpus."""
    forms: dict[str, str] = field(default_factory=dict)
    """How each label was last said in this dialogue."""
    name: str = field(init=False)
    sort: str = field(init=False)
    """Slots of one sort can share a value."""
    family: str = field(init=False)
    """A bare value does not tell slots of one family apart."""

    def __post_init__(self) -> None:
        entry = self.entry
        self.name = self.slot.name
        if entry.type == "integer" and _PEOPLE.search(" ".join(entry.names)):
            self.sort = "people"
        elif entry.pattern:
            self.sort = "reference"
        else:
            self.sort = entry.type or entry.pool or " ".join(sorted(entry.values)) or entry.names[0]
        self.family = _FAMILIES.get(self.sort, self.sort)
        if not (self.meanings or entry.type or entry.pool or entry.pattern):
            self.family = "phrase"

    def drawn(self, rng: Random) -> str:
        entry = self.entry
        if self.meanings:
            return one_of(tuple(self.meanings), rng)
        if self.seen and (
            rng.random() < 0.55 or not (entry.pool or entry.examples or self.slot.type != "text")
        ):
            return one_of(self.seen, rng)
        if entry.type:
            value = self._typed_value(rng)
            return said(entry.type, value, rng) if self.slot.type == "text" else value
        if entry.pool:
            return drawn(entry.pool, rng)
        if entry.pattern:
            return from_pattern(one_of(entry.pattern, rng), rng)
        return expanded(one_of(entry.examples, rng), rng)

    def _typed_value(self, rng: Random) -> str:
        if self.entry.type == "integer":
            return str(rng.randint(*self.entry.range))
        return drawn_time(rng, self.entry.hours) if self.entry.type == "time" else one_of(WEEKDAYS, rng)

    def takes(self, label: str) -> bool:
        """Whether another slot's label would be a proper label here."""
        if self.meanings:
            return label in self.meanings
        return self.slot.type == "text" or bool(CANONICAL[self.slot.type].fullmatch(label))

    def spoken(self, label: str, rng: Random) -> str:
        """Words for the value, which are mostly those that were used for it before."""
        if label not in self.forms or rng.random() < 0.15:
            self.forms[label] = self._form(label, rng)
        return self.forms[label]

    def _form(self, label: str, rng: Random) -> str:
        meaning, type = self.meanings.get(label, label), self.entry.type
        if type and (self.meanings or self.slot.type != "text") and CANONICAL[type].fullmatch(meaning):
            words = said(type, meaning, rng)
            return words if type == "weekday" else verbatim(words)
        if forms := self.entry.values.get(meaning):
            return expanded(one_of(forms, rng), rng)
        if self.meanings:
            return meaning.replace("_", " ")
        if self.seen and label.islower() and not type and rng.random() < 0.4:
            return verbatim(" ".join(word.capitalize() for word in label.split(" ")))
        return verbatim(label)

    def affirms(self, label: str) -> bool:
        """Whether a flag's label means yes."""
        return self.meanings.get(label, "yes") == "yes"

    def noun(self, rng: Random) -> str:
        return expanded(one_of(self.entry.nouns, rng), rng)

    def question(self, rng: Random) -> str:
        return expanded(one_of(self.entry.questions, rng), rng)

    def around(self, templates: Sequence[str], value: str, rng: Random) -> str:
        text = expanded(one_of(templates, rng), rng, {"value": value})
        if "the " in text:
            text = re.sub(r"\b(?:the|an?) (?=\W?the )", "", text, flags=re.IGNORECASE)
        if value.strip("\x00") in ("1", "one"):
            text = text.replace(f"{value} people", f"{value} person")
            text = re.sub(rf"({value} (?!is|was|as|plus)[a-z]+[^s\W])s\b", r"\1", text)
        return text

    def _is_countable(self, label: str) -> bool:
        """Whether the label is the size of a party that is small enough to be listed."""
        return self.sort == "people" and self.slot.type == "integer" and label in tuple("12345678")

    def fragment(self, label: str, rng: Random) -> str:
        """A phrase that gives or implies the value, and shows which slot it is for."""
        if self._is_countable(label) and rng.random() < (0.3 if int(label) < 6 else 0.1):
            return party(int(label), "fragment", rng)
        implied = self.entry.implied_fragments.get(label)
        if implied and self.slot.type != "text" and rng.random() < 0.45:
            return expanded(one_of(implied, rng), rng)
        if self.entry.terse_fragments and rng.random() < 0.12:
            return self.around(self.entry.terse_fragments, self.spoken(label, rng), rng)
        return self._stated_fragment(label, rng)

    def _stated_fragment(self, label: str, rng: Random) -> str:
        entry = self.entry
        if entry.flag:
            yes = self.affirms(label)
            if fragments := entry.yes_fragments if yes else entry.no_fragments:
                return expanded(one_of(fragments, rng), rng)
            return worded("flag_yes_fragment" if yes else "flag_no_fragment", rng, noun=self.noun(rng))
        if entry.fragments:
            return self.around(entry.fragments, self.spoken(label, rng), rng)
        return worded("named_fragment", rng, noun=self.noun(rng), value=self.spoken(label, rng))

    def plain_fragment(self, label: str, rng: Random) -> str:
        """A fragment without the hedges and courtesies that would not fit after "not" or in a summary."""
        return _HEDGE.sub("", self._stated_fragment(label, rng))

    def statement(self, label: str, rng: Random) -> str:
        """A whole clause that gives the value."""
        entry = self.entry
        if entry.flag:
            return expanded(one_of(entry.yes if self.affirms(label) else entry.no, rng), rng)
        if self._is_countable(label) and rng.random() < (0.35 if int(label) < 6 else 0.15):
            return party(int(label), "statement", rng)
        implied = entry.implied.get(self.meanings.get(label, label))
        if implied and (self.meanings or self.slot.type != "text") and rng.random() < 0.35:
            return expanded(one_of(implied, rng), rng)
        if entry.statements and rng.random() < 0.88:
            return self.around(entry.statements, self.spoken(label, rng), rng)
        return worded("named_statement", rng, noun=self.noun(rng), value=self.spoken(label, rng))
