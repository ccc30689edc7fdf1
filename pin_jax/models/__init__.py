"""The list of models. A model's code is imported only when a config or a stored model names it."""

import functools
import importlib
import os
import runpy
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pin_jax.errors import UserError

if TYPE_CHECKING:
    from ml_collections import ConfigDict

    from pin_jax.data.corpus import Corpus
    from pin_jax.models.interface import Model

PLUGINS = "PIN_JAX_MODELS"
"""The environment variable that lists files or modules which call `register_model`."""

_BUILT_IN = {
    "pin": "pin_jax.models.pin.model:Pin",
    "bert_dst": "pin_jax.models.bert_dst.model:BertDst",
    "schema_dst": "pin_jax.models.schema_dst.model:SchemaDst",
}
_registered: dict[str, "type[Model]"] = {}


def register_model(name: str, model: "type[Model]") -> None:
    """Make a subclass of `Model` known under the name that `model.name` and stored models use."""
    if name in _BUILT_IN:
        raise UserError(f"{name!r} is the name of a built-in model; register yours under another")
    _registered[name] = model


@functools.cache
def _import_plugin(source: str) -> None:
    try:
        if source.endswith(".py"):
            runpy.run_path(str(Path(source).expanduser()))
        else:
            importlib.import_module(source)
    except Exception as error:
        raise UserError(f"{PLUGINS} names {source}: {type(error).__name__}: {error}") from None


def model_class(name: str) -> "type[Model]":
    """The model of this name. The name only selects among code that the user has installed or listed."""
    if name in _BUILT_IN:
        module, _, attribute = _BUILT_IN[name].partition(":")
        return getattr(importlib.import_module(module), attribute)
    if name not in _registered:
        for source in filter(None, map(str.strip, os.environ.get(PLUGINS, "").split(","))):
            _import_plugin(source)
    if name not in _registered:
        raise UserError(
            f"model.name is {name!r}, and the known models are {', '.join([*_BUILT_IN, *_registered])}. "
            f"For a model of your own, set {PLUGINS} to the file or module that calls "
            f"pin_jax.register_model({name!r}, ...), or make that call first"
        )
    return _registered[name]


def fit_model(config: "ConfigDict", corpus: "Corpus", parent: "Model | None" = None) -> "Model":
    """A model for the training split, from the `model` part of a config. It knows `parent`'s words too."""
    assets = model_class(config.name).fit_assets(config, corpus, parent.assets() if parent else None)
    return restore_model(config, assets)


def restore_model(config: "ConfigDict", assets: dict[str, Any]) -> "Model":
    """The model that gave these assets."""
    return model_class(config.name)(config, assets)
