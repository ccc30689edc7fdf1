"""`metrics.jsonl` and its copy as TensorBoard events."""

import contextlib
import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any

from etils import epath
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter
from tensorboardX.summary import scalar

from pin_jax.runtime.folders import is_remote, reported, write_whole

METRICS_FILE = "metrics.jsonl"
EVENTS_PREFIX = "events.out.tfevents."


def _parsed(content: bytes) -> list[dict[str, Any]]:
    """The lines of metrics, without one that is still being written."""
    return [json.loads(line) for line in content.split(b"\n")[:-1] if line.strip()]


def read_metrics(workdir: epath.Path) -> list[dict[str, Any]]:
    """An empty list for a folder that has no log."""
    file = workdir / METRICS_FILE
    with reported(f"{file} is damaged"):
        return _parsed(file.read_bytes()) if file.exists() else []


class MetricsLog:
    """Appends lines, after cutting the log back to the `length` that the latest checkpoint knows.

    The events are made afresh from the lines that are kept, so they too never hold a step twice. A bucket
    cannot append, so there both files grow on the local disk, and `persist` uploads them.
    """

    def __init__(self, workdir: epath.Path, length: int) -> None:
        self._workdir = workdir
        self._scratch = tempfile.TemporaryDirectory() if is_remote(workdir) else None
        local = Path(self._scratch.name if self._scratch else workdir)
        kept = (workdir / METRICS_FILE).read_bytes()[:length] if (workdir / METRICS_FILE).exists() else b""
        kept = kept[: kept.rfind(b"\n") + 1]
        for stale in workdir.glob(f"{EVENTS_PREFIX}*"):
            stale.unlink()
        self._files = (local / METRICS_FILE, local / f"{EVENTS_PREFIX}{int(time.time())}.pin_jax")
        write_whole(epath.Path(self._files[0]), kept)
        self._lines = self._files[0].open("ab")
        # SummaryWriter's own thread hangs the run when the disk is full.
        self._events = RecordWriter(str(self._files[1]))
        self._events.write(Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString())
        self.length = len(kept)
        lines = _parsed(kept)
        self._origin = time.time() - (lines[-1]["seconds"] if lines else 0)
        for line in lines:
            self._add_events(line)
        self._events.flush()

    def _add_events(self, line: dict[str, Any]) -> None:
        for name, value in line.items():
            if name != "step" and value is not None:
                when = self._origin + line["seconds"]
                event = Event(wall_time=when, step=line["step"], summary=scalar(name, value))
                self._events.write(event.SerializeToString())

    def write(self, line: dict[str, Any]) -> None:
        self.length += self._lines.write(f"{json.dumps(line)}\n".encode())
        self._lines.flush()
        self._add_events(line)
        self._events.flush()

    def persist(self) -> None:
        """Make the lines so far outlive this machine, before a checkpoint counts on them."""
        if self._scratch is None:
            os.fsync(self._lines.fileno())
            return
        for file in self._files:
            write_whole(self._workdir / file.name, file.read_bytes())

    def close(self) -> None:
        # Every write is flushed, so closing fails only after an error that has been raised already.
        for stream in (self._lines, self._events):
            with contextlib.suppress(OSError):
                stream.close()
        if self._scratch:
            self._scratch.cleanup()
