"""No model learns that a withheld domain's slots are empty."""

import random
from dataclasses import replace

import pytest

from pin_jax.config import load_config
from pin_jax.data.schema import Slot
from pin_jax.data.withholding import withheld
from pin_jax.models.bert_dst.labels import UNLABELLED
from pin_jax.models.schema_dst.examples import Mixture, _stretches
from pin_jax.models.schema_dst.labels import COLUMNS
from pin_jax.models.schema_dst.rows import USUAL_ROOM
from pin_jax.storage.stored_model import load_model
from tests.models.bert_dst import small as bert_dst
from tests.models.pin import small as pin


@pytest.fixture(scope="module")
def dialogues():
    """Without the domain of the first slot."""
    return withheld(pin.corpus(), pin.corpus().slots[0].split("-")[0], None, 0).splits["train"]


def check(is_labelled, slots, dialogues):
    expected = [slot not in dialogues[0].unlabelled_slots for slot in slots]
    assert any(expected) and not all(expected)
    assert is_labelled.any(0).tolist() == expected


def test_pin(dialogues):
    model, _ = pin.small_model()
    data = model.training_examples(dialogues)
    check(data.gates(data.labels.values) >= 0, model.slots, dialogues)
    assert data.counts[:, 0].tolist() == [len(dialogue.turns) for dialogue in dialogues]


def test_bert_dst(dialogues):
    model, _ = bert_dst.small_model()
    check(model.training_examples(dialogues).labels[..., 0] != UNLABELLED, model.slots, dialogues)


def test_schema_dst(dialogues):
    model = load_model("bundled:schema_dst").model
    dialogue = replace(dialogues[0], schema=tuple(map(Slot, pin.corpus().slots)))
    (stretch,) = _stretches(dialogue, model._passages(dialogue), USUAL_ROOM)
    check(stretch.labels[..., COLUMNS["after"]] >= 0, pin.corpus().slots, dialogues)
    assert stretch.labelled_turns == len(dialogue.turns)


def test_made_up_dialogues_teach_no_withheld_slot(dialogues):
    schema = tuple(Slot(name, values=("one", "other")) for name in pin.corpus().slots)
    config = load_config("schema_dst:scratch", ["--config.data.path=demo"])
    _, made = Mixture(dialogues, schema, config.model)(random.Random(0))
    hidden = dialogues[0].unlabelled_slots
    telling = [dialogue for dialogue in made if any(hidden & turn.state.keys() for turn in dialogue.turns)]
    assert telling
    assert all(dialogue.unlabelled_slots == hidden for dialogue in telling)
