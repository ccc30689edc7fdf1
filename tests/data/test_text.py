import time
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pin_jax.data.text import plain
from pin_jax.data.text.multiwoz import normalise
from pin_jax.data.text.multiwoz_labels import label, slot_name
from pin_jax.data.text.rules import text_rules
from pin_jax.errors import UserError
from tests.data.samples import golden

PLAIN, MULTIWOZ, CLOCK = map(text_rules, ("plain", "multiwoz", "multiwoz-clock"))
ALIGNED = text_rules("multiwoz-clock-as-typed")
quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)
any_text = st.text(st.characters(codec="utf-8"), max_size=30)


def test_normalisation_equals_the_golden_text(shared):
    rows = golden(shared, "normalised-text")
    assert [normalise(row["raw"]) for row in rows] == [row["normalised"] for row in rows]
    # A model reads the same words, but for numbers that TRADE joins or leaves as words.
    same = [MULTIWOZ.words(row["raw"], False) == row["normalised"].split() for row in rows]
    assert sum(same) > 0.99 * len(rows)


def test_label_repair_equals_the_golden_labels(shared):
    rows = golden(shared, "repaired-labels")
    assert [label(row["slot"], row["raw"]) for row in rows] == [row["repaired"] for row in rows]


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("I’m after B&B/hotels; it's 4.50!", "i am after bed and breakfast and hotel -s , it s 4.50 !"),
        ("Two two (or 'one' seven)", "2 two or 1 7"),
        ("2-3 people, two 4 star hotels", "2 3 people , 2 4 star hotel -s"),
        ("twenty-two at Restaurant One Seven", "22 at restaurant 17"),
        ("Kebab and Burger, 01223 351880", "kebab and burger , 01223351880"),
        ("Cafe\u0301\u00a0Jello", "café jello"),
        ("", ""),
    ],
)
def test_multiwoz_rules(raw, expected):
    assert MULTIWOZ.words(raw, False) == expected.split()


def test_normalised_text_is_not_normalised_again():
    assert MULTIWOZ.words("2 hotel -s", True) == ["2", "hotel", "-s"]


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("5pm", "17:00"),
        ("for 5:30 p.m. on Friday", "for 17:30 on friday"),
        ("Five P.M.", "17:00 ."),
        ("for 2, 5.30pm", "for 2 , 17:30"),
        ("9:30", "09:30"),
        ("0930", "09:30"),
        ("after 930", "after 09:30"),
        ("at 5", "at 05:00"),
        ("9am", "09:00 am"),
        ("12pm or 12:15 a.m. then", "12:00 or 00:15 am then"),
        ("17:15 pm", "17:15"),
        ("TR1234 has 5 amazing seats for 4.40", "tr1234 has 5 amazing seats for 4.40"),
        ("after 7 in the evening", "after 19:00"),
        ("Tonight at 7:30.", "tonight at 19:30 ."),
        ("Good evening, leave at 7:30", "good evening , leave at 07:30"),
        ("at seven forty-five on Monday", "at 07:45 on monday"),
        ("by quarter to eight tomorrow night", "by 19:45 tomorrow night"),
        ("5-7pm, or between 11 and 1pm", "17:00 19:00 , or between 11:00 and 13:00"),
        ("at noon, at 12:15on Friday", "at 12:00 , at 12:15 on friday"),
        ("I 'm after a guesthouse", "i am after a guest house"),
    ],
)
def test_clock_rules(raw, expected):
    assert CLOCK.words(raw, False) == expected.split()


@pytest.mark.parametrize(
    "text",
    [
        "from 10 downing street",
        "from 221 baker street to 1600 pennsylvania avenue",
        "from 2 to 4 people",
        "at 1 of the 5 star inns",
        "at 4.40 pounds , or for 120",
        "the midnight diner or cafe 1815",
    ],
)
def test_other_numbers_are_not_put_on_the_clock(text):
    assert CLOCK.words(text, False) == CLOCK.words(text, True) == text.split()


def test_normalised_text_goes_through_the_clock_rules_too():
    expected = ["a", "guest", "house", "by", "09:15", ",", "17:00", "or", "07:00", "tonight"]
    assert CLOCK.words("a guesthouse by 9:15 , 5 p . m or 07:00 tonight", True) == expected


@pytest.mark.parametrize(
    "text", ["I'd like two 4-star guesthouses after 5:15 pm.", "Don't leave Jo's B&B before half past nine!"]
)
def test_fine_tuning_reads_as_the_parent_did(text):
    assert ALIGNED.words(text, False) == CLOCK.words(text, False)


@pytest.mark.parametrize("written", ["hotel-price range", " Hotel-PriceRange ", "hotel-semi-pricerange"])
def test_a_slot_has_one_spelling(written):
    assert slot_name(written) == "hotel-pricerange"


