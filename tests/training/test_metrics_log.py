import contextlib
import struct

from etils import epath
from tensorboardX.proto.event_pb2 import Event

from pin_jax.storage.metrics_log import MetricsLog
from tests.training import runs


def events(folder):
    (file,) = folder.glob("events.out.tfevents.*")
    records = file.read_bytes()
    while records:
        (size,) = struct.unpack("<Q", records[:8])
        yield Event.FromString(records[12 : 12 + size])
        records = records[16 + size :]


def test_the_lines_and_the_events_are_cut_back_to_the_checkpoint(tmp_path):
    with contextlib.closing(MetricsLog(epath.Path(tmp_path), 0)) as log:
        log.write({"step": 1, "loss": 4.0, "seconds": 1})
        length = log.length
        log.write({"step": 2, "loss": 9.0, "seconds": 2})
    with contextlib.closing(MetricsLog(epath.Path(tmp_path), length)) as log:
        log.write({"step": 2, "loss": 3.0, "seconds": 2})
    assert [(line["step"], line["loss"]) for line in runs.lines(tmp_path)] == [(1, 4), (2, 3)]
    losses = [
        (event.step, value.simple_value)
        for event in events(tmp_path)
        for value in event.summary.value
        if value.tag == "loss"
    ]
    assert losses == [(1, 4), (2, 3)]
