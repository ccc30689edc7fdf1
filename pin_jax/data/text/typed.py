"""What a phrase means as an integer, a time or a weekday."""

import functools
import re

from rapidfuzz.distance import OSA
from text_to_num import alpha2digit

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SHORT_DAYS = {day[:3]: day for day in WEEKDAYS} | {
    "tues": "tuesday",
    "weds": "wednesday",
    "thur": "thursday",
    "thurs": "thursday",
}
_NOT_TYPOS = ("sundae", "sundry")

_COUNTS = {
    phrase: count
    for count, phrases in {
        "1": "a,an,single,a single,once",
        "2": "couple,a couple,a couple of,couple of,pair,a pair,a pair of,twice",
        "6": "half a dozen,half dozen,a half dozen",
    }.items()
    for phrase in phrases.split(",")
}
_INTEGER = re.compile(
    r"(?P<digits>[0-9]{1,18}|[0-9]{1,3}(?: ?, ?[0-9]{3}){1,5})(?: ?(?:st|nd|rd|th)|(?P<dozen> dozen))?"
)

_NAMED_HOURS = {"noon": "12 pm", "midday": "12 pm", "midnight": "12 am"}
_NAMED_HOUR = re.compile(rf"(?:\b12(?::00)? ?)?({'|'.join(_NAMED_HOURS)})(?<!afternoon)")
_FRACTIONS = {"half": 30, "quarter": 15}
_TIME = re.compile(
    r"""(?: (?:a\ )? (?P<offset>half|quarter|5|10|15|20|25|[1-5]?[0-9](?=\ min)) (?:\ min(?:ute)?s?)?
            \ (?P<direction>past|after|to|till?|before)\ | (?P<half>half)\ )?
    (?P<hour>[01]?[0-9]|2[0-4])
    (?: (?:\ ?[:.]\ ?|h|\ (?:oh?\ (?=[0-9]\b))?)? (?P<minute>[0-5][0-9]|(?:(?<=o\ )|(?<=oh\ ))[1-9]) )?
    (?: \ ?o\ ?'?\ ?clock | \ ?(?P<military>h|hrs|hours) )?
    (?:\ ?-?\ ?ish)?
    (?: \ ?(?P<letter>[ap])\ ?\.?\ ?m(?:\ ?\.)? )?
    (?: \ (?:in\ the\ |this\ |at\ )?(?P<part>morning|afternoon|evening|night|tonight) )?
    (?:\ ?-?\ ?ish)?""",
    re.VERBOSE,
)


def _in_digits(phrase: str) -> str:
    phrase = re.sub(r"(?<=[a-z]) ?- ?(?=[a-z])", " ", phrase)
    return alpha2digit(phrase, "en", threshold=0)


def _integer(phrase: str) -> tuple[str, ...]:
    if phrase in _COUNTS:
        return (_COUNTS[phrase],)
    phrase = re.sub(r"^(?:a )?(?=(?:hundred|thousand|million|dozen)\b)", "one ", phrase)
    found = _INTEGER.fullmatch(_in_digits(phrase))
    if not found:
        return ()
    return (str(int(re.sub("[ ,]", "", found["digits"])) * (12 if found["dozen"] else 1)),)


def _weekday(phrase: str) -> tuple[str, ...]:
    word = re.sub(r" ?(?:\.|' ?s)$", "", phrase)
    if word in _SHORT_DAYS:
        return (_SHORT_DAYS[word],)
    if not word.isalpha() or word in _NOT_TYPOS:
        return ()
    # A typo keeps its first letter, which tells "munday" from "sunday".
    return tuple(day for day in WEEKDAYS if day[0] == word[0] and OSA.distance(day, word) <= 1)


def _hours(found: re.Match[str]) -> tuple[int, ...]:
    """The hours of the day that a time's hour can be."""
    hour, letter, part = int(found["hour"]), found["letter"], found["part"]
    if hour > 12:
        return () if letter == "a" and hour < 24 else (hour,)
    if letter:
        return (hour % 12 + 12 * (letter == "p"),)
    if part:
        early = part == "morning" or (part.endswith("night") and hour % 12 < 5)
        return (hour % 12 + 12 * (not early),)
    if found["hour"].startswith("0") or found["military"]:
        return (hour,)
    return (hour % 12, hour % 12 + 12)


def _time(phrase: str) -> tuple[str, ...]:
    if "hundred" in phrase or "thousand" in phrase:
        return ()
    phrase = _NAMED_HOUR.sub(lambda named: _NAMED_HOURS[named[1]], phrase)
    found = _TIME.fullmatch(_in_digits(re.sub("(?<=[a-z])ish$", " ish", phrase)))
    if not found:
        return ()
    offset = found["offset"] or found["half"]
    if found["minute"]:
        if offset:
            return ()
    # Without minutes, "2 hours" is a duration, and "0" and "24" are only numbers.
    elif found["military"] in ("hrs", "hours") or found["hour"] in ("0", "00", "24"):
        return ()
    minutes = _FRACTIONS.get(offset) or int(offset or found["minute"] or 0)
    if found["direction"] in ("to", "til", "till", "before"):
        if offset == "half":
            return ()
        minutes = -minutes
    times = sorted((60 * hour + minutes) % (24 * 60) for hour in _hours(found))
    return tuple(f"{time // 60:02}:{time % 60:02}" for time in times)


_READERS = {"integer": _integer, "time": _time, "weekday": _weekday}


@functools.lru_cache(maxsize=1 << 16)
def readings(type: str, phrase: str) -> tuple[str, ...]:
    """The canonical values that a whole phrase can mean, and none if it is not of that type.

    A time that leaves the half of the day open has two: the morning's, then the afternoon's.
    """
    return _READERS[type](" ".join(phrase.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split()))
