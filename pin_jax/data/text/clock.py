"""The further rules of MultiWOZ copies that write times as `HH:MM` and `guest house` as two words."""

import re

from pin_jax.data.text.multiwoz import normalise

_DETACHED_CONTRACTION = re.compile(r" (n't|'(?:d|ll|m|re|ve))\b", re.IGNORECASE)
_TIME = re.compile(
    r"""(?<![^ ])
    (?P<preposition>(?:after|at|before|by|from|until)\ )?
    (?P<hour>[01]?[0-9]|2[0-4]) (?:(?P<separator>[:.,]?) (?P<minute>[0-5][0-9]))?
    (?:\ ?(?P<half>[ap]) (?:m|\ \.\ m(?:\ \.(?=\ ))?))?  # Normalisation has made `p . m .` of `p.m.`.
    (?![^ ])""",
    re.VERBOSE,
)


def _on_the_clock(time: re.Match[str]) -> str:
    preposition, hour, separator, minute, half = time.groups("")
    if not (preposition or half or separator == ":" or len(hour + minute) == 4):
        return time[0]
    hours = int(hour) % 24
    if half and hours <= 12:
        hours = hours % 12 + 12 * (half == "p")
    return f"{preposition}{hours:02}:{minute or '00'}" + " am" * (half == "a")


def normalise_with_clock(text: str) -> str:
    """Raw text in the form of such a copy, where `pm` is consumed and `am` stays."""
    text = normalise(_DETACHED_CONTRACTION.sub(r"\1", text))
    return _TIME.sub(_on_the_clock, text).replace("guesthouse", "guest house")
