"""From `--config` and its overrides to checked settings, and from stored settings back to a config."""

import ast
import difflib
import inspect
import runpy
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from pin_jax.configs.base import base_config
from pin_jax.errors import UserError
from pin_jax.models import model_class
from pin_jax.ranges import NOT_NEGATIVE, POSITIVE, POSITIVE_OR_NONE, SHARE, Range, check_ranges, one_of

FREE_KEYS = (
    "data.path",
    "data.schema",
    "data.dir",
    "model.kernels",
    "train.microbatches",
    "train.shapes",
    "train.log_every",
    "train.checkpoint_minutes",
)
"""The settings that may change when a run resumes."""

_PREFIX = "--config."
_PRESETS = Path(inspect.getfile(base_config)).parent
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_PARSERS: dict[type, tuple[Callable[[str], Any], str]] = {
    bool: (lambda text: _TRUTHS[text.lower()], "true or false"),
    int: (int, "a whole number"),
    float: (float, "a number"),
    str: (str, "text"),
    tuple: (lambda text: tuple(ast.literal_eval(text)), "a tuple such as (1, 2)"),
}
# The batch size comes first, since the rate and the warm-up are computed from it.
_RANGES = {
    "train.batch_size": POSITIVE,
    "train.epochs": POSITIVE_OR_NONE,
    "train.least_epochs": POSITIVE,
    "train.least_steps": POSITIVE,
    "train.learning_rate": POSITIVE,
    "train.pretrained_rate": NOT_NEGATIVE,
    "train.warmup": SHARE._replace(wanted="a share of the run, from 0 to 1"),
    "train.schedule": one_of("linear", "plateau"),
    "train.optimizer": one_of("adamw", "muon", "adam"),
    "train.weight_decay": NOT_NEGATIVE,
    "train.clip_norm": Range(lambda value: value > 0, "above 0"),
    "train.patience": POSITIVE_OR_NONE,
    "train.microbatches": POSITIVE,
    "train.shapes": Range(lambda value: 1 <= value <= 8, "from 1 to 8"),
    "train.log_every": POSITIVE,
    "train.checkpoint_minutes": Range(lambda value: value >= 0, "0 or more"),
    "train.rules": one_of("exact", "trade", "sgd"),
    "data.path": Range(bool, "set, with --config.data.path, to a file, a folder or a corpus name"),
    "data.fraction": Range(lambda value: value is None or 0 <= value <= 1, "a share from 0 to 1, or None"),
    "seed": Range(lambda value: 0 <= value < 2**31, "from 0 to 2147483647"),
}


def presets() -> list[str]:
    return sorted(file.stem for file in _PRESETS.glob("*.py") if file.stem not in ("__init__", "base"))


def _keys(config: ConfigDict) -> Iterator[str]:
    for name, value in config.items(preserve_field_references=True):
        if isinstance(value, ConfigDict):
            yield from (f"{name}.{key}" for key in _keys(value))
        else:
            yield name


def _unknown(key: str, known: Sequence[str]) -> UserError:
    near = [name for name in known if name.endswith(f".{key.rpartition('.')[2]}")]
    near = near or difflib.get_close_matches(key, known, n=1)
    return UserError(f"unknown config key {key!r}" + (f"; did you mean {near[0]}?" if near else ""))


def _base_of(config: Mapping[str, Any]) -> ConfigDict:
    """The base config of the model that these settings name."""
    return base_config(config.get("model", {}).get("name", "pin"))


def _read(name: str) -> ConfigDict:
    """The config of a preset or a file. What follows a colon goes to its `get_config`."""
    source, _, argument = name.partition(":")
    file = _PRESETS / f"{source}.py" if source in presets() else Path(source).expanduser()
    if not file.is_file():
        raise UserError(f"--config={source}: no such file, nor one of the presets {', '.join(presets())}")
    try:
        get_config = runpy.run_path(str(file)).get("get_config")
        config = get_config and (get_config(argument) if argument else get_config())
    except Exception as error:
        raise UserError(f"--config={name}: {type(error).__name__}: {error}") from None
    if not isinstance(config, ConfigDict):
        raise UserError(f"{file}: must define get_config(), which returns a ConfigDict")
    known, given = list(_keys(_base_of(config))), list(_keys(config))
    for key in sorted(set(known) ^ set(given)):
        if key in given:
            raise _unknown(key, known)
        raise UserError(f"{file}: sets no {key}; start from a preset's get_config()")
    return config


def _assignments(overrides: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """Keys and values from `--config.key=value`, `--config.key value` and a bare `--config.switch`."""
    words = list(overrides)
    while words:
        flag, equals, value = words.pop(0).partition("=")
        if not flag.startswith(_PREFIX):
            raise UserError(f"unknown argument {flag}; a setting is changed with {_PREFIX}KEY=VALUE")
        if not equals and words and not words[0].startswith("--"):
            equals, value = "=", words.pop(0)
        yield flag.removeprefix(_PREFIX), value if equals else None


def _override(config: ConfigDict, key: str, text: str | None) -> None:
    known = list(_keys(config))
    if key not in known:
        raise _unknown(key, known)
    if key == "model.name" and text != config.model.name:
        raise UserError(f"model.name follows the preset; choose another --config: {', '.join(presets())}")
    section, _, name = key.rpartition(".")
    parent = config[section] if section else config
    kind = parent.get_type(name)
    if text is None and kind is not bool:
        raise UserError(f"{_PREFIX}{key} needs a value")
    parse, wanted = _PARSERS.get(kind, (ast.literal_eval, "a Python literal"))
    optional = key in _keys(base := _base_of(config)) and base[key] is None
    try:
        parent[name] = None if optional and text == "None" else parse("true" if text is None else text)
    except (ValueError, KeyError, TypeError, SyntaxError):
        raise UserError(f"{key} must be {wanted}, not {text!r}") from None


def load_config(name: str, overrides: Sequence[str] = ()) -> ConfigDict:
    """A preset or a config file, with the overrides applied and the settings checked."""
    config = _read(name)
    for key, text in _assignments(overrides):
        _override(config, key, text)
    check_ranges(config, _RANGES)
    return config.lock()


def batch_for_devices(config: ConfigDict) -> int:
    """The batch size that decides how many CPU devices train; 1 where the model does better on threads."""
    return config.train.batch_size if model_class(config.model.name).device_per_core else 1


def restore_config(stored: Mapping[str, Any]) -> ConfigDict:
    """Stored settings, with the defaults for those that were added since."""

    def over(base: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        return base | {
            name: over(base.get(name, {}), value) if isinstance(value, Mapping) else value
            for name, value in given.items()
        }

    return ConfigDict(over(_base_of(stored).to_dict(), stored)).lock()


def differences(stored: ConfigDict, given: ConfigDict) -> list[str]:
    """What makes two configs different runs, a phrase for each setting."""

    def values(config: ConfigDict) -> dict[str, Any]:
        whole = restore_config(config.to_dict())
        # JSON has no tuples.
        return {key: list(whole[key]) if type(whole[key]) is tuple else whole[key] for key in _keys(whole)}

    old, new = values(stored), values(given)
    return [
        f"{key} is {old.get(key)!r} there and {new.get(key)!r} here"
        for key in sorted(old.keys() | new.keys())
        if key not in FREE_KEYS and old.get(key) != new.get(key)
    ]
