"""The launch scripts, with stand-ins on PATH for gcloud, srun and pin-jax that record their arguments."""

import json
import os
import shlex
import signal
import subprocess
import sys

import pytest

from tests.training.runs import ROOT, wait_for

TRAIN = ["--config=pin", "--workdir=gs://b/a run", '--config.data.path=it\'s "$HOME"; `id` * \\n&']
TPU = ["--name=t", "--zone=z"]
RECORDER = f"""#!{sys.executable}
import json, os, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.2), sys.exit(77)))
with open(os.environ["CALLS"], "a") as file:
    launched = {{key: value for key, value in os.environ.items() if "JAX_" in key}}
    print(json.dumps({{"arguments": sys.argv[1:], "environment": launched}}), file=file)
time.sleep(float(os.environ.get("SLEEP", 0)))
if "describe" in sys.argv:
    print("ACTIVE" if '"create"' in open(os.environ["CALLS"]).read() else os.environ.get("STATE", "ACTIVE"))
sys.exit(int(os.environ.get("PIN_JAX_PROCESS_ID") == os.environ.get("FAILING", "none")))
"""


class Launcher:
    def __init__(self, folder):
        self.folder, self.record = folder, folder / "calls.jsonl"
        folder.mkdir(exist_ok=True)
        self.record.touch()
        self.binaries = folder / "pin_jax" / ".venv" / "bin"
        self.binaries.mkdir(parents=True)
        for name in ("gcloud", "srun", "pin-jax"):
            self.put(name, RECORDER)
        self.environment = os.environ | {
            "PATH": f"{self.binaries}:{os.environ['PATH']}",
            "CALLS": str(self.record),
            "PIN_JAX": "pin-jax",
        }

    def put(self, name, program):
        (self.binaries / name).write_text(program)
        (self.binaries / name).chmod(0o755)

    def start(self, *command, **environment):
        return subprocess.Popen(
            command, env=self.environment | environment, cwd=self.folder, stdout=subprocess.PIPE, text=True
        )

    def __call__(self, script, *arguments, **environment):
        process = self.start(ROOT / "launch" / script, *arguments, **environment)
        self.output, _ = process.communicate(timeout=60)
        return process.returncode

    def calls(self, part="arguments"):
        return [json.loads(line)[part] for line in self.record.read_text().splitlines()]


@pytest.fixture
def launch(tmp_path):
    return Launcher(tmp_path)


def test_local_processes_get_their_ids_and_the_overrides(launch):
    assert launch("local.sh", "3", *TRAIN) == 0
    assert launch.calls() == [["train", *TRAIN]] * 3
    environments = launch.calls("environment")
    assert {each["PIN_JAX_PROCESS_ID"] for each in environments} == {"0", "1", "2"}
    (address,) = {each["JAX_COORDINATOR_ADDRESS"] for each in environments}
    assert address.startswith("127.0.0.1:")
    assert launch("local.sh", "2", *TRAIN, FAILING="1") == 1


def test_a_signal_reaches_the_local_processes_which_are_waited_for(launch):
    with launch.start(ROOT / "launch/local.sh", "2", *TRAIN, SLEEP="30") as process:
        wait_for(lambda: len(launch.calls()) == 2, process)
        process.send_signal(signal.SIGTERM)
        assert process.wait(20) == 77


def test_slurm_passes_the_overrides_to_srun(launch):
    assert launch("slurm.sbatch", *TRAIN, SLURM_JOB_ID="1") == 0
    (call,) = launch.calls()
    assert call[-6:] == ["PIN_JAX_CLUSTER=slurm", "pin-jax", "train", *TRAIN]


@pytest.mark.parametrize(("number", "requeued"), [(signal.SIGUSR1, True), (signal.SIGTERM, False)])
def test_a_slurm_job_is_requeued_at_its_time_limit_but_not_when_cancelled(number, requeued, launch):
    assert "#SBATCH --signal=B:USR1@" in (ROOT / "launch/slurm.sbatch").read_text()
    stand_ins = {
        "srun": "trap 'sleep 0.2; touch saved; exit 143' TERM; echo $$ >step; while :; do sleep 0.02; done",
        "scancel": '[[ $* == "--signal=TERM 7" ]] && kill -TERM "$(<step)"',
        "scontrol": '[[ -e saved ]] && echo "$@"',
    }
    for name, script in stand_ins.items():
        launch.put(name, f"#!/usr/bin/env bash\n{script}\n")
    step = launch.folder / "step"
    with launch.start(ROOT / "launch/slurm.sbatch", *TRAIN, SLURM_JOB_ID="7") as process:
        wait_for(lambda: step.exists() and step.read_text(), process)
        process.send_signal(number)
        if number == signal.SIGTERM:
            os.kill(int(step.read_text()), number)
        assert process.wait(20) == 143
        assert (launch.folder / "saved").exists()
        assert process.stdout.read() == ("requeue 7\n" if requeued else "")


