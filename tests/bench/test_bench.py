"""The benchmark's rows and its sample. No test depends on a time."""

import importlib.util
import json
import os
from dataclasses import replace

import numpy as np
import pytest

from pin_jax.bench.generated import generated_corpus
from pin_jax.bench.rows import measure
from pin_jax.bench.sample import choose_sample
from pin_jax.bench.table import table
from pin_jax.bench.tasks import spread
from pin_jax.cli import main
from pin_jax.config import load_config
from pin_jax.data.corpus import load_corpus
from pin_jax.data.dialogue import Dialogue, Turn
from pin_jax.models.pin.model import Pin
from tests.models.pin.small import corpus

needs_torch = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("torch", "transformers"))) and "CI" not in os.environ,
    reason="`make bench` installs PyTorch",
)


@pytest.fixture(autouse=True)
def quick_sides(monkeypatch):
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "2")
    monkeypatch.setenv("TORCH_COMPILE_DISABLE", "1")
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")


@needs_torch
def test_a_row_has_every_side_and_they_predict_alike(tmp_path):
    (row,) = measure(corpus(), ["evaluate"], "cpu", True, str(tmp_path), hidden=16, words=300)
    sides = row["sides"]
    assert row["ratio"] == row["ours"] / max(sides[name]["median"] for name in ("tuned", "released"))
    assert min(sides[name]["agreement"] for name in ("tuned", "released")) > 0.99
    assert 0 < sides["pin_jax"]["flop_per_turn"] < sides["tuned"]["flop_per_turn"]
    assert sides["pin_jax"]["floor"] > 0
    assert list(tmp_path.glob("evaluate/**/*.xplane.pb"))
    assert "released predicts" in table([json.loads(json.dumps(row)) | {"hardware": "", "data": ""}])


@needs_torch
def test_the_bert_row_has_both_sides_at_one_precision_and_batch_size():
    (row,) = measure(corpus(), ["bert_train"], "cpu", True, hidden=16, words=300)
    ours, theirs = row["sides"]["pin_jax"], row["sides"]["tuned"]
    assert (ours["precision"], ours["batch_size"]) == (theirs["precision"], theirs["batch_size"])
    assert row["ratio"] == ours["median"] / theirs["median"]


def test_the_schema_guided_model_has_a_row_for_its_latency():
    (row,) = measure(corpus(), ["schema_turn_latency"], "cpu", True)
    assert (row["baseline"], row["ratio"]) == (None, None)
    assert list(row["facts"]) == ["ms at turn 1", "ms at turn 10", "ms at turn 50"]
    assert "ms at turn 50" in table([row | {"hardware": "", "data": ""}])


def test_each_length_has_its_share_of_the_sample():
    lengths = np.random.default_rng(0).poisson(6, 960) + 1
    dialogues = [Dialogue((Turn("", state={}),) * length) for length in lengths]
    sample = spread(choose_sample(replace(corpus(), splits={"train": dialogues}), 0, 16, 300, "cpu"), 96)
    chosen = np.bincount(lengths[sample.members], minlength=lengths.max() + 1)
    np.testing.assert_allclose(chosen, np.bincount(lengths) / 10, atol=1)


def test_generated_dialogues_have_the_sizes_of_multiwoz(shared):
    def sizes(corpus):
        turns = [turn for dialogue in corpus.splits["train"] for turn in dialogue.turns]
        assets = Pin.fit_assets(load_config("pin").model, corpus)
        return [
            len(turns),
            sum(len(turn.system.split()) for turn in turns),
            sum(len(turn.user.split()) for turn in turns),
            sum(len(turn.state) for turn in turns),
            sum(len(value.split()) for turn in turns for value in turn.state.values()),
            len(assets["vocabulary"]),
            assets["label_words"],
        ]

    real = load_corpus(str(shared / "data" / "multiwoz-2.1"))
    np.testing.assert_allclose(sizes(generated_corpus()), sizes(real), rtol=0.06)


def test_an_unknown_row_is_refused(capsys):
    assert main(["bench", "--only=evaluate,tain"]) == 1
    assert "unknown row 'tain'" in capsys.readouterr().err
