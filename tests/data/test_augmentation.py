"""Made-up and edited dialogues: their labels are exact, and the same seed gives the same dialogue."""

import re
from itertools import pairwise
from random import Random

import pytest

from pin_jax.data.augmentation import edits, simulation
from pin_jax.data.augmentation.catalogue import catalogue, domains_in
from pin_jax.data.augmentation.moves import chatting, offering, referring, revising, travelling
from pin_jax.data.augmentation.parties import party
from pin_jax.data.augmentation.scene import Impossible, Scene
from pin_jax.data.augmentation.schemas import given_topics
from pin_jax.data.augmentation.spoken import said
from pin_jax.data.augmentation.templates import expanded, fields_of, parsed
from pin_jax.data.augmentation.topics import CANONICAL
from pin_jax.data.augmentation.typing_styles import TIDY, TypingStyle, verbatim
from pin_jax.data.augmentation.wordings import DISTRACTORS, wordings
from pin_jax.data.dialogue import DONTCARE, NONE, Dialogue, Turn
from pin_jax.data.schema import Slot
from pin_jax.data.text.typed import WEEKDAYS, readings
from pin_jax.errors import UserError

AREAS = ("north", "south", "centre")
TOWN = (
    Slot("hotel-name"),
    Slot("hotel-area", values=AREAS),
    Slot("hotel-parking", values=("yes", "no")),
    Slot("hotel-book day", type="weekday"),
    Slot("hotel-book people", type="integer"),
    Slot("restaurant-area", values=AREAS),
    Slot("restaurant-food"),
    Slot("restaurant-book time", type="time"),
    Slot("taxi-departure"),
    Slot("taxi-destination"),
)
TOWN_VALUES = {
    "hotel-name": ["acorn lodge", "the gables", DONTCARE],
    "restaurant-food": ["thai", "thai|greek"],
}
OWN = (
    Slot("ticketHolder", "the (main) holder's {name}"),
    Slot("seat_class", values=("first_class", "Second (rear)")),
    Slot("has_luggage", values=("True", "False")),
    Slot("start_time", type="time"),
    Slot("never_labelled"),
)
OWN_VALUES = {"ticketHolder": ["Ann O'Neil", "a {b} [c]", "J. R. Okoro"]}
REAL = Dialogue(
    (
        Turn("Is Acorn Lodge in the north?", "", {"hotel-name": "acorn lodge", "hotel-area": "north"}),
        Turn(
            "Then a table at 19:30, please.",
            "Yes, acorn lodge is.",
            {"hotel-name": "acorn lodge", "hotel-area": "north", "restaurant-book time": "19:30"},
        ),
    )
)
MAKERS = {
    "invented": simulation.simulated,
    "catalogued": lambda rng: simulation.simulated_over(TOWN, TOWN_VALUES, rng),
    "derived": lambda rng: simulation.simulated_over(OWN, OWN_VALUES, rng),
    "edited": lambda rng: edits.edited(REAL, TOWN, TOWN_VALUES, rng),
    "swapped": lambda rng: edits.swapped(REAL, TOWN, TOWN_VALUES, rng, 1.0),
}


def hotel_scene(seed, state):
    rng = Random(seed)
    names = ("hotel", "restaurant", "taxi")
    topics = [topic for name in names for topic in given_topics(TOWN, TOWN_VALUES, name, rng)]
    return Scene(topics, topics[0].domain, dict(state), rng)


def outcomes(move, state):
    """The words and the state that each of many runs of a move gives."""
    for seed in range(200):
        scene = hotel_scene(seed, state)
        try:
            yield move(scene), scene.state
        except Impossible:
            continue


@pytest.mark.parametrize("kind", MAKERS)
def test_every_label_is_one_that_its_slot_can_give(kind):
    labels = 0
    for seed in range(600):
        dialogue = MAKERS[kind](Random(seed))
        slots = {slot.name: slot for slot in dialogue.schema or TOWN}
        heard = ""
        for turn in dialogue.turns:
            assert turn.user.strip() and "\x00" not in turn.system + turn.user
            assert kind == "derived" or not re.search(r"[{}\[\]|]", turn.system + turn.user)
            heard += f" {turn.system} {turn.user}".lower()
            for name, label in turn.state.items():
                labels += 1
                slot = slots[name]
                assert label != NONE
                if label == DONTCARE:
                    continue
                if slot.values:
                    assert label in slot.values
                elif slot.type == "text":
                    assert label.lower() in heard
                else:
                    assert CANONICAL[slot.type].fullmatch(label)
    assert labels > 1000


