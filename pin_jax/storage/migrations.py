"""Brings what an earlier release stored into the form that this one reads."""

import logging
import re
from typing import Any

import numpy as np

from pin_jax.storage.named_arrays import Arrays, named

_MOMENT = re.compile(r"\.inner_states\.\w+\.inner_state\.(?:\d+\.)?(?:trace|mu|nu)\.(.+)")
logger = logging.getLogger(__name__)


def regrouped(moments: Arrays, like: Any) -> Arrays:
    """The optimiser's stored state, with fresh moments for each array that is now in another group.

    Format 1 gave Muon every array of four axes, which took in BERT-DST's matrices when each slot had its
    own encoder. Muon's momentum does not say what Adam's moments would be, so these start from zero.
    """
    wanted = named(like)

    def owners(names: set[str]) -> set[str]:
        return {found[1] for name in names if (found := _MOMENT.search(name))}

    missing, unused = wanted.keys() - moments.keys(), moments.keys() - wanted.keys()
    moved = owners(missing) & owners(unused)
    if moved:
        logger.warning("%d arrays now have another optimiser, whose moments start from zero", len(moved))
    kept = {name: array for name, array in moments.items() if not owners({name}) & moved}
    return kept | {name: np.zeros(wanted[name].shape) for name in missing if owners({name}) & moved}
