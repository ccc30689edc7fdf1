import json

import pytest

from pin_jax.config import differences, load_config, presets, restore_config
from pin_jax.errors import UserError


@pytest.mark.parametrize("name", presets())
def test_a_preset_is_the_same_run_after_it_is_stored(name):
    config = load_config(name, ["--config.data.path=demo"])
    assert not differences(restore_config(json.loads(json.dumps(config.to_dict()))), config)


def test_overrides_take_the_type_of_their_setting():
    overrides = "--config.seed 3 --config.model.interactive=False --config.model.generate_all_slots"
    config = load_config("pin", [*overrides.split(), "--config.train.patience=2", "--config.data.path=a=1"])
    assert (config.seed, config.train.patience, config.data.path) == (3, 2, "a=1")
    assert (config.model.interactive, config.model.generate_all_slots) == (False, True)
    assert load_config("pin_paper", ["--config.train.patience=None"]).train.patience is None


def test_the_rate_follows_the_batch_size_unless_it_is_set():
    small, large = (load_config("pin", [f"--config.train.batch_size={size}"]).train for size in (16, 256))
    assert large.learning_rate > small.learning_rate and large.warmup > small.warmup
    overrides = ["--config.train.learning_rate=0.5", "--config.train.batch_size=256"]
    assert load_config("pin", overrides).train.learning_rate == 0.5


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("--config.epochs=3", "did you mean train.epochs"),
        ("--config.train=3", "unknown config key"),
        ("--config.train.epochs=1.5", "a whole number"),
        ("--config.train.epochs", "needs a value"),
        ("--config.train.batch_size=None", "a whole number"),
        ("--config.train.batch_size=-4", "above 0"),
        ("--config.train.learning_rate=nan", "above 0"),
        ("--config.model.interactive=maybe", "true or false"),
        ("--config.seed=-1", "seed must be"),
        ("--config.model.name=bert_dst", "choose another --config"),
        ("--config.model.encoder=x", "unknown config key"),
        ("--epochs=3", "unknown argument"),
    ],
)
def test_a_bad_override_is_named(override, message):
    with pytest.raises(UserError, match=message):
        load_config("pin", [override])


def config_file(folder, line):
    file = folder / "mine.py"
    file.write_text(
        "from pin_jax.configs import pin\n"
        f"def get_config(corpus='demo'):\n    config = pin.get_config()\n    {line}\n    return config\n"
    )
    return file


def test_a_file_gets_what_follows_the_colon(tmp_path):
    assert load_config(f"{config_file(tmp_path, 'config.data.path = corpus')}:sim-m").data.path == "sim-m"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("config.train.epoch = 2", "unknown config key 'train.epoch'"),
        ("del config.train.epochs", "sets no train.epochs"),
        ("config = 1 / 0", "ZeroDivisionError"),
        ("config = {}", "must define get_config"),
    ],
)
def test_a_bad_file_is_explained(line, message, tmp_path):
    with pytest.raises(UserError, match=message):
        load_config(str(config_file(tmp_path, line)))


def test_an_unknown_preset_lists_the_known():
    with pytest.raises(UserError, match="pin_paper"):
        load_config("pinn")


def test_schema_dst_trains_for_longer_on_another_encoder_unless_told_otherwise():
    def train(*settings):
        return load_config("schema_dst", [f"--config.{each}" for each in ("data.path=any", *settings)]).train

    assert train("model.encoder=other").least_steps > train().least_steps
    assert train("train.least_steps=7", "model.encoder=other").least_steps == 7
