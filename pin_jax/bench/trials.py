"""pin_jax's side of each row, through the code that the commands use."""

import copy
import time
from collections.abc import Callable
from functools import cache, partial
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from ml_collections import ConfigDict

from pin_jax.bench.arithmetic import decoded_lengths
from pin_jax.bench.sample import dialogues_of, model_for
from pin_jax.bench.weights import from_pytorch, random_weights
from pin_jax.bench.work import Decoded, Sample, Trial
from pin_jax.config import batch_for_devices
from pin_jax.data.batching.plan import Capacity, Epoch
from pin_jax.data.dialogue import Dialogue
from pin_jax.evaluation.predictor import Predictor
from pin_jax.models.interface import Block, Model, Params
from pin_jax.models.matmul import matmul
from pin_jax.models.pin.features import Labelled, TokenizedDialogues
from pin_jax.models.pin.generation import Extent
from pin_jax.models.pin.model import Pin
from pin_jax.models.pin.network import Network
from pin_jax.models.pin.streaming import Streaming
from pin_jax.runtime import startup
from pin_jax.runtime.mesh import make_mesh, replicate
from pin_jax.training.compiling import compiled_ahead
from pin_jax.training.feed import Feed
from pin_jax.training.step import initial_state, make_train_step

_PIPELINE_EPOCHS = 4


def bench_mesh(device: str, training: ConfigDict | None = None) -> Mesh:
    """Every core, or the whole TPU; but one GPU, which is what the baselines use."""
    startup.start(batch_for_devices(training) if training else None)
    return make_mesh(jax.devices()[:1] if device == "cuda" else None)


def _matrix_rate(mesh: Mesh, dtype: str) -> float:
    size, repeats = (1024, 40) if jax.default_backend() == "cpu" else (8192, 20)
    matrices = [jax.device_put(jnp.ones((size, size), dtype), device) for device in mesh.devices.flat]

    @jax.jit
    def powers(matrix: jax.Array) -> jax.Array:
        def times(_: int, x: jax.Array) -> jax.Array:
            return (matmul("ij,jk->ik", x, matrix, dtype) / size).astype(dtype)

        return jax.lax.fori_loop(0, repeats, times, matrix)

    def seconds() -> float:
        start = time.perf_counter()
        jax.block_until_ready(list(map(powers, matrices)))
        return time.perf_counter() - start

    return 2 * size**3 * repeats * mesh.size / min(seconds() for _ in range(3))


def trial_of(mesh: Mesh, run: Callable[[], int], precision: str) -> Trial:
    device = mesh.devices.flat[0]
    return Trial(
        warm_up=run,
        run=lambda _: run(),
        precision=precision,
        version=f"jax {jax.__version__} on {mesh.size} x {device.device_kind}",
        device_bytes=lambda: (device.memory_stats() or {}).get("peak_bytes_in_use"),
        matrix_rate=partial(_matrix_rate, mesh, precision),
    )


def training_trial(model: Model, config: ConfigDict, mesh: Mesh, feed: Feed, epoch: Epoch) -> Trial:
    """Packs each batch of the epoch, and takes a step on it."""
    step = make_train_step(model, config, mesh)
    state = initial_state(model, config, feed.steps_per_epoch, mesh)

    def run() -> int:
        nonlocal state
        for index in range(len(epoch.batches)):
            state, metrics = step(state, feed.batch_of(epoch, index))
        if not np.isfinite(metrics["gradient_norm"]):
            raise FloatingPointError("the timed step's gradient is not finite")
        return int(epoch.examples.counts[np.concatenate(epoch.batches), 0].sum())

    def warm_up() -> None:
        nonlocal step
        with compiled_ahead(step, state, feed.one_of_each_shape(epoch)) as step:
            run()

    return trial_of(mesh, run, model.dtype)._replace(warm_up=warm_up)


class _ForcedNetwork(Network):
    """Decodes each row to the length that the block gives, whatever its gate says."""

    def extent(self, block: Block, gates: jax.Array) -> Extent:
        lengths = block["target_lengths"]
        return Extent(lengths, lengths)


class _ForcedStreaming(Streaming):
    forced: Block

    def block(self, tokenized: TokenizedDialogues) -> Block:
        return super().block(tokenized) | self.forced


class _ForcedPin(Pin):
    network, streaming = _ForcedNetwork, _ForcedStreaming


def _untrained(sample: Sample) -> tuple[Pin, Params]:
    """The paper's model, with the weights that the baselines have."""
    model, config = model_for(sample, "pin_paper")
    weights = random_weights(model.settings.words, sample.hidden, model.slots, model.settings.slot_parts)
    return _ForcedPin(config.model, model.assets(), sample.device), from_pytorch(weights, model.slots)


def _forced(data: Labelled, labels: np.ndarray) -> Block:
    return {"target_lengths": decoded_lengths(data.gates(labels), data.values.lengths[labels])}


def evaluate(sample: Sample, size: int) -> Trial:
    """From text to states. The labels say which gates open and how long each value runs."""
    mesh = bench_mesh(sample.device)
    (model, weights), dialogues = _untrained(sample), dialogues_of(sample)
    params, predictor = replicate(weights, mesh), Predictor(model, mesh)
    labelled = model.training_examples(dialogues)
    decoded: Decoded = {}

    class Forced:
        def __init__(self) -> None:
            self._work = model.prediction_blocks(dialogues, mesh.size)
            self.rounds, self.states = self._work.rounds, self._work.states

        def pack(self, members: np.ndarray, capacity: Capacity) -> Block:
            return self._work.pack(members, capacity) | _forced(
                labelled, labelled.label_table(members, capacity)
            )

        def decode(self, members: np.ndarray, outputs: Block) -> None:
            for member, gates, values in zip(members, outputs["gates"], outputs["values"], strict=False):
                for turn in range(len(dialogues[member].turns)):
                    decoded[int(member), turn] = gates[turn], values[turn]
            self._work.decode(members, outputs)

    def run() -> int:
        return sum(map(len, predictor.run(params, Forced())))

    return trial_of(mesh, run, model.dtype)._replace(decoded=lambda: decoded)


def one_turn(sample: Sample, size: int, number: str) -> Trial:
    """A conversation's answer at the turn with this number, from text to state."""
    mesh, (model, weights) = bench_mesh(sample.device), _untrained(sample)
    params = jax.device_put(weights)

    def answer(dialogue: Dialogue) -> Callable[[], object]:
        labelled, turns = model.training_examples([dialogue]), dialogue.turns[: int(number)]
        stream = cast(_ForcedStreaming, model.stream(params))
        for turn, labels in zip(turns, labelled.labels.values[:, None, None], strict=False):
            stream.forced = _forced(labelled, labels)
            before = copy.copy(stream)
            stream.update(turn, dialogue.normalised)
        return lambda: copy.copy(before).update(turns[-1], dialogue.normalised)

    answers = cache(lambda: list(map(answer, dialogues_of(sample))))
    return trial_of(mesh, lambda: len([each() for each in answers()]), "float32")


def pipeline(sample: Sample, size: int) -> Trial:
    """Value swapping, planning and packing, through tf.data where TensorFlow is installed."""
    mesh = bench_mesh(sample.device)
    model, config = model_for(sample, "pin")
    config.train.batch_size = size
    feed = Feed(model, sample.corpus.splits["train"], config, mesh)

    def run() -> int:
        return int(
            sum(batch.counts[0] for batch in feed.host_batches(0, _PIPELINE_EPOCHS * feed.steps_per_epoch))
        )

    return Trial(run, lambda _: run(), "", f"numpy {np.__version__}")
