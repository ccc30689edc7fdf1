"""Many runs side by side, each a `pin-jax` process with a chip or a core to itself."""

import itertools
import json
import logging
import os
import shlex
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING
from urllib.parse import quote

from pin_jax.errors import UserError
from pin_jax.runtime import hardware

if TYPE_CHECKING:
    from ml_collections import ConfigDict

_PROGRAM = (sys.executable, "-m", "pin_jax")
_FIRST_TPU_PORT = 8476
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    settings: tuple[str, ...]
    """The varied ones, as `key=value`."""
    arguments: tuple[str, ...]
    """Those of `pin-jax train`, apart from the work folder."""
    folder: Path

    @property
    def command(self) -> list[str]:
        return [*_PROGRAM, "train", *self.arguments, f"--workdir={self.folder}"]

    def test_command(self, config: "ConfigDict") -> list[str]:
        scored = [f"--model={self.folder}", f"--data={config.data.path}", f"--rules={config.train.rules}"]
        schema = [f"--schema={config.data.schema}"] if config.data.schema else []
        return [*_PROGRAM, "evaluate", *scored, *schema, "--split=test", "--json"]

    @property
    def test_scores(self) -> Path:
        return self.folder.with_suffix(".test.json")

    @property
    def log(self) -> Path:
        return self.folder.with_suffix(".log")

    def best_accuracy(self) -> float:
        lines = map(json.loads, (self.folder / "metrics.jsonl").read_text().splitlines())
        scores = [line["dev_joint_accuracy"] for line in lines if "dev_joint_accuracy" in line]
        if not scores:
            raise UserError(f"{self.folder}: the run has no dev split to compare by; give the data one")
        return max(scores)

    def test_accuracy(self) -> float:
        return json.loads(self.test_scores.read_bytes().splitlines()[-1])["joint_accuracy"]


def plan(
    common: Sequence[str], varied: dict[str, list[str]], seeds: Sequence[int], workdir: Path
) -> list[Run]:
    """Every combination with every seed. A folder's name follows from those, so a sweep can grow."""
    choices = [[f"{key}={value}" for value in values] for key, values in varied.items()]
    return [
        Run(
            settings,
            (*common, *(f"--config.{setting}" for setting in (*settings, f"seed={seed}"))),
            workdir
            / (",".join(quote(each, safe="=") for each in sorted(settings)) or "base")
            / f"seed={seed}",
        )
        for seed in seeds
        for settings in itertools.product(*choices)
    ]


@dataclass(frozen=True)
class Place:
    """Where one run at a time goes."""

    environment: dict[str, str]
    core: int | None = None


def places() -> list[Place]:
    """One for each chip or, where there is none, for each core."""
    kind, chips = ("", []) if hardware.cpu_requested() else hardware.accelerators()
    if kind == "cuda":
        return [Place({"CUDA_VISIBLE_DEVICES": chip}) for chip in chips]
    if kind == "tpu":
        alone = {
            "TPU_CHIPS_PER_PROCESS_BOUNDS": "1,1,1",
            "TPU_PROCESS_BOUNDS": "1,1,1",
            "CLOUD_TPU_TASK_ID": "0",
        }
        return [
            Place(alone | {"TPU_VISIBLE_CHIPS": chip, "TPU_PROCESS_PORT": str(_FIRST_TPU_PORT + index)})
            for index, chip in enumerate(chips)
        ]
    return [Place({"JAX_NUM_CPU_DEVICES": "1"}, core) for core in hardware.usable_cores()]


@dataclass(frozen=True)
class Job:
    """A command for a run. Its messages go to the run's log, and so does its output unless it has a file."""

    run: Run
    command: list[str]
    output: Path | None = None


def _start(job: Job, place: Place) -> subprocess.Popen[bytes]:
    job.run.log.parent.mkdir(parents=True, exist_ok=True)
    # The rest of the environment is inherited, and with it the user's own models.
    environment = os.environ | place.environment | {"PIN_JAX_CLUSTER": ""}
    with job.run.log.open("ab") as log, job.output.open("wb") if job.output else log as output:
        process = subprocess.Popen(job.command, stdout=output, stderr=log, env=environment)
    if place.core is not None and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(process.pid, {place.core})
    logger.info("%s %s", "Scoring" if job.output else "Started", shlex.quote(str(job.run.folder)))
    return process


def execute(jobs: Sequence[Job], places: Sequence[Place]) -> tuple[list[Run], int]:
    """Do every job. Gives the runs whose jobs succeeded, and the signal that stopped the sweep, or 0."""
    waiting, free, finished, stop = list(jobs), list(places), [], 0
    active: dict[subprocess.Popen[bytes], tuple[Run, Place]] = {}

    def pass_on(number: int, frame: FrameType | None) -> None:
        nonlocal stop
        stop = number
        for process in active:
            process.terminate()

    previous = {number: signal.signal(number, pass_on) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        while active or (waiting and not stop):
            if waiting and free and not stop:
                job, place = waiting.pop(0), free.pop(0)
                active[_start(job, place)] = job.run, place
            time.sleep(0.1)
            for process in [process for process in active if process.poll() is not None]:
                run, place = active.pop(process)
                free.append(place)
                if process.returncode == 0:
                    finished.append(run)
                elif not stop:
                    last_line = run.log.read_text(errors="replace").strip().rpartition("\n")[2]
                    logger.error("Failed, see %s: %s", run.log, last_line)
    finally:
        pass_on(stop, None)
        for number, handler in previous.items():
            signal.signal(number, handler)
    return finished, stop


def _by_settings(runs: Sequence[Run]) -> list[list[Run]]:
    combinations = dict.fromkeys(run.settings for run in runs)
    return [[run for run in runs if run.settings == settings] for settings in combinations]


def best_on_dev(runs: Sequence[Run]) -> list[Run]:
    """The runs of the settings with the best mean dev joint accuracy; of equals, the first."""
    return max(_by_settings(runs), key=lambda group: statistics.mean(run.best_accuracy() for run in group))


def _mean_and_deviation(scores: Sequence[float]) -> tuple[str, str]:
    return (
        f"{100 * statistics.mean(scores):.2f}" if scores else "-",
        f"{100 * statistics.stdev(scores):.2f}" if len(scores) > 1 else "-",
    )


def table(runs: Sequence[Run], finished: Sequence[Run], tested: Sequence[Run] = ()) -> str:
    """The mean and sample deviation of joint accuracy over seeds, in Markdown."""
    rows = [["Settings", "Seeds", "Dev joint accuracy", "Deviation"]]
    if tested:
        rows[0] += ["Test joint accuracy", "Deviation", "Chosen on dev"]
    chosen = best_on_dev(runs) if tested else []
    for group in _by_settings(runs):
        dev = [run.best_accuracy() for run in group if run in finished]
        rows.append(
            [
                " ".join(group[0].settings) or "as given",
                f"{len(dev)} of {len(group)}",
                *_mean_and_deviation(dev),
            ]
        )
        if tested:
            # A mean over only some of the seeds would not be that of the row.
            test = [run.test_accuracy() for run in group] if set(group) <= set(tested) else []
            rows[-1] += [*_mean_and_deviation(test), "yes" if group == chosen else ""]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
