"""Several processes as one run: how they join, and how the first speaks for all."""

import functools
import json
import logging
import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from pin_jax.errors import UserError

_HEARTBEAT_SECONDS = 60
"""How long a process may be silent before the others give up."""
_LOOPBACK = "127.0.0.1"


def _keep_collectives_on_loopback() -> None:
    """Gloo listens on the host's public address, and JAX has no public setting to choose another."""
    try:
        from jax._src import distributed, xla_bridge
        from jax._src.lib import _jax

        collectives = _jax.make_gloo_tcp_collectives(distributed.global_state.client, hostname=_LOOPBACK)
        factory = functools.partial(xla_bridge.make_cpu_client, collectives)
        xla_bridge.register_backend_factory("cpu", factory, fail_quietly=False)
    except (ImportError, AttributeError, TypeError) as error:
        raise UserError(
            f"JAX {jax.__version__} cannot keep local processes on the loopback address ({error}); "
            "use one process, or a version of JAX that pin-jax's requirements allow"
        ) from None


def on_one_machine() -> bool:
    """Whether the processes meet on the loopback address, so that none needs to listen beyond it."""
    return os.environ.get("JAX_COORDINATOR_ADDRESS", "").startswith(f"{_LOOPBACK}:")


def join() -> int:
    """Join the cluster that `$PIN_JAX_CLUSTER` names, if it is set.

    Gives the number of processes where the launcher states it, and otherwise 1. JAX itself would tell only
    once its backend has started, which is too late to choose the number of CPU devices.
    """
    cluster = os.environ.get("PIN_JAX_CLUSTER")
    if not cluster:
        return 1
    methods = {"manual": "deactivate", "slurm": "slurm", "auto": None}
    if cluster not in methods:
        raise UserError(f"PIN_JAX_CLUSTER is {cluster!r}; choose from {', '.join(methods)}")
    count, index = (os.environ.get(f"PIN_JAX_PROCESS_{name}") for name in ("COUNT", "ID"))
    try:
        jax.distributed.initialize(
            num_processes=int(count) if count else None,
            process_id=int(index) if index else None,
            cluster_detection_method=methods[cluster],
            coordinator_bind_address=os.environ["JAX_COORDINATOR_ADDRESS"] if on_one_machine() else None,
            heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
        )
    except (ValueError, KeyError, RuntimeError) as error:
        raise UserError(f"cannot join the {cluster} cluster: {error}") from None
    if on_one_machine():
        _keep_collectives_on_loopback()
    return int(count or (cluster == "slurm" and os.environ.get("SLURM_NTASKS")) or 1)


def is_first() -> bool:
    """Whether this is the one process that logs, prints and uses the work folder."""
    return jax.process_index() == 0


def meet() -> None:
    """Connect now, while all processes are in step: a first exchange allows only seconds for stragglers."""
    if jax.process_count() > 1:
        # Gloo announces its connections on standard output, which is for results.
        stdout = os.dup(1)
        os.dup2(2, 1)
        try:
            multihost_utils.sync_global_devices("start")
        finally:
            os.dup2(stdout, 1)
            os.close(stdout)
    if not is_first():
        logging.getLogger("pin_jax").setLevel(logging.ERROR)


def share(arrays: Any) -> Any:
    """The first process's tree of arrays. The others pass a tree of the same shapes."""
    return multihost_utils.broadcast_one_to_all(arrays) if jax.process_count() > 1 else arrays


def on_first(function: Callable[[], Any]) -> Any:
    """Call the function in the first process alone, and give all its JSON value or its `UserError`."""
    if jax.process_count() == 1:
        return function()
    try:
        outcome = {"value": function() if is_first() else None}
    except UserError as error:
        outcome = {"error": str(error)}
    sent = np.frombuffer(json.dumps(outcome).encode(), np.uint8)
    # A power of two keeps the exchange to a few compiled shapes.
    size = 1 << int(share(np.int32(max(sent.size, 4095)))).bit_length()
    padded = np.pad(sent, (0, size - sent.size), constant_values=ord(" "))
    outcome = json.loads(np.asarray(share(padded), np.uint8).tobytes())
    if "error" in outcome:
        raise UserError(outcome["error"])
    return outcome["value"]
