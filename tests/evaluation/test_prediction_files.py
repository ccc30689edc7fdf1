import json
import os
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pin_jax.data.corpus import read_dialogues, stream_dialogues
from pin_jax.data.dialogue import Dialogue, Turn, filled
from pin_jax.data.schema import Slot
from pin_jax.errors import UserError
from pin_jax.evaluation.json_output import json_line
from pin_jax.evaluation.prediction_files import FORMATS, write_predictions
from pin_jax.evaluation.rules import RULES
from pin_jax.evaluation.scores import score, score_file
from tests.data import samples
from tests.data.samples import write_json, write_lines

SLOTS = ["hotel-pricerange", "hotel-book day", "taxi-leaveat"]
PREDICTED = {"hotel-pricerange": "dontcare", "hotel-book day": "friday", "taxi-leaveat": "17:15"}
PAIR = Dialogue((Turn("Hi", "", {"taxi-leaveat": "17:15"}),), "SNG1.json"), [PREDICTED]


def written(capsys, format, pairs=(PAIR,)):
    write_predictions(pairs, None, format, SLOTS)
    return json.loads(capsys.readouterr().out)


def test_formats_of_other_scorers(capsys):
    items = ["hotel-pricerange-dontcare", "hotel-book day-friday", "taxi-leaveat-17:15"]
    assert written(capsys, "trade") == {"SNG1.json": {"0": {"turn_belief": items[2:], "pred_bs_ptr": items}}}
    taxi = {"taxi": {"leave at": "17:15"}}
    assert written(capsys, "convlab") == [
        {
            "state": {"hotel": {"price range": "", "book day": ""}} | taxi,
            "predictions": {"state": {"hotel": {"price range": "dontcare", "book day": "friday"}} | taxi},
            "utt_idx": 0,
        }
    ]
    assert written(capsys, "multiwoz-eval") == {
        "sng1": [{"response": "", "state": {"hotel": {"bookday": "friday"}, "taxi": {"leave": "17:15"}}}]
    }


@pytest.mark.parametrize("format", ["trade", "convlab", "multiwoz-eval"])
@pytest.mark.parametrize("count", [0, 3])
def test_a_repeated_id_hides_no_dialogue(capsys, format, count):
    assert len(written(capsys, format, [PAIR] * count)) == count


def test_turns_are_written_as_they_came(tmp_path, capsys):
    turn = {"user": "Café \ud83d", "state": {" Size ": 2, "x": None}, "at": [1.5]}
    (dialogue,) = read_dialogues(write_lines(tmp_path / "a.jsonl", [{"agent": 7, "turns": [turn]}]))
    output = written(capsys, "jsonl", [(dialogue, [{"size": "2", "x": "none"}])])
    assert output == {"agent": 7, "turns": [turn | {"predicted": {"size": "2"}}]}


def test_numbers_and_escapes_pass_through(tmp_path, capsys):
    line = (
        '{"id": 1.10, "total": 12345678901234567.89, "far": [1e400, -0.0, 1E5, true, null], "turns": '
        '[{"user": "I paid 12.50 \\u001b[2J\\u009b\\u202e é", "state": {"price": 12.50}%s}]}\n'
    )
    (tmp_path / "a.jsonl").write_text(line % "", encoding="utf-8")
    pairs = [(read_dialogues(str(tmp_path / "a.jsonl"))[0], [{"price": "12.50"}])]
    write_predictions(pairs, None, "jsonl", [])
    assert capsys.readouterr().out == line % ', "predicted": {"price": "12.50"}'
    write_predictions(pairs, str(tmp_path / "out"), "jsonl", [])
    assert score_file(str(tmp_path / "out")).joint_accuracy == 1


_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(_json)
def test_any_json_is_written_as_one_harmless_line(value):
    line = json_line(value)
    assert json.loads(line) == value
    assert not any(unicodedata.category(character) in ("Cc", "Zl", "Zp") for character in line)


