"""The forms in which people type integers, times and weekdays."""

import random
from collections.abc import Sequence

_UNITS = (
    "zero,one,two,three,four,five,six,seven,eight,nine,ten,eleven,twelve,thirteen,fourteen,fifteen,sixteen,"
    "seventeen,eighteen,nineteen"
)
_TENS = "twenty,thirty,forty,fifty,sixty,seventy,eighty,ninety"
_WORDS = dict(enumerate(_UNITS.split(","))) | dict(zip(range(20, 100, 10), _TENS.split(","), strict=True))
_IDIOMS = {2: "a couple", 6: "half a dozen", 12: "a dozen", 24: "two dozen", 100: "a hundred"}
_LONGER_ABBREVIATIONS = {"tuesday": "tues", "wednesday": "weds", "thursday": "thurs"}
_YEARS = range(1500, 2100)
_OFFSETS = {5: "five", 10: "ten", 15: "quarter", 20: "twenty", 25: "twenty five", 30: "half"}
_HOUR_WEIGHTS = (1, 1, 1, 1, 1, 2, 3, 6, 9, 12, 12, 12, 12, 12, 12, 12, 12, 12, 14, 14, 12, 7, 3, 2)


def _spelled(number: int, joint: str = " ") -> str:
    """A number below a hundred in words."""
    return _WORDS.get(number) or _WORDS[number - number % 10] + joint + _WORDS[number % 10]


def _integer(value: str, rng: random.Random) -> str:
    number = int(value)
    if number in _IDIOMS and rng.random() < 0.05:
        return _IDIOMS[number]
    if 0 <= number < 100 and rng.random() < (0.45 if number <= 12 else 0.15):
        return _spelled(number, rng.choice(" -"))
    return f"{number:,}" if rng.random() < 0.4 and number not in _YEARS else value


def _weekday(value: str, rng: random.Random) -> str:
    if rng.random() < 0.15:
        value = rng.choice((value[:3], _LONGER_ABBREVIATIONS.get(value, value[:3])))
    return value.capitalize() if rng.random() < 0.65 else value


def _in_words(hour: int, minute: int, rng: random.Random) -> str:
    """A time on a twelve-hour dial, as it is said aloud."""
    named = _spelled if rng.random() < 0.6 else str
    this, following = named(hour % 12 or 12), named((hour + 1) % 12 or 12)
    if not minute:
        return this + rng.choice(("", "", " o'clock", " o'clock", " oclock"))
    forms = [f"{_spelled(hour % 12 or 12)} {'oh ' * (minute < 10)}{_spelled(minute)}"]
    if minute in _OFFSETS:
        forms += [f"{_OFFSETS[minute]} past {this}"] * 2
    # "Ten to twelve in the morning" would name the wrong half of the day.
    elif 60 - minute in _OFFSETS and hour % 12 != 11:
        forms += [f"{_OFFSETS[60 - minute]} to {following}"] * 2
    if minute == 30:
        forms += [f"half {this}"] * 2
    return rng.choice(forms)


def _part_of_day(hour: int) -> str:
    if hour == 0 or hour > 20:
        return " at night"
    return " in the " + ("morning" if hour < 12 else "afternoon" if hour < 17 else "evening")


def _time(value: str, rng: random.Random) -> str:
    hour, minute = map(int, value.split(":"))
    if value in ("12:00", "00:00") and rng.random() < 0.5:
        return rng.choice(("noon", "noon", "midday", "12 noon")) if hour else "midnight"
    style = rng.random()
    if style < 0.25:
        return rng.choices((value, value.replace(":", "."), value.replace(":", "")), (16, 2, 1))[0]
    in_words = style > 0.7
    if in_words:
        dial = _in_words(hour, minute, rng)
    else:
        minutes = f"{rng.choice(':::::.')}{minute:02}" if minute or rng.random() < 0.15 else ""
        dial = f"{hour % 12 or 12}{minutes}"
    # "At three" never means the small hours, and "at seven" is more often the evening than the morning.
    # A bare ten or eleven is always the morning and a bare twelve is noon, so "quarter to ten" is too.
    understood = 1 if 9 <= hour <= 20 else 0.35 if 7 <= hour <= 8 or (hour == 21 and minute <= 30) else 0
    if rng.random() < understood * (0.65 if in_words else 0.25):
        return dial + "ish" * (" " not in dial and rng.random() < 0.15)
    if rng.random() < (0.75 if in_words else 0.08):
        return dial + _part_of_day(hour)
    mark = rng.choice((" {}m",) if in_words else ("{}m", "{}m", "{}m", "{}m", " {}m", " {}m", " {}.m."))
    mark = mark.format("a" if hour < 12 else "p")
    return dial + (mark.upper() if rng.random() < 0.1 else mark)


_SPEAKERS = {"integer": _integer, "time": _time, "weekday": _weekday}


def said(type: str, value: str, rng: random.Random) -> str:
    """One way to type a canonical value, with no leading preposition."""
    return _SPEAKERS[type](value, rng)


def drawn_time(rng: random.Random, hours: Sequence[int] = range(24)) -> str:
    """A canonical time, most often a round one in the day or the evening."""
    hour = rng.choices(hours, [_HOUR_WEIGHTS[hour] for hour in hours])[0]
    minute = rng.choices((0, 30, 15, 45, 5 * rng.randrange(12), rng.randrange(60)), (42, 26, 11, 11, 8, 2))[0]
    return f"{hour:02}:{minute:02}"
