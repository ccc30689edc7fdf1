"""Work folders in a bucket, for which a local folder stands in. Nothing here reaches the network."""

import json
import os
import shutil
import signal
import tempfile
import time
from unittest import mock

import pytest
from etils import epath

from pin_jax.errors import UserError
from pin_jax.runtime import folders
from pin_jax.storage import lock, metrics_log
from pin_jax.storage.work_folder import WorkFolder
from tests.training import runs


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    for module in (folders, lock, metrics_log):
        monkeypatch.setattr(
            module, "is_remote", lambda path: isinstance(path, epath.Path) and path.is_relative_to(tmp_path)
        )
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1.5)

    def upload(path, text):
        """A bucket never shows half of an object."""
        with tempfile.NamedTemporaryFile("w", dir=tmp_path.parent, delete=False) as file:
            file.write(text)
        os.replace(file.name, path)

    monkeypatch.setattr(type(epath.Path(tmp_path)), "write_text", upload)
    return epath.Path(tmp_path)


def test_a_gs_name_stays_a_bucket():
    with mock.patch.object(folders, "has_tensorflow", return_value=False):
        folder = folders.locate("gs://bucket/run")
    assert str(folder / "checkpoints") == "gs://bucket/run/checkpoints"
    assert folders.is_remote(folder)


def test_a_live_lease_refuses_a_second_trainer_and_a_released_one_does_not(bucket):
    with lock.exclusive(bucket) as check:
        with pytest.raises(UserError, match="another trainer"), lock.exclusive(bucket):
            pass
        check()
    assert not list(bucket.iterdir())


def test_every_record_of_a_lease_has_one_length(bucket):
    lease, lengths = lock._Lease(bucket), set()
    for now in (1.8e9, 1.8e9 + 0.25, 1.8e9 + 1 / 3):
        with mock.patch.object(lock, "time", mock.Mock(time=lambda now=now: now)):
            lease._write()
        lengths.add(len((bucket / "lease.json").read_bytes()))
    assert len(lengths) == 1


def test_a_live_lease_that_is_read_cut_short_is_not_stolen(bucket):
    path = type(bucket)
    read = path.read_bytes
    with lock.exclusive(bucket) as check:
        with (
            mock.patch.object(path, "read_bytes", lambda file: read(file).rstrip()[:-1]),
            pytest.raises(UserError, match="another trainer"),
            lock.exclusive(bucket),
        ):
            pass
        check()


def test_a_dead_trainers_lease_runs_out(bucket):
    expires = time.time() + 0.4
    (bucket / "lease.json").write_text(json.dumps({"owner": "dead", "expires": expires}))
    with lock.exclusive(bucket):
        assert time.time() >= expires


def test_a_trainer_that_lost_its_lease_finds_out_and_leaves_the_new_one(bucket):
    with lock.exclusive(bucket) as check:
        (bucket / "lease.json").write_text(json.dumps({"owner": "other", "expires": 0}))
        with pytest.raises(UserError, match="another trainer"):
            check()
    assert "other" in (bucket / "lease.json").read_text()


def test_a_run_in_a_bucket_resumes_past_an_unfinished_save(bucket, tmp_path):
    reference = runs.finished_run()
    log = WorkFolder.log

    def log_and_stop(folder, line):
        log(folder, line)
        assert not (tmp_path / "metrics.jsonl").exists(), "a bucket cannot be appended to"
        signal.raise_signal(signal.SIGTERM)

    with mock.patch.object(WorkFolder, "log", log_and_stop):
        assert runs.cli(*runs.train_arguments(tmp_path)) == 128 + signal.SIGTERM
    (step,) = runs.saved_steps(tmp_path)
    shutil.copytree(
        tmp_path / "checkpoints" / str(step), tmp_path / "checkpoints" / "99.orbax-checkpoint-tmp"
    )
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 99}\n')
    assert runs.cli(*runs.train_arguments(tmp_path)) == 0
    assert runs.untimed_lines(tmp_path) == runs.untimed_lines(reference)
    assert len(list(tmp_path.glob("events.*"))) == 1
    assert not [*tmp_path.glob("*lock"), *tmp_path.glob("lease.json"), *tmp_path.glob("checkpoints/99*")]