def test_the_schema_travels_with_labelled_predictions(tmp_path):
    schema = Slot("allergy", values=("nuts", "None")), Slot("at", type="time"), Slot("unused")
    turns = [
        {"user": "", "state": state} for state in ({"allergy": "none", "at": "7:45 pm"}, {"allergy": "none"})
    ]
    dialogues = read_dialogues(write_lines(tmp_path / "a.jsonl", [{"turns": turns}]), schema=schema)
    states = [[{"allergy": "None", "at": "19:45"}, {}]]
    write_predictions(zip(dialogues, states, strict=True), str(tmp_path / "out"), "jsonl", [])
    scores = score_file(str(tmp_path / "out"))
    assert scores == score(dialogues, states)
    assert (scores.joint_accuracy, scores.slot_accuracy) == (1 / 2, pytest.approx(5 / 6))


@pytest.mark.parametrize("format", ["jsonl", "trade"])
def test_typed_labels_and_extra_slots_score_the_same_once_written(tmp_path, format):
    gold = {"train-destination": "Ely", "train-leaveat": "7:45", "train-coach": "B"}
    right = {"train-destination": "ely", "train-leaveat": "07:45", "train-coach": "B"}
    dialogue = Dialogue((Turn("", "", gold),) * 3)
    states = [right, right | {"train-coach": "b"}, right | {"train-coach": "None"}]
    write_predictions([(dialogue, states)], str(tmp_path / "out"), format, [])
    assert score_file(str(tmp_path / "out")) == score([dialogue], [states])
    assert score([dialogue], [states]).joint_accuracy == 1 / 3


RELEASED = {
    "attraction": {"type": "concerthall", "name": "gallery at twelve a high street"},
    "hotel": {"type": "guesthouse", "name": "city centre north b and b"},
    "restaurant": {"name": "restaurant one seven"},
    "taxi": {"departure": "restaurant two two", "destination": "alpha-milton guest house"},
}


def released_dialogue(tmp_path, labels):
    metadata = {domain: {"book": {}, "semi": slots} for domain, slots in labels.items()}
    log = [{"text": "Hi", "metadata": {}}, {"text": "Hello", "metadata": metadata}]
    return read_dialogues(write_json(tmp_path / "a.json", {"A.json": {"goal": {}, "log": log}}))[0]


def without_empty_slots(nested):
    kept = {
        domain: {name: value for name, value in slots.items() if value} for domain, slots in nested.items()
    }
    return {domain: slots for domain, slots in kept.items() if slots}


def test_other_scorers_get_a_perfect_tracker_in_the_spelling_of_the_release(tmp_path, capsys):
    dialogue = released_dialogue(tmp_path, RELEASED)
    pairs = [(dialogue, [dialogue.turns[0].state])]
    assert dialogue.turns[0].state["attraction-type"] == "concert hall"
    assert written(capsys, "multiwoz-eval", pairs)["a"][0]["state"] == RELEASED
    (sample,) = written(capsys, "convlab", pairs)
    assert (
        without_empty_slots(sample["predictions"]["state"])
        == without_empty_slots(sample["state"])
        == RELEASED
    )


def test_convlab_gets_labels_that_are_not_repaired(tmp_path, capsys):
    labels = {"attraction": {"type": "pool", "area": "museum"}, "hospital": {"department": "surgery"}}
    (sample,) = written(capsys, "convlab", [(released_dialogue(tmp_path, labels), [{"train-day": "monday"}])])
    assert without_empty_slots(sample["state"]) == labels
    assert sample["state"]["train"] == {"day": ""}


def test_convlab_gets_no_sample_that_it_cannot_score(capsys):
    unlabelled = Dialogue((Turn("Hello"),)), [{}]
    mixed = Dialogue((Turn("Hello"), *PAIR[0].turns * 2)), [{}, PREDICTED, PREDICTED]
    samples = written(capsys, "convlab", [unlabelled, mixed, unlabelled])
    assert [(sample["utt_idx"], sample["state"]["taxi"]) for sample in samples] == [
        (index, {"leave at": "17:15"}) for index in (0, 2)
    ]
    assert [list(sample) for sample in written(capsys, "convlab", [unlabelled])] == [
        ["predictions", "utt_idx"]
    ]


