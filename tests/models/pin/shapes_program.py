"""Traces PIN with every annotation checked. The hook must come before the import, so this is a program."""

import sys

import jax
import pytest
from jaxtyping import TypeCheckError, install_import_hook

sys.modules["tensorflow"] = None
DEVICE_SIDE = ("cells", "decoder", "deep_gate", "encoder", "generation", "kernels", "network", "targets")
with install_import_hook([f"pin_jax.models.pin.{name}" for name in DEVICE_SIDE], "beartype.beartype"):
    from pin_jax.data.batching.plan import Capacity
    from pin_jax.models.pin.cells import GRU
    from tests.models.pin.small import EXTENSIONS, corpus, small_model

for settings in ({"kernels": "plain"} | EXTENSIONS, {"kernels": "packed"}):
    model, _ = small_model(teacher_forcing=0.5, **settings)
    key, dialogues = jax.random.key(0), corpus().splits["dev"]
    params, examples = jax.eval_shape(model.init, key), model.training_examples(dialogues)
    # No two sizes are equal, so no axis can pass for another.
    capacity = Capacity(5, (17, 301, 43, 203, 7), (601, 599, 131, 607, 251))
    block, counts = examples.pack(examples.counts[:3, 0].argsort(), capacity), examples.counts.sum(0)
    jax.eval_shape(jax.grad(lambda *given, m=model: m.loss(*given)["loss"]), params, block, counts, key, key)
    work = model.prediction_blocks(dialogues, 1)
    capacity, (members,) = work.rounds[0]
    jax.eval_shape(model.predict, params, work.pack(members, capacity))

with pytest.raises(TypeCheckError):
    GRU.step(*map(jax.numpy.zeros, [(2, 9), (1, 9), (2, 3)]))
