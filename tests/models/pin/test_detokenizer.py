"""What PIN stores of its training text, and what it makes of the words that it decodes."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pin_jax import Dialogue, Turn
from pin_jax.config import load_config
from pin_jax.data.corpus import Corpus
from pin_jax.data.schema import Slot
from pin_jax.data.text.rules import text_rules
from pin_jax.models.pin.assets import fit_assets
from pin_jax.models.pin.detokenizer import Detokenizer, Labels
from pin_jax.models.pin.settings import GENERATE
from pin_jax.models.pin.vocabulary import EOS, CopyIds


def assets_of(examples, slot="slot", text="plain", schema=None):
    """As they are stored, from a dialogue for each utterance and label."""
    dialogues = [Dialogue((Turn(said, "", {slot: value}),)) for said, value in examples]
    corpus = Corpus({"train": dialogues}, (slot,), text, "", schema)
    return json.loads(json.dumps(fit_assets(load_config("pin").model, corpus, None)))


def verbatim(*values):
    return 3 * [(value, value) for value in values]


def value_of(assets, decoded, user, system=""):
    rules, ids = text_rules(assets["text"]), CopyIds(assets["vocabulary"])
    detokenizer = Detokenizer(assets["slots"], rules, Labels(assets["values"], rules, True), ids)
    words = np.array([[[*(ids[word] for word in decoded.split()), EOS]]])
    outputs = {"gates": np.array([[GENERATE]]), "values": words, "confidence": np.ones((1, 1))}
    (state,) = detokenizer.states(outputs, [system, user])
    return state.get(assets["slots"][0])


PLACES = verbatim("norwich", "kings lynn", "warkworth house", "london kings cross", "flat 23")
PLACES += 3 * [("warkworth hotel", "warkworth house"), ("norwitch", "norwich")]


@pytest.mark.parametrize(
    ("decoded", "said", "value"),
    [
        ("norwich", "To Norwich.", "norwich"),
        ("northwich", "To Northwich.", "northwich"),
        ("norwich", "To Northwich.", "northwich"),
        ("norwich", "To Leeds.", None),
        ("warkworth house", "The Warkworth Hotel", "warkworth hotel"),
        ("london kings cross", "London, please", "london"),
        ("london kings cross", "London Euston", None),
        ("kings lynn", "To King's Lynn", "kings lynn"),
        ("king s lynn", "To King's Lynn", "kings lynn"),
        ("flat 23", "flat 2-3", None),
    ],
)
def test_a_name_is_the_one_that_was_said_or_none(decoded, said, value):
    assert value_of(assets_of(PLACES, "taxi-destination", "multiwoz"), decoded, said) == value


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(*2 * [st.lists(st.text("abc1", min_size=1, max_size=4), min_size=1, max_size=3).map(" ".join)])
def test_a_value_has_only_letters_that_were_said_in_that_order(decoded, said):
    value = value_of(assets_of([*verbatim("ab", "abc ca"), ("b", "b")]), decoded, said)
    assert (value or "").replace(" ", "") in said.replace(" ", "")


@pytest.mark.parametrize(("known", "said"), [("b -", "B+"), ("jo . b @ x", "jo@x"), ("दिल्ली", "दल्ली")])
def test_a_sign_or_a_vowel_mark_tells_two_values_apart(known, said):
    assert value_of(assets_of(verbatim(known, *"xyz")), known, said) is None


def test_a_value_may_be_implied_where_training_shows_that_but_not_against_another_number():
    assets = assets_of(verbatim(*"23456789") + [(text, "1") for text in ("just me", "alone", "I, myself")])
    assert value_of(assets, "1", "on my own") == value_of(assets, "1", "one") == "1"
    assert value_of(assets, "1", "for 15") is value_of(assets, "2", "on my own") is None


@pytest.mark.parametrize(
    ("examples", "typed", "value"),
    [
        (verbatim("XaY26"), "xAy26", "xAy26"),
        ([*verbatim("XaY26"), ("b7", "b7")], "xay26", "xay26"),
        (verbatim("red"), "Red", "red"),
        (3 * [("ps5", "PS5")] + verbatim("Xbox", "Wii"), "ps5", "PS5"),
        ([("Thai", "thai")], "Cuban", "cuban"),
        ([("ab12", "AB12")], "cd34", "CD34"),
    ],
)
def test_letter_case_is_as_typed_unless_the_labels_change_it(examples, typed, value):
    assert value_of(assets_of(examples), typed.lower(), typed, system=f"Is it {typed.swapcase()}?") == value


def test_an_inflected_word_is_read_as_its_label():
    foods = "greco", "russo", "turco", "cubano"
    assets = assets_of(verbatim(*foods) + [(f"cucina {food[:-1]}a", food) for food in foods[:3]])
    ids = CopyIds(assets["vocabulary"])
    assert ids["cubana"] == ids["cubano"] and "greca" not in json.dumps(assets)
    assert value_of(assets, "cubano", "cucina cubana") == "cubano"
    assert value_of(assets, "cubano", "cucina cinese") is None


def test_none_is_a_value_only_where_it_is_listed():
    listed = assets_of([("none", "None")], schema=(Slot("slot", values=("None", "nuts")),))
    assert value_of(listed, "none", "none") == "None"
    assert value_of(assets_of([("nuts", "nuts")]), "none", "None") is None


def test_what_one_or_two_dialogues_hold_is_stored_only_if_listed_or_never_said():
    rare = [("mail zelda@quux.org", "zelda@quux.org"), ("the dark one", "Plum"), ("teal", "teal")]
    schema = (Slot("slot", values=("teal",)),)
    assets = assets_of(verbatim("red") + 2 * rare + [("555 0199", "555-0199")], schema=schema)
    assert set(assets["values"]) - {""} == {"red", "Plum", "teal"}
    assert not any(word in json.dumps(assets) for word in ("zelda", "quux", "mail", "dark", "0199"))


def test_there_is_room_to_decode_a_long_value_that_is_not_stored():
    long = " ".join(f"w{number}" for number in range(60))
    assert Labels(assets_of([(long, long)])["values"], text_rules("plain"), False).most_words == 60
