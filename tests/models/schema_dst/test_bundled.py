"""The schema-guided model that ships with the package."""

import pytest

from pin_jax import Tracker, read_dialogues, score
from pin_jax.storage.stored_model import BUNDLED

pytestmark = pytest.mark.usefixtures("optimised")


@pytest.fixture(scope="module")
def tracker():
    return Tracker.load("bundled:schema_dst")


def test_it_is_small():
    assert sum(file.stat().st_size for file in (BUNDLED / "schema_dst").iterdir()) <= 30e6


def test_booking_an_offer_takes_its_name_and_a_correction_replaces_a_value(tracker):
    conversation = tracker.start()
    wanted = {"hotel-area": "north", "hotel-pricerange": "cheap"}
    assert conversation.update(user="A cheap hotel in the north, please.") == wanted
    wanted |= {"hotel-name": "worth house", "hotel-book people": "2"}
    assert conversation.update(system="How about the Worth House?", user="Book it for two.") == wanted
    wanted["hotel-book people"] = "4"
    assert conversation.update(system="For how long?", user="Wait, make it 4 people.") == wanted


def test_it_follows_conversations_as_people_type_them(tracker, shared):
    dialogues = read_dialogues(str(shared / "data" / "everyday" / "dev.jsonl"))
    assert score(dialogues, tracker.predict(dialogues)).joint_accuracy > 0.75
