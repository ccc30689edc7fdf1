import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pin_jax.data.corpus import read_dialogues
from pin_jax.data.dialogue import Dialogue, Turn
from pin_jax.errors import UserError
from pin_jax.evaluation.scores import score, score_file
from tests.data import samples


def labelled(*states, text="hello", **flags):
    return Dialogue(tuple(Turn(text, "", state) for state in states), **flags)


def test_every_figure():
    gold = labelled({}, None, {"a": "1", "b": "dontcare"}, {"a": "1", "b": "2"}, {"a": "x|y"})
    states = [{}, {"a": "9"}, {"a": "1", "b": "dontcare"}, {"a": "1", "c": "3"}, {"a": "x"}]
    scores = score([gold], [states], slots=["a", "b", "c", "d"])
    assert json.loads(json.dumps(scores.as_dict())) == {
        "joint_accuracy": 2 / 4,
        "slot_accuracy": 13 / 16,
        "slot_f1": 3 / 5,
        "turn_f1": (1 + 1 + 0.5 + 0) / 4,
        "per_slot": {"a": 2 / 3, "b": 1 / 2},
        "turns": 4,
        "rules": "exact",
    }
    assert str(scores).splitlines()[:2] == ["4 turns, exact rules", "  Joint accuracy      50.00%"]


@pytest.mark.parametrize("gold", [{"hotel-area": "none"}, {"hospital-department": "surgery"}])
@pytest.mark.parametrize("repeated", [False, True])
def test_labels_that_only_the_trade_rules_punish(gold, repeated):
    dialogues, states = [labelled(gold, multiwoz=True)], [[gold if repeated else {}]]
    assert score(dialogues, states, "exact").joint_accuracy == 1
    strict = score(dialogues, states, "trade")
    assert (strict.joint_accuracy, strict.slot_accuracy) == (0, 1 - 1 / 30)


@pytest.mark.parametrize(
    ("entry", "text", "kept"),
    [
        (0, "It’s " + "a " * 48, True),
        (0, "a, " * 26, False),
        (1, "café", False),
        (3, "café", False),
        (3, None, False),
    ],
)
def test_dialogues_that_the_trade_rules_leave_out(tmp_path, entry, text, kept):
    record = samples.released()
    record["log"][entry]["text"] = text
    record["log"] = [entry for entry in record["log"] if entry["text"]]
    dialogues = read_dialogues(
        samples.write_json(tmp_path / "a.json", {"A": samples.released(), "B": record})
    )
    assert score(dialogues, [samples.STATES] * 2, "trade").turns == (4 if kept else 2)
    assert score(dialogues, [samples.STATES] * 2, "exact").turns == (4 if text else 3)


@pytest.mark.parametrize(
    ("value", "right"), [("café a", 1), ("cafe\u0301\u00a0a", 1), ("b", 1), ("Café a", 0)]
)
def test_accepted_spellings(value, right):
    dialogue = Dialogue((Turn("", "", {"a": "café a"}, {"a": ["b"]}),))
    assert score([dialogue], [[{"a": value}]]).joint_accuracy == right


@pytest.mark.parametrize(
    ("dialogue", "states", "rules", "cause"),
    [
        (labelled({}), [], "exact", "0 lists of states"),
        (labelled({}), [[]], "exact", "0 states"),
        (labelled({}), [[{}]], "fuzzy", "unknown rules"),
        (labelled(None), [[{}]], "exact", "nothing to score"),
    ],
)
def test_misuse(dialogue, states, rules, cause):
    with pytest.raises(UserError, match=cause):
        score([dialogue], states, rules)


_states = st.dictionaries(st.sampled_from("abc"), st.sampled_from(["1", "2", "dontcare"]))


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(st.tuples(_states, _states), min_size=1, max_size=6))
def test_agrees_with_the_definitions(pairs):
    gold, predicted = zip(*pairs, strict=True)
    scores = score([labelled(*gold)], [predicted], slots="abc")
    assert scores.joint_accuracy == sum(a == b for a, b in pairs) / len(pairs)
    right = sum(a.get(slot) == b.get(slot) for a, b in pairs for slot in "abc")
    assert scores.slot_accuracy == pytest.approx(right / (3 * len(pairs)))


@pytest.mark.parametrize(("rules", "right"), [("trade", 3827), ("exact", 3828)])
def test_a_published_run(shared, rules, right):
    scores = score_file(str(shared / "data/predictions/trade-mlcsg-multiwoz20-test.json.gz"), rules)
    assert (scores.turns, scores.joint_accuracy) == (7368, right / 7368)
