"""The models, behind the one interface of `interface.py`."""

from typing import Any

import jax
from ml_collections import ConfigDict

from pin_jax.data.corpus import Corpus
from pin_jax.models.bert_dst.model import BertDst
from pin_jax.models.interface import Model
from pin_jax.models.pin.model import Pin
from pin_jax.models.tuning import tuning_for

_MODELS: dict[str, type[Pin | BertDst]] = {"pin": Pin, "bert_dst": BertDst}


def architecture_of(config: ConfigDict) -> dict[str, Any]:
    """The settings that a model's weights depend on."""
    return {key: config[key] for key in _MODELS[config.name].architecture}


def takes_device_per_core(config: ConfigDict) -> bool:
    """Whether a model trains faster with a device for each CPU core than with XLA's threads."""
    return _MODELS[config.name].device_per_core


def fit_model(config: ConfigDict, corpus: Corpus, parent: Model | None = None) -> Model:
    """A model for the training split, from the `model` part of a config. It knows `parent`'s words too."""
    assets = _MODELS[config.name].fit_assets(config, corpus, parent.assets() if parent else None)
    return restore_model(config, assets)


def restore_model(config: ConfigDict, assets: dict[str, Any]) -> Model:
    """The model that gave these assets."""
    return _MODELS[config.name](config, assets, tuning_for(jax.default_backend(), config.precision))
