"""Nothing is lost to a signal, a crash or a full disk."""

import functools
import os
import random
import resource
import signal
import time

import numpy as np
import pytest

from tests.training import runs
from tests.training.runs import CONSTANT_SAVES, STEPS, cli, spawned, train_arguments, wait_for

KILLS = int(os.environ.get("PIN_JAX_TEST_KILLS", "3"))


def finish(workdir):
    """In a process of its own, since this one has more devices, and so more threads to split a sum among."""
    with spawned(train_arguments(workdir)) as process:
        assert process.wait(300) == 0
    return workdir


@functools.cache
def uninterrupted():
    return finish(runs.scratch() / "uninterrupted")


def assert_ends_as_if_uninterrupted(workdir):
    finish(workdir)
    reference = uninterrupted()
    for item in ("params", "optimizer"):
        np.testing.assert_equal(runs.latest(workdir, item), runs.latest(reference, item))
    assert runs.untimed_lines(workdir) == runs.untimed_lines(reference)
    assert sorted(os.listdir(workdir / "checkpoints")) == sorted(os.listdir(reference / "checkpoints"))


def test_a_killed_run_ends_bit_identical(tmp_path):
    rng = random.Random(KILLS)
    targets = sorted(rng.sample(range(3, STEPS - 48), KILLS))
    during_saves = 0
    for index, target in enumerate(targets):
        number = (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT)[index % 4]
        log = tmp_path / "metrics.jsonl"
        with spawned(train_arguments(tmp_path, CONSTANT_SAVES)) as process:
            # The events are made once the log is cut back, so a line that follows is this process's.
            old_events = set(tmp_path.glob("events.*"))
            wait_for(lambda old=old_events: set(tmp_path.glob("events.*")) - old, process)
            size = log.stat().st_size
            wait_for(lambda log=log, size=size: log.stat().st_size > size, process)
            wait_for(lambda target=target: runs.lines(tmp_path)[-1]["step"] >= target, process)
            if index % 4 == 0:
                wait_for(lambda: any(tmp_path.glob("checkpoints/*tmp*")), process)
            else:
                time.sleep(rng.uniform(0, 0.01))
            process.send_signal(number)
            status = process.wait(60)
            assert "Traceback" not in process.errors()
        during_saves += any(tmp_path.glob("checkpoints/*tmp*"))
        if number == signal.SIGKILL:
            assert status == -number
        else:
            assert status == 128 + number
            assert runs.progress(tmp_path).step >= runs.lines(tmp_path)[-1]["step"]
    assert during_saves
    assert_ends_as_if_uninterrupted(tmp_path)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limits another process's files")
def test_a_second_trainer_is_refused_and_a_full_disk_harms_no_checkpoint(tmp_path, capsys):
    with spawned(train_arguments(tmp_path)) as process:
        wait_for(lambda: runs.saved_steps(tmp_path), process)
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        before = runs.snapshot(tmp_path)
        assert cli(*train_arguments(tmp_path)) == 1
        assert "another trainer is running" in capsys.readouterr().err
        assert runs.snapshot(tmp_path) == before

        # The logs stay under this size, and the weights do not: their writes fail as on a full disk.
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (30_000, 30_000))
        process.send_signal(signal.SIGCONT)
        assert process.wait(60) == 1
        assert "cannot write a checkpoint" in process.errors()
        assert "Traceback" not in process.errors()
    assert 0 < runs.progress(tmp_path).step < STEPS
    assert_ends_as_if_uninterrupted(tmp_path)
