"""The wordings that suit any slot, which `phrases/*.toml` hold as named lists of templates."""

import tomllib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from random import Random

from pin_jax.data.augmentation.pools import drawn
from pin_jax.data.augmentation.spoken import drawn_time, said
from pin_jax.data.augmentation.templates import expanded, one_of
from pin_jax.data.text.typed import WEEKDAYS

DISTRACTORS: dict[str, Callable[[Random], str]] = {
    "some_number": lambda rng: one_of(("two", "three", "four", "five", "six", *"2345678", "10"), rng),
    "some_day": lambda rng: one_of(WEEKDAYS, rng).capitalize(),
    "some_time": lambda rng: said("time", drawn_time(rng), rng),
    "some_name": lambda rng: drawn("first_name", rng),
    "some_city": lambda rng: drawn("city", rng),
    "some_venue": lambda rng: drawn("venue", rng),
    "some_code": lambda rng: drawn("reference", rng),
    "some_price": lambda rng: drawn("money", rng),
    "some_phone": lambda rng: drawn("phone", rng),
    "some_address": lambda rng: drawn("street_address", rng),
    "some_cuisine": lambda rng: drawn("cuisine", rng),
}
"""Fields for values that are mentioned in passing and fill no slot."""


@cache
def wordings() -> dict[str, list[str]]:
    found = sorted((files(__package__) / "phrases").iterdir(), key=lambda file: file.name)
    tables = [
        tomllib.loads(file.read_text(encoding="utf-8")) for file in found if file.name.endswith(".toml")
    ]
    return {name: templates for table in tables for name, templates in table.items()}


class _Fields(dict[str, str]):
    """A field that the caller does not give is the source's, a distractor, or a wording from another list."""

    rng: Random
    source: Callable[[str], str | None] | None

    def __missing__(self, name: str) -> str:
        if self.source and (text := self.source(name)) is not None:
            return text
        if name in DISTRACTORS:
            return DISTRACTORS[name](self.rng)
        return expanded(one_of(wordings()[name], self.rng), self.rng, self)


def worded(name: str, rng: Random, source: Callable[[str], str | None] | None = None, /, **given: str) -> str:
    """One wording from the list of that name."""
    fields = _Fields(given)
    fields.rng, fields.source = rng, source
    return expanded(one_of(wordings()[name], rng), rng, fields)
