import random

import pytest

from pin_jax.data.augmentation.spoken import drawn_time, said
from pin_jax.data.text.typed import WEEKDAYS, readings

CASES = {
    "integer": {
        "4": "4|Four|04|4th|fourth",
        "1": "a|single|one|first",
        "2": "a couple|a couple of",
        "12": "a dozen|dozen",
        "21": "twenty-one|twenty - one|twenty first",
        "105": "a hundred and five",
        "1200": "1,200|1 , 200|twelve hundred",
        "2003000": "two million three thousand",
        "": "|10 Downing|2-3|2,3|two three|1.5|7:30|and|four and|a few|-|4pm|" + "9" * 5000,
    },
    "weekday": {
        "tuesday": "Tue|tues|tues.|Tuesdays|tuesday's|teusday|tusday",
        "monday": "munday",
        "": "|today|someday|sundae|on monday|monday ,|month",
    },
    "time": {
        "19:30": "19:30|19.30|1930|7:30pm|7.30 PM|half past 7 in the evening|seven thirty pm|19h30",
        "17:30": "5 : 30 p . m .|5:30 p.m.|530pm|17:30 pm",
        "07:30 19:30": "7:30|half seven|half past 7|seven thirty|7.30ish",
        "07:45 19:45": "quarter to eight|a quarter to 8|seven forty-five",
        "07:00 19:00": "7|7ish|sevenish|seven o'clock|7 o ' clock|7-ish",
        "07:05 19:05": "seven oh five|five past seven",
        "00:45 12:45": "quarter to one|12:45",
        "07:30": "07:30|0730|7:30 in the morning",
        "10:15": "10:15 am",
        "13:00": "13:00|1pm|one in the afternoon",
        "12:00": "noon|midday|12 noon|12pm",
        "11:50": "ten to noon",
        "00:00": "midnight|12am|12 at night",
        "00:15": "24:15|00:15",
        "": "|10 Downing|2-3|2 to 3|25:00|7:60|7:5|2 hours|at 7|afternoon|half|a hundred|0|15am|3rd",
    },
}


@pytest.mark.parametrize("type", CASES)
def test_phrases_are_read_as_people_mean_them(type):
    expected = {
        p: tuple(values.split()) for values, phrases in CASES[type].items() for p in phrases.split("|")
    }
    assert {phrase: readings(type, phrase) for phrase in expected} == expected


def test_every_spoken_form_reads_back_as_its_value():
    rng = random.Random(0)
    values = [("time", drawn_time(rng)) for _ in range(5000)]
    values += [("integer", str(number)) for number in [*range(130), 1200, 25000] * 10]
    values += [("weekday", day) for day in WEEKDAYS * 50]
    for type, value in values:
        phrase = said(type, value, rng)
        assert value in readings(type, phrase), phrase


def test_the_small_hours_are_never_left_open():
    rng = random.Random(0)
    for value in ("01:00", "03:30", "06:45") * 100:
        assert readings("time", said("time", value, rng)) == (value,)
