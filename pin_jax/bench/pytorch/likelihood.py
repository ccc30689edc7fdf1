"""`tuned`'s loss on the target words. Neither the mixture nor the whole table of logits is built."""

from typing import Any

import torch
from torch import Tensor

from pin_jax.bench.pytorch.linear import Linear, outer_sum

_LEAST_PROBABILITY = 1e-20
"""Keeps the loss finite for a target that can be neither generated nor copied."""
_LOGITS = {"cpu": 2**23, "cuda": 2**29}
"""How many are held at once."""


class NegativeLogLikelihood(torch.autograd.Function):
    """Sums `-log(alpha * softmax(table @ output)[target] + copied)`. A target past the table is copied.

    A chunk's gradients are taken while its softmax is at hand, so none is kept or computed again.
    """

    @staticmethod
    def forward(
        context: Any, table: Tensor, outputs: Tensor, alpha: Tensor, copied: Tensor, targets: Tensor
    ) -> Tensor:
        linear, d_table = Linear(table, None, outputs.dtype), None
        size = _LOGITS[table.device.type] // len(table)
        columns = alpha[:, None], copied[:, None] + _LEAST_PROBABILITY, targets[:, None]
        results = []
        for rows, its_alpha, its_copied, target in zip(
            *(x.split(size) for x in (outputs, *columns)), strict=True
        ):
            softmax, place = linear.forward(rows).softmax(1), target.clamp(max=len(table) - 1)
            generated = softmax.gather(1, place).float() * (target < len(table))
            mixture = its_alpha * generated + its_copied
            share = its_alpha * generated / mixture
            softmax.scatter_(1, place, (generated - 1).to(softmax.dtype))
            part = outer_sum(softmax, (share * rows).to(rows.dtype))
            d_table = part.float() if d_table is None else d_table.add_(part)
            results.append((linear.backward(softmax) * share.to(rows.dtype), generated, mixture))
        d_outputs, generated, mixture = map(torch.cat, zip(*results, strict=True))
        context.gradients = d_table, d_outputs, -(generated / mixture)[:, 0], -1 / mixture[:, 0]
        return -mixture.log().sum()

    @staticmethod
    def backward(context: Any, d: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient.mul_(d) for gradient in context.gradients), None
