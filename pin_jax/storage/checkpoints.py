"""Orbax checkpoints, in `checkpoints/STEP`. The state is replicated, so one process handles them alone."""

import dataclasses
import json
import logging
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath

from pin_jax.errors import UserError
from pin_jax.runtime.folders import reported
from pin_jax.storage.metadata import FORMAT, check_format
from pin_jax.storage.progress import Progress

FOLDER = "checkpoints"
Arrays = dict[str, np.ndarray]
logger = logging.getLogger(__name__)


def _checkpointer() -> ocp.Checkpointer:
    process = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(
        primary_host=process, active_processes={process}, barrier_sync_key_prefix=f"process{process}"
    )
    registry = ocp.handlers.DefaultCheckpointHandlerRegistry()
    arrays = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    values = ocp.JsonCheckpointHandler(multiprocessing_options=alone)
    for item in ("params", "optimizer"):
        registry.add(item, ocp.args.PyTreeSave, arrays)
        registry.add(item, ocp.args.PyTreeRestore, arrays)
    registry.add("progress", ocp.args.JsonSave, values)
    options = ocp.CompositeOptions(multiprocessing_options=alone)
    handler = ocp.CompositeCheckpointHandler(handler_registry=registry, composite_options=options)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def _folder(workdir: epath.Path, step: int) -> epath.Path:
    return workdir / FOLDER / str(step)


def _entries(workdir: epath.Path) -> list[epath.Path]:
    return list((workdir / FOLDER).iterdir()) if (workdir / FOLDER).exists() else []


def latest_progress(workdir: epath.Path) -> Progress | None:
    """The progress of the latest complete checkpoint, if there is one."""
    steps = sorted((int(entry.name) for entry in _entries(workdir) if entry.name.isdigit()), reverse=True)
    for step in steps:
        folder = _folder(workdir, step)
        with reported(f"the checkpoint {folder} is damaged"):
            # A bucket cannot rename a folder, so there an unfinished save already has its final name.
            if ocp.utils.is_checkpoint_finalized(folder):
                stored = json.loads((folder / "progress" / "metadata").read_bytes())
                check_format(stored, folder)
                return Progress.from_dict(stored["progress"])
    return None


def restore(workdir: epath.Path, step: int, item: str) -> Arrays:
    """A checkpoint's `params` or `optimizer`."""
    with _checkpointer() as checkpointer:
        wanted = ocp.args.Composite(**{item: ocp.args.PyTreeRestore()})
        return checkpointer.restore(_folder(workdir, step), wanted)[item]


def best_weights(workdir: epath.Path) -> Arrays:
    """The weights with the best dev score or, before the first evaluation, the latest."""
    progress = latest_progress(workdir)
    if progress is None:
        raise UserError(f"{workdir} holds no weights: neither an export's file nor a checkpoint yet")
    if progress.best_step is None:
        logger.warning("No epoch has ended in %s: using its checkpoint of step %d", workdir, progress.step)
    try:
        return restore(workdir, progress.best_step or progress.step, "params")
    except Exception:
        # A run that is still training may have replaced the checkpoint meanwhile.
        if latest_progress(workdir) == progress:
            raise
        return best_weights(workdir)


def prune(workdir: epath.Path, progress: Progress) -> None:
    """Delete all but the latest and the best, which includes what a killed run left half written."""
    for entry in _entries(workdir):
        if entry.name not in (str(progress.step), str(progress.best_step)) and entry.is_dir():
            entry.rmtree()


def save(workdir: epath.Path, progress: Progress, params: Arrays, optimizer: Arrays) -> None:
    """Write a checkpoint. Older ones go only once it is complete."""
    stored: dict[str, Any] = {"format": FORMAT, "progress": dataclasses.asdict(progress)}
    items = ocp.args.Composite(
        params=ocp.args.PyTreeSave(params),
        optimizer=ocp.args.PyTreeSave(optimizer),
        progress=ocp.args.JsonSave(stored),
    )
    with _checkpointer() as checkpointer:
        checkpointer.save(_folder(workdir, progress.step), items)
    prune(workdir, progress)
