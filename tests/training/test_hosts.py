"""Two processes on the loopback address, and checkpoints that move between device counts."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from unittest import mock

import jax
import numpy as np
import pytest

from pin_jax.runtime.mesh import make_mesh
from pin_jax.storage.work_folder import WorkFolder
from tests.training import runs
from tests.training.gradient_program import compute
from tests.training.runs import NO_DROPOUT, STEPS, cli, spawned_pair, train_arguments, wait_for

STOPPED_DURING_START = """
import signal, time
from pin_jax.runtime import startup
from pin_jax.training.stop_signal import stop_signal

startup.start(join=True)
signal.raise_signal(signal.SIGTERM)
time.sleep(0.5)
with stop_signal() as requested:
    for step in range(100):
        if stop := requested():
            break
        time.sleep(0.1)
print(int(stop))
"""


def test_a_cluster_of_one_process_remembers_a_stop_during_its_start():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    cluster = {"PIN_JAX_CLUSTER": "manual", "PIN_JAX_PROCESS_COUNT": "1", "PIN_JAX_PROCESS_ID": "0"}
    environment = os.environ | cluster | {"JAX_COORDINATOR_ADDRESS": address}
    output = subprocess.check_output(
        [sys.executable, "-c", STOPPED_DURING_START], env=environment, timeout=120
    )
    assert int(output.split()[-1]) == signal.SIGTERM


def test_two_processes_give_the_loss_gradient_and_states_of_one(tmp_path):
    arguments = (str(runs.finished_run()), str(runs.corpus()))
    with spawned_pair([*arguments, tmp_path / "pair.npz"], module="tests.training.gradient_program") as pair:
        arrays, states = compute(*arguments, make_mesh(jax.devices()[:1]))
        assert [process.wait(300) for process in pair] == [0, 0]
    theirs = np.load(tmp_path / "pair.npz")
    assert any(state for dialogue in states for state in dialogue)
    assert json.loads(str(theirs["states"])) == states
    assert arrays["0.1.loss"] > 0 and arrays["1.1.loss"] > 0
    for name, array in arrays.items():
        np.testing.assert_allclose(theirs[name], array, rtol=1e-4, atol=1e-6, err_msg=name)


def test_a_run_moves_from_four_devices_to_one_and_to_two_processes(tmp_path, capsys):
    one, two = tmp_path / "one", tmp_path / "two"
    log = WorkFolder.log

    def log_and_stop(folder, line):
        log(folder, line)
        signal.raise_signal(signal.SIGTERM)

    with mock.patch.object(WorkFolder, "log", log_and_stop):
        assert cli(*train_arguments(one, *NO_DROPOUT), devices=4) == 128 + signal.SIGTERM
    stopped_at = runs.progress(one).step
    shutil.copytree(one, two)

    with spawned_pair(train_arguments(two, *NO_DROPOUT)) as (first, second):
        wait_for(lambda: runs.saved_steps(two)[-1] > stopped_at, first)
        second.kill()
        assert first.wait(90) != 0
        assert f"Resuming from step {stopped_at} " in first.errors()
        assert "Traceback" not in first.errors()
    crashed_at = runs.progress(two).step

    with spawned_pair(train_arguments(two, *NO_DROPOUT)) as (first, second):
        wait_for(lambda: runs.saved_steps(two)[-1] > crashed_at, first)
        second.terminate()
        assert [first.wait(90), second.wait(90)] == [128 + signal.SIGTERM] * 2
        assert f"Resuming from step {crashed_at} " in first.errors()
        assert "Epoch" not in second.errors()
    assert crashed_at < runs.lines(two)[-1]["step"] <= runs.progress(two).step < STEPS

    assert cli(*train_arguments(one, *NO_DROPOUT)) == 0
    assert f"Resuming from step {stopped_at} " in capsys.readouterr().err
    assert [line["step"] for line in runs.lines(one)] == [
        n for n in range(1, STEPS + 1) if not n % 3 or not n % 16
    ]
    alone, together = runs.lines(one), runs.lines(two)
    assert [line["turns"] for line in together] == [line["turns"] for line in alone[: len(together)]]
    # Rounding differs, and Adam magnifies it as the steps go by.
    assert [line["loss"] for line in together[:6]] == pytest.approx(
        [line["loss"] for line in alone[:6]], rel=1e-3
    )