@pytest.mark.parametrize("kind", MAKERS)
def test_the_seed_decides_the_dialogue(kind):
    first, again = ([MAKERS[kind](Random(seed)) for seed in range(30)] for _ in range(2))
    assert first == again
    assert len({dialogue.turns[-1].user for dialogue in first}) > 15


def test_simulated_dialogues_fill_change_empty_and_waive_slots():
    seen = set()
    for seed in range(100):
        dialogue = simulation.simulated(Random(seed))
        assert 3 <= len(dialogue.turns) <= 9
        assert len({slot.name for slot in dialogue.schema}) == len(dialogue.schema)
        for before, after in pairwise(turn.state for turn in dialogue.turns):
            seen |= {"filled" for slot in after if slot not in before}
            seen |= {"emptied" for slot in before if slot not in after}
            seen |= {"changed" for slot in before if after.get(slot, before[slot]) != before[slot]}
            seen |= {DONTCARE} & set(after.values())
    assert seen == {"filled", "emptied", "changed", DONTCARE}


def test_taking_back_empties_only_its_slot():
    state = {"hotel-area": "north", "hotel-book people": "3"}
    left = {tuple(after.items()) for _, after in outcomes(revising.take_back, state)}
    assert left == {(item,) for item in state.items()}


def test_a_value_that_is_ruled_out_leaves_its_slot():
    held = [after for words, after in outcomes(revising.negate, {"hotel-area": "north"}) if "north" in words]
    assert held and all("hotel-area" not in after for after in held)


@pytest.mark.parametrize(
    "move", [chatting.chat, chatting.compliment, chatting.mention, chatting.keep, offering.describe]
)
def test_passing_remarks_change_nothing(move):
    state = {"hotel-area": "north"}
    assert {after == state for _, after in outcomes(move, state)} == {True}


def test_a_reference_copies_the_other_slot():
    results = {
        tuple(sorted(after.items())) for _, after in outcomes(referring.refer, {"restaurant-area": "south"})
    }
    assert results == {(("hotel-area", "south"), ("restaurant-area", "south"))}


def test_relaxing_a_search_gives_up_one_requirement():
    state = {"hotel-area": "north", "hotel-parking": "yes"}
    left = {tuple(after.items()) for _, after in outcomes(revising.relax, state)}
    assert left == {(item,) for item in state.items()}


def test_a_ride_takes_the_whole_name_however_the_venue_is_called():
    rides = list(outcomes(travelling.ride, {"hotel-name": "acorn lodge"}))
    for words, after in rides:
        assert "acorn lodge" not in words.lower()
        assert [after.get("taxi-departure"), after.get("taxi-destination")].count("acorn lodge") == 1
    for called in ("from there", "the lodge", "the hotel", "staying"):
        assert any(called in words for words, _ in rides)


def test_a_party_counts_the_speaker():
    pattern = r"for me and (\w+) (?:friends|colleagues|others)"
    found = [
        (size, readings("integer", match[1]))
        for size in range(3, 9)
        for seed in range(600)
        if (match := re.fullmatch(pattern, party(size, "fragment", Random(seed))))
    ]
    assert found and all(others == (str(size - 1),) for size, others in found)


@pytest.mark.parametrize("time", ["21:45", "22:00", "22:30", "23:00", "23:15", "00:00", "00:30"])
def test_a_bare_ten_eleven_or_twelve_is_never_at_night(time):
    assert {readings("time", said("time", time, Random(seed))) for seed in range(200)} == {(time,)}


def test_a_misspelt_weekday_can_still_be_read():
    for seed in range(50):
        for day in (*WEEKDAYS, "tues", "thurs"):
            assert readings("weekday", TypingStyle(typos=1.0).typed(day, Random(seed)))


def test_booking_an_offer_fills_the_name_as_well():
    booked = [
        (system, after)
        for (system, user), after in outcomes(offering.offer, {})
        if re.search(r"(book|reserve) it for", user) and "hotel-book people" in after
    ]
    assert booked
    assert all(after["hotel-name"].lower() in system.lower() for system, after in booked)


def test_an_edit_keeps_the_start_and_adds_up_to_four_turns():
    for seed in range(50):
        turns = edits.edited(REAL, TOWN, TOWN_VALUES, Random(seed)).turns
        kept = sum(ours is theirs for ours, theirs in zip(turns, REAL.turns, strict=False))
        assert kept >= 1 and 1 <= len(turns) - kept <= 4


