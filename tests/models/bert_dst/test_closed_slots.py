"""Slots that give only their own values."""

import json

import jax
import numpy as np
import pytest

from pin_jax import Dialogue, Tracker, Turn, UserError
from pin_jax.data.batching.plan import Capacity
from pin_jax.models.bert_dst.labels import SPAN, UNLABELLED
from tests.models.bert_dst.small import lively_params, small_model
from tests.models.bert_dst.test_commands import arguments
from tests.models.bert_dst.test_labels import corpus_of
from tests.training.runs import cli


def corpus_with(**values):
    turns = [Turn(value, "", {slot: value}) for slot, its in values.items() for value in its.split()]
    return corpus_of(3 * [Dialogue((turn,)) for turn in turns])


def test_a_value_in_unknown_words_has_a_choice_and_no_span():
    model, _ = small_model(corpus_with(area="east", price="cheap dear"), closed_slots="price")
    state = {"area": "east", "price": "dear"}
    turns = (
        Turn("somewhere fancy", "", state),
        Turn("thanks", "", state),
        Turn("cheap", "", {"price": "cheap"}),
    )
    block = model.training_examples([Dialogue(turns)]).pack(np.arange(3), Capacity(3, (1, 48), ()))
    assert block["classes"][0].tolist() == [UNLABELLED, SPAN]
    assert block["chosen"][:, 1].tolist() == [1, UNLABELLED, 0]
    assert block["has_span"][:, 1].tolist() == [False, False, True]
    assert (block["value_of"] >= 0).sum() == 1


@pytest.mark.parametrize("shared_encoder", [True, False])
def test_any_text_gives_a_value_of_the_slot_s_own(shared_encoder):
    data = corpus_with(area="east west north", name="jo", price="cheap dear")
    model, _ = small_model(data, closed_slots="price, area", shared_encoder=shared_encoder)
    params = lively_params(model)
    params["reader"]["class_bias"][..., SPAN] += 100
    tracker, texts = Tracker(model, params), [f"to {letter} york {letter}" for letter in "abcdefghijklmnop"]
    states = [each[0] for each in tracker.predict([Dialogue((Turn(text),)) for text in texts])]
    assert states == [tracker.start().update(user=text) for text in texts]
    assert {state["price"] for state in states} <= {"cheap", "dear"}
    assert {state["area"] for state in states} <= {"east", "west", "north"}
    assert all(state["name"] in text for state, text in zip(states, texts, strict=True))


def test_training_learns_values_that_are_never_said(tmp_path):
    cases = {"a train from a to b and back": "return", "a train from a to b": "single"}
    turns = [{"user": user, "state": {"trip": trip}} for user, trip in cases.items()]
    (tmp_path / "data.jsonl").write_text("".join(json.dumps({"turns": [turn]}) + "\n" for turn in turns))
    settings = f"data.path={tmp_path}/data.jsonl", "model.closed_slots=trip", "train.epochs=60"
    assert cli(*arguments(tmp_path / "run", *settings)) == 0
    tracker = Tracker.load(tmp_path / "run")
    assert {user: tracker.start().update(user=user)["trip"] for user in cases} == cases


@pytest.mark.parametrize("shared_encoder", [True, False])
def test_fine_tuning_keeps_what_was_learnt_of_each_value(shared_encoder):
    def closed(slots, **values):
        return small_model(corpus_with(**values), closed_slots=slots, shared_encoder=shared_encoder)[0]

    parent, model = (
        closed("price", price="dear low"),
        closed("area,price", area="east", price="any cheap dear"),
    )
    old, fresh = lively_params(parent), jax.tree.map(np.zeros_like, lively_params(model))
    weight = model.warm_start(lambda: fresh, parent, old)["reader"]["choice_weight"]
    np.testing.assert_array_equal(weight[1, ..., 2], old["reader"]["choice_weight"][0, ..., 0])
    assert not weight[0].any() and not weight[1, ..., :2].any()


@pytest.mark.parametrize(("slot", "cause"), [("prise", "the slots are name, price"), ("name", "in a schema")])
def test_a_slot_that_cannot_be_closed_is_refused(slot, cause):
    turns = [Turn(f"{name} cheap", "", {"name": name, "price": "cheap"}) for name in ("jo", "al", "bo")]
    with pytest.raises(UserError, match=cause):
        small_model(corpus_of([Dialogue((turn,)) for turn in turns]), closed_slots=slot)
