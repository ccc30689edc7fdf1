"""Turns SIGTERM and Ctrl-C into a request to stop, which all processes act on after the same step."""

import contextlib
import itertools
import signal
from collections.abc import Callable, Iterator
from types import FrameType

import jax
from jax.experimental import multihost_utils


@contextlib.contextmanager
def stop_signal() -> Iterator[Callable[[], int]]:
    """Gives a function to call once a step, which returns the signal to stop for, or 0."""
    # In a cluster, even of one process, JAX has taken SIGTERM since start-up. Its service remembers the
    # signal, and agrees on the step.
    in_cluster = jax.distributed.is_initialized()
    received = 0
    calls = itertools.count(1)

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal received
        if received == number == signal.SIGINT:
            raise KeyboardInterrupt
        received = number
        if in_cluster:
            signal.raise_signal(signal.SIGTERM)

    def requested() -> int:
        if not in_cluster:
            return received
        return (
            (received or signal.SIGTERM) if multihost_utils.reached_preemption_sync_point(next(calls)) else 0
        )

    numbers = (signal.SIGINT,) if in_cluster else (signal.SIGINT, signal.SIGTERM)
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
