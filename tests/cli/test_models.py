"""The commands that read a trained model."""

import functools
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from pin_jax import UserError, read_dialogues, score
from pin_jax.config import load_config
from pin_jax.storage import named_arrays, stored_model
from tests.data.samples import write_lines
from tests.training import runs
from tests.training.runs import cli


@functools.cache
def exported():
    assert cli("export", f"--model={runs.finished_run()}", f"--output={runs.scratch() / 'exported'}") == 0
    return runs.scratch() / "exported"


def printed(capsys, *arguments):
    capsys.readouterr()
    assert cli(*arguments) == 0
    return json.loads(capsys.readouterr().out)


def test_training_evaluate_and_score_agree(tmp_path, capsys):
    workdir, dev, output = runs.finished_run(), runs.corpus() / "dev.jsonl", tmp_path / "predicted.jsonl"
    scores = printed(
        capsys, "evaluate", f"--model={workdir}", f"--data={runs.corpus()}", "--split=dev", "--json"
    )
    assert (
        scores["joint_accuracy"] == max(line.get("dev_joint_accuracy", 0) for line in runs.lines(workdir)) > 0
    )
    assert cli("predict", f"--model={exported()}", dev, f"--output={output}") == 0
    assert printed(capsys, "score", output, "--json") == scores


def test_a_multiwoz_model_is_right_about_labels_as_people_type_them(tmp_path, capsys):
    cases = {
        "I am looking for a hotel called the Worth House.": {"hotel-name": "Worth House"},
        "I need a train to Ely on Monday.": {"train-destination": "Ely", "train-day": "Monday"},
        "I need a train leaving after 7:45.": {"train-leaveat": "7:45"},
        "I want a guesthouse.": {"hotel-type": "guesthouse"},
        "I need a train to Norwich.": {"train-destination": "Northwich"},
    }
    records = [{"turns": [{"user": user, "state": state}]} for user, state in cases.items()]
    data, output, model = write_lines(tmp_path / "typed.jsonl", records), tmp_path / "out", "bundled:pin"
    scores = printed(capsys, "evaluate", f"--model={model}", f"--data={data}", "--json")
    assert (scores["joint_accuracy"], scores["per_domain"]) == (4 / 5, {"hotel": 1, "train": 2 / 3})
    assert cli("predict", f"--model={model}", data, f"--output={output}") == 0
    assert printed(capsys, "score", output, "--json") == scores
    assert printed(capsys, "score", output, "--json", "--domain=train")["joint_accuracy"] == 2 / 3
    states = [[json.loads(line)["turns"][0]["predicted"]] for line in output.read_text().splitlines()]
    assert score(read_dialogues(data), states).as_dict() == scores
    compared = printed(capsys, "compare", model, output, f"--data={data}", "--json")
    assert (compared["a"], compared["b"], compared["difference"]) == (scores, scores, 0)
    assert cli("compare", model, output) == 1
    assert "give --data" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["evaluate --data=demo", "predict demo", "report --data=demo --output=-"])
def test_a_schema_reaches_the_model(command, tmp_path, capsys):
    schema = write_lines(tmp_path / "slots.json", [{"slots": [{"name": "species"}]}])
    assert cli(*command.split(), "--model=bundled:pin", f"--schema={schema}") == 1
    assert "tracks only the slots that it was trained on" in capsys.readouterr().err


def test_an_export_names_no_folder():
    assert str(runs.scratch()) in (runs.finished_run() / "config.json").read_text()
    assert str(runs.scratch()) not in (exported() / "config.json").read_text()


def test_a_half_export_replaces_a_whole_one(tmp_path):
    folder = shutil.copytree(exported(), tmp_path / "model")
    assert cli("export", f"--model={folder}", f"--output={folder}", "--half") == 0
    assert {array.dtype.name for array in np.load(folder / "weights.npz").values()} == {"float16"}
    whole, half = (
        named_arrays.flatten(stored_model.load_model(each).params) for each in (exported(), folder)
    )
    for name, array in whole.items():
        np.testing.assert_array_equal(half[name], array.astype(np.float16).astype(np.float32), strict=True)


