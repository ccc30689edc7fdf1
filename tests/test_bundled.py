"""The model that ships with the package, on text as people type it."""

import random
import re
from dataclasses import replace

import pytest

from pin_jax import Dialogue, Tracker, read_dialogues, score
from pin_jax.data.dialogue import Turn
from pin_jax.storage.stored_model import BUNDLED

pytestmark = pytest.mark.usefixtures("optimised")

# Model-labelled. None of these names is a value in MultiWOZ's training split.
NEW_NAMES = [
    (
        "restaurant-name",
        ["I'm looking for a restaurant called {}.", "Book a table at {} for 4 people on Friday."],
        "Blue Heron, Marrakesh Nights, Osteria Lupo, Kintaro, Fat Duck, Noma, Chez Panisse, Dishoom, "
        "Saffron Table, Bao Bei, Copper Ladle",
    ),
    (
        "hotel-name",
        ["Can you tell me about a hotel called {}?", "I want to stay at the {} for 3 nights."],
        "Savoy, Claridge Lodge, Willowbank Guest House, Hotel Indigo, Marlowe Inn, Travelstay, "
        "Oakmere House, Balmoral Hotel, Ritz Carlton, Seaview Lodge",
    ),
    (
        "attraction-name",
        ["What is the entrance fee for {}?", "I'm looking for an attraction called {}, please."],
        "Tate Modern, Wexford Museum, Pemberton Gallery, Sherwood Park, Lyceum Theatre, Balliol College, "
        "Madame Tussauds, Kew Gardens",
    ),
    *(
        (
            slot,
            [sentence],
            "Edinburgh, Milton Keynes, Swindon, Newcastle, Aberystwyth, Bristol Temple Meads, York, "
            "Tunbridge Wells, Glasgow, Penzance",
        )
        for slot, sentence in {
            "train-destination": "I need a train to {} on Monday.",
            "train-departure": "Are there trains leaving from {} to Cambridge?",
            "taxi-destination": "I need a taxi to {} by 17:00.",
        }.items()
    ),
]


@pytest.fixture(scope="module")
def tracker():
    return Tracker.load("bundled:pin")


def test_it_is_small():
    assert sum(file.stat().st_size for file in (BUNDLED / "pin").iterdir()) < 25e6


def test_new_names_and_times_are_copied_whole(tracker):
    cases = [
        (slot, name.lower(), sentence.format(name))
        for slot, sentences, names in NEW_NAMES
        for name in names.split(", ")
        for sentence in sentences
    ]
    for hour, minute in enumerate((7, 13, 22, 28, 33, 41, 46, 58), 2):
        time = f"{hour}:{minute:02}"
        cases += [
            ("train-leaveat", f"{hour + 12}:{minute:02}", f"I need a train that leaves after {time} p.m."),
            ("taxi-arriveby", time.zfill(5), f"Get me a taxi, I must arrive by {time}am"),
        ]
    states = tracker.predict(Dialogue((Turn(text),)) for *_, text in cases)
    wrong = [
        (value, state)
        for (slot, value, _), (state,) in zip(cases, states, strict=True)
        if state.get(slot, "").removeprefix("the ") != value
    ]
    print(f"{len(cases) - len(wrong)} of {len(cases)} are right", *wrong, sep="\n")
    assert len(wrong) <= len(cases) / 10


@pytest.mark.parametrize(
    ("text", "slot", "said"),
    [
        ("A taxi from 10 Downing Street to the Worth House at 5pm.", "taxi-departure", ["10 downing street"]),
        (
            "Book a table at Nandos for 2-3 people at 7 pm on Friday.",
            "restaurant-book people",
            ["2", "3", None],
        ),
        ("I want a 3-4 star hotel.", "hotel-stars", ["3", "4", None]),
        ("A train to Ely on Monday leaving after 7 in the evening.", "train-leaveat", ["19:00"]),
        ("I want a restaurant that serves South American food.", "restaurant-food", ["south american"]),
        ("I need a train from Cambridge to Northwich on Monday.", "train-destination", ["northwich"]),
        ("I am looking for a hotel called the Warkworth Hotel.", "hotel-name", ["warkworth hotel"]),
        ("I am looking for a hotel called North House.", "hotel-name", ["north house"]),
        ("A cheap place to eat in the city center.", "restaurant-area", ["centre"]),
    ],
)
def test_a_value_is_the_one_that_was_said(tracker, text, slot, said):
    assert tracker.start().update(user=text).get(slot) in said


