"""The plan for examples that share rows, end to end, instead of being padded one by one."""

import heapq
import math

import numpy as np

from pin_jax.data.batching.plan import Bucket, Capacity, Examples, Plan, best_cuts, deal

_USUAL_WIDTH = 160
"""Wider rows fill more evenly, but attention grows with the square of the width."""
_WIDTH_STEP = 8


def lay_out(lengths: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each example's row and column. They come longest first, and each goes to the emptiest row."""
    ends = [(0, row) for row in range(rows)]
    places = [heapq.heapreplace(ends, (ends[0][0] + length, ends[0][1])) for length in lengths.tolist()]
    columns, its_rows = np.array(places, int).reshape(-1, 2).T
    return its_rows, columns


class RowPlan(Plan):
    """A capacity's `longest` is its rows and their width. Lengths are the first column of `summed`."""

    def _batches(self, examples: Examples, rng: np.random.Generator) -> list[np.ndarray]:
        """Each batch has examples of all lengths, so that all come to nearly the same sum."""
        lengths = examples.summed[:, 0]
        order = np.argsort(-lengths * rng.lognormal(0, 0.03, len(lengths)))
        batches = (row[row >= 0] for row in rng.permutation(deal(order, self.steps_per_epoch)))
        return [batch[np.argsort(-lengths[batch], kind="stable")] for batch in batches]

    def _width(self, examples: Examples, batch: np.ndarray, microbatches: int, rows: int) -> int:
        blocks = (examples.summed[row[row >= 0], 0] for row in deal(batch, microbatches * self._shards))
        width = max((lay_out(lengths, rows)[1] + lengths).max(initial=0) for lengths in blocks)
        return _WIDTH_STEP * math.ceil(width / _WIDTH_STEP)

    def _fit_buckets(self, examples: Examples, batches: list[np.ndarray], shapes: int) -> list[Bucket]:
        per_shard, usual = math.ceil(self._batch_size / self._shards), examples.summed[:, 0].mean()
        microbatches = max(self._microbatches, math.ceil(per_shard * usual / self._block_words))
        places = math.ceil(per_shard / microbatches)
        rows = min(places, max(1, round(places * usual / _USUAL_WIDTH)))
        widths = np.sort([self._width(examples, batch, microbatches, rows) for batch in batches])
        cuts = [int(widths[end - 1]) for end in best_cuts(widths, shapes)]
        return [Bucket(microbatches, Capacity(places, (rows, width), ())) for width in cuts]

    def bucket_for(self, examples: Examples, batch: np.ndarray) -> Bucket:
        microbatches, (places, (rows, width), _) = self.buckets[-1]
        needed = self._width(examples, batch, microbatches, rows)
        while width < needed:
            width += _WIDTH_STEP * math.ceil(width / 8 / _WIDTH_STEP)
        top = Bucket(microbatches, Capacity(places, (rows, width), ()))
        return next((bucket for bucket in self.buckets if bucket.capacity.longest[1] >= needed), top)
