"""A recipe's update, as `training/optimizer.py` and `training/muon.py` make it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn


class _Muon:
    """`torch.optim.Muon` takes five iterations, and one matrix at a time. This takes three, on a stack."""

    def __init__(self, matrices: Sequence[Tensor], train: dict[str, Any], dtype: torch.dtype) -> None:
        self._matrices, self._train, self._dtype = list(matrices), train, dtype
        self._momenta = list(map(torch.zeros_like, matrices))

    def _orthogonalised(self, x: Tensor) -> Tensor:
        """The matrices are taller than wide."""
        for iteration in range(3):
            gram = x.mT @ x
            if iteration == 0:
                bound = torch.linalg.matrix_norm(gram.float(), keepdim=True).clamp(min=1e-30)
                x, gram = x.mul_(bound.rsqrt().to(x.dtype)), (gram / bound).to(x.dtype)
            polynomial = torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
            polynomial.diagonal(dim1=1, dim2=2).add_(3.4445)
            x = x @ polynomial
        return x

    @torch.no_grad()
    def step(self) -> None:
        first, rate = self._matrices[0], self._train["learning_rate"]
        stack = first.new_empty(len(self._matrices), *first.shape, dtype=self._dtype)
        for matrix, momentum, ahead in zip(self._matrices, self._momenta, stack, strict=True):
            assert matrix.grad is not None
            torch.add(matrix.grad, momentum, alpha=0.9, out=momentum)
            ahead.copy_(matrix.grad.add_(momentum, alpha=0.9))
        for matrix, x in zip(self._matrices, self._orthogonalised(stack), strict=True):
            x = x.float()
            scale = -rate * 0.2 * x.numel() ** 0.5 / x.norm().clamp(min=1e-15)
            matrix.mul_(1 - rate * self._train["weight_decay"]).addcmul_(x, scale)


def make_update(
    network: nn.Module, train: dict[str, Any], dtype: torch.dtype, fused: bool = True
) -> Callable[[Tensor], None]:
    """A function that takes one step down a loss, at the recipe's peak rate."""
    named = dict(network.named_parameters())
    settings = {"lr": train["learning_rate"], "weight_decay": train["weight_decay"], "fused": fused}
    optimizers: list[Any] = []
    if train["optimizer"] == "muon":
        optimizers.append(
            _Muon([named.pop(name) for name in list(named) if "gru.weight" in name], train, dtype)
        )
    if train["optimizer"] == "adam":
        optimizers.append(torch.optim.Adam(named.values(), **settings))
    else:
        optimizers.append(torch.optim.AdamW(named.values(), betas=(0.9, 0.98), **settings))

    def update(loss: Tensor) -> None:
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), train["clip_norm"], foreach=fused)
        for optimizer in optimizers:
            optimizer.step()

    return update
