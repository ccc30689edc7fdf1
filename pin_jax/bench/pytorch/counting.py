"""Counts the arithmetic that PyTorch really does, with any padding."""

import math
from collections.abc import Callable
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

_LEFT_OPERAND = {
    "mm": 0,
    "bmm": 0,
    "mv": 0,
    "matmul": 0,
    "linear": 0,
    "_linear_pointwise": 0,
} | dict.fromkeys(("addmm", "baddbmm", "baddbmm_"), 1)
"""The matmuls, each with the place of that argument. PyTorch's own counter misses oneDNN's."""


class _Counter(TorchDispatchMode):
    flop = 0

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **kwargs or {})
        if (place := _LEFT_OPERAND.get(function.overloadpacket.__name__)) is not None:
            self.flop += 2 * math.prod(result.shape) * args[place].shape[-1]
        return result


def flop_of(work: Callable[[], object]) -> int:
    """The floating-point operations of the matmuls."""
    with _Counter() as counter:
        work()
    return counter.flop
