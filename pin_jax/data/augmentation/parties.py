"""Party sizes that are never said, but follow from who is coming."""

from random import Random

from pin_jax.data.augmentation.spoken import said
from pin_jax.data.augmentation.templates import one_of
from pin_jax.data.augmentation.wordings import worded


def _companions(count: int, rng: Random) -> str:
    if count == 1 or (count == 2 and rng.random() < 0.5):
        return worded("one_companion" if count == 1 else "two_companions", rng)
    number = said("integer", str(count), rng)
    return worded("some_companions", rng, amount=number if " " not in number else str(count))


def party(size: int, form: str, rng: Random) -> str:
    """A `fragment` or a `statement` that implies that many people, the speaker among them."""
    if size == 1:
        return worded(f"alone_{form}", rng)
    first = one_of((size - 1, 1, min(2, size - 1)), rng)
    groups = [_companions(count, rng) for count in (first, size - 1 - first) if count]
    # Two draws may name the same person, who would then be counted twice.
    if len(set(groups)) < len(groups):
        return party(size, form, rng)
    return worded(f"party_{form}", rng, others=" and ".join(groups))
