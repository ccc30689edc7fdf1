"""Labels, implied schemas, epochs, and the commands."""

import json
from dataclasses import replace

import jax
import numpy as np
from jax.test_util import check_grads

from pin_jax import Dialogue, Tracker, Turn
from pin_jax.data.schema import Slot
from pin_jax.models.schema_dst.head import _for_cells
from pin_jax.models.schema_dst.labels import COLUMNS, COLUMNS_OF_SPANS, labels_of
from pin_jax.models.schema_dst.rows import USUAL_ROOM, Stretch, fill_rows, places_in
from pin_jax.models.schema_dst.schemas import implied_schema
from pin_jax.models.schema_dst.tables import table_of
from pin_jax.storage.stored_model import load_model
from tests.models.bert_dst.small import encoder
from tests.models.pin.small import corpus
from tests.models.schema_dst.small import SCHEMA, SETTINGS, lively, small_model
from tests.training.runs import cli


def test_labels_point_at_what_was_said():
    state = {
        "guest": "ann o neil",
        "arrival": "19:30",
        "people": "4",
        "seating": "Terrace",
        "day": "dontcare",
    }
    turn = Turn("Ann O'Neil, four of us outside at half past seven", "Ann?", state)
    (passage,) = passages = lively()[0]._split(turn)
    labels = dict(zip(SCHEMA, labels_of(passages, table_of(SCHEMA))[0], strict=True))

    def phrases(row):
        spans = zip(*(row[columns].tolist() for columns in COLUMNS_OF_SPANS.values()), strict=True)
        return [passage.phrase(first, last) for first, last in spans if first >= 0]

    said = {slot.name: phrases(row) for slot, row in labels.items() if phrases(row)}
    assert said == {"guest": ["Ann O'Neil"], "people": ["four"], "arrival": ["half past seven"]}
    assert labels[SCHEMA[3]][COLUMNS["afternoon"]] == 1
    assert table_of(SCHEMA).values[labels[SCHEMA[1]][COLUMNS["value"]]] == "Terrace"


def test_a_schema_follows_from_labels_and_lists_no_private_value():
    def dialogue(number):
        size = ("small", "large")[number % 2]
        state = {"email": f"u{number}@x.org", "size": size, "at": f"1{number}:00", "count": str(number)}
        return Dialogue((Turn(f"u{number}@x.org, a {('little', 'big')[number % 2]} one", state=state),))

    schema = implied_schema(list(map(dialogue, range(8))), ["at", "count", "email", "size"])
    typed = Slot("at", type="time"), Slot("count", type="integer")
    assert schema == (*typed, Slot("email"), Slot("size", values=("large", "small")))


def test_every_epoch_has_as_many_rows_and_all_real_turns():
    model, _ = small_model(corpus(), edited=0.0, simulated=0.0, invented=0.0, value_swap=0.0)
    dialogues = corpus().splits["train"] * 11
    dialogues[0] = replace(dialogues[0], turns=dialogues[0].turns * 20)
    rows = model.training_examples(dialogues, lively()[1])
    for epoch in (rows.augmented(np.random.default_rng(seed)) for seed in range(3)):
        assert len(epoch.rows) == len(rows.rows)
        assert epoch.counts.sum() == sum(len(each.turns) for each in dialogues)


def test_the_look_up_of_biases_has_the_derivative_of_what_it_computes():
    rng = np.random.default_rng(0)
    table, entries = rng.normal(size=(2, 3, 4, 5)).astype("f"), rng.integers(4, size=(2, 7))
    chosen = jax.nn.one_hot(entries, 4)
    np.testing.assert_array_equal(_for_cells(table, chosen)[1], table[1][:, entries[1]])
    check_grads(lambda table: _for_cells(table, chosen), (table,), order=1, eps=0.1)


def test_it_learns_exports_and_tracks_another_schema(tmp_path, capsys):
    settings = SETTINGS | {
        "encoder": encoder(),
        "slot_size": 32,
        "invented": 0.02,
        "edited": 0.02,
        "simulated": 0.02,
    }
    overrides = [f"--config.model.{key}={value}" for key, value in settings.items()]
    overrides += ["--config.data.path=demo", "--config.train.epochs=2", "--config.train.batch_size=2"]
    overrides += ["--config.train.learning_rate=1e-2"]
    run, export = tmp_path / "run", tmp_path / "export"
    assert cli("train", "--config=schema_dst:scratch", f"--workdir={run}", *overrides) == 0
    assert cli("export", f"--model={run}", f"--output={export}", "--int8") == 0
    capsys.readouterr()
    assert cli("evaluate", f"--model={export}", "--data=demo", "--json") == 0
    assert json.loads(capsys.readouterr().out)["joint_accuracy"] > 0.6
    params = load_model(run).params
    pretrained = small_model(slot_size=32)[0].with_pretrained(params, load_model(run).config.train)
    jax.tree.map(np.testing.assert_array_equal, params["encoder"], pretrained["encoder"])
    assert not np.array_equal(*(each["upper"]["1"]["inner"]["weight"] for each in (params, pretrained)))
    assert Tracker.load(export, schema={"slots": [{"name": "Town"}]}).slots == ("town",)


def test_dialogues_of_one_schema_share_its_room_in_a_row():
    table = table_of((Slot("dish", values=tuple(map(str, range(100)))),))
    stretches = [Stretch.of(lively()[0]._split(Turn("hello")), table)] * 6
    assert fill_rows(stretches, USUAL_ROOM) == [list(range(6))]
    assert {place.values for place in places_in(stretches)} == {0}
