"""Orbax checkpoints, in `checkpoints/STEP`. The state is replicated, so one process handles them alone."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath

from pin_jax.errors import UserError
from pin_jax.runtime.folders import reported
from pin_jax.storage.metadata import FORMAT, check_format
from pin_jax.storage.named_arrays import Arrays
from pin_jax.storage.progress import Progress

FOLDER = "checkpoints"
logger = logging.getLogger(__name__)


class _LatestAndBest:
    """Orbax's `BestN` would not do, since the checkpoints of format 1 have no metrics that it can read."""

    progress = Progress()

    def should_preserve(self, checkpoints: Sequence[Any], *, context: Any) -> list[bool]:
        return [each.step in (self.progress.step, self.progress.best_step) for each in checkpoints]


class Manager(ocp.CheckpointManager):
    """A work folder's checkpoints. A `writer` starts by removing what a killed run left half written."""

    def __init__(self, workdir: epath.Path, *, writer: bool = False) -> None:
        process = jax.process_index()
        alone = ocp.options.MultiprocessingOptions(process, {process}, f"process{process}")
        self._kept = _LatestAndBest()
        options = ocp.CheckpointManagerOptions(
            preservation_policy=self._kept,
            create=False,
            cleanup_tmp_directories=writer,
            enable_async_checkpointing=writer,
            lightweight_initialize=True,
            multiprocessing_options=alone,
        )
        # Orbax's own copy would take as much memory as the state.
        uncopied = np.ndarray, ocp.type_handlers.NumpyHandler(deepcopy_host_arrays=False)
        # No `jax.Array` is stored, but Orbax warns of a registry that has no handler for one.
        unused = jax.Array, ocp.type_handlers.ArrayHandler()
        arrays = ocp.PyTreeCheckpointHandler(
            multiprocessing_options=alone,
            type_handler_registry=ocp.type_handlers.create_type_handler_registry(uncopied, unused),
        )
        values = ocp.JsonCheckpointHandler(multiprocessing_options=alone)
        handlers = {"params": arrays, "optimizer": arrays, "progress": values}
        super().__init__(workdir / FOLDER, options=options, item_handlers=handlers)

    def reached_preemption(self, step: int) -> bool:
        """Orbax would ask JAX in this process alone, which puts the processes' count of calls out of step."""
        return False

    def start_saving(self, progress: Progress, params: Arrays, optimizer: Arrays) -> None:
        """Write arrays that must not change meanwhile, in the background. Older checkpoints go afterwards."""
        self._kept.progress = progress
        items = ocp.args.Composite(
            params=ocp.args.PyTreeSave(params),
            optimizer=ocp.args.PyTreeSave(optimizer),
            progress=ocp.args.JsonSave({"format": FORMAT, "progress": dataclasses.asdict(progress)}),
        )
        self.save(progress.step, args=items, force=True)


def restore(workdir: epath.Path, step: int, item: str) -> Any:
    """A checkpoint's `params`, `optimizer` or `progress`."""
    with Manager(workdir) as manager:
        return manager.restore(step, args=ocp.args.Composite(**{item: None}))[item]


def _latest_step(workdir: epath.Path) -> int | None:
    with reported(f"{workdir / FOLDER} cannot be read"), Manager(workdir) as manager:
        return manager.latest_step()


def latest_progress(workdir: epath.Path) -> Progress | None:
    """The progress of the latest complete checkpoint, if there is one."""
    if (step := _latest_step(workdir)) is None:
        return None
    with reported(f"the checkpoint {workdir / FOLDER / str(step)} is damaged"):
        stored = restore(workdir, step, "progress")
        check_format(stored, workdir)
        return Progress.from_dict(stored["progress"])


def best_weights(workdir: epath.Path) -> Arrays:
    """The weights with the best dev score or, before the first evaluation, the latest."""
    step = _latest_step(workdir)
    try:
        if (progress := latest_progress(workdir)) is None:
            raise UserError(f"{workdir} holds no weights: neither an export's file nor a checkpoint yet")
        if progress.best_step is None:
            logger.warning(
                "No epoch has ended in %s: using its checkpoint of step %d", workdir, progress.step
            )
        return restore(workdir, progress.best_step or progress.step, "params")
    except Exception:
        # A run that is still training may have replaced the checkpoint meanwhile.
        if _latest_step(workdir) == step:
            raise
        return best_weights(workdir)
