"""Times several sides, each in a process of its own, taking turns."""

import contextlib
import importlib
import logging
import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, NamedTuple

from pin_jax.bench.work import RUNS, Decoded, Trial
from pin_jax.errors import UserError

_LEAST_SECONDS = 2
"""A run is repeated until it has taken this long."""
logger = logging.getLogger(__name__)


class Side(NamedTuple):
    """What makes a `Trial`: `function(work, batch_size, *arguments)`, in a module of this package."""

    function: str
    work: Any
    batch_sizes: tuple[int, ...]
    arguments: tuple[str, ...] = ()


class Timing(NamedTuple):
    rates: list[float]
    """Turns a second, in each run."""
    batch_size: int
    warm_up_seconds: float
    """With compilation, which is in none of the runs."""
    peak_bytes: int
    precision: str
    version: str
    matrix_rate: float | None
    decoded: Decoded
    flop_per_turn: float | None
    facts: dict[str, float]

    @property
    def median(self) -> float:
        return statistics.median(self.rates)


def _rate(trial: Trial, index: int) -> float:
    start, turns = time.perf_counter(), 0
    while time.perf_counter() - start < _LEAST_SECONDS:
        turns += trial.run(index)
    return turns / (time.perf_counter() - start)


class _Contender:
    """A side, at the fastest of its batch sizes. It lives in the side's process."""

    def __init__(self, side: Side) -> None:
        module, _, name = side.function.rpartition(".")
        make = getattr(importlib.import_module(f"pin_jax.bench.{module}"), name)
        self._rates: list[float] = []
        best = -1.0
        for size in side.batch_sizes:
            try:
                trial = make(side.work, size, *side.arguments)
                start = time.perf_counter()
                trial.warm_up()
                seconds = time.perf_counter() - start
                rate = _rate(trial, 0) if len(side.batch_sizes) > 1 else 0
            except RuntimeError as error:
                # A sweep ends at the size that the accelerator cannot hold.
                if best < 0 or "out of memory" not in str(error).lower():
                    raise
                break
            if rate > best:
                best, self._trial, self._size, self._warm_up = rate, trial, size, seconds

    def run(self, index: int) -> float:
        self._rates.append(_rate(self._trial, index))
        return self._rates[-1]

    def profile(self, folder: str) -> None:
        import jax

        with jax.profiler.trace(folder, create_perfetto_trace=True):
            self._trial.run(0)

    def timing(self, with_floor: bool) -> Timing:
        trial = self._trial
        resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
            1 if sys.platform == "darwin" else 1024
        )
        peak = trial.device_bytes() or resident
        matrix_rate = trial.matrix_rate() if with_floor else None
        extras = matrix_rate, trial.decoded(), trial.flop_per_turn(), trial.facts()
        return Timing(self._rates, self._size, self._warm_up, peak, trial.precision, trial.version, *extras)


_contender: _Contender


def _start(side: Side) -> None:
    global _contender
    # The sides share a GPU, and a cached compilation would hide its time.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ.setdefault("JAX_ENABLE_COMPILATION_CACHE", "false")
    _contender = _Contender(side)


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_contender, method)(*arguments)


def time_sides(sides: Mapping[str, Side], profiles: Mapping[str, str], with_floor: bool) -> dict[str, Timing]:
    """Only one side works at a time. `profiles` names the folders for the traces of some sides."""
    with contextlib.ExitStack() as stack:
        context = multiprocessing.get_context("spawn")
        processes = {name: stack.enter_context(ProcessPoolExecutor(1, context)) for name in sides}

        def ask(name: str, *call: Any) -> Any:
            try:
                return processes[name].submit(*call).result()
            except BrokenProcessPool:
                raise UserError(f"the process of {name} died, perhaps for lack of memory") from None

        for name, side in sides.items():
            logger.info("Warming up %s", name)
            ask(name, _start, side)
        for index in range(RUNS):
            for name in sides:
                logger.info(
                    "Run %d of %d, %s: %.1f turns/s", index + 1, RUNS, name, ask(name, _call, "run", index)
                )
        timings = {name: ask(name, _call, "timing", with_floor) for name in sides}
        for name in sides.keys() & profiles.keys():
            ask(name, _call, "profile", profiles[name])
        return timings