def test_convlab_lists_the_slots_of_a_dialogues_own_schema(capsys):
    dialogue = Dialogue((Turn("", "", {}),), schema=(Slot("bank_1-amount"),))
    assert written(capsys, "convlab", [(dialogue, [{}])])[0]["state"] == {"bank_1": {"amount": ""}}


def guesses(dialogues):
    """The labels, in their last spelling, with every third turn spoilt."""
    return [
        [
            filled(turn.state or {})
            | {slot: values[-1] for slot, values in (turn.spellings or {}).items()}
            | ({"hotel-area": "moon"} if (number + index) % 3 == 0 else {})
            for index, turn in enumerate(dialogue.turns)
        ]
        for number, dialogue in enumerate(dialogues)
    ]


def assert_same_scores(dialogues, output, format="jsonl", rules=RULES):
    states = guesses(dialogues)
    write_predictions(zip(dialogues, states, strict=True), str(output), format, SLOTS)
    for name in rules:
        assert score_file(str(output), name) == score(dialogues, states, name)


@pytest.mark.parametrize("layout", samples.LAYOUTS)
def test_a_written_file_scores_as_its_states_do(tmp_path, layout):
    assert_same_scores(
        read_dialogues(write_json(tmp_path / "a.json", samples.LAYOUTS[layout])), tmp_path / "out"
    )


def test_changes_are_scored_as_whole_states(tmp_path):
    turns = [{"user": "", "state": {slot: "1"}} for slot in "abc"]
    dialogues = read_dialogues(write_lines(tmp_path / "a.jsonl", [{"turns": turns}]), labels="changes")
    assert_same_scores(dialogues, tmp_path / "out")


def test_the_real_release_scores_the_same_once_written(shared, tmp_path):
    dialogues = read_dialogues(str(shared / "data/formats/multiwoz21-dev-log-layout.zip"))
    assert_same_scores(dialogues, tmp_path / "out")
    assert_same_scores(dialogues, tmp_path / "out", "trade", ["exact"])


def test_own_values_with_hyphens_in_the_trade_format(tmp_path):
    dialogue = Dialogue((Turn("", "", {"order": "AB-1", "date": "2024-05-01"}),) * 2)
    states = [dialogue.turns[0].state, {"order": "ab-1", "date": "2024-05-01"}]
    write_predictions([(dialogue, states)], str(tmp_path / "out"), "trade", ["order", "date"])
    assert score_file(str(tmp_path / "out")).joint_accuracy == 0.5


def unlabelled_guesses(path):
    return ((dialogue, [{}] * len(dialogue.turns)) for dialogue in stream_dialogues(path))


@pytest.mark.parametrize("format", FORMATS)
def test_an_error_leaves_the_output_as_it_was(tmp_path, format):
    path = write_lines(tmp_path / "a.jsonl", [samples.own(), {"turns": 1}])
    (tmp_path / "out").write_text("earlier")
    with pytest.raises(UserError, match="line 2"):
        write_predictions(unlabelled_guesses(path), str(tmp_path / "out"), format, SLOTS)
    assert (sorted(os.listdir(tmp_path)), (tmp_path / "out").read_text()) == (["a.jsonl", "out"], "earlier")


def test_the_output_may_be_the_input(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", [samples.own()] * 200)
    write_predictions(unlabelled_guesses(path), path, "jsonl", SLOTS)
    assert score_file(path).turns == 400


def test_output_that_cannot_be_written(tmp_path):
    for output in (tmp_path, tmp_path / "missing/out"):
        with pytest.raises(UserError, match="cannot be written"):
            write_predictions([PAIR], str(output), "jsonl", SLOTS)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (samples.own(), 'turn 1: no "predicted" key'),
        ({"A": {"0": {"turn_belief": []}}}, 'dialogue A: no "pred_bs_ptr" key'),
        ([1], "not predictions"),
    ],
)
def test_files_that_hold_no_predictions(tmp_path, value, cause):
    with pytest.raises(UserError, match=cause):
        score_file(write_lines(tmp_path / "a.jsonl", [value]))
