"""An export's `weights.npz`, whose arrays are float32, float16, or int8 with a scale for each row."""

import io

import numpy as np

from pin_jax.errors import UserError
from pin_jax.storage.named_arrays import Arrays

# An array in int8 is not stored under its own name, so that no reader takes its steps for weights.
_STEPS, _SCALES = ":int8", ":scale"
_LARGEST_STEP = 127
_FEWEST_WEIGHTS, _SHORTEST_ROW = 2**14, 16
"""A smaller array, or one of shorter rows, would save too little to be worth rounding."""


def _in_float16(name: str, array: np.ndarray) -> Arrays:
    if np.abs(array).max(initial=0) > np.finfo(np.float16).max:
        raise UserError(f"{name} has weights too large for float16; export without --half and --int8")
    return {name: array.astype(np.float16)}


def _in_int8(name: str, array: np.ndarray) -> Arrays:
    if array.ndim < 2 or array.size < _FEWEST_WEIGHTS or array.shape[-1] < _SHORTEST_ROW:
        return _in_float16(name, array)
    if not np.isfinite(array).all():
        raise UserError(f"{name} has weights that are not finite; export without --int8")
    scales = np.abs(array).max(-1, keepdims=True).astype(np.float32) / _LARGEST_STEP
    steps = np.rint(array / np.maximum(scales, np.finfo(np.float32).tiny))
    return {name + _STEPS: steps.astype(np.int8), name + _SCALES: scales}


def encode(weights: Arrays, *, half: bool = False, int8: bool = False) -> bytes:
    """The file's content. Arrays of whole numbers are stored as they are."""
    arrays: Arrays = {}
    for name, array in weights.items():
        if (half or int8) and array.dtype.kind == "f":
            arrays |= (_in_int8 if int8 else _in_float16)(name, array)
        else:
            arrays[name] = array
    archive = io.BytesIO()
    (np.savez_compressed if int8 else np.savez)(archive, allow_pickle=False, **arrays)
    return archive.getvalue()


def decode(content: bytes) -> Arrays:
    """The arrays under their own names, with those in int8 as float32."""
    with np.load(io.BytesIO(content), allow_pickle=False) as file:
        arrays = dict(file)
    for name in [name.removesuffix(_STEPS) for name in arrays if name.endswith(_STEPS)]:
        arrays[name] = arrays.pop(name + _STEPS) * arrays.pop(name + _SCALES)
    return arrays
