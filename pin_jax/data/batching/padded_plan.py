"""The plan for examples that are each padded to the longest of their block."""

import math

import numpy as np

from pin_jax.data.batching.plan import Bucket, Capacity, Examples, Plan, best_cuts, deal

_USUAL_STEPS = 32


class PaddedPlan(Plan):
    """A batch has examples of about one length."""

    def _batches(self, examples: Examples, rng: np.random.Generator) -> list[np.ndarray]:
        steps, words = examples.longest[:, :2].T
        order = np.lexsort((words * rng.lognormal(0, 0.1, len(words)), steps))
        batches = np.split(order, range(self._batch_size, len(order), self._batch_size))
        return [
            batch[np.argsort(-words[batch], kind="stable")]
            for batch in (batches[i] for i in rng.permutation(len(batches)))
        ]

    def _summed(self, examples: Examples, batch: np.ndarray, microbatches: int) -> np.ndarray:
        blocks = deal(batch, microbatches * self._shards)
        return (examples.summed[blocks] * (blocks >= 0)[..., None]).sum(1).max(0)

    def _fit_buckets(self, examples: Examples, batches: list[np.ndarray], shapes: int) -> list[Bucket]:
        needs = np.array([examples.longest[batch].max(0) for batch in batches])
        order = np.argsort(needs[:, 0] * needs[:, 1], kind="stable")
        reach = np.maximum.accumulate(needs[order])
        per_shard = math.ceil(self._batch_size / self._shards)
        buckets = []
        for end in best_cuts(reach[:, 0] * reach[:, 1], shapes):
            # Other epochs pair and swap differently. The top bucket has nothing above it to spill into.
            slack = 1.25 if end == len(order) else 1.0
            longest = (int(reach[end - 1, 0]), *_rounded(reach[end - 1, 1:] * slack))
            # Attention keeps a table of steps by words, so an example of very many steps counts for more.
            fitting = max(1, self._block_words // (longest[1] * math.ceil(longest[0] / _USUAL_STEPS)))
            microbatches = max(self._microbatches, math.ceil(per_shard / fitting))
            summed = np.max([self._summed(examples, batches[i], microbatches) for i in order[:end]], axis=0)
            if end == len(order):
                summed = np.maximum(summed, self._heaviest_block(examples, microbatches))
            capacity = Capacity(math.ceil(per_shard / microbatches), longest, _rounded(summed * slack))
            buckets.append(Bucket(microbatches, capacity))
        return buckets

    def _heaviest_block(self, examples: Examples, microbatches: int) -> np.ndarray:
        """The sums if the largest examples met in one batch."""
        largest = np.argsort(-examples.summed, axis=0)[: self._batch_size].T
        return np.max([self._summed(examples, batch, microbatches) for batch in largest], axis=0)

    def bucket_for(self, examples: Examples, batch: np.ndarray) -> Bucket:
        longest = examples.longest[batch].max(0)

        def holds(bucket: Bucket) -> bool:
            return all(longest <= bucket.capacity.longest) and all(
                self._summed(examples, batch, bucket.microbatches) <= bucket.capacity.summed
            )

        bucket = next(filter(holds, self.buckets), self.buckets[-1])
        while not holds(bucket):
            places, (steps, *others), summed = bucket.capacity
            doubled = Capacity(places, (steps, *(2 * n for n in others)), tuple(2 * n for n in summed))
            bucket = Bucket(bucket.microbatches, doubled)
        return bucket


def _rounded(sizes: np.ndarray) -> tuple[int, ...]:
    """Up to a multiple of 16, or of less for small sizes, which a static loop pays for in full."""
    steps = np.select([sizes <= 16, sizes <= 64], [4, 8], 16)
    return tuple((steps * np.maximum(1, np.ceil(sizes / steps))).astype(int).tolist())
