"""H100s that XLA compiles for but nothing can run on, and counts of what a compiled program does."""

import re
from dataclasses import dataclass, field

from jax.experimental import topologies
from jax.sharding import Mesh

from pin_jax.runtime.mesh import make_mesh

# The figures that OpenXLA publishes for the H100 SXM.
_TARGET = """
gpu_device_info {
  threads_per_block_limit: 1024 threads_per_warp: 32 threads_per_core_limit: 2048
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448 shared_memory_per_core: 233472
  registers_per_core_limit: 65536 registers_per_block_limit: 65536
  core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  memory_bandwidth: 3352320000000 l2_cache_size: 52428800 device_memory_size: 84942979072
  cuda_compute_capability { major: 9 feature_extension: ACCELERATED_FEATURES }
}
platform_name: "CUDA" device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9 minor: 10 } runtime_version { major: 12 minor: 8 }
"""
_KERNELS = {"fusion", "custom-call", "copy", "sort", "all-reduce", "all-reduce-start"}
_NEED_THE_HOST = {"conditional", "infeed", "outfeed", "send", "recv"}


def h100_mesh(count: int) -> Mesh:
    """Needs JAX's CUDA plugin, and no GPU."""
    description = topologies.get_topology_desc(
        platform="cuda", target_config=_TARGET, topology=f"1x1x{count}"
    )
    return make_mesh(description.devices)


@dataclass
class Counts:
    """What one run of a compiled program does."""

    launches: int = 0
    """A loop of unknown length counts as one pass, and a branch not at all."""
    host_waits: list[str] = field(default_factory=list)
    """The loops of unknown length, branches and callbacks, at each of which the GPU waits for the host."""


def count(hlo: str) -> Counts:
    """From the text of an optimised HLO module."""
    found = re.findall(r"^(ENTRY )?%(\S+) \(.*?\{\n(.*?)^\}", hlo, re.S | re.M)
    bodies, counts = {name: body for _, name, body in found}, Counts()

    def visit(name: str, times: int) -> None:
        for operation, rest in re.findall(r" = .*? ([a-z][\w-]*)\((.*)", bodies[name]):
            trips = re.search(r'known_trip_count":\{"n":"(\d+)', rest)
            is_callback = re.search(r'custom_call_target="[^"]*callback', rest)
            if operation in _NEED_THE_HOST or is_callback or (operation == "while" and not trips):
                counts.host_waits += re.findall(r'op_name="([^"]*)', rest)[:1] or [operation]
            if operation in _KERNELS:
                counts.launches += times
            elif operation in ("while", "call"):
                body = re.findall(r"(?:body|to_apply)=%([^,\s]+)", rest)[0]
                visit(body, times * (int(trips[1]) if trips else 1))

    visit(next(name for entry, name, _ in found if entry), 1)
    return counts
