"""The catalogue of domains and their slots' wordings, read from `domains/*.toml`.

A file holds several domains. `common.toml` holds the slots that they share, which a domain takes with `use`.
"""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from random import Random
from typing import Any

from pin_jax.data.augmentation.pools import drawn
from pin_jax.data.augmentation.templates import fields_of, parsed
from pin_jax.errors import UserError

_SOURCES = ("pool", "examples", "pattern", "values", "flag", "type")
_WITH_VALUE = ("fragments", "terse_fragments", "statements", "offers")
_WITHOUT_VALUE = (
    "nouns",
    "questions",
    "anys",
    "examples",
    "unlisted",
    "yes",
    "no",
    "yes_fragments",
    "no_fragments",
)


@dataclass(frozen=True, slots=True)
class SlotEntry:
    """How people speak of one slot. Every wording is a template."""

    names: Sequence[str]
    nouns: Sequence[str]
    """What fits in "change the ... to"."""
    questions: Sequence[str]
    descriptions: Sequence[str] = ()
    fragments: Sequence[str] = ()
    """Phrases with the value, which can follow an opening or stand alone."""
    terse_fragments: Sequence[str] = ()
    """Abbreviated ones, which only the user types."""
    statements: Sequence[str] = ()
    """Whole clauses with the value."""
    offers: Sequence[str] = ()
    anys: Sequence[str] = ()
    """Clauses that mean `dontcare`."""
    pool: str = ""
    examples: Sequence[str] = ()
    pattern: Sequence[str] = ()
    values: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """A closed slot's values, each with its spoken forms."""
    implied: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Whole clauses that mean a value."""
    implied_fragments: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Phrases that mean a value of a typed slot."""
    unlisted: Sequence[str] = ()
    """More values, for a schema that leaves the slot open."""
    type: str = ""
    hours: Sequence[int] = tuple(range(24))
    """Those that a time may fall in, so that a bare "at 8" has its likely meaning."""
    range: Sequence[int] = (1, 8)
    flag: bool = False
    yes: Sequence[str] = ()
    no: Sequence[str] = ()
    yes_fragments: Sequence[str] = ()
    no_fragments: Sequence[str] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Domain:
    name: str
    things: Sequence[str]
    """What follows "the" when someone names the domain."""
    openings: Sequence[str]
    descriptions: Sequence[str] = ()
    slots: Sequence[SlotEntry] = ()


@dataclass(frozen=True, slots=True)
class Catalogue:
    invented: tuple[Domain, ...]
    """The domains that schemas are drawn from."""
    multiwoz: Mapping[str, Domain]
    """Wordings for the corpus's own slots, by domain."""


@contextmanager
def _reading(place: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise UserError(f"{place}: {error}") from None


def _check_templates(key: str, templates: Sequence[str], fields: set[str]) -> None:
    if isinstance(templates, str):
        raise ValueError(f"{key} must be a list")
    for template in templates:
        parsed(template)
        if fields_of(template) != fields:
            raise ValueError(f"{template!r} in {key} must {'hold {}' if fields else 'hold no {}'}")


def _slot_entry(table: dict[str, Any], common: Mapping[str, dict[str, Any]]) -> SlotEntry:
    if "use" in table:
        own = dict(table)
        if (use := own.pop("use")) not in common:
            raise ValueError(f"there is no common slot {use!r}")
        replaced = (*_SOURCES, "implied") if any(key in own for key in _SOURCES) else ()
        table = {key: value for key, value in common[use].items() if key not in replaced} | own
    entry = SlotEntry(**table)
    if sum(bool(getattr(entry, key)) for key in _SOURCES) != 1:
        raise ValueError(f"give exactly one of {', '.join(_SOURCES)}")
    if entry.type not in ("", "integer", "time", "weekday"):
        raise ValueError(f"there is no type {entry.type!r}")
    if entry.pool:
        try:
            drawn(entry.pool, Random(0))
        except KeyError:
            raise ValueError(f"there is no pool {entry.pool!r}") from None
    for key in ("names", "nouns", "questions", *(("yes", "no") if entry.flag else ())):
        if not getattr(entry, key):
            raise ValueError(f"{key} is empty")
    for key in _WITH_VALUE:
        _check_templates(key, () if entry.flag else getattr(entry, key), {"value"})
    for key in _WITHOUT_VALUE:
        _check_templates(key, getattr(entry, key), set())
    for value, templates in (*entry.values.items(), *entry.implied.items(), *entry.implied_fragments.items()):
        _check_templates(value, templates, set())
    return entry


def _tables(file: Traversable) -> dict[str, Any]:
    with _reading(file.name):
        return tomllib.loads(file.read_text(encoding="utf-8"))


def domains_in(file: Traversable, common: Mapping[str, dict[str, Any]]) -> list[Domain]:
    domains = []
    for name, table in _tables(file).items():
        slots = []
        for number, slot in enumerate(table.get("slots", ()), 1):
            with _reading(f"{file.name}, {name}, slot {number}"):
                slots.append(_slot_entry(slot, common))
        with _reading(f"{file.name}, {name}"):
            domain = Domain(name, **table | {"slots": tuple(slots)})
            _check_templates("things", domain.things, set())
            _check_templates("openings", domain.openings, set())
        domains.append(domain)
    return domains


@cache
def catalogue() -> Catalogue:
    by_name = {file.name: file for file in (files(__package__) / "domains").iterdir()}
    common = _tables(by_name.pop("common.toml"))["common"]
    multiwoz = domains_in(by_name.pop("multiwoz.toml"), common)
    names = sorted(name for name in by_name if name.endswith(".toml"))
    invented = tuple(domain for name in names for domain in domains_in(by_name[name], common))
    return Catalogue(invented, {domain.name: domain for domain in multiwoz})
