"""Trees of arrays as flat, named NumPy arrays, the form in which they are stored."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def flatten(tree: Any) -> dict[str, np.ndarray]:
    """Copies on the host, which outlive the donation of the originals."""
    return {_name(path): np.array(array) for path, array in jax.tree.leaves_with_path(tree)}


def unflatten(arrays: Mapping[str, np.ndarray], like: Any) -> Any:
    """The arrays, in the structure and types of `like`, which must have just these names and shapes."""

    def take(path: Any, wanted: Any) -> np.ndarray:
        name = _name(path)
        if name not in arrays:
            raise ValueError(f"{name} is missing")
        array = np.asarray(arrays[name], wanted.dtype)
        if array.shape != wanted.shape:
            raise ValueError(f"{name} has the shape {array.shape}, not {wanted.shape}")
        return array

    tree = jax.tree.map_with_path(take, like)
    if unused := sorted(arrays.keys() - {_name(path) for path, _ in jax.tree.leaves_with_path(like)}):
        more = f" and {len(unused) - 1} more" if unused[1:] else ""
        raise ValueError(f"it holds {unused[0]!r}{more}, which the model that its config names does not use")
    return tree
