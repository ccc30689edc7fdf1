"""A prediction depends on the dialogue so far, and on nothing else."""

from dataclasses import replace

import pytest

from pin_jax.data.dialogue import Dialogue, Turn
from pin_jax.evaluation.predictor import Predictor
from pin_jax.evaluation.scores import score
from tests.models.pin.small import EXTENSIONS, corpus, lively_model, lively_params, mesh_of


@pytest.fixture(scope="module")
def predict():
    model, _ = lively_model(**EXTENSIONS)
    params, predictors = lively_params(model), {}

    def run(dialogues, devices=1):
        return predictors.setdefault(devices, Predictor(model, mesh_of(devices))).predict(params, dialogues)

    return run


@pytest.fixture(scope="module")
def dialogues():
    return corpus().splits["dev"]


def test_batch_mates_change_nothing(predict, dialogues):
    together = predict(dialogues)
    assert len({str(state) for states in together for state in states}) > len(dialogues)
    assert together == [predict([dialogue])[0] for dialogue in dialogues]
    assert together[::-1] == predict(dialogues[::-1])


def test_padding_changes_nothing(predict, dialogues):
    long = Dialogue((Turn("a few words " * 150),))
    assert predict([long, *dialogues])[1:] == predict(dialogues)


def test_later_turns_change_nothing(predict, dialogues):
    cut = [replace(dialogue, turns=dialogue.turns[:2]) for dialogue in dialogues]
    assert predict(cut) == [states[:2] for states in predict(dialogues)]


@pytest.mark.parametrize("devices", [4, 8])
def test_the_number_of_devices_changes_nothing(predict, dialogues, devices):
    assert predict(dialogues[:6], devices) == predict(dialogues[:6])


def test_every_turn_is_scored_once(predict, dialogues):
    many = [Dialogue(()), *dialogues * 12]
    assert score(many, predict(many)).turns == 12 * sum(len(dialogue.turns) for dialogue in dialogues)
    assert predict([]) == []
