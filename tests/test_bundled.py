"""The model that ships with the package, on text as people type it."""

import random
import re
from dataclasses import replace

import pytest

from pin_jax import Dialogue, Tracker, read_dialogues, score
from pin_jax.data.dialogue import Turn
from pin_jax.storage.stored_model import BUNDLED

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
    return Tracker.load()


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
