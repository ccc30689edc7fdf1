"""How far a figure depends on which dialogues were drawn. A dialogue's turns stand or fall together."""

from collections.abc import Sequence

import numpy as np

_BATCHES, _DRAWS_IN_A_BATCH = 20, 100


def bootstrap_interval(sums: Sequence[float], counts: Sequence[int]) -> list[float]:
    """The 95% percentile interval of `sum(sums) / sum(counts)`, given a sum and a count for each dialogue."""
    # Dialogues with the same pair are drawn as one kind, which is quicker and ignores their order.
    kinds, sizes = np.unique(np.column_stack([sums, counts]), axis=0, return_counts=True)
    rng = np.random.default_rng(0)
    totals = np.concatenate(
        [rng.multinomial(len(sums), sizes / len(sums), _DRAWS_IN_A_BATCH) @ kinds for _ in range(_BATCHES)]
    )
    return np.quantile(totals[:, 0] / totals[:, 1], [0.025, 0.975]).tolist()


def permutation_p_value(differences: Sequence[float]) -> float:
    """How often the differences add up to as much, either way, when each one's sign is left to chance.

    Unlike a bootstrap interval, this cannot look certain on a handful of dialogues.
    """
    magnitudes, sizes = np.unique(np.abs(differences), return_counts=True)
    rng, shape = np.random.default_rng(0), (_DRAWS_IN_A_BATCH, len(sizes))
    totals = np.concatenate(
        [(2 * rng.binomial(sizes, 0.5, shape) - sizes) @ magnitudes for _ in range(_BATCHES)]
    )
    as_large = np.abs(totals) >= abs(sum(differences)) - 1e-9
    return (1 + int(as_large.sum())) / (1 + len(totals))
