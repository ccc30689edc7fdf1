import itertools
import math
import shutil
from unittest import mock

import jax
import numpy as np
import pytest

from pin_jax.config import load_config
from pin_jax.data.corpus import read_dialogues
from pin_jax.data.label_checks import labelled_turns
from pin_jax.data.splits import digests_of
from pin_jax.runtime.folders import locate
from pin_jax.storage import checkpoints
from pin_jax.storage.progress import Progress
from pin_jax.storage.stored_model import load_model
from pin_jax.training import loop
from tests.training import runs
from tests.training.runs import STEPS, STEPS_PER_EPOCH, cli, train_arguments


def test_the_log_has_each_step_once_and_dev_scores_each_epoch():
    lines = runs.lines(runs.finished_run())
    assert [line["step"] for line in lines] == [n for n in range(1, STEPS + 1) if not n % 3 or not n % 16]
    assert lines[-1]["loss"] < lines[0]["loss"] / 2
    assert all(line["turns_per_second"] > 0 for line in lines)
    assert all(before["seconds"] <= after["seconds"] for before, after in itertools.pairwise(lines))
    turns = labelled_turns(read_dialogues(str(runs.corpus()), "train"))
    epochs = [(line["step"], line["turns"]) for line in lines if "dev_joint_accuracy" in line]
    assert epochs == [(STEPS_PER_EPOCH * n, turns * n) for n in range(1, 9)]


def test_a_finished_run_says_so_and_changes_nothing_even_with_its_data_moved(tmp_path, capsys):
    workdir = runs.finished_run()
    before = runs.snapshot(workdir)
    moved = shutil.copytree(runs.corpus(), tmp_path / "moved")
    free = [f"--config.data.path={moved}", "--config.train.microbatches=2", "--config.train.log_every=7"]
    assert cli(*train_arguments(workdir, *free)) == 0
    last_line = capsys.readouterr().err.splitlines()[-1]
    assert all(words in last_line for words in ("already finished", "turns/s", "wall time"))
    assert runs.snapshot(workdir) == before


def test_a_different_run_is_refused_and_named(tmp_path, capsys):
    workdir = runs.finished_run()
    before = runs.snapshot(workdir)
    assert cli(*train_arguments(workdir, "--config.seed=1", "--config.train.epochs=9")) == 1
    assert "seed is 0 there and 1 here; train.epochs is 8 there and 9 here" in capsys.readouterr().err
    assert cli(*train_arguments(workdir, f"--config.data.path={runs.corpus() / 'train.jsonl'}")) == 1
    assert "data.path has other dialogues" in capsys.readouterr().err
    assert runs.snapshot(workdir) == before


def follow(accuracies, *overrides):
    train, progress = load_config("pin_paper", overrides).train, Progress()
    for accuracy in accuracies:
        progress.step += 1
        progress.add_epoch(accuracy, train, last_step=50)
        yield progress


def test_the_rate_halves_after_two_epochs_without_gain_down_to_its_floor():
    accuracies = [0.1, 0.2, 0.1, 0.3, 0.2, 0.3, 0.1, 0.1, 0.4, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1]
    seen = [(progress.rate_scale, progress.finished) for progress in follow(accuracies)]
    assert [scale for scale, _ in seen] == [1] * 5 + [0.5] * 2 + [0.25] * 3 + [0.125] * 2 + [0.1] * 3
    assert [finished for _, finished in seen] == [False] * 14 + [True]
    assert {each.rate_scale for each in follow(accuracies, "--config.train.schedule=linear")} == {1}


class FakeStep:
    """Stands in for the compiled step: each call adds 1 to the weights, unless its gradient is not finite."""

    def __init__(self, non_finite=()):
        self.non_finite = non_finite

    def __call__(self, state, batch):
        bad = int(state.step) + 1 in self.non_finite
        params = jax.tree.map(lambda array: np.asarray(array) + (not bad), state.params)
        value = math.nan if bad else 1.0
        metrics = {"loss": value, "gradient_norm": value, "learning_rate": state.rate_scale}
        return state._replace(step=state.step + 1, params=params), metrics


