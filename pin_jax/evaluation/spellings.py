"""One value in several spellings: as people type it, as a MultiWOZ model gives it, and as released."""

import functools
import re

from pin_jax.data.schema import Slot
from pin_jax.data.text.plain import tidy, words

_HOURS_AND_MINUTES = re.compile(r"([0-9]{1,2})[:.]?([0-9]{2})")
_TIME_SLOTS = ("-leaveat", "-arriveby", "-book time")
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_SAME_WORDS = {word: str(number) for number, word in enumerate(_NUMBERS.split())} | {
    "&": "and",
    "center": "centre",
    "concerthall": "concert hall",
    "guesthouse": "guest house",
    "nightclub": "night club",
    "swimmingpool": "swimming pool",
}
_PUNCTUATION = frozenset('-.,!?"()')

_RELEASED_TYPES = {
    "guest house": "guesthouse",
    "concert hall": "concerthall",
    "swimming pool": "swimmingpool",
}
_RELEASED_IN_NAMES = {
    " 's": "'s",
    "alpha milton": "alpha-milton",
    "arbury lodge guest house": "arbury lodge guesthouse",
    "gallery at 12": "gallery at twelve",
    "north bed and breakfast": "north b and b",
    "restaurant 17": "restaurant one seven",
    "2 two": "two two",
}


def _typed_value(type: str, label: str) -> str | None:
    """The one integer, time or weekday that a label names. `7:45` is on the 24-hour clock; `7` is unclear."""
    # Few labels come this far, and the readers of numbers take a while to import.
    from pin_jax.data.text.typed import readings

    found = readings(type, label)
    if len(found) > 1 and (time := _HOURS_AND_MINUTES.fullmatch(label.strip())):
        return f"{int(time[1]):02}:{time[2]}"
    return found[0] if len(found) == 1 else None


def is_schema_spelling(slot: Slot, predicted: str, label: str) -> bool:
    """Whether a prediction is the label in the form that the slot's values or type prescribe."""
    if slot.values:
        return tidy(predicted).casefold() == tidy(label).casefold()
    return slot.type != "text" and predicted == _typed_value(slot.type, label)


@functools.lru_cache(maxsize=1 << 14)
def _in_common(value: str) -> str:
    """What all spellings of a value share. Marks before a digit stay, so `2-3` is neither `23` nor `2.3`."""
    found = words(re.sub(r" ?'(?=s\b)|'", "", value.lower().replace("\u2019", "'")))
    spelled = [
        _SAME_WORDS.get(word, word)
        for word, following in zip(found, [*found[1:], ""], strict=False)
        if word not in _PUNCTUATION or following[:1].isdigit()
    ]
    return re.sub(r"\bb and b\b", "bed and breakfast", " ".join(spelled))


def is_multiwoz_spelling(slot: str, predicted: str, label: str) -> bool:
    """Whether a prediction is a typed label of one of MultiWOZ's slots, as a MultiWOZ model writes it.

    Such a model writes no capitals, so a prediction that has some was copied, and must match as it is.
    """
    if predicted != predicted.lower():
        return False
    if _in_common(predicted) == _in_common(label):
        return True
    return slot.endswith(_TIME_SLOTS) and predicted == _typed_value("time", label)


def as_released(slot: str, value: str) -> str:
    """A MultiWOZ value as the corpus's database spells it, where TRADE's preparation spells it otherwise."""
    if slot.endswith("-type"):
        return _RELEASED_TYPES.get(value, value)
    for prepared, released in _RELEASED_IN_NAMES.items():
        if prepared in value:
            value = re.sub(rf"\b{prepared}\b", released, value)
    return value
