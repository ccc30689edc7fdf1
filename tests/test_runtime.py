import os
import subprocess
import sys

import pytest

from pin_jax.errors import UserError
from pin_jax.runtime import hardware, startup


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def test_chips_are_found_without_jax(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    network_card = {"sys/bus/pci/devices/a/vendor": "0x1ae0\n", "sys/bus/pci/devices/a/device": "0x0042\n"}
    assert hardware.accelerators(write(tmp_path, network_card | {"dev/nvidiactl": ""})) == ("", [])
    assert hardware.accelerators(write(tmp_path, {"dev/nvidia2": "", "dev/nvidia5": ""})) == (
        "cuda",
        ["0", "1"],
    )
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert hardware.accelerators(tmp_path) == ("", [])
    assert hardware.accelerators(write(tmp_path, {"sys/bus/pci/devices/a/device": "0x0063\n"})) == (
        "tpu",
        ["0"],
    )


def test_a_gpu_under_wsl2_is_found_if_it_is_nvidias(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert hardware.accelerators(write(tmp_path, {"dev/dxg": "", "usr/lib/wsl/lib/libd3d12.so": ""})) == (
        "",
        [],
    )
    assert hardware.accelerators(write(tmp_path, {"usr/lib/wsl/lib/libcuda.so.1": ""})) == ("cuda", ["0"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert hardware.accelerators(tmp_path) == ("", [])


def test_the_gpu_flags_are_for_a_gpu_whose_user_has_set_none():
    assert "--xla_gpu_enable_command_buffer=+WHILE" in startup.xla_flags("--xla_dump_to=a", "cuda").split()
    assert "gpu" not in startup.xla_flags("", "cpu") + startup.xla_flags("", "tpu")
    own = "--xla_gpu_enable_command_buffer="
    assert [flag for flag in startup.xla_flags(own, "cuda").split() if "gpu" in flag] == [own]
    assert startup.xla_flags("flags.txt", "cuda") == "flags.txt"


def test_xla_knows_every_flag():
    """XLA ends the process at a flag that it does not know."""
    environment = os.environ | {"XLA_FLAGS": startup.xla_flags("", "cuda")}
    subprocess.run([sys.executable, "-c", "import jax; jax.jit(abs)(1)"], env=environment, check=True)


def test_cores_follow_affinity_and_quota(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {2, 3, 6, 7}, raising=False)
    assert hardware.usable_cores(write(tmp_path, {"sys/fs/cgroup/cpu.max": "max 100000"})) == [2, 3, 6, 7]
    assert hardware.usable_cores(write(tmp_path, {"sys/fs/cgroup/cpu.max": "150000 100000"})) == [2, 3]


@pytest.mark.parametrize(
    ("batch_size", "processes", "devices"), [(None, 1, 16), (256, 1, 16), (16, 1, 4), (16, 2, 2), (3, 1, 1)]
)
def test_a_cpu_device_gets_at_least_four_dialogues(batch_size, processes, devices, monkeypatch):
    monkeypatch.setattr(hardware, "usable_cores", lambda: list(range(16)))
    assert startup.cpu_device_count(batch_size, processes) == devices


@pytest.mark.parametrize(("chosen", "devices"), [({}, 3), ({"JAX_NUM_CPU_DEVICES": "5"}, 5)])
def test_a_command_takes_every_core_unless_the_user_chose(chosen, devices):
    program = (
        "import jax; from pin_jax.runtime import hardware, startup; "
        "hardware.usable_cores = lambda: [0, 1, 2]; "
        "startup.start(); print(jax.device_count('cpu'))"
    )
    environment = {
        name: value for name, value in os.environ.items() if name != "JAX_NUM_CPU_DEVICES"
    } | chosen
    assert int(subprocess.check_output([sys.executable, "-c", program], env=environment)) == devices


def test_the_cpu_is_used_beside_an_accelerator_only_on_request(monkeypatch):
    monkeypatch.setattr(hardware, "accelerators", lambda: ("cuda", ["0"]))
    monkeypatch.setattr("jax.default_backend", lambda: "cpu")
    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    with pytest.raises(UserError, match=r"\[cuda\]"):
        startup.start()
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    startup.start()
