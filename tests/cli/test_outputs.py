"""`predict` and `report` replace none of the files that they read."""

import gzip
import json
import shutil
import zipfile
from pathlib import Path

import pytest

from tests.data import samples
from tests.test_formats import STORED
from tests.training import runs
from tests.training.runs import cli

MODEL = "--model=model"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED / "format-1/pin-run", "model")
    slots = [{"name": name} for name in json.loads(Path("model/assets.json").read_text())["slots"]]
    record = {"turns": [{"user": "Hello.", "state": {}}]}
    for name in ("data/train.jsonl", "data/test.jsonl", "elsewhere/dev.jsonl", "calls.jsonl"):
        samples.write_lines(Path(name), [record])
    for name in ("slots.json", "data/schema.json"):
        samples.write_json(Path(name), {"slots": slots})
    Path("data/dev.jsonl").symlink_to(tmp_path / "elsewhere/dev.jsonl")
    samples.write_json(Path("list.json"), [record])
    samples.write_json(Path("data.json"), samples.LAYOUTS["released"])
    with zipfile.ZipFile("calls.zip", "w") as archive:
        archive.write("calls.jsonl")


def assert_refused(arguments, capsys):
    before = runs.snapshot(Path())
    assert cli(*arguments, MODEL) == 1
    assert "choose another --output" in capsys.readouterr().err
    assert runs.snapshot(Path()) == before


@pytest.mark.parametrize("command", ["predict {}", "report --data={}"])
@pytest.mark.parametrize(
    ("data", "output"),
    [
        ("data", "data/train.jsonl"),
        ("data", "elsewhere/dev.jsonl"),
        ("data/test.jsonl", "data/schema.json"),
        ("calls.zip", "data/../calls.zip"),
        ("list.json", "list.json"),
        ("calls.jsonl", "slots.json"),
        ("calls.jsonl", "model/assets.json"),
        ("calls.jsonl", "model/metrics.jsonl"),
        ("calls.jsonl", "model/checkpoints/148/params/_METADATA"),
    ],
)
def test_an_input_is_no_output(command, data, output, capsys):
    assert_refused([*command.format(data).split(), "--schema=slots.json", f"--output={output}"], capsys)


@pytest.mark.parametrize(("file", "format"), [("calls.jsonl", "trade"), ("data.json", "jsonl")])
def test_an_input_is_not_turned_into_another_format(file, format, capsys):
    assert_refused(["predict", file, f"--format={format}", f"--output={file}"], capsys)


def test_corrected_predictions_are_not_predicted_over(capsys):
    file = Path(samples.write_lines(Path("logs.jsonl"), [{"turns": [{"user": "Hello."}]}]))
    arguments = ["predict", file, f"--output={file}"]
    assert cli(*arguments, MODEL) == cli(*arguments, MODEL) == 0
    samples.write_lines(file, [{"turns": [{"user": "Hello.", "predicted": {"mood": "kind"}}]}])
    assert_refused(arguments, capsys)


def test_standard_input_counts_as_an_input(monkeypatch, capsys):
    with open("calls.jsonl") as stream:
        monkeypatch.setattr("sys.stdin", stream)
        assert_refused(["predict", "-", "--format=trade", "--output=calls.jsonl"], capsys)


def test_predictions_are_added_to_a_private_compressed_file():
    file = Path("calls.jsonl.gz")
    file.write_bytes(gzip.compress(Path("calls.jsonl").read_bytes()))
    file.chmod(0o600)
    assert cli("predict", MODEL, file, f"--output={file}") == 0
    (turn,) = json.loads(gzip.decompress(file.read_bytes()))["turns"]
    assert (list(turn), file.stat().st_mode & 0o777) == (["user", "state", "predicted"], 0o600)


@pytest.mark.parametrize(
    ("command", "output"),
    [("predict calls.jsonl", "model/out.jsonl"), ("report --data=data", "data/out.html")],
)
def test_an_earlier_output_among_the_inputs_is_replaced(command, output):
    Path(output).write_text("earlier")
    assert cli(*command.split(), MODEL, f"--output={output}") == 0
    assert "hello" in Path(output).read_text().lower()
