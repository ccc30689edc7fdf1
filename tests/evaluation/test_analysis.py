from pin_jax import Dialogue, Turn
from pin_jax.evaluation.report.analysis import Share, analyse


def test_each_slot_is_counted_where_it_belongs():
    gold = [{"hotel-area": "north"}, None, {"hotel-area": "north", "taxi-area": "far", "food": "thai"}]
    predicted = [
        {"hotel-area": "north", "food": "x"},
        {"food": "y"},
        {"hotel-area": "north", "taxi-area": "near"},
    ]
    dialogue = Dialogue(tuple(Turn("", "", state) for state in gold))
    analysis = analyse([(dialogue, predicted)], "exact", {"north", "thai"})
    assert analysis.errors == {"food": {"spurious": 1, "missed": 1}, "taxi-area": {"wrong value": 1}}
    assert analysis.names == {"area": Share(2, 3), "food": Share(0, 1)}
    assert analysis.domains == {"hotel": Share(2, 2), "taxi": Share(0, 1), "": Share(0, 2)}
    assert analysis.novelty == {"seen": Share(2, 3), "unseen": Share(0, 1)}
    assert analysis.turns == {1: Share(0, 1), 3: Share(0, 1)}
