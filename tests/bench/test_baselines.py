"""The PyTorch baselines compute what pin_jax does. Most run without the compiler, which is slow."""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
import pytest

from pin_jax.bench import arithmetic
from pin_jax.bench.sample import choose_sample, dialogues_of, model_for
from pin_jax.bench.tasks import Prepared, spread
from pin_jax.bench.weights import from_pytorch, random_weights
from pin_jax.bench.work import LATE_TURN
from pin_jax.data.batching.pipeline import pack_batch
from pin_jax.models.pin.model import Pin
from pin_jax.training.feed import Feed
from pin_jax.training.step import initial_state, make_gradient, make_train_step
from tests.bench.test_bench import needs_torch
from tests.models.pin.small import close, corpus, mesh_of
from tests.models.pin.test_golden import Golden
from tests.training.runs import ROOT

pytestmark = needs_torch
PRESETS, STEPS = ("pin_paper", "pin"), 3


def in_pytorch(calls):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "calls")
        file.write_bytes(pickle.dumps(calls))
        command = [sys.executable, "-m", "tests.bench.baseline_program", file]
        subprocess.run(command, cwd=ROOT, env={"TORCH_COMPILE_DISABLE": "1"} | os.environ, check=True)
        return pickle.loads(file.read_bytes())


def sample_of(hidden):
    return spread(choose_sample(corpus(), 0, hidden, 300, "cpu"), 12)


def without_dropout(preset, precision="float32", kernels="auto"):
    """Values are still swapped, since both sides get the same ones."""
    model, config = model_for(sample := sample_of(16), preset)
    config.model.update(dropout=0.0, word_dropout=0.0, precision=precision, kernels=kernels)
    config.train.update(schedule="plateau", warmup=0.0, learning_rate=0.02, batch_size=12)
    model = Pin(config.model, model.assets(), "cpu")
    return Prepared(model, config, model.training_examples(dialogues_of(sample)))


def task_of(prepared):
    return prepared.task((len(prepared.data.longest),), "cpu")


@pytest.fixture(scope="module")
def results():
    tasks = {preset: task_of(without_dropout(preset)) for preset in PRESETS}
    kinds = [("released", "pin_paper"), ("library", "pin"), *(("tuned", preset) for preset in PRESETS)]
    calls = {(kind, preset): ("trained", kind, tasks[preset], {}, STEPS) for kind, preset in kinds}
    calls["bfloat16", "pin"] = "trained", "tuned", task_of(without_dropout("pin", "bfloat16")), {}, STEPS
    calls["conversations"] = "conversations", tasks["pin"]
    calls |= {preset: ("arithmetic", task_of(Prepared.of(sample_of(400), preset))) for preset in PRESETS}
    return in_pytorch(calls)


def our_start(preset, kernels="auto"):
    """The model, config, weights and batch that PyTorch starts from."""
    model, config, _ = prepared = without_dropout(preset, kernels=kernels)
    settings = model.settings
    params = from_pytorch(random_weights(settings.words, 16, model.slots, settings.slot_parts), model.slots)
    params["embeddings"] = params["embeddings"][: 1 if config.model.shared_embeddings else 2]
    feed = Feed(model, dialogues_of(sample_of(16)), config, mesh_of(1))
    return model, config, params, feed.placed(pack_batch(prepared.epoch(12), 0, 1, [0]))


@pytest.mark.parametrize("kernels", ["plain", "packed"])
def test_both_kinds_of_kernel_give_pytorchs_losses_and_every_gradient(results, kernels):
    model, _, params, batch = our_start("pin_paper", kernels)
    gradient = jax.jit(make_gradient(model, mesh_of(1)))
    grads, losses = jax.device_get(gradient(params, batch, jax.random.key(0)))
    history, theirs = results["released", "pin_paper"]
    close([losses["value_loss"], losses["gate_loss"]], history[0])
    jax.tree.map(close, grads, from_pytorch(theirs, model.slots))


def our_losses(preset):
    (model, config, params, batch), mesh = our_start(preset), mesh_of(1)
    step, state, losses = (
        make_train_step(model, config, mesh),
        initial_state(model, config, 1, mesh, params),
        [],
    )
    for _ in range(STEPS):
        state, metrics = step(state, batch)
        losses.append([metrics["value_loss"], metrics["gate_loss"]])
    return np.array(losses)


@pytest.mark.parametrize(
    ("preset", "others"), [("pin_paper", ["released"]), ("pin", ["library", "bfloat16"])]
)
def test_the_losses_are_ours_before_and_after_updates(results, preset, others):
    ours = our_losses(preset)
    assert (ours[-1] < 0.95 * ours[0]).all()
    for kind in ("tuned", *others):
        np.testing.assert_allclose(results[kind, preset][0], ours, rtol=0.02 if kind == "bfloat16" else 2e-4)


@pytest.mark.parametrize("preset", PRESETS)
def test_tuned_does_our_arithmetic(results, preset):
    model, _, data = Prepared.of(sample_of(400), preset)
    assert results[preset] == pytest.approx(3 * arithmetic.ours(model, data, training=True), rel=0.15)


def test_a_conversation_gets_the_answer_that_a_batch_does(results):
    kept, batched = results["conversations"]
    last = [min(len(dialogue.turns), LATE_TURN) - 1 for dialogue in dialogues_of(sample_of(16))]
    assert kept == [batched[example] for example in enumerate(last)]
    assert len(np.unique([words for _, words in kept])) > 2


def test_both_baselines_compute_the_golden_file(shared):
    golden = Golden(shared, "cpu")
    task = task_of(Prepared(golden.model, golden.config, golden.model.training_examples(golden.dialogues)))
    weights = {name.removeprefix("weights/"): a for name, a in golden.file.items() if "weights/" in name}
    results = in_pytorch({kind: ("trained", kind, task, weights, 1) for kind in ("released", "tuned")})
    for (losses,), gradients in results.values():
        close(losses, [golden.file["loss/value"], golden.file["loss/gate"]])
        for name in (name for name in gradients if "gru" in name or "W_gate" in name):
            close(gradients[name], golden.file[f"gradients/{name}"])


def test_the_compiled_cell_is_the_plain_one(monkeypatch):
    monkeypatch.setenv("TORCH_COMPILE_DISABLE", "0")
    for compiled, plain in in_pytorch({"cells": ("cells", 16)})["cells"]:
        close(compiled, plain)
