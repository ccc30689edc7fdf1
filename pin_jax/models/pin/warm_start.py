"""Fine-tuning: the weights of a trained PIN, carried over to one with other words and slots."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from pin_jax.data.dialogue import domain_and_name
from pin_jax.models.interface import Params
from pin_jax.models.pin.settings import Settings
from pin_jax.models.pin.vocabulary import headword

ARCHITECTURE = (
    "hidden_size",
    "interactive",
    "distributed_copy",
    "shared_embeddings",
    "recency_bias",
    "copy_onward",
    "gate_size",
)
"""The settings that weights are made for."""

_SLOT_AXES = {
    "slot_vectors": (0,),
    "recency": (1,),
    "slot_bias": (0,),
    "output_bias": (0,),
    "slot_mixing": (0, 1),
}


class Weights(NamedTuple):
    params: Params
    assets: dict[str, Any]
    settings: Settings


def _name(slot: str) -> str:
    return re.sub(r"[\s_]|^book", "", domain_and_name(slot)[1])


def _kinship(slots: Sequence[str], old_slots: Sequence[str]) -> np.ndarray:
    """Each slot as a mean of old ones: of itself, or else of those with its name in any domain."""
    same = np.array([[slot == old for old in old_slots] for slot in slots])
    named = np.array([[_name(slot) == _name(old) for old in old_slots] for slot in slots])
    kin = np.where(same.any(1, keepdims=True), same, named)
    return kin / np.maximum(kin.sum(1, keepdims=True), 1)


def inherited(fresh: Weights, old: Weights) -> Params:
    """What the old model has no weights for keeps its fresh ones."""
    kinship = _kinship(fresh.assets["slots"], old.assets["slots"])
    known = np.flatnonzero(kinship.any(1))
    old_ids = {headword(entry): index for index, entry in enumerate(old.assets["vocabulary"])}
    ids = np.array([old_ids.get(headword(entry), -1) for entry in fresh.assets["vocabulary"]])

    def carried(path: Any, new: Any, array: np.ndarray) -> np.ndarray:
        name, new = path[-1].key, np.array(new)
        if name == "embeddings":
            new[:, ids >= 0] = array[:, ids[ids >= 0]]
        elif name == "slot_parts":
            # The least change to the parts by which they add up to the old slots' inputs.
            membership, wanted = (
                fresh.settings.membership[known],
                kinship[known] @ old.settings.membership @ array,
            )
            new += np.linalg.pinv(membership) @ (wanted - membership @ new)
        elif name in _SLOT_AXES:
            axes = _SLOT_AXES[name]
            for axis in axes:
                array = np.moveaxis(np.tensordot(kinship[known], array, (1, axis)), 0, axis)
            new[
                np.ix_(*(known if axis in axes else np.arange(size) for axis, size in enumerate(new.shape)))
            ] = array
        else:
            new[...] = array
        return new

    return jax.tree.map_with_path(carried, fresh.params, old.params)