@pytest.mark.parametrize(
    ("utterance", "value"),
    [
        ("Write to Jo@x.com.", "Jo@x.com"),
        ("It is AB-1234, I think", "AB-1234"),
        ("then (2024-05-01)", "2024-05-01"),
        ("to Flat 2b,  Große Straße 7?", "Flat 2b,  Große Straße 7"),
        ("at O’Neill’s 😀!", "O’Neill’s"),
        ("मुझे नई दिल्ली जाना है।", "नई दिल्ली"),
        ("Come at 5:30 PM, please", "5:30 PM"),
        ("call (555) 123-4567", "(555) 123-4567"),
        ("the Twenty-Two Hotels group", "Twenty-Two Hotels"),
        ("the Cafe\u0301 one", "Cafe\u0301"),
        ("我想去北京798艺术区，谢谢", "北京798艺术区"),
        ("スターバックス渋谷店までお願いします", "スターバックス渋谷店"),
        ("อยากไปเชียงใหม่พรุ่งนี้", "เชียงใหม่"),
        ("ຂ້ອຍຢາກໄປວຽງຈັນມື້ອື່ນ", "ວຽງຈັນ"),
        ("ខ្ញុំចង់ទៅភ្នំពេញថ្ងៃស្អែក", "ភ្នំពេញ"),
        ("ရန်ကုန်ကိုသွားချင်တယ်", "ရန်ကုန်"),
    ],
)
@pytest.mark.parametrize("rules", [PLAIN, ALIGNED])
def test_a_value_comes_back_as_typed(utterance, value, rules):
    assert rules.spell(rules.value_words(value.upper()), ["Hello", utterance, ""]) == value


def test_spelling_takes_the_latest_place_or_else_joins():
    assert PLAIN.spell(["ab"], ["ab", "Ab or AB", "abc"]) == "AB"
    assert PLAIN.spell(["ab", "-", "1"], ["ab-12"]) == "ab - 1"


def test_scripts_without_spaces_split_into_characters_and_join_without_any():
    text = "订2间Wi-Fi房ที่๒๕"
    expected = ["订", "2", "间", "Wi", "-", "Fi", "房", "ที่", "๒๕"]
    assert plain.cased_words(text) == [text[start:end] for start, end in plain.word_spans(text)] == expected
    assert PLAIN.spell(plain.words("北京798艺术区"), []) == "北京798艺术区"


def test_vowel_signs_stay_in_their_word():
    assert PLAIN.words("नई दिल्ली।", False) == ["नई", "दिल्ली", "।"]


@quick
@given(any_text, any_text, any_text, st.sampled_from([(" ", " "), (" (", ")"), (" ", ","), (' "', '".')]))
def test_a_typed_value_is_a_run_of_the_utterances_words(before, rest, after, around):
    value = f"x{rest}"
    utterance = f"{before}{around[0]}{value}{around[1]} {after}"
    words = PLAIN.value_words(value)
    assert f" {' '.join(words)} " in f" {' '.join(PLAIN.words(utterance, False))} "
    spelt = PLAIN.spell(words, [utterance])
    assert spelt in utterance
    assert PLAIN.value_words(spelt) == words


@quick
@given(st.lists(st.integers(0, 9999), min_size=1, max_size=3), st.sampled_from([" ", "-", ", ", " to "]))
def test_numbers_before_a_noun_stay_the_numbers_that_were_said(numbers, between):
    text = f"I want from {between.join(map(str, numbers))} people"
    assert [word for word in MULTIWOZ.words(text, False) if word[0].isdigit()] == list(map(str, numbers))
    if between != ", ":
        assert CLOCK.words(text, False) == MULTIWOZ.words(text, False)


@quick
@given(any_text, st.sampled_from([PLAIN, MULTIWOZ, CLOCK]), st.sampled_from("\t\n\u00a0\u2009\u3000\u200b"))
def test_accents_and_spaces_read_alike(text, rules, space):
    composed, decomposed = (unicodedata.normalize(form, f"é{text} é") for form in ("NFC", "NFD"))
    assert rules.words(decomposed.replace(" ", space), False) == rules.words(composed, False)


@pytest.mark.parametrize(
    "unit", ["1 ", "1", "'", ". ", "é", "\u0301\u0316", "a\u0301", "at ", "at 5 or ", "one ", "twenty "]
)
def test_time_is_linear(unit):
    start = time.process_time()
    for rules in (PLAIN, CLOCK, ALIGNED):
        rules.words(f"a{unit * 20_000}x", False)
    # Quadratic work takes from ten seconds to minutes.
    assert time.process_time() - start < 4


def test_unknown_rules():
    with pytest.raises(UserError, match="choose from multiwoz"):
        text_rules("latin")
