"""The values that a setting may take, and the one check of them."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pin_jax.errors import UserError


class Range(NamedTuple):
    holds: Callable[[Any], bool]
    wanted: str
    """Completes the sentence "KEY must be ..."."""


POSITIVE = Range(lambda value: 0 < value < math.inf, "above 0")
POSITIVE_OR_NONE = Range(lambda value: value is None or value > 0, "above 0, or None")
NOT_NEGATIVE = Range(lambda value: 0 <= value < math.inf, "0 or more")
SHARE = Range(lambda value: 0 <= value <= 1, "from 0 to 1")
DROPOUT = Range(lambda value: 0 <= value < 1, "at least 0 and under 1")


def one_of(*choices: str) -> Range:
    return Range(choices.__contains__, f"{', '.join(choices[:-1])} or {choices[-1]}")


def check_ranges(config: Any, ranges: Mapping[str, Range], prefix: str = "") -> None:
    for key, (holds, wanted) in ranges.items():
        if not holds(config[key]):
            raise UserError(f"{prefix}{key} must be {wanted}, not {config[key]!r}")
