"""JAX's global settings. Only commands change them, once, before the backend starts."""

import ctypes
import logging
import os
import platform
import threading
import time

import jax
from ml_collections import ConfigDict

from pin_jax import hardware, hosts
from pin_jax.data.cache import cache_dir
from pin_jax.errors import UserError

_FEWEST_EXAMPLES_A_DEVICE = 4
# XLA aborts when a CPU device waits 40 seconds for another, as a short shard may for a long one.
_XLA_FLAGS = {
    "xla_cpu_collective_call_warn_stuck_timeout_seconds": 600,
    "xla_cpu_collective_call_terminate_timeout_seconds": 3600,
}
# M_TRIM_THRESHOLD, M_MMAP_MAX and M_ARENA_MAX: one heap, which `free` never trims, serves every request.
_MALLOC_OPTIONS = {-1: -1, -4: 0, -8: 1}
_TRIM_SECONDS, _GLANCE_SECONDS = 1, 0.02
logger = logging.getLogger(__name__)


def cpu_device_count(batch_size: int | None, processes: int) -> int:
    """A device for each core, since XLA's threads gain little, while each has enough of a batch."""
    sharing = processes if hosts.on_one_machine() else 1
    cores = max(1, len(hardware.usable_cores()) // sharing)
    if batch_size is None:
        return cores
    return max(1, min(cores, batch_size // (_FEWEST_EXAMPLES_A_DEVICE * processes)))


def _add_xla_flags() -> None:
    given = os.environ.get("XLA_FLAGS", "")
    added = [f"--{name}={value}" for name, value in _XLA_FLAGS.items() if name not in given]
    os.environ["XLA_FLAGS"] = " ".join([*added, given]).strip()


def _release_holes() -> None:
    """Steps of different shapes leave holes in the heap, which would add up over a run."""
    while True:
        time.sleep(_TRIM_SECONDS)
        before = time.process_time()
        time.sleep(_GLANCE_SECONDS)
        # While no step runs, its buffers are a hole too, which the next one would have to fault in again.
        if time.process_time() - before > _GLANCE_SECONDS / 2:
            ctypes.CDLL(None).malloc_trim(0)


def _has_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"


def _keep_freed_memory() -> None:
    """XLA frees a CPU step's buffers, and faulting them in again would take a quarter of the next step."""
    if _has_glibc():
        for option, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)


def _cache_compilation() -> None:
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)


def _check_backend() -> None:
    try:
        backend = jax.default_backend()
    except RuntimeError as error:
        raise UserError(f"JAX cannot start: {error}") from None
    extra, _ = hardware.accelerators()
    if extra and backend == "cpu" and not hardware.cpu_requested():
        raise UserError(
            f"this machine has a {'TPU' if extra == 'tpu' else 'GPU'} that JAX cannot use. "
            f"Install its support with `pip install '.[{extra}]'`, or set JAX_PLATFORMS=cpu to do without"
        )


def start(batch_size: int | None = None, *, join: bool = False, trim: bool = False) -> None:
    """Configure JAX, start its backend and name the devices.

    `batch_size` limits the number of CPU devices. With `join`, the process joins the others that a
    launcher has started with it, if there are any.
    """
    _keep_freed_memory()
    _add_xla_flags()
    _cache_compilation()
    processes = hosts.join() if join else 1
    if (
        jax.config.values["jax_num_cpu_devices"] < 0
        and "host_platform_device_count" not in os.environ["XLA_FLAGS"]
    ):
        jax.config.update("jax_num_cpu_devices", cpu_device_count(batch_size, processes))
    _check_backend()
    if trim and jax.default_backend() == "cpu" and _has_glibc():
        threading.Thread(target=_release_holes, daemon=True).start()
    hosts.meet()
    spread = f" in {processes} processes" if processes > 1 else ""
    logger.info("Devices: %d x %s%s", jax.device_count(), jax.devices()[0].device_kind, spread)


def start_training(config: ConfigDict, *, join: bool = False) -> None:
    """`start`, as suits the model on a CPU."""
    if config.model.name == "bert_dst":
        # Its products are large enough for XLA's threads, and each device would repeat a costly update.
        start(1, join=join)
    else:
        # Its shapes differ severalfold, and so leave large holes in the heap.
        start(config.train.batch_size, join=join, trim=True)
