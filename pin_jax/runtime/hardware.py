"""What the machine has, found with the standard library alone, since `make` asks before it installs."""

import math
import os
import platform
import re
from pathlib import Path

_GOOGLE_VENDOR = "0x1ae0"
_TPU_DEVICES = {"0x0027", "0x0056", "0x005e", "0x0062", "0x0063", "0x006f", "0x0076"}
_WSL_CUDA = ("usr/lib/wsl/lib/libcuda.so*", "usr/lib/wsl/drivers/*/libcuda.so*")


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def accelerators(root: Path = Path("/")) -> tuple[str, list[str]]:
    """The extra that this machine needs, `tpu` or `cuda`, and the ids of its chips; else "" and none."""
    tpus = sum(
        _read(device / "vendor") == _GOOGLE_VENDOR and _read(device / "device") in _TPU_DEVICES
        for device in root.glob("sys/bus/pci/devices/*")
    )
    if tpus:
        return "tpu", [str(chip) for chip in range(tpus)]
    gpus = [str(chip) for chip, _ in enumerate(root.glob("dev/nvidia[0-9]*"))]
    # WSL2 has one device file for all GPUs of any maker, and NVIDIA's driver adds its library.
    if not gpus and (root / "dev/dxg").exists() and any(any(root.glob(each)) for each in _WSL_CUDA):
        gpus = ["0"]
    if gpus and "CUDA_VISIBLE_DEVICES" in os.environ:
        gpus = [chip for chip in os.environ["CUDA_VISIBLE_DEVICES"].split(",") if chip not in ("", "-1")]
    return "cuda" if gpus else "", gpus


def usable_cores(root: Path = Path("/")) -> list[int]:
    """The cores that this process may run on, and no more of them than its container's quota pays for."""
    if hasattr(os, "sched_getaffinity"):
        cores = sorted(os.sched_getaffinity(0))
    else:
        cores = list(range(os.cpu_count() or 1))
    quota, _, period = _read(root / "sys/fs/cgroup/cpu.max").partition(" ")
    return cores[: math.ceil(int(quota) / int(period))] if quota.isdigit() else cores


def device_kind() -> str:
    """What the work will run on: cpu, cuda or tpu."""
    return "cpu" if cpu_requested() else accelerators()[0] or "cpu"


def cpu_requested() -> bool:
    """Whether the user has told JAX to use the CPU."""
    return "cpu" in (os.environ.get("JAX_PLATFORMS", "").split(",")[0], os.environ.get("JAX_PLATFORM_NAME"))


def _cpu_fact(name: str) -> str:
    found = re.search(rf"^{name}\s*: (.*)", _read(Path("/proc/cpuinfo")), re.MULTILINE)
    return found[1] if found else ""


def cpu_multiplies_bfloat16() -> bool:
    return "avx512_bf16" in _cpu_fact("flags")


def processor() -> str:
    """The CPU's name, with what matters most for its speed here."""
    name = _cpu_fact("model name") or platform.machine()
    return f"{name} with AVX-512 bfloat16" if cpu_multiplies_bfloat16() else name
