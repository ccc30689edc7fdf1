"""Open values for made-up dialogues: names, places, codes and the like."""

import functools
import importlib
import random
import re
import string
import tomllib
from collections.abc import Iterable
from importlib import resources
from typing import Any

_ENGLISH = ("en_GB", "en_US")
_WORLD = ("en_IE", "en_IN", "en_KE", "en_NG", "es_ES", "de_DE", "fr_FR", "it_IT", "tr_TR")
_SYMBOLS = {"?": string.ascii_uppercase, "#": string.digits}
_SYMBOL = re.compile(r"[?#]")
_PLACEHOLDER = re.compile(r"\{(\w+)\}|[?#]")
_PLAIN = re.compile(r"[^\W\d_]+(?:[ '-][^\W\d_]+){0,2}")


def _provider(name: str) -> Any:
    """One of Faker's providers. Drawing from its lists is far quicker than calling Faker."""
    return importlib.import_module(f"faker.providers.{name}").Provider


def _plain(entries: Iterable[str]) -> list[str]:
    """The short entries without punctuation, sorted because Faker builds some lists from sets."""
    return sorted({entry for entry in entries if _PLAIN.fullmatch(entry)})


def _names(kind: str, locales: Iterable[str]) -> list[str]:
    return _plain(name for locale in locales for name in getattr(_provider(f"person.{locale}"), kind))


def _lowered(words: Iterable[str]) -> list[str]:
    return [word.lower() for word in words if word.isascii() and word.isalpha()]


@functools.cache
def _lists() -> dict[str, list[str]]:
    written = tomllib.loads(resources.files(__package__).joinpath("pools.toml").read_text("utf-8"))
    lists = {name: re.split(r"[|\n]", entries) for name, entries in written.items()}
    for part in ("first", "last"):
        lists[f"english_{part}"] = _names(f"{part}_names", _ENGLISH)
        lists[f"world_{part}"] = _names(f"{part}_names", _WORLD)
        lists[f"{part}_word"] = _lowered(lists[f"english_{part}"] + lists[f"world_{part}"])
    return lists | {
        "thing_word": _lowered(lists["thing"]),
        "country": _plain(_provider("address.en_GB").countries),
        "world_town": _plain(place[2] for place in _provider("geo").land_coords if place[2].isascii()),
        "listed_job": _plain(job.lower() for job in _provider("job.en_US").jobs),
    }


def from_pattern(pattern: str, rng: random.Random) -> str:
    """The pattern with a capital letter for each `?` and a digit for each `#`."""
    return _SYMBOL.sub(lambda symbol: rng.choice(_SYMBOLS[symbol[0]]), pattern)


def drawn(pool: str, rng: random.Random) -> str:
    """A value from one of the lists in `pools.toml`, or from one that Faker supplies."""
    return _PLACEHOLDER.sub(
        lambda found: drawn(found[1], rng) if found[1] else from_pattern(found[0], rng),
        rng.choice(_lists()[pool]),
    )
