"""The examples of "Changing a model" train, export, load and predict, through the page's own commands."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from pin_jax import models
from pin_jax.storage.stored_model import load_model
from pin_jax.training.step import seeded_weights
from tests.training import runs

PAGE = (runs.ROOT / "docs/changing-a-model.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S)
COMMANDS = [shlex.split(line) for line in re.findall(r"^\$ pin-jax (.*)", PAGE, re.M)]
SMALL = "model.hidden_size=8", "train.epochs=2", "train.shapes=1", "train.weight_decay=0", "train.log_every=1"
CHANGED = [
    ("encoder", "middle_recurrent_weight", (2, 2, 24, 8)),
    ("decoder", "bilinear", (8, 8)),
    ("encoder", "upper_recurrent_weight", (2, 2, 32, 8)),
]


@pytest.mark.parametrize(
    ("example", "changed"), list(zip(EXAMPLES, CHANGED, strict=True)), ids=["layer", "score", "cell"]
)
def test_an_example_works_in_the_commands(example, changed, tmp_path, monkeypatch, capsys):
    assert len(example.splitlines()) < 30
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(models, "_registered", {})
    monkeypatch.setenv(models.PLUGINS, str(tmp_path / "deep.py"))
    Path("deep.py").write_text(example)
    Path("calls.jsonl").write_text((runs.corpus() / "dev.jsonl").read_text())
    train, export, predict = COMMANDS
    train = [argument.replace("=demo", f"={runs.corpus()}") for argument in train]
    assert runs.cli(*train, *(f"--config.{setting}" for setting in SMALL)) == 0
    losses = [line["loss"] for line in runs.lines(Path("runs/deep"))]
    assert losses[-1] < losses[0]
    assert runs.cli(*export) == 0
    assert runs.cli(*predict) == 0
    predicted = [json.loads(line) for line in Path("states.jsonl").read_text().splitlines()]
    assert len(predicted) == 12 and all("state" in turn for each in predicted for turn in each["turns"])

    stored, (part, name, shape) = load_model("deep-model"), changed
    assert stored.params[part][name].shape == shape
    first = seeded_weights(stored.model, stored.config)[part][name]
    assert np.abs(stored.params[part][name] - first).max() > 1e-3, "the new weights were trained"

    monkeypatch.setattr(models, "_registered", {})
    monkeypatch.delenv(models.PLUGINS)
    capsys.readouterr()
    assert runs.cli(*predict) == 1
    assert re.search(r"set PIN_JAX_MODELS to .* calls pin_jax.register_model", capsys.readouterr().err)