def test_an_export_loads_without_orbax_or_tensorflow():
    check = (
        f"import sys; from pin_jax.storage.stored_model import load_model; load_model({str(exported())!r}); "
        "assert not {'orbax.checkpoint', 'tensorflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def edit(file, change):
    content = json.loads(file.read_text())
    change(content)
    file.write_text(json.dumps(content))


def test_a_model_from_before_a_setting_existed_still_loads(tmp_path):
    folder = shutil.copytree(exported(), tmp_path / "model")
    edit(folder / "config.json", lambda content: content["config"]["model"].pop("interactive"))
    config = stored_model.load_model(folder).config
    assert (config.model.interactive, config.model.hidden_size) == (True, 32)


def halve(files):
    for file in files:
        if file.is_file():
            file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def newer(content):
    content["format"] += 1


@pytest.mark.parametrize(
    ("source", "damage", "message"),
    [
        (exported, lambda folder: edit(folder / "config.json", newer), "upgrade"),
        (exported, lambda folder: halve([folder / "config.json"]), "config.json is damaged"),
        (exported, lambda folder: halve([folder / "weights.npz"]), "is damaged"),
        (exported, lambda folder: np.savez(folder / "weights.npz", other=np.zeros(2)), "is missing"),
        (exported, lambda folder: (folder / "assets.json").write_text("{}"), "is damaged"),
        (exported, lambda folder: (folder / "weights.npz").unlink(), "holds no weights"),
        (exported, shutil.rmtree, "no such folder"),
        (runs.finished_run, lambda folder: halve(folder.glob("checkpoints/*/params/**/d/*")), "is damaged"),
        (
            runs.finished_run,
            lambda folder: [edit(file, newer) for file in folder.glob("checkpoints/*/progress/metadata")],
            "upgrade",
        ),
    ],
)
def test_a_damaged_or_newer_model_gets_a_short_error(source, damage, message, tmp_path, capsys):
    folder = shutil.copytree(source(), tmp_path / "model")
    damage(folder)
    capsys.readouterr()
    assert cli("export", f"--model={folder}", f"--output={tmp_path / 'out'}") == 1
    (error,) = capsys.readouterr().err.splitlines()
    assert message in error
    assert not (tmp_path / "out").exists()


def test_loading_runs_no_code_from_a_model(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    folder = shutil.copytree(exported(), tmp_path / "model")
    np.savez(folder / "weights.npz", embeddings=np.array([Trap()]))
    with pytest.raises(UserError, match="is damaged"):
        stored_model.load_model(folder)
    assert not (tmp_path / "sprung").exists()


def test_an_export_and_a_run_never_overwrite_each_other(capsys):
    before = runs.snapshot(runs.finished_run()), runs.snapshot(exported())
    assert cli("export", f"--model={exported()}", f"--output={runs.finished_run()}") == 1
    assert cli(*runs.train_arguments(exported())) == 1
    assert "holds an exported model" in capsys.readouterr().err
    assert (runs.snapshot(runs.finished_run()), runs.snapshot(exported())) == before


def test_the_default_model_is_the_bundled_one(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(stored_model, "BUNDLED", tmp_path)
    assert cli("evaluate", "--data=demo") == 1
    assert "no such bundled model" in capsys.readouterr().err
    (tmp_path / stored_model.DEFAULT.removeprefix("bundled:")).symlink_to(exported())
    assert stored_model.load_model().config.model.hidden_size == 32


def test_labels_that_match_no_slot_are_refused(tmp_path, capsys):
    data = tmp_path / "other.jsonl"
    data.write_text(json.dumps({"turns": [{"user": "A large one.", "state": {"pizza-size": "large"}}]}))
    assert cli("evaluate", f"--model={exported()}", f"--data={data}") == 1
    assert "match none of the model's slots" in capsys.readouterr().err


def test_the_demo_shows_a_score_and_a_dialogue_for_a_finished_run(monkeypatch, capsys):
    workdir, config = runs.finished_run(), load_config(runs.TINY, [f"--config.data.path={runs.corpus()}"])
    monkeypatch.setattr("pin_jax.config.load_config", lambda name, overrides: {"demo": config}[name])
    assert cli("demo", f"--workdir={workdir}") == 0
    shown = capsys.readouterr().out
    assert "Joint accuracy" in shown
    assert shown.count("User:") == shown.count("State:") == 6 + 3 + 3
    assert "restaurant-book time = 18:30" in shown
    assert "arrival = 14:30, customer = Imogen Achterberg, day = friday" in shown.splitlines()[-1]
