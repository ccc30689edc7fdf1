import os
import shlex
import sys

import pytest

from pin_jax.cli import main
from pin_jax.runtime import hardware
from pin_jax.training import sweep

# Its dev score is the hidden size plus the seed, in per cent, and its test score falls as that rises.
# It fails once where a file tells it to.
FAKE_PROGRAM = """
import json, os, pathlib, sys
flags = dict(argument.partition("=")[::2] for argument in sys.argv[2:])
print("models:", os.environ.get("PIN_JAX_MODELS"), file=sys.stderr)
if sys.argv[1] == "evaluate":
    assert (flags["--data"], flags["--split"], flags["--rules"]) == ("demo", "test", "trade"), "wrong data"
    dev = json.loads(pathlib.Path(flags["--model"], "metrics.jsonl").read_text().splitlines()[1])
    print(json.dumps({"joint_accuracy": 1 - dev["dev_joint_accuracy"]}))
    sys.exit()
folder = pathlib.Path(flags["--workdir"])
folder.mkdir(exist_ok=True)
if (folder / "fail").exists():
    (folder / "fail").unlink()
    sys.exit("out of luck")
score = (int(flags["--config.model.hidden_size"]) + int(flags["--config.seed"])) / 100
lines = [{"step": 1}, {"dev_joint_accuracy": score}, {"dev_joint_accuracy": 0.01}]
(folder / "metrics.jsonl").write_text("".join(json.dumps(line) + "\\n" for line in lines))
"""


def arguments(workdir, *more):
    return ["sweep", "--config=demo", f"--workdir={workdir}", "--vary=model.hidden_size=10,20", *more]


@pytest.fixture
def fake_program(monkeypatch):
    monkeypatch.setattr(sweep, "_PROGRAM", (sys.executable, "-c", FAKE_PROGRAM))


def rows(output):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines()[2:]]


def test_a_sweep_reports_a_failure_and_ends_in_a_table_when_run_again(tmp_path, fake_program, capsys):
    failing = tmp_path / "model.hidden_size=20" / "seed=2"
    failing.mkdir(parents=True)
    (failing / "fail").touch()

    assert main(arguments(tmp_path, "--test")) == 1
    assert not list(tmp_path.rglob("*.test.json"))
    output = capsys.readouterr()
    assert "out of luck" in output.err
    assert rows(output.out)[1] == ["model.hidden_size=20", "2 of 3", "20.50", "0.71"]
    assert main(arguments(tmp_path)) == 0
    assert rows(capsys.readouterr().out) == [
        ["model.hidden_size=10", "3 of 3", "11.00", "1.00"],
        ["model.hidden_size=20", "3 of 3", "21.00", "1.00"],
    ]


@pytest.mark.parametrize(("flag", "other"), [("--test", ["-", "-"]), ("--test=all", ["89.50", "0.71"])])
def test_a_sweep_chooses_on_dev_and_then_scores_on_test(flag, other, tmp_path, fake_program, capsys):
    assert main(arguments(tmp_path, "--seeds=0,1", flag, "--config.train.rules=trade")) == 0
    assert [row[4:] for row in rows(capsys.readouterr().out)] == [[*other, ""], ["79.50", "0.71", "yes"]]


def test_a_failure_to_score_is_reported_beside_the_dev_table(tmp_path, fake_program, capsys):
    assert main(arguments(tmp_path, "--seeds=0", "--test", "--config.train.rules=exact")) == 1
    output = capsys.readouterr()
    assert "wrong data" in output.err
    assert [row[2:] for row in rows(output.out)] == [["10.00", "-"], ["20.00", "-"]]


def test_data_without_a_test_split_is_refused_before_any_run(tmp_path, fake_program, capsys):
    data = tmp_path / "test.jsonl"
    data.write_text('{"turns": [{"user": "To Ely.", "state": {"train-destination": "ely"}}]}')
    assert main(arguments(tmp_path / "sweep", "--test", f"--config.data.path={data}")) == 1
    assert "needs a test split" in capsys.readouterr().err
    assert not (tmp_path / "sweep").exists()


def test_the_users_models_reach_every_process(tmp_path, fake_program, monkeypatch, capsys):
    monkeypatch.setenv("PIN_JAX_MODELS", "my model.py")
    assert main(arguments(tmp_path, "--seeds=0", "--test=all", "--config.train.rules=trade")) == 0
    assert [log.read_text() for log in tmp_path.rglob("*.log")] == ["models: my model.py\n" * 2] * 2
    capsys.readouterr()
    assert main(arguments(tmp_path, "--dry-run")) == 0
    assert shlex.split(capsys.readouterr().out)[:2] == ["env", "PIN_JAX_MODELS=my model.py"]


def test_a_dry_run_passes_overrides_through_and_writes_nothing(tmp_path, capsys):
    override = "--config.data.path=my data/it's $HOME.jsonl"
    assert main(arguments(tmp_path, "--vary=train.epochs=1,2", "--seeds=7", override, "--dry-run")) == 0
    commands = [shlex.split(line) for line in capsys.readouterr().out.splitlines()]
    assert len({command[-1] for command in commands}) == 4
    assert all(override in command and "--config.seed=7" in command for command in commands)
    assert not os.listdir(tmp_path)


def test_one_bad_value_stops_a_sweep_before_any_run(tmp_path, capsys):
    assert main(arguments(tmp_path, "--vary=train.epochs=1,0")) == 1
    assert "train.epochs must be above 0" in capsys.readouterr().err
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("kind", "variable"), [("cuda", "CUDA_VISIBLE_DEVICES"), ("tpu", "TPU_VISIBLE_CHIPS")]
)
def test_each_run_gets_a_chip(kind, variable, monkeypatch):
    monkeypatch.setattr(hardware, "accelerators", lambda: (kind, ["0", "1"]))
    monkeypatch.setattr(hardware, "cpu_requested", lambda: False)
    assert [place.environment[variable] for place in sweep.places()] == ["0", "1"]
