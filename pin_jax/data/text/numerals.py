"""Finds the numbers that English text spells in several words."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pin_jax.data.text.typed import WEEKDAYS, readings

DIGITS = "one|two|three|four|five|six|seven|eight|nine"
TEENS = "ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
_LARGE = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety|hundred|thousand"
_LINKS = (
    "after also and any are arrive arrives arriving as at because before but by can could departing "
    "do does for from going heading how i if in instead is it just leave leaves leaving let my no now "
    "on or please should sharp since so thank thanks that the then there this though to today tonight "
    "tomorrow until we what when which will with would yes next pls plz exactly maybe ok okay works sounds"
)
LINKS = frozenset([*_LINKS.split(), *WEEKDAYS, "tues", "weds", "thurs", *(day[:3] for day in WEEKDAYS)])
"""English words that start something new, so that the name or number before them is complete."""
COMPLETE = rf"(?=\s*(?:$|[^\w\s%&#/:'\u2019-]|[:-](?:\s|$))|\s+(?:{'|'.join(sorted(LINKS))})\b(?!-))"
"""Matches after a number that counts nothing and starts no address."""
START = r"(?<![\w:@#$£€+])(?<![0-9][.,])"
"""Matches before a number that is not the rest of a word, a price or another number."""

_WORD = re.compile(f"{DIGITS}|{TEENS}|{_LARGE}|dozen")
_NUMBER = re.compile(
    rf"""\b(?:
        (?P<compound>(?:(?:a|{DIGITS}|{TEENS})\s(?=hundred|thousand))?(?:{_LARGE})
            (?:(?:[\s-]|(?:(?<=hundred)|(?<=thousand))\sand\s)(?:{_LARGE}|{TEENS}|{DIGITS})\b){{0,8}})\b
        | (?<=restaurant\s)(?P<name>{DIGITS})\s(?!(?P=name))(?:{DIGITS})\b
        | (?P<first>{DIGITS})(?!\s(?P=first))(?:\s(?:{DIGITS})\b){{1,20}}{COMPLETE}
    )""",
    re.VERBOSE | re.IGNORECASE,
)


class Rewrite(NamedTuple):
    """A stretch of text, and what it is read as."""

    start: int
    end: int
    text: str


def rewritten(text: str, rewrites: Iterable[Rewrite]) -> str:
    parts, done = [], 0
    for start, end, new in rewrites:
        parts += [text[done:start], new]
        done = end
    return "".join([*parts, text[done:]])


def integer(word: str) -> str | None:
    """The whole number that one word is, in digits."""
    return (
        word
        if word.isdecimal()
        else next(iter(readings("integer", word)), None)
        if _WORD.fullmatch(word)
        else None
    )


def numbers(text: str) -> Iterator[Rewrite]:
    """Numbers such as `twenty-two`, and digits that are read out, such as `one seven`."""
    for found in _NUMBER.finditer(text):
        parts = [found[0]] if found["compound"] else found[0].split()
        digits = [readings("integer", part) for part in parts]
        if all(digits) and not found[0].isalpha():
            yield Rewrite(*found.span(), "".join(each[0] for each in digits))
