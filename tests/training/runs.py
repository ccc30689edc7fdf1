"""Tiny training runs, in this process and in others."""

import atexit
import contextlib
import functools
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import jax

from pin_jax.cli import main
from pin_jax.data.readers.own import as_record
from pin_jax.data.sources.demo import demo_splits
from pin_jax.runtime.folders import locate
from pin_jax.runtime.mesh import make_mesh
from pin_jax.storage import checkpoints

ROOT = Path(__file__).parents[2]
TINY = str(Path(__file__).with_name("tiny.py"))
STEPS_PER_EPOCH, STEPS = 16, 128
NO_DROPOUT = ("--config.model.dropout=0", "--config.model.word_dropout=0")
CONSTANT_SAVES = "--config.train.checkpoint_minutes=0"


@functools.cache
def scratch():
    folder = Path(tempfile.mkdtemp(prefix="pin_jax-runs-"))
    atexit.register(shutil.rmtree, folder)
    return folder


@functools.cache
def corpus():
    folder = scratch() / "corpus"
    folder.mkdir()
    for split, dialogues in demo_splits().items():
        kept = dialogues[: 62 if split == "train" else 12]
        (folder / f"{split}.jsonl").write_text("".join(json.dumps(as_record(each)) + "\n" for each in kept))
    return folder


def train_arguments(workdir, *overrides):
    return ["train", f"--config={TINY}", f"--workdir={workdir}", f"--config.data.path={corpus()}", *overrides]


def cli(*arguments, devices=1):
    """Run a command in this process, on its first few devices."""

    def mesh():
        return make_mesh(jax.devices()[:devices])

    with (
        mock.patch("pin_jax.training.run.make_mesh", mesh),
        mock.patch("pin_jax.runtime.mesh.make_mesh", mesh),
    ):
        return main([str(argument) for argument in arguments])


@functools.cache
def finished_run():
    """The folder of a run that nothing interrupted."""
    assert cli(*train_arguments(scratch() / "finished")) == 0
    return scratch() / "finished"


@contextlib.contextmanager
def spawned(arguments, environment=None, module="tests.training.program"):
    """A process with one device, which does not outlive the block."""
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            [sys.executable, "-m", module, *map(str, arguments)],
            cwd=ROOT,
            env=os.environ | {"JAX_NUM_CPU_DEVICES": "1"} | (environment or {}),
            stderr=errors,
        )
        process.errors = lambda: os.pread(errors.fileno(), 1 << 20, 0).decode()
        try:
            yield process
        finally:
            process.kill()
            process.wait()
            print(process.errors())


@contextlib.contextmanager
def spawned_pair(arguments, **options):
    """Two processes of one run, on the loopback address."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    cluster = {"PIN_JAX_CLUSTER": "manual", "PIN_JAX_PROCESS_COUNT": "2", "JAX_COORDINATOR_ADDRESS": address}
    with (
        spawned(arguments, cluster | {"PIN_JAX_PROCESS_ID": "0"}, **options) as first,
        spawned(arguments, cluster | {"PIN_JAX_PROCESS_ID": "1"}, **options) as second,
    ):
        yield first, second


def wait_for(condition, process, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process.poll() is None, "the process ended too soon"
        assert time.monotonic() < deadline
        time.sleep(0.002)


def lines(workdir):
    file = workdir / "metrics.jsonl"
    text = file.read_text() if file.exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def untimed_lines(workdir):
    return [{name: value for name, value in line.items() if "second" not in name} for line in lines(workdir)]


def progress(workdir):
    return checkpoints.latest_progress(locate(workdir))


def saved_steps(workdir):
    return sorted(int(entry.name) for entry in workdir.glob("checkpoints/*") if entry.name.isdigit())


def latest(workdir, item="params"):
    return checkpoints.restore(locate(workdir), progress(workdir).step, item)


def snapshot(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}
