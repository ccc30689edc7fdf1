"""Compiles every model's training and prediction steps for one H100 and for eight: `make check-cuda`.

It fails if a training step would wait for the host, or if `pin_large_batch` passes its budget.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from ml_collections import ConfigDict

from pin_jax.bench.generated import generated_corpus
from pin_jax.bench.h100 import Counts, count, h100_mesh
from pin_jax.config import load_config
from pin_jax.data.batching.pipeline import pack_batch
from pin_jax.data.corpus import Corpus, load_corpus
from pin_jax.data.dialogue import Turn
from pin_jax.evaluation.predictor import Predictor
from pin_jax.models import model_class
from pin_jax.models.interface import Model, Params
from pin_jax.training.feed import Feed
from pin_jax.training.step import Batch, initial_state, make_train_step

MOST_LAUNCHES = 6000
"""Of the median batch."""
MOST_BYTES = 12e9
"""What fits a TPU v5e, with room to spare."""

# Every layer of a transformer is the same program, so two layers show what twelve would.
_SMALL_ENCODER = "model.encoder=google/bert_uncased_L-2_H-128_A-2"
_SMALL_HEAD = ["model.trained_layers=1", "model.slot_layers=1"]
_NO_MADE_UP_DIALOGUES = [f"model.{kind}=0" for kind in ("edited", "simulated", "invented")]
RECIPES = {
    "pin": ("pin_large_batch", []),
    "bert_dst": ("bert_dst", [_SMALL_ENCODER]),
    "schema_dst": ("schema_dst:scratch", [_SMALL_ENCODER, *_SMALL_HEAD, *_NO_MADE_UP_DIALOGUES]),
}
_FEW_DIALOGUES = 64
_LONGEST_UTTERANCE = 50


class Step(NamedTuple):
    """One compiled shape."""

    counts: Counts
    bytes: int
    """Of one device: its arguments, results and temporary arrays."""


def _placed(tree: Any, mesh: Mesh, *axes: str) -> Any:
    sharding = NamedSharding(mesh, P(*axes))
    return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding), tree)


def _compiled(label: str, function: Any, *arguments: Any) -> Step:
    start = time.process_time()
    program = function.lower(*arguments).compile()
    memory = program.memory_analysis()
    held = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    step = Step(count(program.as_text()), held + memory.temp_size_in_bytes)
    print(
        f"{label}: {step.counts.launches:,} launches, {len(step.counts.host_waits)} waits for the host, "
        f"{step.bytes / 1e9:.1f} GB; compiled in {time.process_time() - start:.0f} CPU seconds",
        flush=True,
    )
    return step


def _training(
    model: Model, params: Params, config: ConfigDict, corpus: Corpus, mesh: Mesh, with_largest: bool
) -> Iterator[Step]:
    """The step of the median batch, and then that of the largest."""
    feed = Feed(model, corpus.splits["train"], config, mesh, params)
    epoch, step = feed.plan.epoch(0), make_train_step(model, config, mesh)
    state = _placed(jax.eval_shape(lambda: initial_state(model, config, feed.steps_per_epoch, mesh)), mesh)
    ranked = sorted(epoch.buckets, key=lambda bucket: bucket.capacity.longest)
    for bucket in dict.fromkeys([ranked[len(ranked) // 2], *(ranked[-1:] if with_largest else [])]):
        blocks, counts = pack_batch(epoch, epoch.buckets.index(bucket), mesh.size, range(mesh.size))
        label = f"  {ranked.count(bucket)} of {len(ranked)} batches, as {bucket.microbatches} x "
        label += f"{bucket.capacity.examples} examples of {bucket.capacity.longest}"
        yield _compiled(label, step, state, Batch(_placed(blocks, mesh, "data"), _placed(counts, mesh)))


def _prediction(model: Model, params: Params, corpus: Corpus, mesh: Mesh) -> Step:
    work = model.prediction_blocks(corpus.splits["train"][:_FEW_DIALOGUES], mesh.size, params)
    capacity, shards = work.rounds[0]
    blocks = jax.tree.map(lambda *arrays: np.stack(arrays), *(work.pack(each, capacity) for each in shards))
    step = Predictor(model, mesh).step
    return _compiled("  prediction", step, _placed(params, mesh), _placed(blocks, mesh, "data"))


def check(name: str, corpus: Corpus, devices: list[int]) -> dict[int, list[Step]]:
    """A model's training steps on each number of devices. Prediction only has to compile."""
    preset, settings = RECIPES[name]
    config = load_config(preset, [f"--config.{setting}" for setting in ["data.path=any", *settings]])
    if name != "pin":
        corpus = replace(corpus, splits={"train": corpus.splits["train"][:_FEW_DIALOGUES]})
    kind = model_class(name)
    model = kind(config.model, kind.fit_assets(config.model, corpus), "cuda")
    shapes = jax.eval_shape(model.init, jax.random.key(0))
    params, steps = jax.tree.map(lambda leaf: np.ones(leaf.shape, leaf.dtype), shapes), {}
    for size in devices:
        print(f"{preset} on {size} x H100", flush=True)
        mesh = h100_mesh(size)
        steps[size] = list(_training(model, params, config, corpus, mesh, name == "pin" and size == 1))
        _prediction(model, params, corpus, mesh)
    return steps


def _like_multiwoz() -> Corpus:
    """Static loops run to the longest utterance, so that must be MultiWOZ's too."""

    def cut(turn: Turn) -> Turn:
        system, user = (" ".join(text.split()[-_LONGEST_UTTERANCE:]) for text in (turn.system, turn.user))
        return replace(turn, system=system, user=user)

    corpus = generated_corpus()
    return replace(
        corpus, splits={"train": [replace(d, turns=tuple(map(cut, d.turns))) for d in corpus.splits["train"]]}
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="check-cuda", description=__doc__)
    parser.add_argument("--data", help="a corpus; by default, generated dialogues with MultiWOZ's sizes")
    parser.add_argument("--models", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--devices", nargs="+", type=int, default=[1, 8])
    arguments = parser.parse_args()
    corpus = load_corpus(arguments.data) if arguments.data else _like_multiwoz()
    results = {name: check(name, corpus, arguments.devices) for name in arguments.models}
    every = [step for by_size in results.values() for steps in by_size.values() for step in steps]
    faults = [f"training waits for the host at {place}" for step in every for place in step.counts.host_waits]
    summary = f"{len(every)} training steps compiled"
    if steps := results.get("pin", {}).get(1):
        launches, most = steps[0].counts.launches, max(step.bytes for step in steps)
        summary += (
            f"; pin_large_batch on one H100: {launches:,} launches on the median batch, {most / 1e9:.1f} GB"
        )
        if launches > MOST_LAUNCHES or most > MOST_BYTES:
            faults.append(f"the budget is {MOST_LAUNCHES:,} launches and {MOST_BYTES / 1e9:.0f} GB")
    print(*(f"FAILED: {fault}" for fault in faults), summary, sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