def test_a_dialogue_without_labels_is_left_alone():
    dialogue = Dialogue((Turn("hello"), Turn("a room", "Yes?", {})))
    assert edits.edited(dialogue, TOWN, TOWN_VALUES, Random(0)) == dialogue
    assert edits.swapped(dialogue, TOWN, TOWN_VALUES, Random(0), 1.0) == dialogue


def test_a_swap_reaches_every_utterance_and_state():
    swaps = [edits.swapped(REAL, TOWN, TOWN_VALUES, Random(seed), 1.0).turns for seed in range(30)]
    swaps = [turns for turns in swaps if turns[0].state["hotel-name"] != "acorn lodge"]
    assert swaps
    for first, second in swaps:
        name = first.state["hotel-name"]
        assert first.user.lower() == f"is {name.lower()} in the north?"
        assert second.system == f"Yes, {name.lower()} is."
        assert second.user == f"Then a table at {second.state['restaurant-book time']}, please."
        assert (second.state["hotel-name"], second.state["hotel-area"]) == (name, "north")
    assert edits.swapped(REAL, TOWN, TOWN_VALUES, Random(0), 0.0) == REAL


@pytest.mark.parametrize(
    "user", ["Acorn Lodge, please. I love the Acorn.", "The acorn lodges, please.", "That one, please."]
)
def test_a_value_that_is_not_always_said_whole_is_not_swapped(user):
    dialogue = Dialogue((Turn(user, "", {"hotel-name": "acorn lodge"}),))
    assert all(
        edits.swapped(dialogue, TOWN, TOWN_VALUES, Random(seed), 1.0) == dialogue for seed in range(10)
    )


def test_a_value_inside_a_longer_name_is_not_swapped():
    dialogue = Dialogue((Turn("Thai, then.", "Try Thai Orchid.", {"restaurant-food": "thai"}),))
    values = {"restaurant-food": ["greek"], "taxi-destination": ["thai orchid"]}
    assert all(edits.swapped(dialogue, TOWN, values, Random(seed), 1.0) == dialogue for seed in range(10))


def test_a_schema_with_no_known_values_is_refused():
    with pytest.raises(UserError, match="no slot has a type, listed values or a labelled value"):
        simulation.simulated_over((Slot("remark"),), {}, Random(0))


def test_templates_choose_and_nest():
    rng = Random(0)
    found = {expanded("(a|b [c|d]) {}", rng, {"value": "{x}"}) for _ in range(100)}
    assert found == {"a {x}", "b {x}", "b c {x}", "b d {x}"}


def test_typing_mends_the_text_and_spares_the_values():
    assert TIDY.typed(f"a {verbatim('inn')} , please. an hotel", Random(0)) == "An inn, please. A hotel"
    sloppy = TypingStyle(punctuation=False, abbreviations=1.0, typos=1.0)
    text = sloppy.typed(f"please, write to {verbatim('Thanks, and O.K.')} tomorrow.", Random(0))
    assert "Thanks, and O.K." in text and "please" not in text and "tomorrow" not in text


def test_generic_wordings_parse_and_name_only_known_fields():
    given = "value noun thing fragment fragments statement amount old clause first second other others last"
    known = {*given.split(), "feature", "what", "why", "which", "summary", *DISTRACTORS, *wordings()}
    for templates in wordings().values():
        for template in templates:
            parsed(template)
            assert fields_of(template) <= known, template


def test_every_domain_of_the_catalogue_loads():
    assert set(catalogue().multiwoz) == {"attraction", "hotel", "restaurant", "taxi", "train"}
    assert len(catalogue().invented) >= 50
    assert all(len(domain.slots) >= 4 and domain.openings for domain in catalogue().invented)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('pool = "city"\nfragments = ["(in {}"]', r"a missing \)"),
        ('pool = "city"\nfragments = ["in town"]', "must hold {}"),
        ('pool = "planet"', "no pool 'planet'"),
        ('pool = "city"\nflag = true', "exactly one of"),
        ('pool = "city"\ncolour = "red"', "colour"),
        ('use = "shoe_size"', "no common slot 'shoe_size'"),
    ],
)
def test_a_malformed_entry_is_named(tmp_path, lines, cause):
    file = tmp_path / "boats.toml"
    file.write_text(
        '[punt]\nthings = ["punt"]\nopenings = ["I need a punt"]\n'
        f'[[punt.slots]]\nnames = ["town"]\nnouns = ["town"]\nquestions = ["Where?"]\n{lines}\n'
    )
    with pytest.raises(UserError, match=f"boats.toml, punt, slot 1: .*{cause}"):
        domains_in(file, {})
