"""The schema of a corpus that has no file for it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from pin_jax.data.corpus import Corpus
from pin_jax.data.dialogue import DONTCARE, Dialogue, domain_and_name, filled
from pin_jax.data.schema import Schema, Slot
from pin_jax.data.text.multiwoz_labels import SLOTS
from pin_jax.data.text.plain import words
from pin_jax.data.text.typed import WEEKDAYS
from pin_jax.models.schema_dst.tables import ATTRACTION_TYPE

_SERVICES = {
    "attraction": ATTRACTION_TYPE.service,
    "hotel": "finding and booking somewhere to stay",
    "restaurant": "finding somewhere to eat and booking a table",
    "taxi": "booking a taxi",
    "train": "finding and booking a train",
}
_MULTIWOZ = {
    "area": ("the part of town that the {} is in", "centre,east,north,south,west"),
    "arriveby": ("the time by which the {} must arrive", "time"),
    "book day": ("the day of the {} booking", "weekday"),
    "book people": ("how many people the {} booking is for", "integer"),
    "book stay": ("how many nights the stay lasts", "integer"),
    "book time": ("the time of the table booking", "time"),
    "day": ("the day of the journey", "weekday"),
    "departure": ("where the {} leaves from", "text"),
    "destination": ("where the {} goes to", "text"),
    "food": ("the cuisine, or kind of food", "text"),
    "hotel-type": ("the kind of accommodation", "guest house,hotel"),
    "internet": ("whether the hotel must have wifi", "yes,no"),
    "leaveat": ("the time at or after which the {} leaves", "time"),
    "name": ("the name of the {}", "text"),
    "parking": ("whether the hotel must have parking", "yes,no"),
    "pricerange": ("how much the {} may cost", "cheap,moderate,expensive"),
    "stars": ("the hotel's star rating", "integer"),
}
"""Each slot's description, and its type or its values."""
_PATTERNS = {
    "integer": re.compile(r"0|[1-9][0-9]{0,2}"),
    "time": re.compile(r"[0-2][0-9]:[0-5][0-9]"),
    "weekday": re.compile("|".join(WEEKDAYS)),
}
_MOST_UNSAID = 0.15
_LEAST_DIALOGUES = 3
"""A value that fewer dialogues say may be private, and is not stored."""


def _multiwoz_slot(name: str) -> Slot:
    if name == ATTRACTION_TYPE.name:
        return ATTRACTION_TYPE
    domain, own = domain_and_name(name)
    description, kind = _MULTIWOZ.get(name) or _MULTIWOZ[own]
    values = tuple(kind.split(",")) if "," in kind else ()
    return Slot(name, description.format(domain), values, "text" if values else kind, _SERVICES[domain])


MULTIWOZ_SCHEMA: Schema = tuple(map(_multiwoz_slot, SLOTS))


def _implied_slot(name: str, said: Counter[str], unsaid: Counter[str]) -> Slot:
    """Typed if all labels have one form, closed if many are not said as labelled, and otherwise text."""
    every = said + unsaid
    for kind, pattern in _PATTERNS.items():
        if every and all(map(pattern.fullmatch, every)):
            return Slot(name, type=kind)
    values = sorted(value for value, count in every.items() if count >= _LEAST_DIALOGUES or not said[value])
    listed = sum(every[value] for value in values)
    # Closing the slot must win more of the labels than it loses.
    closed = unsaid.total() > max(_MOST_UNSAID * every.total(), every.total() - listed)
    return Slot(name, values=tuple(values) if closed and every.total() > 1.5 * len(values) else ())


def implied_schema(dialogues: Sequence[Dialogue], slots: Sequence[str], known: Schema = ()) -> Schema:
    """From the labels. A slot that `known` has is taken from there, if that can give all its labels."""
    said: defaultdict[str, Counter[str]] = defaultdict(Counter)
    unsaid: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for dialogue in dialogues:
        text = "".join(words(" ".join(f"{turn.system} {turn.user}" for turn in dialogue.turns)))
        for name, value in {pair for turn in dialogue.turns for pair in filled(turn.state or {}).items()}:
            if value != DONTCARE:
                (said if "".join(words(value)) in text else unsaid)[name][value] += 1

    def serves(slot: Slot) -> bool:
        labels, pattern = said[slot.name] + unsaid[slot.name], _PATTERNS.get(slot.type)
        if slot.values:
            return {value.lower() for value in labels} <= {value.lower() for value in slot.values}
        return not pattern or all(map(pattern.fullmatch, labels))

    kept = {slot.name: slot for slot in known if serves(slot)}
    return tuple(kept.get(name) or _implied_slot(name, said[name], unsaid[name]) for name in slots)


def schema_for(corpus: Corpus, parent: Schema = ()) -> Schema:
    """What a model that is trained on the corpus tracks, unless it is given another schema."""
    if corpus.schema:
        return corpus.schema
    train = corpus.splits["train"]
    bare = [dialogue for dialogue in train if not dialogue.schema]
    if not bare:
        return train[0].schema or ()
    own = [dialogue for dialogue in bare if not dialogue.multiwoz]
    described = {
        slot.name for schema in {id(d.schema): d.schema for d in train}.values() for slot in schema or ()
    }
    labelled = {name for dialogue in own for turn in dialogue.turns for name in turn.state or ()}
    multiwoz = MULTIWOZ_SCHEMA if len(own) < len(bare) else ()
    others = [
        name
        for name in corpus.slots
        if (name in labelled or name not in described) and not (multiwoz and name in SLOTS)
    ]
    return multiwoz + implied_schema(own, others if own else (), parent)
