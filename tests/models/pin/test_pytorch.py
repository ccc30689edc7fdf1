"""Both kinds of kernel against the PyTorch baseline, which shares no arithmetic with them."""

import importlib.util
import os
import subprocess
import sys

import jax
import numpy as np
import pytest

from pin_jax.bench.weights import from_pytorch, random_weights
from pin_jax.training.feed import Feed
from pin_jax.training.step import make_gradient
from tests.models.pin.small import close, corpus, mesh_of, small_model
from tests.training.runs import ROOT

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("torch") and "CI" not in os.environ, reason="`make bench` installs PyTorch"
)


def paper_model(kernels):
    objective = {"generate_all_words": True, "generate_all_slots": True, "value_loss_weight": 1.0}
    model, config = small_model(kernels=kernels, shared_embeddings=False, min_word_count=1, **objective)
    weights = random_weights(model.settings.words, 12, model.slots, model.settings.slot_parts)
    return model, config, corpus().splits["train"][:3], {name: 3 * array for name, array in weights.items()}


@pytest.fixture(scope="module")
def pytorch(tmp_path_factory):
    file = tmp_path_factory.mktemp("pytorch") / "results.npz"
    subprocess.run([sys.executable, "-m", "tests.models.pin.pytorch_program", file], cwd=ROOT, check=True)
    return dict(np.load(file))


@pytest.mark.parametrize("kernels", ["plain", "packed"])
def test_losses_and_every_gradient(pytorch, kernels):
    (model, config, dialogues, weights), mesh = paper_model(kernels), mesh_of(1)
    batch, _ = next(Feed(model, dialogues, config, mesh).batches(0, 1))
    gradient = jax.jit(make_gradient(model, mesh))
    grads, losses = jax.device_get(gradient(from_pytorch(weights, model.slots), batch, jax.random.key(0)))
    for name in ("value_loss", "gate_loss"):
        close(losses[name], pytorch[name])
    jax.tree.map(close, grads, from_pytorch(pytorch, model.slots))
