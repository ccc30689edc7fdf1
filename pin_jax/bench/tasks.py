"""The sample, its batches and the recipe, which pin_jax and PyTorch both get from here."""

from typing import NamedTuple, cast

import numpy as np
from ml_collections import ConfigDict

from pin_jax.bench.arithmetic import decoded_lengths
from pin_jax.bench.sample import as_turns, dialogues_of, model_for
from pin_jax.bench.trials import bench_mesh, training_trial
from pin_jax.bench.work import Recipe, Sample, Task, Trial
from pin_jax.data.batching.plan import Epoch
from pin_jax.models.pin.features import Labelled
from pin_jax.models.pin.model import Pin
from pin_jax.training.feed import Feed

BATCHES = 3
"""The sample makes a batch of short dialogues, a middling one and one of long dialogues."""


def spread(sample: Sample, size: int) -> Sample:
    """Dialogues at evenly spaced ranks by length, shortest first, so that each length has its share."""
    turns = np.array([len(dialogue.turns) for dialogue in sample.corpus.splits["train"]])
    ranked, size = np.lexsort((np.random.default_rng(0).random(len(turns)), turns)), min(size, len(turns))
    return sample._replace(members=ranked[(2 * np.arange(size) + 1) * len(turns) // (2 * size)].tolist())


class Prepared(NamedTuple):
    """A preset's model, with the sample as it reads it."""

    model: Pin
    config: ConfigDict
    data: Labelled

    @classmethod
    def of(cls, sample: Sample, preset: str) -> "Prepared":
        model, config = model_for(sample, preset)
        return cls(model, config, model.training_examples(dialogues_of(sample)))

    def epoch(self, size: int, shards: int = 1) -> Epoch:
        """Training's own plan, with any values swapped. The shards do not change what a batch holds."""
        return self.model.plan(
            self.data,
            seed=self.config.seed,
            batch_size=size,
            shards=shards,
            microbatches=self.config.train.microbatches,
            shapes=BATCHES,
            block_words=self.model.block_size,
        ).epoch(0)

    def task(self, sizes: tuple[int, ...], device: str) -> Task:
        model, settings, epochs = self.model, self.model.settings, [self.epoch(size) for size in sizes]
        data = cast(Labelled, epochs[0].examples)
        labels = data.labels.values
        lengths = decoded_lengths(data.gates(labels), data.values.lengths[labels])
        parts = self.config.model.to_dict(), self.config.train.to_dict()
        return Task(
            as_turns(model, data, device),
            Recipe(*parts, model.dtype, settings.generated_words, list(map(bool, settings.numbers))),
            {
                size: [each.tolist() for each in epoch.batches]
                for size, epoch in zip(sizes, epochs, strict=True)
            },
            np.split(lengths, data.labels.offsets[1:-1]),
        )


def train(sample: Sample, size: int, preset: str) -> Trial:
    """pin_jax's side of the rows that train PIN: an epoch of the sample."""
    prepared = Prepared.of(sample, preset)
    model, config, _ = prepared
    config.train.batch_size = size
    mesh = bench_mesh(sample.device, config)
    feed = Feed(model, dialogues_of(sample), config, mesh)
    return training_trial(model, config, mesh, feed, prepared.epoch(size, mesh.size))
