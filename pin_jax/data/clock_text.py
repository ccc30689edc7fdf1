"""The further rules of MultiWOZ copies that write times as `HH:MM` and `guest house` as two words."""

import re

from pin_jax.data.multiwoz_text import normalise

_DOTTED_MERIDIEM = re.compile(r"(?<=[0-9])\s?([ap])\.\s?m\b(?:\.(?!\s*$))?", re.IGNORECASE)
_TIME = re.compile(r"(?<![^ ])([0-9]{1,2})(?:([:.]?)([0-5][0-9]))?(?: ?([ap]m))?(?![^ ])")


def _on_the_clock(time: re.Match[str]) -> str:
    hour, separator, minute, meridiem = time.groups()
    if int(hour) > 24 or not (meridiem or separator == ":" or (minute and not separator and len(hour) == 2)):
        return time[0]
    hours = int(hour) + 12 * (meridiem == "pm" and int(hour) < 12)
    return f"{hours:02}:{minute or '00'}" + " am" * (meridiem == "am")


def normalise_with_clock(text: str) -> str:
    text = normalise(_DOTTED_MERIDIEM.sub(r" \1m", text))
    return _TIME.sub(_on_the_clock, text).replace("guesthouse", "guest house")
