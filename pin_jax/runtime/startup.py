"""JAX's global settings. Only commands change them, once, before the backend starts."""

import logging
import os

import jax

from pin_jax.errors import UserError
from pin_jax.runtime import hardware, heap, hosts
from pin_jax.runtime.cache import cache_dir

_FEWEST_EXAMPLES_A_DEVICE = 4
# XLA aborts when a CPU device waits 40 seconds for another, as a short shard may for a long one.
_CPU_FLAGS = {
    "xla_cpu_collective_call_warn_stuck_timeout_seconds": 600,
    "xla_cpu_collective_call_terminate_timeout_seconds": 3600,
}
# A loop of known length becomes a part of a CUDA graph, so the host need not launch each word's kernels.
_GPU_FLAGS = {"xla_gpu_enable_command_buffer": "+WHILE", "xla_gpu_command_buffer_unroll_loops": "true"}
logger = logging.getLogger(__name__)


def cpu_device_count(batch_size: int | None, processes: int) -> int:
    """A device for each core, since XLA's threads gain little, while each has enough of a batch."""
    sharing = processes if hosts.on_one_machine() else 1
    cores = max(1, len(hardware.usable_cores()) // sharing)
    if batch_size is None:
        return cores
    return max(1, min(cores, batch_size // (_FEWEST_EXAMPLES_A_DEVICE * processes)))


def xla_flags(given: str, device_kind: str) -> str:
    """The user's flags after ours. One of theirs about command buffers replaces both of our GPU flags."""
    if given.strip() and not given.lstrip().startswith("-"):
        # XLA takes such a value for the name of a file of flags.
        return given
    ours = _CPU_FLAGS | (_GPU_FLAGS if device_kind == "cuda" and "command_buffer" not in given else {})
    added = [f"--{name}={value}" for name, value in ours.items() if name not in given]
    return " ".join([*added, given]).strip()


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


def start(batch_size: int | None = None, *, join: bool = False) -> None:
    """Configure JAX, start its backend and name the devices.

    `batch_size` limits the number of CPU devices. With `join`, the process joins the others that a
    launcher has started with it, if there are any.
    """
    heap.tune()
    os.environ["XLA_FLAGS"] = xla_flags(os.environ.get("XLA_FLAGS", ""), hardware.device_kind())
    _cache_compilation()
    processes = hosts.join() if join else 1
    if (
        jax.config.values["jax_num_cpu_devices"] < 0
        and "host_platform_device_count" not in os.environ["XLA_FLAGS"]
    ):
        jax.config.update("jax_num_cpu_devices", cpu_device_count(batch_size, processes))
    _check_backend()
    hosts.meet()
    spread = f" in {jax.process_count()} processes" if jax.process_count() > 1 else ""
    logger.info("Devices: %d x %s%s", jax.device_count(), jax.devices()[0].device_kind, spread)