@pytest.mark.parametrize("command", [["local.sh", "1"], ["slurm.sbatch"]])
def test_a_dry_run_prints_a_command_that_works(command, launch):
    assert launch(*command, "--dry-run", *TRAIN, PIN_JAX_MODELS="my model.py") == 0
    assert not launch.calls()
    assert "PIN_JAX_MODELS=my model.py" in shlex.split(launch.output)
    with launch.start("bash", "-c", launch.output) as process:
        assert process.wait() == 0
    assert launch.calls()[0][-3:] == TRAIN


@pytest.mark.skipif(sys.platform != "linux", reason="runs what a Linux worker would")
def test_the_overrides_survive_the_shell_of_a_tpu_worker_which_can_be_stopped(launch):
    assert launch("cloud_tpu.sh", "run", *TPU, *TRAIN) == launch("cloud_tpu.sh", "stop", *TPU) == 0
    assert all("--worker=all" in call for call in launch.calls())
    run, stop = (word.partition("=")[2] for call in launch.calls() for word in call if "--command=" in word)
    with launch.start("bash", "-c", run, SLEEP="30") as process:
        wait_for(lambda: len(launch.calls()) == 3, process)
        assert launch.calls()[-1] == ["train", *TRAIN]
        with launch.start("bash", "-c", run) as second:
            assert second.wait() == 1
        with launch.start("bash", "-c", stop):
            assert process.wait(20) == 77


@pytest.mark.skipif(sys.platform != "linux", reason="runs what a Linux worker would")
def test_the_users_models_reach_a_tpu_worker(launch):
    file = launch.folder / "my model.py"
    models = f"{file}, lab.trackers,"
    assert launch("cloud_tpu.sh", "run", *TPU, *TRAIN, PIN_JAX_MODELS=models) == 2
    file.touch()
    assert launch("cloud_tpu.sh", "run", *TPU, *TRAIN, PIN_JAX_MODELS=f"{file},{file.name}") == 2
    assert not launch.calls()
    assert launch("cloud_tpu.sh", "run", *TPU, *TRAIN, PIN_JAX_MODELS=models) == 0
    _, copy, run = launch.calls()
    assert copy[3:7] == ["scp", "--recurse", str(file), "t:pin_jax/"]
    with launch.start("bash", "-c", run[6].removeprefix("--command=")) as process:
        assert process.wait(20) == 0
    assert launch.calls("environment")[-1]["PIN_JAX_MODELS"] == "my model.py,lab.trackers"


@pytest.mark.parametrize(
    ("arguments", "state", "status", "verbs"),
    [
        (["create"], "", 0, "create describe"),
        (["install"], "ACTIVE", 0, "ssh scp ssh"),
        (["resume", *TRAIN], "ACTIVE", 0, "describe ssh scp ssh ssh"),
        (["resume", *TRAIN], "SUSPENDED", 2, "describe"),
        (["resume", "--recreate", "--type=v6e-8", *TRAIN], "ACTIVE", 0, "describe describe ssh scp ssh ssh"),
        (
            ["resume", "--recreate", "--type=v6e-8", *TRAIN],
            "SUSPENDED",
            0,
            "describe delete create describe ssh scp ssh ssh",
        ),
        (["resume", "--recreate", "--type=unknown", *TRAIN], "SUSPENDED", 2, ""),
        (["resume", "--recreate", *TRAIN], "SUSPENDED", 2, ""),
        (["delete"], "ACTIVE", 0, "delete"),
        (["delete", "--dryrun"], "ACTIVE", 2, ""),
        (["delete", "--dry-run"], "ACTIVE", 0, ""),
        (["resume", "--recreate", "--type=v6e-8", "--dry-run", *TRAIN], "SUSPENDED", 0, ""),
    ],
)
def test_a_tpu_is_created_or_deleted_only_on_request(arguments, state, status, verbs, launch):
    assert launch("cloud_tpu.sh", *arguments, *TPU, STATE=state) == status
    assert [call[3] for call in launch.calls()] == verbs.split()


@pytest.mark.parametrize("spot", [[], ["--spot"]])
def test_a_tpu_is_spot_only_on_request(spot, launch):
    assert launch("cloud_tpu.sh", "create", *TPU, "--type=v6e-8", "--dry-run", *spot) == 0
    create = shlex.split(launch.output.splitlines()[0])
    assert "--runtime-version=v2-alpha-tpuv6e" in create
    assert ("--spot" in create) == bool(spot)