def test_a_place_that_is_said_once_is_not_both_ends_of_a_journey(tracker):
    conversation = tracker.start()
    conversation.update(user="I need a train on Monday.")
    state = conversation.update(system="Where are you leaving from?", user="Ely.")
    assert state == {"train-day": "monday", "train-departure": "ely"}


def test_a_name_one_letter_from_a_known_one_never_becomes_it(tracker):
    rng, cases = random.Random(0), []
    known = {
        "I need a train to {}.": ("train-destination", "norwich stevenage leicester peterborough broxbourne"),
        "I want {} food.": ("restaurant-food", "italian chinese portuguese lebanese vietnamese"),
        "Find the restaurant called {}.": ("restaurant-name", "nandos prezzo wagamama kohinoor graffiti"),
    }
    for sentence, (slot, names) in known.items():
        for name in 4 * names.split():
            place = rng.randrange(len(name))
            new = name[:place] + rng.choice("fjqxy") + name[place + 1 :]
            cases.append((slot, new, Dialogue((Turn(sentence.format(new.title())),))))
    states = tracker.predict(dialogue for *_, dialogue in cases)
    found = [(state.get(slot), new) for (slot, new, _), (state,) in zip(cases, states, strict=True)]
    assert all(value in (new, None) for value, new in found)
    assert sum(value is None for value, _ in found) <= len(cases) / 10


def test_giving_only_what_was_said_costs_under_a_point_on_the_releases_labels(tracker, shared):
    dialogues = read_dialogues(str(shared / "data" / "formats" / "multiwoz21-dev-log-layout.zip"))
    # The same weights score 53.52% when each value may become the nearest known one.
    assert score(dialogues, tracker.predict(dialogues), "trade").joint_accuracy > 0.5352 - 0.01


def test_trades_layout_is_read_by_the_models_own_rules(tracker):
    turn = Turn("i need a guesthouse , and a train that leaves after 9:15 .")
    ((state,),) = tracker.predict([Dialogue((turn,), normalised=True, multiwoz=True)])
    assert (state["hotel-type"], state["train-leaveat"]) == ("guest house", "09:15")


def as_typed(text, values, rng):
    """Prepared text, with capitals, punctuation, contractions and times as people write them."""

    def time(match):
        hour, minutes = int(match[1]), match[2]
        half, twelve = "ap"[hour % 24 // 12], hour % 12 or 12
        short = f"{twelve}{half}m" if minutes == "00" else f"{twelve}:{minutes}{half}m"
        return rng.choice([short, f"{twelve}:{minutes} {half}.m.", f"{hour}:{minutes}"])

    for value in values:
        text = re.sub(rf"\b{re.escape(value)}\b", value.title(), text)
    text = re.sub(r"\b([01]\d|2[0-3]):([0-5]\d)\b", time, text)
    for long, short in {"i am": "I’m", "do not": "don't", "i would": "I'd", "i": "I"}.items():
        text = re.sub(rf"\b{long}\b", short, text)
    text = re.sub(r" -(?=s\b|ly\b)| (?=[.,?!])", "", text)
    return re.sub(r"(^|[.?!] )[a-z]", lambda match: match[0].upper(), text)


def test_raw_text_scores_as_prepared_text_does(tracker, shared):
    prepared, rng = (
        read_dialogues(str(shared / "data" / "multiwoz-2.1" / "dev_dials.json.gz")),
        random.Random(0),
    )
    raw = []
    for dialogue in prepared:
        values = sorted(v for v in dialogue.turns[-1].state.values() if ":" not in v)
        turns = [
            replace(turn, system=as_typed(turn.system, values, rng), user=as_typed(turn.user, values, rng))
            for turn in dialogue.turns
        ]
        raw.append(replace(dialogue, turns=tuple(turns), normalised=False))
    accuracies = [score(each, tracker.predict(each)).joint_accuracy for each in (prepared, raw)]
    print(accuracies)
    assert accuracies[0] > 0.55 and accuracies[0] - accuracies[1] < 0.01
