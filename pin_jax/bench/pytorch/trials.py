"""The baselines' side of each row."""

from collections.abc import Callable
from typing import Any

import torch

from pin_jax.bench.pytorch.batches import Batch, make_batch, make_batches
from pin_jax.bench.pytorch.network import Network
from pin_jax.bench.pytorch.released import Released
from pin_jax.bench.pytorch.vectorised import Vectorised
from pin_jax.bench.weights import random_weights
from pin_jax.bench.work import LATE_TURN, RUNS, Decoded, Trial, Turns
from pin_jax.runtime import hardware, heap

_NETWORKS = {"released": Released, "vectorised": Vectorised}


def configure(training: bool, as_released: bool = False) -> None:
    # Our heap speeds PyTorch up too, so every baseline has it but that of the authors' code as it stands.
    if not as_released:
        heap.tune()
    torch.manual_seed(0)
    torch.set_num_threads(len(hardware.usable_cores()))
    # Denormal numbers slow a CPU down, and XLA flushes them too.
    torch.set_flush_denormal(True)
    # As on the other side, a GPU trains in TensorFloat-32 and predicts in full float32.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = training


def trial_of(device: str, warm_up: Callable[[], object], run: Callable[[int], int], precision: str) -> Trial:
    """A trial that waits for the device."""

    def finished(result: Any) -> Any:
        if device == "cuda":
            torch.cuda.synchronize()
        return result

    return Trial(
        warm_up=lambda: finished(warm_up()),
        run=lambda index: finished(run(index)),
        precision=precision,
        version=f"torch {torch.__version__}",
        device_bytes=lambda: torch.cuda.max_memory_allocated() if device == "cuda" else None,
    )


def _network(work: Turns, kind: str, training: bool) -> Network:
    configure(training, as_released=kind == "released")
    weights = random_weights(work.words, work.hidden, work.slots, work.slot_parts)
    return _NETWORKS[kind](weights, work.slots, work.slot_parts).to(work.device).train(training)


def _trial(
    work: Turns, kind: str, batches: list[Batch], step: Callable[[Batch], None], precision: str
) -> Trial:
    def run(batches: list[Batch]) -> int:
        for batch in batches:
            step(batch)
        return sum(len(batch.examples) for batch in batches)

    # One pass takes `released` minutes, so its runs share the batches out between them.
    shared_out = kind == "released" and len(batches) >= RUNS
    few = make_batches([turns[:1] for turns in work.dialogues[:2]], 2, work.device)
    return trial_of(
        work.device,
        lambda: run(few if work.device == "cpu" else batches[:1]),
        lambda index: run(batches[index::RUNS] if shared_out else batches),
        precision,
    )


def train(work: Turns, size: int, kind: str, precision: str = "float32") -> Trial:
    network, batches = _network(work, kind, training=True), make_batches(work.dialogues, size, work.device)
    optimizer = torch.optim.Adam(network.parameters(), weight_decay=2e-5, fused=kind == "vectorised")

    def step(batch: Batch) -> None:
        optimizer.zero_grad()
        with torch.autocast(work.device, torch.bfloat16, enabled=precision == "bfloat16"):
            values, gates = network.losses(batch)
        (values / batch.target_lengths.sum() + gates / batch.gates.numel()).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 10)
        optimizer.step()

    return _trial(work, kind, batches, step, precision)


def evaluate(work: Turns, size: int, kind: str) -> Trial:
    network, batches = _network(work, kind, training=False), make_batches(work.dialogues, size, work.device)
    decoded: Decoded = {}

    @torch.inference_mode()
    def step(batch: Batch) -> None:
        gates, words = (output.tolist() for output in network.decode(batch))
        decoded.update(zip(batch.examples, zip(gates, words, strict=True), strict=True))

    return _trial(work, kind, batches, step, "float32")._replace(decoded=lambda: decoded)


def late_turn(work: Turns, size: int, kind: str) -> Trial:
    """Each dialogue alone, with its history read again."""
    network = _network(work, kind, training=False)
    batches = [
        make_batch([turns], [0], min(len(turns), LATE_TURN) - 1, work.device) for turns in work.dialogues
    ]

    @torch.inference_mode()
    def step(batch: Batch) -> None:
        network.decode(batch)[1].tolist()

    return _trial(work, kind, batches, step, "float32")
