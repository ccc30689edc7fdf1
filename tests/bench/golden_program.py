"""Prints what both baselines make of the golden file. PyTorch gets a process of its own."""

import json
import sys
from pathlib import Path

import torch

from pin_jax.bench.pytorch.batches import make_batches
from pin_jax.bench.pytorch.released import Released
from pin_jax.bench.pytorch.vectorised import Vectorised
from pin_jax.bench.sample import as_turns
from tests.models.pin.test_golden import Golden

sys.modules["tensorflow"] = None
golden = Golden(Path(sys.argv[1]), "cpu")
work = as_turns(golden.model, golden.model.training_examples(golden.dialogues), "cpu")
weights = {name.removeprefix("weights/"): a for name, a in golden.file.items() if name.startswith("weights/")}
batches, results = make_batches(work.dialogues, 32, "cpu"), {}
for kind in (Released, Vectorised):
    network = kind(weights, work.slots, work.slot_parts).eval()
    values, gates = map(sum, zip(*map(network.losses, batches), strict=True))
    values = values / sum(batch.target_lengths.sum() for batch in batches)
    gates = gates / sum(batch.gates.numel() for batch in batches)
    (values + gates).backward()
    with torch.inference_mode():
        decoded = [(batch.examples, network.decode(batch)[1].tolist()) for batch in batches]
    results[kind.__name__] = {
        "loss/value": values.item(),
        "loss/gate": gates.item(),
        "gradients/sys_encoder.gru.weight_hh_l0": network.sys_encoder.gru.weight_hh_l0.grad.tolist(),
        "greedy": [pair for examples, words in decoded for pair in zip(examples, words, strict=True)],
    }
print(json.dumps(results))
