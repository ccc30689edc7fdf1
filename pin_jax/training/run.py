"""A run from its config to its last checkpoint. Everything is checked before anything is written."""

import logging
import signal
from dataclasses import replace

import jax
from ml_collections import ConfigDict
from tqdm import tqdm

from pin_jax.data.corpus import training_corpus
from pin_jax.data.readers.schema import read_schema
from pin_jax.errors import UserError
from pin_jax.evaluation.scores import left_out
from pin_jax.models import fit_model
from pin_jax.runtime import hosts
from pin_jax.runtime.mesh import make_mesh
from pin_jax.storage.metadata import ModelMetadata
from pin_jax.storage.progress import Progress
from pin_jax.storage.work_folder import WorkFolder
from pin_jax.training import start
from pin_jax.training.loop import Loop
from pin_jax.training.stop_signal import stop_signal

logger = logging.getLogger(__name__)


def _summary(progress: Progress) -> str:
    return (
        f"best dev joint accuracy {progress.best_accuracy:.2%}, "
        f"at step {progress.best_step} of {progress.step}; "
        f"{progress.turns / progress.seconds:,.0f} turns/s over a wall time of "
        f"{tqdm.format_interval(progress.seconds)}, with compilation and evaluation"
    )


def _train_in(folder: WorkFolder, config: ConfigDict) -> int:
    parent = start.load_parent(config)
    is_new = hosts.on_first(lambda: folder.check_config(config) is None or not folder.has_checkpoint())
    if is_new:
        start.check_files(config)
    data = config.data
    schema = read_schema(data.schema) if data.schema else None
    corpus = training_corpus(data.path, labels=data.labels, schema=schema, data_dir=data.dir)
    if hosts.on_first(lambda: corpus.fingerprint) != corpus.fingerprint:
        raise UserError(f"{config.data.path}: this host's copy differs from the first host's")
    kept = [dialogue for dialogue in corpus.splits["train"] if not left_out(dialogue, config.train.rules)]
    if not kept:
        raise UserError(f"{config.data.path}: the trade rules leave no dialogue; set train.rules to exact")
    corpus = replace(corpus, splits=corpus.splits | {"train": kept})
    model = fit_model(config.model, corpus, parent.model if parent else None)
    weights = start.first_weights(model, config, parent) if is_new else None
    run = ModelMetadata(config, model.assets(), corpus.fingerprint)
    progress = Progress.from_dict(hosts.on_first(lambda: folder.open(run)))
    if progress.finished:
        logger.info("The run in %s is already finished: %s", folder.name, _summary(progress))
        return 0
    action = f"Resuming from step {progress.step}" if progress.step else "Training"
    sizes = (len(corpus.splits[split]) for split in ("train", "dev"))
    logger.info("%s in %s, on %d dialogues with %d for dev", action, folder.name, *sizes)
    loop = Loop(config, model, corpus, make_mesh(), folder, progress, weights)
    with stop_signal() as stop_requested:
        stop = loop.run(stop_requested)
    if stop:
        name = signal.Signals(stop).name
        logger.info("Stopped by %s and saved at step %d; the same command resumes", name, progress.step)
        return 128 + stop
    logger.info("Finished: %s", _summary(progress))
    return 0


def train(config: ConfigDict, workdir: str) -> int:
    """Train or resume. Returns the exit status: 0 once finished, or 128 plus the signal that stopped it."""
    with WorkFolder(workdir) as folder:
        try:
            return _train_in(folder, config)
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            if "RESOURCE_EXHAUSTED" in cause:
                raise UserError(f"out of memory; raise train.microbatches and run again ({cause})") from None
            if "Gloo" in cause or "NCCL" in cause:
                raise UserError(
                    "lost contact with another process; launch them all again to resume"
                ) from None
            raise
