"""An export loses nothing, overwrites only an earlier export, and is never left half replaced."""

import copy
import errno
import itertools
import json
import os
import shutil
from unittest import mock

import jax
import numpy as np
import pytest

from pin_jax.cli import main
from pin_jax.errors import UserError
from pin_jax.storage import named_arrays, staging, weights_file
from pin_jax.storage.metadata import ModelMetadata
from pin_jax.storage.stored_model import export_model, load_model
from tests.test_formats import STORED
from tests.training.runs import snapshot


@pytest.fixture(scope="module")
def old():
    return load_model(STORED / "format-1/pin")


@pytest.fixture
def folder(tmp_path, old):
    export_model(old, tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("seed", range(5))
def test_int8_is_within_half_a_step_of_each_row(seed):
    rng = np.random.default_rng(seed)
    shape = (*rng.integers(1, 4, seed % 3), 128, 256)
    matrix = (rng.normal(size=shape) * 10 ** rng.uniform(-8, 8, (*shape[:-1], 1))).astype(np.float32)
    matrix[..., 0, :] = 0
    others = {"bias": rng.normal(size=2**15).astype(np.float32), "ids": np.arange(2**15).reshape(128, -1)}
    content = weights_file.encode({"matrix": matrix}, int8=True)
    assert len(content) < matrix.nbytes / 3.8
    read = weights_file.decode(content)["matrix"]
    assert read.dtype == np.float32
    assert (np.abs(read - matrix) <= 0.501 / 127 * np.abs(matrix).max(-1, keepdims=True)).all()
    read = weights_file.decode(weights_file.encode(others, int8=True))
    np.testing.assert_array_equal(read["bias"], others["bias"].astype(np.float16), strict=True)
    np.testing.assert_array_equal(read["ids"], others["ids"], strict=True)


@pytest.mark.parametrize("weights", [np.full(3, 1e6, np.float32), np.full((256, 256), np.nan, np.float32)])
def test_weights_that_int8_cannot_hold_are_refused(weights):
    with pytest.raises(UserError, match=r"export without .*--int8"):
        weights_file.encode({"array": weights}, int8=True)


def test_an_int8_export_loads_as_float32(folder, old, monkeypatch):
    monkeypatch.setattr(weights_file, "_FEWEST_WEIGHTS", 1)
    monkeypatch.setattr(weights_file, "_SHORTEST_ROW", 1)
    assert main(["export", f"--model={folder}", f"--output={folder}", "--int8"]) == 0
    assert "int8" in {array.dtype.name for array in np.load(folder / "weights.npz").values()}
    read = named_arrays.flatten(load_model(folder).params)
    for name, array in named_arrays.flatten(old.params).items():
        np.testing.assert_allclose(read[name], array, atol=np.abs(array).max() / 250, strict=True)


@pytest.mark.parametrize("name", ["pin", "pin-run"])
def test_weights_that_the_model_does_not_use_are_an_error(name, tmp_path, old, capsys):
    folder = shutil.copytree(STORED / "format-1" / name, tmp_path / "model")
    model = type(old.model)
    init = model.init

    def without_one(self, key):
        return dict(sorted(init(self, key).items())[1:])

    with mock.patch.object(model, "init", without_one):
        assert main(["export", f"--model={folder}", f"--output={tmp_path / 'new'}"]) == 1
    assert "does not use" in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def test_a_full_disk_leaves_the_earlier_export_as_it_was(folder, old):
    before = snapshot(folder)
    with (
        mock.patch.object(ModelMetadata, "write", side_effect=OSError(errno.ENOSPC, "No space left")),
        pytest.raises(UserError, match="No space left"),
    ):
        export_model(old, folder, half=True)
    assert snapshot(folder) == before


@pytest.mark.parametrize("remote", [False, True])
def test_a_crash_at_any_point_leaves_one_whole_export(remote, folder, old, tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "is_remote", lambda path: remote)
    new = old._replace(params=jax.tree.map(np.zeros_like, old.params), fingerprint="new")
    copies, replace = (tmp_path / str(index) for index in itertools.count()), os.replace

    def copy_and_replace(*arguments):
        shutil.copytree(folder, next(copies))
        replace(*arguments)

    with mock.patch("os.replace", copy_and_replace):
        export_model(new, folder)
    monkeypatch.setattr(jax, "eval_shape", lambda _: old.params)
    seen = set()
    for crashed in tmp_path.glob("[0-9]*"):
        found = load_model(crashed)
        seen.add(found.fingerprint)
        np.testing.assert_equal(found.params, (new if found.fingerprint == "new" else old).params)
        export_model(old, crashed)
        assert sorted(os.listdir(crashed)) == sorted(os.listdir(folder))
        assert load_model(crashed).fingerprint == old.fingerprint
    assert seen == {old.fingerprint, "new"}


def test_an_export_names_its_corpora_and_schema_without_their_folders(tmp_path, old):
    config = copy.deepcopy(old.config)
    config.data.update(path="/secret/a.jsonl,/secret/b", schema="/secret/schema.json")
    export_model(old._replace(config=config), tmp_path)
    data = json.loads((tmp_path / "config.json").read_text())["config"]["data"]
    assert (data["path"], data["schema"]) == ("a.jsonl,b", "schema.json")


def test_modes_and_other_files_are_kept(folder, old):
    (folder / "notes.txt").write_text("mine")
    for file in folder.iterdir():
        file.chmod(0o600)
    export_model(old, folder, half=True)
    assert {file.stat().st_mode & 0o777 for file in folder.iterdir()} == {0o600}
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    "names", [["weights.npz"], ["trained_on.json"], ["assets.json"], ["config.json", "weights.npz"]]
)
def test_another_programs_files_are_not_overwritten(names, tmp_path, old):
    for name in names:
        (tmp_path / name).write_text(json.dumps({"config": "mine"}))
    before = snapshot(tmp_path)
    with pytest.raises(UserError, match="choose another --output"):
        export_model(old, tmp_path)
    assert snapshot(tmp_path) == before
