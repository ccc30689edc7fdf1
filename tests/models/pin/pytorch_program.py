"""Saves the PyTorch baseline's losses and gradients on the small corpus, in a process of its own."""

import sys

import numpy as np

from pin_jax.bench.pytorch.batches import make_batches
from pin_jax.bench.pytorch.released import Released
from pin_jax.bench.sample import as_turns
from tests.models.pin.test_pytorch import paper_model

sys.modules["tensorflow"] = None
model, _, dialogues, weights = paper_model("plain")
work = as_turns(model, model.training_examples(dialogues), "cpu")
network, batches = (
    Released(weights, work.slots, work.slot_parts).eval(),
    make_batches(work.dialogues, 32, "cpu"),
)
values, gates = map(sum, zip(*map(network.losses, batches), strict=True))
values = values / sum(batch.target_lengths.sum() for batch in batches)
gates = gates / sum(batch.gates.numel() for batch in batches)
(values + gates).backward()
gradients = {name: parameter.grad.numpy() for name, parameter in network.named_parameters()}
np.savez(sys.argv[1], value_loss=values.item(), gate_loss=gates.item(), **gradients)