def train_with(step, accuracies, workdir, *overrides):
    scores = (mock.Mock(joint_accuracy=each, slot_accuracy=1, as_dict=dict) for each in accuracies)
    with (
        mock.patch.object(loop, "make_train_step", return_value=step),
        mock.patch.object(loop, "Predictor"),
        mock.patch.object(loop, "score", side_effect=scores),
    ):
        return cli(*train_arguments(workdir, *overrides))


def test_a_plateau_reaches_the_step_and_an_early_stop_keeps_the_best_weights(tmp_path):
    plateau = ("--config.train.schedule=plateau", "--config.train.patience=3")
    assert train_with(FakeStep(), [0.1, 0.5, 0.2, 0.3, 0.4], tmp_path, *plateau) == 0
    assert runs.saved_steps(tmp_path) == [32, 80]
    assert {line["step"] > 64: line["learning_rate"] for line in runs.lines(tmp_path)} == {
        False: 1,
        True: 0.5,
    }
    best, last = checkpoints.best_weights(locate(tmp_path)), runs.latest(tmp_path)
    for name in best:
        np.testing.assert_allclose(last[name] - best[name], 48, atol=1e-3)
    assert load_model(tmp_path).config.train.patience == 3


def test_without_a_dev_split_the_last_checkpoint_is_kept_and_the_data_is_not_scored(tmp_path, capsys):
    data = runs.corpus() / "train.jsonl"
    assert train_with(FakeStep(), [], tmp_path, f"--config.data.path={data}", "--config.train.epochs=2") == 0
    assert "on 62 dialogues with 0 for dev" in capsys.readouterr().err
    assert runs.saved_steps(tmp_path) == [runs.progress(tmp_path).best_step] == [2 * STEPS_PER_EPOCH]
    assert cli("evaluate", f"--model={tmp_path}", f"--data={data}") == 1
    assert "nothing was set aside" in capsys.readouterr().err

    other = (f"--config.data.path={data.with_name('dev.jsonl')}", f"--config.train.init_from={tmp_path}")
    assert train_with(FakeStep(), [], tmp_path / "child", *other, "--config.train.epochs=1") == 0
    assert load_model(tmp_path / "child").trained_on > load_model(tmp_path).trained_on


def test_a_domain_that_is_left_out_keeps_its_slots(tmp_path):
    overrides = (
        "--config.data.without_domain=hotel",
        "--config.data.fraction=0.01",
        "--config.train.epochs=1",
    )
    assert train_with(FakeStep(), [0.1], tmp_path, *overrides) == 0
    stored, whole = load_model(tmp_path), read_dialogues(str(runs.corpus()), "train")
    assert "hotel-area" in stored.model.slots
    assert stored.trained_on < digests_of(whole)


def test_non_finite_gradients_are_counted_and_stop_a_run_that_keeps_having_them(tmp_path, capsys):
    assert train_with(FakeStep({2, *range(20, 99)}), [0.1], tmp_path) == 1
    assert "stopped at step 29: the last 10 gradients were not finite" in capsys.readouterr().err
    lines = {line["step"]: (line["loss"], line["skipped_steps"]) for line in runs.lines(tmp_path)}
    assert (lines[3], lines[6], lines[24]) == ((1, 1), (1, 0), (None, 3))
    assert runs.saved_steps(tmp_path) == [16]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("--config.data.path=missing.jsonl", "no such file"),
        ("--config.data.path=broken.jsonl", "broken.jsonl"),
        ("--config.data.schema=broken.jsonl", "broken.jsonl"),
        ("--config.data.fraction=10", "a share from 0 to 1"),
        ("--config.train.epoch=3", "did you mean train.epochs?"),
        ("--config.train.optimizer=sgd", "must be adamw"),
        ("--config.model.hidden_size=0", "model.hidden_size"),
        ("--workdir=broken.jsonl/run", "broken.jsonl/run"),
        ("--workdir=foreign", "another program's results"),
        ("--workdir=s3://bucket/run", "gs://"),
    ],
)
def test_bad_input_gets_a_short_error_and_changes_nothing(override, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "broken.jsonl").write_text('{"turns": [')
    (tmp_path / "foreign" / "checkpoints" / "5").mkdir(parents=True)
    before = runs.snapshot(tmp_path)
    assert cli(*train_arguments("run", override)) == 1
    error = capsys.readouterr().err
    assert message in error.splitlines()[-1]
    assert len(error.splitlines()) <= 2
    assert runs.snapshot(tmp_path) == before
