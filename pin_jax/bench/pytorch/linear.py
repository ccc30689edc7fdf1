"""Matmuls on the faster of PyTorch's two CPU back ends, with the weights packed once for an update."""

import functools
import time
from typing import Any

import torch
from torch import Tensor

_USUAL_ROWS = 32
"""oneDNN chooses the layout of a packed weight by this."""
_MOST_TRANSPOSED = 2**21
"""Packing a transposed weight of more numbers takes longer than it saves."""


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """The operator that `torch.compile` puts in place of `linear` when a model is frozen."""
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")


def _packed(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)


@functools.cache
def prefers_onednn(device: str, dtype: torch.dtype) -> bool:
    """Times both back ends. In float32 PyTorch calls MKL, which runs at half the rate on AMD's processors."""
    if device != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    if dtype == torch.bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return False
    x, weight = torch.ones(_USUAL_ROWS, 400, dtype=dtype), torch.ones(1200, 400, dtype=dtype)

    def seconds(linear: Any, weight: Tensor) -> float:
        start = time.perf_counter()
        linear(x, weight)
        return time.perf_counter() - start

    rivals = (_onednn, _packed(weight)), (torch.nn.functional.linear, weight)
    onednn, default = (min(seconds(*rival) for _ in range(50)) for rival in rivals)
    return onednn < default


def outer_sum(left: Tensor, right: Tensor) -> Tensor:
    """`left.T @ right`, where `right` is the narrower, since oneDNN copies one operand to transpose it."""
    # In bfloat16 the operator already calls oneDNN, and copies nothing.
    if left.dtype == torch.float32 and prefers_onednn(left.device.type, left.dtype):
        return _onednn(right.T, left.T).T
    return left.T @ right


class _Operand:
    """The constant side of `x @ weight.T + bias`."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        onednn = prefers_onednn(weight.device.type, weight.dtype)
        self._linear: Any = _onednn if onednn else torch.nn.functional.linear
        packs = onednn and (weight.is_contiguous() or weight.numel() < _MOST_TRANSPOSED)
        self._plain, self._weight, self._bias = weight, _packed(weight) if packs else weight, bias

    def __call__(self, x: Tensor) -> Tensor:
        # One row waits for memory on either back end, and the default one is quicker to call.
        if x.shape[0] == 1 and x.dtype == torch.float32:
            return torch.nn.functional.linear(x, self._plain, self._bias)
        return self._linear(x, self._weight, self._bias)


class _Uses(list[tuple[Tensor, Tensor]]):
    """The inputs of a linear map so far, each with the gradient of its output."""


class _WeightGradient(torch.autograd.Function):
    """Every use of a map depends on this node, so it runs last and needs a single matmul for them all."""

    @staticmethod
    def forward(context: Any, weight: Tensor, bias: Tensor, uses: _Uses) -> Tensor:
        context.uses = uses
        return weight.new_zeros(())

    @staticmethod
    def backward(context: Any, _: Tensor) -> tuple[Tensor, Tensor, None]:
        inputs, gradients = (
            torch.cat(parts) if len(parts) > 1 else parts[0] for parts in zip(*context.uses, strict=True)
        )
        context.uses.clear()
        return outer_sum(gradients, inputs).float(), gradients.sum(0).float(), None


class Linear:
    """An affine map whose weights stay as they are. Its operands and results are in `dtype`."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        self.dtype, self.uses = dtype, _Uses()
        self._weight = weight.detach().to(dtype)
        self.forward = _Operand(self._weight, None if bias is None else bias.detach().to(dtype))
        self.node = _WeightGradient.apply(weight, bias, self.uses)

    @functools.cached_property
    def backward(self) -> _Operand:
        """Gives the gradient of the input from that of the output."""
        return _Operand(self._weight.T)

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self.dtype)
        return _Apply.apply(x, self.node, self) if torch.is_grad_enabled() else self.forward(x)


class _Apply(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, node: Tensor, linear: Linear) -> Tensor:
        context.x, context.linear = x, linear
        return linear.forward(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        context.linear.uses.append((context.x.detach(), gradient))
        return context.linear.backward(gradient), None, None
