import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pin_jax import Dialogue, Turn
from pin_jax.cli import main
from pin_jax.evaluation.comparison import compare_states
from pin_jax.evaluation.prediction_files import write_predictions

GOLD = {"hotel-area": "east", "taxi-leaveat": "10:00"}
NO_TAXI = {"hotel-area": "east"}


def dialogues(count, gold=GOLD):
    return [Dialogue((Turn(f"Number {number}", "", gold),), f"d{number}") for number in range(count)]


def test_pairing_finds_a_difference_that_the_two_intervals_hide():
    a, b = [[GOLD]] * 50 + [[NO_TAXI]] * 10 + [[{}]] * 40, [[GOLD]] * 60 + [[NO_TAXI]] * 40
    found = compare_states(dialogues(100), a, b)
    assert found.b.interval[0] < found.a.interval[1]
    assert found.significant and 0 < found.interval[0] < found.difference == 0.1 < found.interval[1]
    # B also mends `hotel-area`, but only in turns that stay wrong.
    assert found.per_slot == {"taxi-leaveat": 0.1}


@pytest.mark.parametrize(("wins", "losses", "exact_p"), [(3, 0, 1 / 4), (8, 2, 112 / 1024), (4, 4, 1)])
def test_a_few_dialogues_prove_nothing(wins, losses, exact_p):
    a, b = [[{}]] * wins + [[GOLD]] * losses, [[GOLD]] * wins + [[{}]] * losses
    found = compare_states(dialogues(wins + losses), a, b)
    assert found.p_value == pytest.approx(exact_p, abs=0.03) and not found.significant


_states = st.dictionaries(st.sampled_from("abc"), st.sampled_from(["one", "only"]))


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(
    st.lists(st.tuples(_states, _states, _states), min_size=1, max_size=6), st.sampled_from(["exact", "sgd"])
)
def test_the_slots_account_for_the_whole_difference(turns, rules):
    labelled = [Dialogue((Turn("", "", gold),)) for gold, _, _ in turns]
    found = compare_states(labelled, [[a] for _, a, _ in turns], [[b] for _, _, b in turns], rules)
    assert found.difference == pytest.approx(found.b.joint_accuracy - found.a.joint_accuracy)
    assert sum(found.per_slot.values()) == pytest.approx(found.difference)


def saved(path, labelled, right, format="jsonl"):
    pairs = [(dialogue, [GOLD if number < right else NO_TAXI]) for number, dialogue in enumerate(labelled)]
    random.Random(right).shuffle(pairs)
    write_predictions(pairs, str(path), format, [])
    return str(path)


@pytest.mark.parametrize("format", ["jsonl", "trade"])
def test_two_files_in_any_order(tmp_path, capsys, format):
    files = saved(tmp_path / "a", dialogues(20), 15, format), saved(tmp_path / "b", dialogues(20), 5)
    assert main(["compare", *files, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["a"]["joint_accuracy"], found["difference"]) == (0.75, -0.5)
    assert found["p_value"] < 0.01
    assert main(["compare", *files]) == 0
    assert "A is better" in capsys.readouterr().out
    assert main(["compare", *files, "--domain=hotel"]) == 0
    assert "do not tell A from B" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (dialogues(3), "no predictions for 1 of the 4"),
        (dialogues(4, NO_TAXI), "turn 1 is labelled otherwise"),
    ],
)
def test_files_of_different_dialogues_are_refused(tmp_path, capsys, other, cause):
    files = saved(tmp_path / "a", dialogues(4), 1), saved(tmp_path / "b", other, 1)
    for order in (files, files[::-1]):
        assert main(["compare", *order]) == 1
        assert cause in capsys.readouterr().err


def test_the_data_gives_the_dialogues_and_their_labels(tmp_path, capsys):
    files = saved(tmp_path / "a", dialogues(9), 1), saved(tmp_path / "b", dialogues(4), 4)
    data = saved(tmp_path / "data.jsonl", dialogues(4, NO_TAXI), 0)
    assert main(["compare", *files, f"--data={data}", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["difference"] == -3 / 4
