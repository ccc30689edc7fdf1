"""The one training loop, for one device, many devices and many hosts."""

import collections
import logging
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh
from ml_collections import ConfigDict
from tqdm import tqdm

from pin_jax.data.corpus import Corpus
from pin_jax.data.label_checks import labelled_turns
from pin_jax.errors import UserError
from pin_jax.evaluation.predictor import Predictor
from pin_jax.evaluation.scores import score
from pin_jax.models.interface import Model, Params
from pin_jax.runtime import hosts
from pin_jax.runtime.mesh import replicate
from pin_jax.storage.progress import Progress
from pin_jax.storage.work_folder import WorkFolder
from pin_jax.training.compiling import compiled_ahead
from pin_jax.training.feed import Feed
from pin_jax.training.optimizer import Schedule, epochs_of
from pin_jax.training.progress_bar import progress_bar
from pin_jax.training.step import Metrics, TrainState, initial_state, make_train_step

_STEPS_IN_FLIGHT = 2
"""Enough that the device always has the next step, and so few that a stop comes at once."""
_MOST_SKIPPED_IN_A_ROW = 10
logger = logging.getLogger(__name__)


class Loop:
    """Carries a run on from its `progress`, which it keeps up to date."""

    def __init__(
        self,
        config: ConfigDict,
        model: Model,
        corpus: Corpus,
        mesh: Mesh,
        folder: WorkFolder,
        progress: Progress,
        first_weights: Params,
    ) -> None:
        self._origin = time.monotonic() - progress.seconds
        self._train, self._model, self._mesh = config.train, model, mesh
        self._folder, self._progress = folder, progress
        self._dev = corpus.splits["dev"] if labelled_turns(corpus.splits["dev"]) else []
        params, moments = self._restored(config) if progress.step else (first_weights, None)
        self._feed = Feed(model, corpus.splits["train"], config, mesh, params)
        steps = self._feed.steps_per_epoch
        if progress.step:
            step, scale = np.int32(progress.step), np.float32(progress.rate_scale)
            seed, schedule = np.uint32(config.seed), Schedule.of(config.train, steps)
            self._state = replicate(TrainState(step, params, moments, scale, seed, schedule), mesh)
        else:
            self._state = initial_state(model, config, steps, mesh, params)
        self._epochs = epochs_of(config.train, steps)
        self._last_step = self._epochs * steps
        self._step = make_train_step(model, config, mesh)
        self._predictor = Predictor(model, mesh)
        self._in_flight: collections.deque[tuple[Metrics, int]] = collections.deque()
        self._saved_at = time.monotonic()

    def _restored(self, config: ConfigDict) -> tuple[Params, Any]:
        """The weights and the optimiser's moments, on every host."""
        like = jax.eval_shape(lambda: initial_state(self._model, config, 1, self._mesh))
        if hosts.is_first():
            arrays = self._folder.restore(like)
        else:
            arrays = jax.tree.map(
                lambda leaf: np.zeros(leaf.shape, leaf.dtype), (like.params, like.optimizer)
            )
        return hosts.share(arrays)

    def _read_metrics(self, bar: tqdm, leave: int = 0) -> None:
        """Wait for the oldest steps, until only `leave` are in flight."""
        progress = self._progress
        while len(self._in_flight) > leave:
            metrics, turns = self._in_flight.popleft()
            values = {name: float(value) for name, value in jax.device_get(metrics).items()}
            progress.add_step(values, turns)
            progress.seconds = time.monotonic() - self._origin
            bar.set_postfix_str(f"loss {values['loss']:.3f}", refresh=False)
            bar.update(turns)
            if progress.skipped_in_a_row >= min(_MOST_SKIPPED_IN_A_ROW, self._last_step):
                raise UserError(
                    f"stopped at step {progress.step}: the last {progress.skipped_in_a_row} gradients were "
                    "not finite, and none was applied. Lower train.learning_rate, or use float32"
                )
            # An epoch's last line waits for its dev scores.
            if progress.step % self._train.log_every == 0 and progress.step % self._feed.steps_per_epoch:
                self._log(progress.close_window(self._feed.steps_per_epoch))

    def _log(self, line: dict[str, Any]) -> None:
        if line["skipped_steps"]:
            logger.warning("Step %(step)d: skipped %(skipped_steps)d steps with non-finite gradients", line)
        if hosts.is_first():
            self._folder.log(line)

    def _end_epoch(self, bar: tqdm) -> None:
        progress = self._progress
        line = progress.close_window(self._feed.steps_per_epoch)
        if not self._dev:
            self._log(line)
            progress.add_epoch(None, self._train, self._last_step)
            return
        states = self._predictor.predict(self._state.params, self._dev)
        scores = score(self._dev, states, self._train.rules)
        progress.seconds = progress.window.start_seconds = time.monotonic() - self._origin
        self._log(
            line | {f"dev_{name}": value for name, value in scores.as_dict().items() if type(value) is float}
        )
        progress.add_epoch(scores.joint_accuracy, self._train, self._last_step)
        self._state = self._state._replace(rate_scale=replicate(np.float32(progress.rate_scale), self._mesh))
        bar.clear()
        logger.info(
            "Epoch %d of %d: dev joint accuracy %.2f%%, slot accuracy %.2f%%",
            line["epoch"],
            self._epochs,
            100 * scores.joint_accuracy,
            100 * scores.slot_accuracy,
        )
        if progress.finished and progress.step < self._last_step:
            logger.info("Stopping early, after %d epochs without gain", progress.epochs_without_gain)

    def _save_is_due(self) -> bool:
        waited = time.monotonic() - self._saved_at
        return (
            hosts.is_first()
            and not self._folder.is_saving()
            and waited >= 60 * self._train.checkpoint_minutes
        )

    def run(self, stop_requested: Callable[[], int]) -> int:
        """Train until the run is finished, and return 0, or until a signal comes, and return that."""
        progress, start, stop = self._progress, self._progress.step, 0
        # Hosts that tune GPU kernels share the work, and so must compile in one order.
        is_ahead = len(self._feed.plan.buckets) > 1 and not self._mesh.is_multi_process
        epoch, first = divmod(start, self._feed.steps_per_epoch)
        ahead = self._feed.one_of_each_shape(self._feed.plan.epoch(epoch), first) if is_ahead else ()
        with (
            compiled_ahead(self._step, self._state, ahead) as take_step,
            progress_bar(progress.turns, self._epochs * self._feed.turns_per_epoch) as bar,
        ):
            for step, (batch, turns) in enumerate(self._feed.batches(start, self._last_step), start + 1):
                self._state, metrics = take_step(self._state, batch)
                self._in_flight.append((metrics, turns))
                self._read_metrics(bar, leave=_STEPS_IN_FLIGHT - 1)
                stop, ends_epoch = stop_requested(), step % self._feed.steps_per_epoch == 0
                if stop or ends_epoch or self._save_is_due():
                    self._read_metrics(bar)
                    if ends_epoch:
                        self._end_epoch(bar)
                    if hosts.is_first():
                        self._folder.save(self._state, progress)
                    self._saved_at = time.monotonic()
                if stop or progress.finished:
                    break
        self._folder.wait()
        return 0 if progress.finished else stop
