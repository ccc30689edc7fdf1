from hypothesis import given, settings
from hypothesis import strategies as st

from pin_jax import Dialogue, Turn, score
from pin_jax.evaluation.report.analysis import analyse, examples, findings, mistakes
from pin_jax.evaluation.report.browser import browsed
from pin_jax.evaluation.report.page import page
from pin_jax.evaluation.rules import RULES
from pin_jax.evaluation.scores import Mean


def found(gold, predicted, rules="exact", seen=()):
    return findings(Dialogue(tuple(Turn("", "", state) for state in gold)), predicted, rules, seen)


def test_each_slot_is_counted_where_it_belongs():
    gold = [{"hotel-area": "north"}, None, {"hotel-area": "north", "taxi-area": "far", "food": "Thai"}]
    predicted = [
        {"hotel-area": "north", "food": "x"},
        {"food": "y"},
        {"hotel-area": "north", "taxi-area": "near"},
    ]
    analysis = analyse([found(gold, predicted, seen={"north", "thai"})])
    assert analysis.mistakes == {"food": {"spurious": 1, "missed": 1}, "taxi-area": {"wrong value": 1}}
    assert analysis.confusions == {
        ("food", "", "x"): 1,
        ("food", "Thai", ""): 1,
        ("taxi-area", "far", "near"): 1,
    }
    assert analysis.names == {"area": Mean(2, 3), "food": Mean(0, 1)}
    assert analysis.unseen == {False: Mean(2, 3), True: Mean(0, 1)}
    assert analysis.turns == {1: Mean(0, 1), 3: Mean(0, 1)}


def test_a_mistake_counts_at_the_turn_that_makes_it():
    values = ["2", "2", "3", "1", "3", "3"]
    turns = found([{"a": "1"}] * 6, [{"a": value} for value in values])
    assert [index for index, (finding,) in turns.items() if finding.new] == [0, 2, 4]
    analysis = analyse([turns])
    assert (analysis.mistakes["a"], analysis.wrong_slots) == ({"wrong value": 3}, {"wrong value": 5})


def test_a_mistake_is_not_made_again_when_its_service_returns():
    turns = tuple(Turn("", "", {"a-x": "1"}, services=(service,)) for service in "aba")
    assert len(list(mistakes(findings(Dialogue(turns), [{}] * 3, "sgd", ())))) == 1


def test_examples_are_the_first_dialogues_and_those_of_the_commonest_mistakes():
    dialogues = [found([{slot: "1"} if slot != "." else {}], [{}]) for slot in "...abbcc.c"]
    assert examples(dialogues, 4) == [0, 1, 4, 6]
    assert (examples(dialogues, 0), examples(dialogues, 99)) == ([], list(range(10)))


_states = st.dictionaries(st.sampled_from(["a-x", "b-x", "a-y", "z"]), st.sampled_from(["1", "2", "none"]))


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.tuples(_states, _states), min_size=1, max_size=3), st.sampled_from(RULES))
def test_any_labels_make_a_page_that_agrees_with_the_scorer(pairs, rules):
    gold, predicted = zip(*pairs, strict=True)
    dialogue = Dialogue(tuple(Turn("", "", state) for state in gold))
    scores, turns = score([dialogue], [predicted], rules), findings(dialogue, predicted, rules, ())
    analysis = analyse([turns])
    html = page("", scores, analysis, "", [], [browsed(dialogue, predicted, turns)], 1)
    assert f"<b>{len(list(mistakes(turns)))}</b>mistakes" in html
    assert {slot: float(mean) for slot, mean in analysis.slots.items()} == scores.per_slot
