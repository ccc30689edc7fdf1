"""Topics for a schema: one that is invented from the catalogue, or one that is given."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from random import Random

from pin_jax.data.augmentation.catalogue import Domain, SlotEntry, catalogue
from pin_jax.data.augmentation.derived import derived_domain, derived_entry, derived_flag, words_of
from pin_jax.data.augmentation.templates import expanded, literal, one_of
from pin_jax.data.augmentation.topics import CANONICAL, Topic
from pin_jax.data.dialogue import DONTCARE, NONE, domain_and_name
from pin_jax.data.schema import Schema, Slot

Values = Mapping[str, Sequence[str]]
"""The values that a corpus has for each slot."""

_FLAG_MEANINGS = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}
_FLAG_LABELS = (("yes", "no"), ("yes", "no"), ("True", "False"), ("true", "false"), ("Yes", "No"))


def _respelt(value: str, style: int) -> str:
    spaced = value.replace("_", " ")
    return (value, spaced, spaced, spaced.replace(" ", "_"), spaced[:1].upper() + spaced[1:])[style]


def _invented_topic(entry: SlotEntry, domain: Domain, slot: Slot, rng: Random, whole: bool) -> Topic:
    """Unless `whole`, the slot may list only some of the entry's values, or lack its type."""
    meanings: dict[str, str] = {}
    low, high = entry.range
    if entry.flag:
        meanings = dict(zip(one_of(_FLAG_LABELS, rng), ("yes", "no"), strict=True))
    elif entry.values:
        # A label `none` would read as an empty slot.
        listed = [value for value in entry.values if is_plain(value.lower())]
        size = len(listed) if whole or rng.random() < 0.6 else rng.randint(min(2, len(listed)), len(listed))
        kept = rng.sample(listed, size)
        style = rng.randrange(5)
        meanings = {_respelt(value, style): value for value in kept}
    elif entry.type == "integer" and not whole and high - low < 10 and rng.random() < 0.1:
        meanings = {str(number): str(number) for number in range(low, high + 1)}
    elif entry.type and (whole or rng.random() < 0.7):
        slot = replace(slot, type=entry.type)
    return Topic(replace(slot, values=tuple(meanings)) if meanings else slot, entry, domain, meanings)


class SchemaStyle:
    """How one developer would name and describe slots."""

    def __init__(self, rng: Random, prefixed: bool = False) -> None:
        self._rng, self._joint = rng, one_of(("_", "_", "_", " ", " ", ""), rng)
        self._prefixed = prefixed or rng.random() < 0.15
        self._undescribed = one_of((0.0, 0.0, 0.0, 0.0, 0.1, 0.1, 0.3, 1.0), rng)
        self._with_service = rng.random() < 0.4

    def topics(self, domain: Domain, entries: Iterable[SlotEntry], whole: Container[str] = ()) -> list[Topic]:
        """`whole` has the first names of the entries that must keep their type and all their values."""
        rng, topics = self._rng, []
        service = one_of(domain.descriptions, rng) if self._with_service and domain.descriptions else ""
        for entry in entries:
            name = (self._joint or "_").join(words_of(one_of(entry.names, rng)))
            if not self._joint and name.count("_") == 1:
                name = name.replace("_", "")
            name = f"{domain.name}-{name}" if self._prefixed else name
            described = entry.descriptions and rng.random() >= self._undescribed
            slot = Slot(name, _description(entry, rng) if described else "", service=service)
            topics.append(_invented_topic(entry, domain, slot, rng, entry.names[0] in whole))
        return topics


def invented_topics(rng: Random) -> list[Topic]:
    """Four to nine slots of a domain, or now and then a few slots of each of two domains."""
    drawn = rng.sample(catalogue().invented, 2 if rng.random() < 0.2 else 1)
    # Two files may use one name, and such domains cannot share a schema.
    domains = list({domain.name: domain for domain in drawn}.values())
    style = SchemaStyle(rng, len(domains) > 1)
    topics: dict[str, Topic] = {}
    for domain in domains:
        size = rng.randint(4, 9) if len(domains) == 1 else rng.randint(3, 5)
        entries = rng.sample(domain.slots, min(size, len(domain.slots)))
        topics |= {topic.name: topic for topic in style.topics(domain, entries)}
    return rng.sample(list(topics.values()), len(topics))


def _description(entry: SlotEntry, rng: Random) -> str:
    text = one_of(entry.descriptions, rng)
    return expanded(text, rng) if "|" in text or "[" in text else text


@lru_cache(maxsize=1024)
def _domain(name: str) -> Domain:
    return catalogue().multiwoz.get(name) or derived_domain(name)


def _type_of(labels: Sequence[str]) -> str:
    fitting = (type for type, form in CANONICAL.items() if all(form.fullmatch(x.lower()) for x in labels))
    return next(fitting, "") if labels else ""


@lru_cache(maxsize=4096)
def _fitted_entry(slot: Slot, sisters: tuple[str, ...]) -> tuple[SlotEntry, dict[str, str]]:
    """The slot's wordings and its labels' meanings. The schema decides what sort of slot it is."""
    domain, name = domain_and_name(slot.name)
    listed = [value for value in slot.values if value not in (DONTCARE, NONE)]
    flags = {value: _FLAG_MEANINGS[value.lower()] for value in listed if value.lower() in _FLAG_MEANINGS}
    flag = len(set(flags.values())) == 2 and len(listed) <= 3
    type = _type_of(listed) if slot.type == "text" else slot.type
    meanings = flags if flag else {value: value.lower() if type else value for value in listed}
    entry = next((entry for entry in _domain(domain).slots if name in entry.names), None)
    if entry is None or entry.flag != flag:
        return derived_flag(slot) if flag else derived_entry(slot, type, sisters), meanings
    if type:
        return replace(entry, type=type, values={}, pool="", examples=()), meanings
    if entry.values and not listed:
        examples = [*map(literal, entry.values), *list(entry.unlisted) * 4]
        return replace(entry, examples=examples, values={}), meanings
    return entry, meanings


def given_topics(schema: Schema, values: Values, domain: str, rng: Random) -> list[Topic]:
    """The domain's slots, but for those that no value is known for."""
    topics = []
    slots = [slot for slot in schema if domain_and_name(slot.name)[0] == domain]
    sisters = tuple(slot.name for slot in slots)
    for slot in slots:
        known = () if slot.values else values.get(slot.name, ())
        sample = [one_of(known, rng) for _ in range(6)] if known else []
        seen = [label for label in sample if is_plain(label)]
        if seen and slot.type == "text" and all(label.lower() in _FLAG_MEANINGS for label in seen):
            slot = replace(slot, values=tuple(sorted(set(filter(is_plain, known)))))
        elif slot.type != "text":
            seen = [label for label in seen if CANONICAL[slot.type].fullmatch(label)]
        entry, meanings = _fitted_entry(slot, sisters)
        if meanings or seen or entry.type or entry.pool or entry.examples:
            topics.append(Topic(slot, entry, _domain(domain), meanings, seen))
    return topics


def is_plain(label: str) -> bool:
    """Whether the label is one value that someone could say, unlike `dontcare` or MultiWOZ's `north|east`."""
    return label not in ("", DONTCARE, NONE) and not any(mark in label for mark in "|<>")


def domains_of(schema: Schema) -> list[str]:
    return list(dict.fromkeys(domain_and_name(slot.name)[0] for slot in schema))
