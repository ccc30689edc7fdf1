"""The benchmark does the same sum on every side. Nothing here is timed."""

import importlib.util
import json
import os
import subprocess
import sys

import numpy as np
import pytest

from pin_jax.bench.generated import generated_corpus
from pin_jax.bench.rows import measure
from pin_jax.bench.table import table
from pin_jax.cli import main
from pin_jax.config import load_config
from pin_jax.data.corpus import load_corpus
from pin_jax.models.pin.model import Pin
from pin_jax.models.pin.vocabulary import EOS
from tests.models.pin.small import close, corpus
from tests.training.runs import ROOT

needs_torch = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("torch", "transformers"))) and "CI" not in os.environ,
    reason="`make bench` installs PyTorch",
)


@needs_torch
def test_both_baselines_compute_the_golden_file(shared):
    command = [sys.executable, "-m", "tests.bench.golden_program", shared]
    results = json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)
    golden = np.load(shared / "golden" / "pin-pytorch.npz")
    assert list(results) == ["Released", "Vectorised"]
    for result in results.values():
        greedy = result.pop("greedy")
        assert len(greedy) == 12
        for (dialogue, turn), slots in greedy:
            for words, expected in zip(slots, golden[f"dialogue{dialogue}/turn{turn}/greedy"], strict=True):
                end = min([*words, EOS].index(EOS) + 1, len(words))
                assert words[:end] == expected[:end].tolist()
        for name, value in result.items():
            close(value, golden[name])


@needs_torch
def test_a_row_has_every_side_and_they_predict_alike(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "2")
    (row,) = measure(corpus(), ["evaluate"], "cpu", True, str(tmp_path), hidden=16, words=300)
    sides = row["sides"]
    assert row["ratio"] == row["ours"] / max(sides[name]["median"] for name in ("vectorised", "released"))
    assert min(sides[name]["agreement"] for name in ("vectorised", "released")) > 0.99
    assert sides["pin_jax"]["flop_per_turn"] < sides["vectorised"]["flop_per_turn"]
    assert list(tmp_path.glob("evaluate/**/*.xplane.pb"))
    assert "released predicts" in table([json.loads(json.dumps(row)) | {"hardware": "", "data": ""}])


@needs_torch
def test_the_bert_row_has_both_sides_at_one_precision_and_batch_size():
    (row,) = measure(corpus(), ["bert_train"], "cpu", True, hidden=16, words=300)
    ours, theirs = row["sides"]["pin_jax"], row["sides"]["transformers"]
    assert (ours["precision"], ours["batch_size"]) == (theirs["precision"], theirs["batch_size"])
    assert row["ratio"] == ours["median"] / theirs["median"]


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
