"""Writes losses, gradients and predictions as the second of two processes sees them."""

import json
import sys

import jax
import numpy as np

from pin_jax.config import load_config
from pin_jax.data.corpus import load_corpus
from pin_jax.evaluation.predictor import Predictor
from pin_jax.models import restore_model
from pin_jax.runtime import hosts, startup
from pin_jax.runtime.mesh import make_mesh, replicate
from pin_jax.storage import named_arrays
from pin_jax.storage.stored_model import load_model
from pin_jax.training.feed import Feed
from pin_jax.training.step import make_gradient
from tests.training.runs import NO_DROPOUT, TINY


def compute(workdir, source, mesh):
    """Two batches: four dialogues of unequal lengths, then a lone one, which leaves a shard empty."""
    stored, config = load_model(workdir), load_config(TINY, NO_DROPOUT)
    splits = load_corpus(source).splits
    model, params = restore_model(config.model, stored.model.assets()), replicate(stored.params, mesh)
    gradient = jax.jit(make_gradient(model, mesh))
    batches = Feed(model, splits["train"][:5], config, mesh).batches(0, 2)
    arrays = named_arrays.flatten([gradient(params, batch, jax.random.key(0)) for batch, _ in batches])
    return arrays, Predictor(model, mesh).predict(params, splits["dev"])


if __name__ == "__main__":
    sys.modules["tensorflow"] = None
    workdir, source, output = sys.argv[1:]
    startup.start(join=True)
    arrays, states = compute(workdir, source, make_mesh())
    if not hosts.is_first():
        np.savez(output, states=json.dumps(states), **arrays)
