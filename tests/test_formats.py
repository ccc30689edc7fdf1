"""Models that an earlier release stored. Never write the folders in `stored/` again: add a migration."""

import json
import shutil
from pathlib import Path

import pytest

from pin_jax import Tracker
from pin_jax.config import differences, load_config
from pin_jax.runtime.folders import locate
from pin_jax.storage.metadata import FORMAT, ModelMetadata
from tests.training import runs

STORED = Path(__file__).with_name("stored")


def test_the_present_format_has_its_models():
    assert (STORED / f"format-{FORMAT}").is_dir()


@pytest.mark.parametrize(
    "name", sorted(f"{file.parent.name}/{file.stem}" for file in STORED.glob("format-*/*.json"))
)
def test_a_stored_model_answers_as_it_did(name, caplog):
    conversation = Tracker.load(STORED / name).start()
    assert not [record.message for record in caplog.records if record.name == "absl"]
    for turn in json.loads((STORED / f"{name}.json").read_text()):
        assert conversation.update(system=turn["system"], user=turn["user"]) == turn["state"]
        assert conversation.confidence == pytest.approx(turn["confidence"], abs=1e-3)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stopped_run_carries_on(version, tmp_path):
    folder = shutil.copytree(STORED / f"format-{version}/pin-run", tmp_path / "run")
    stored, stopped_at = ModelMetadata.read(locate(folder)).config, runs.progress(folder).step
    overrides = [f"--config.{key}={stored[key]}" for key in ("model.hidden_size", "train.epochs")]
    overrides.append(f"--config.data.path={STORED / 'format-1/corpus.jsonl'}")
    assert not differences(stored, load_config("pin", overrides))
    assert runs.cli("train", "--config=pin", f"--workdir={folder}", *overrides) == 0
    assert 0 < stopped_at < runs.progress(folder).step
