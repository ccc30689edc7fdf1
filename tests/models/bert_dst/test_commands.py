"""BERT-DST through the commands."""

import functools
import io
import json
import shutil
import subprocess
import sys
from unittest import mock

import jax
import numpy as np

from pin_jax import Dialogue, Tracker, Turn, read_dialogues
from pin_jax.data.dialogue import as_heard
from pin_jax.storage.stored_model import load_model
from tests.cli.test_models import printed
from tests.models.bert_dst.small import encoder
from tests.training import runs
from tests.training.runs import cli


def arguments(workdir, *more):
    settings = f"data.path={runs.corpus()} model.encoder={encoder()} model.dropout=0.05"
    settings += " model.value_dropout=0 train.epochs=16 train.learning_rate=2e-3 train.shapes=1"
    overrides = [f"--config.{setting}" for setting in (*settings.split(), *more)]
    return ["train", "--config=bert_dst", f"--workdir={workdir}", *overrides]


@functools.cache
def trained():
    assert cli(*arguments(runs.scratch() / "bert")) == 0
    return runs.scratch() / "bert"


def test_it_learns_and_an_export_needs_neither_the_encoder_nor_pytorch(tmp_path, capsys):
    data = f"--data={runs.corpus()}", "--split=dev", "--json"
    scores = printed(capsys, "evaluate", f"--model={trained()}", *data)
    assert scores["slot_f1"] > 0.7
    assert cli("export", f"--model={trained()}", f"--output={tmp_path}") == 0
    assert str(runs.scratch()) not in (tmp_path / "config.json").read_text()
    assert printed(capsys, "evaluate", f"--model={tmp_path}", *data) == scores
    check = (
        f"import sys, pin_jax; pin_jax.Tracker.load({str(tmp_path)!r}).start().update(user='to York'); "
        "assert not {'torch', 'transformers', 'tensorflow', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def test_a_stopped_run_ends_with_the_same_weights(tmp_path):
    stop = mock.MagicMock()
    stop().__enter__.return_value = iter([0] * 40 + [15]).__next__
    with mock.patch("pin_jax.training.run.stop_signal", stop):
        assert cli(*arguments(tmp_path)) == 143
    assert cli(*arguments(tmp_path)) == 0
    jax.tree.map(np.testing.assert_array_equal, runs.latest(tmp_path), runs.latest(trained()))


def test_chat_and_report(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("I need a train to Leeds.\n"))
    assert cli("chat", f"--model={trained()}") == 0
    assert "+ train-destination = Leeds" in capsys.readouterr().out
    assert (
        cli("report", f"--model={trained()}", f"--data={runs.corpus()}", f"--output={tmp_path}/r.html") == 0
    )
    page = (tmp_path / "r.html").read_text()
    turn = json.loads(page.split('id="data">')[1].split("</script>")[0])[0]["turns"][0]
    (row,) = (row for row in turn["slots"] if row["label"])
    brightest = int(max(row["weights"], key=row["weights"].get))
    assert (turn["system"] + turn["user"])[brightest] == row["label"].lower()


def test_fine_tuning_keeps_the_encoder_and_the_heads_of_known_slots(tmp_path):
    state = {"train-day": "Monday", "colour": "red"}
    line = json.dumps({"turns": [{"user": "red on Monday", "state": state}]})
    (tmp_path / "new.jsonl").write_text(f"{line}\n" * 4)
    parent = shutil.copytree(trained(), tmp_path / "parent")
    more = (
        f"data.path={tmp_path}/new.jsonl",
        "model.encoder=unused",
        "train.learning_rate=1e-9",
        "train.epochs=1",
    )
    assert cli(*arguments(tmp_path / "run", f"train.init_from={parent}", *more)) == 0
    old, new = load_model(parent), load_model(tmp_path / "run")
    assert new.model.slots == ("colour", "train-day")
    alike = functools.partial(np.testing.assert_allclose, atol=1e-6)
    jax.tree.map(alike, new.params["reader"]["bert"], old.params["reader"]["bert"])
    alike(new.params["reader"]["span_weight"][1], old.params["reader"]["span_weight"][-2])


def test_dstc2_is_predicted_from_the_recogniser_s_words_in_any_layout(shared, tmp_path):
    source = shared / "data" / "dstc2-clean.zip"
    dialogues = read_dialogues(source, "dev")
    turns = [turn for dialogue in dialogues for turn in dialogue.turns]
    assert all(turn.asr is not None for turn in turns) and sum(t.asr != t.user for t in turns) > 1000
    assert cli("predict", f"--model={trained()}", source, "--split=dev", f"--output={tmp_path}/out") == 0
    assert read_dialogues(tmp_path / "out") == dialogues
    plain = [Dialogue(tuple(Turn(t.user, t.system) for t in as_heard(d).turns)) for d in dialogues[:50]]
    written = [json.loads(line)["turns"] for line in (tmp_path / "out").read_text().splitlines()[:50]]
    assert Tracker.load(trained()).predict(plain) == [[t["predicted"] for t in turns] for turns in written]
