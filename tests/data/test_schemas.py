"""Schema files, the labels that are held to them, and the Schema-Guided Dialogue corpus."""

import json

import pytest

from pin_jax.data.corpus import load_corpus, read_dialogues, training_corpus
from pin_jax.data.dialogue import LISTED_NONE, filled
from pin_jax.data.readers import own
from pin_jax.data.readers.schema import read_schema, schema_from
from pin_jax.data.schema import Slot
from pin_jax.errors import UserError
from tests.data import samples
from tests.data.samples import write_json, write_lines

PETS = {"slots": [{"name": " Owner"}, {"name": "allergy", "values": ["Nuts", "none", 2, "nuts", "dontcare"]}]}
SERVICES = [
    {
        "service_name": name,
        "description": f"About {name}",
        "slots": [
            {"name": "city", "description": "where", "is_categorical": False, "possible_values": ["Oslo"]},
            {"name": "seats", "is_categorical": True, "possible_values": ["1", "2"]},
            {"name": "price"},
        ],
        "intents": [{"required_slots": ["city"], "optional_slots": {"seats": "1"}}],
    }
    for name in ("Kayaks_1", "Weather_1", "Unused_1")
]


def guided(name="1"):
    frames = [
        ("Kayaks_1", {"city": ["Oslo", "oslo town"], "seats": ["2"]}),
        ("Weather_1", {"city": ["Voss"]}),
    ]
    turns = [
        {
            "speaker": "USER",
            "utterance": name,
            "frames": [{"service": service, "state": {"slot_values": values}}],
        }
        for service, values in frames
    ]
    return {"dialogue_id": name, "services": ["Kayaks_1", "Weather_1"], "turns": turns}


def labelled(folder, *states, user="a"):
    return write_lines(folder / "train.jsonl", [{"turns": [{"user": user, "state": s} for s in states]}])


def test_our_format(tmp_path):
    expected = (Slot("owner"), Slot("allergy", values=("Nuts", LISTED_NONE, "2")))
    assert read_schema(write_json(tmp_path / "a.json", PETS)) == schema_from(PETS["slots"]) == expected


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"slot": []}, 'is "slot" a misspelling'),
        ({"slots": []}, "has no slots"),
        ("owner", "a schema is an object"),
        ([{"description": "a"}], 'slot 1: no "name" key'),
        ([{"name": "a"}, {"name": "A "}], "given twice"),
        ([{"name": "a", "type": "date"}], "unknown type 'date'"),
        ([{"name": "a", "value": ["b"]}], 'did you mean "values"'),
        ([{"name": "a", "enum": ["b"]}], 'under "values"'),
        ([{"name": "a", "values": "b, c"}], "must be a list"),
        ([{"name": "a", "values": [""]}], "a value is empty"),
        ([{"name": f"s{n}"} for n in range(513)], "more than 512 slots"),
        ([{"name": "a", "values": list(range(20_001))}], "the limit is 20,000"),
        ([{"service_name": "a"}], r'service 1 \(a\): no "slots" key'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_schema_is_named(tmp_path, value, cause):
    with pytest.raises(UserError, match=rf"a\.json.*{cause}"):
        read_schema(write_json(tmp_path / "a.json", value))


def test_labels_are_held_to_the_folder_s_schema_unless_one_is_named(tmp_path):
    write_json(tmp_path / "schema.json", PETS)
    labelled(tmp_path, {"allergy": "NUTS"}, {"allergy": "don't care"}, {"allergy": "none", "owner": "None"})
    corpus = load_corpus(str(tmp_path))
    assert (corpus.schema, corpus.slots) == (schema_from(PETS), ("allergy", "owner"))
    states = [filled(turn.state) for turn in corpus.splits["train"][0].turns]
    assert states == [{"allergy": value} for value in ("Nuts", "dontcare", LISTED_NONE)]
    for state, cause in (
        ({"alergy": "nuts"}, 'did you mean "allergy"'),
        ({"allergy": "egg"}, '"egg" is not one'),
    ):
        with pytest.raises(UserError, match=f"train.jsonl, line 1, turn 2: .*{cause}"):
            read_dialogues(labelled(tmp_path, {}, state))
    assert read_dialogues(str(tmp_path), schema=(Slot("allergy"),))[0].schema == (Slot("allergy"),)


def test_none_as_an_answer_needs_a_schema(tmp_path):
    path = labelled(tmp_path, {"allergy": "none", "owner": "Jo"}, user="None, thanks.")
    with pytest.raises(UserError, match=r'"allergy" is labelled none.*list "none".*write null'):
        load_corpus(path)
    assert load_corpus(path, labels="changes").slots == ("owner",)
    listed = load_corpus(path, labels="changes", schema=schema_from(PETS))
    assert listed.splits["train"][0].turns[0].state["allergy"] == LISTED_NONE
    assert load_corpus(labelled(tmp_path, {"allergy": "none", "owner": "Jo"})).slots == ("owner",)


def test_schema_guided_dialogues_have_their_own_services_slots(tmp_path):
    write_json(tmp_path / "sgd/train/schema.json", SERVICES)
    write_json(tmp_path / "sgd/train/dialogues_001.json", [guided("1"), guided("2")])
    first, second = read_dialogues(str(tmp_path / "sgd"))
    assert first.schema is second.schema
    assert first.schema[:2] == (
        Slot("kayaks_1-city", "where", service="About Kayaks_1"),
        Slot("kayaks_1-seats", values=("1", "2"), service="About Kayaks_1"),
    )
    assert [slot.name for slot in first.schema[2:]] == ["weather_1-city", "weather_1-seats"]
    last = first.turns[-1]
    assert last.state == {"kayaks_1-city": "Oslo", "kayaks_1-seats": "2", "weather_1-city": "Voss"}
    assert (last.spellings, last.services) == ({"kayaks_1-city": ["oslo town"]}, ("weather_1",))
    assert own.read(json.loads(json.dumps(own.as_record(first))), "here") == first

    multiwoz = write_json(tmp_path / "multiwoz.json", [samples.trade()])
    both = training_corpus(f"{tmp_path / 'sgd'},{multiwoz}", data_dir=str(tmp_path / "store"))
    assert both.splits["train"] == [first, second, *read_dialogues(multiwoz)]
    assert both.splits["train"][0].schema is both.splits["train"][1].schema
    assert (both.schema, len(both.slots)) == (first.schema, 34)


def test_without_its_schema_the_slots_follow_from_the_labels(tmp_path):
    corpus = load_corpus(write_json(tmp_path / "a.json", [guided()]))
    assert (corpus.slots, corpus.text) == (("kayaks_1-city", "kayaks_1-seats", "weather_1-city"), "plain")


def test_the_real_corpus(shared):
    corpus = load_corpus(str(shared / "data/sgd.zip"))
    assert [len(split) for split in corpus.splits.values()] == [16_142, 2_482, 2_921]
    assert read_schema(shared / "data/formats/multiwoz22-schema.json")[0].name == "hotel-pricerange"
