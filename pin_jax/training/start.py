"""Where a run's first weights come from: chance, word vectors, an encoder or a trained model."""

import logging
from typing import Any

import jax
from ml_collections import ConfigDict

from pin_jax.data import word_vectors
from pin_jax.errors import UserError
from pin_jax.models.interface import Model, Params
from pin_jax.storage.stored_model import StoredModel, load_model
from pin_jax.training.step import seeded_weights

logger = logging.getLogger(__name__)


def load_parent(config: ConfigDict) -> StoredModel | None:
    """The model that `train.init_from` names. Its architecture replaces the one in `config`."""
    source = config.train.init_from
    if not source:
        return None
    parent = load_model(f"bundled:{config.model.name}" if source == "bundled" else source)
    if parent.config.model.name != config.model.name:
        raise UserError(f"{source} holds a {parent.config.model.name} model, not a {config.model.name}")
    encoder = config.model.get("encoder")
    if source == "bundled" and encoder != parent.config.model.get("encoder"):
        logger.info("The bundled model has another encoder, so this run starts from %s", encoder)
        return None
    changes: dict[str, Any] = {
        key: parent.config.model[key]
        for key in parent.model.architecture
        if config.model[key] != parent.config.model[key]
    }
    config.model.update(changes)
    logger.info("Starting from %s%s", source, "".join(f", with its {k}={v}" for k, v in changes.items()))
    return parent


def check_files(config: ConfigDict) -> None:
    """Refuse at once what `first_weights` would miss."""
    if not config.train.init_from:
        for key in ("train.word_vectors", "train.char_ngrams"):
            word_vectors.check_file(config[key], key)


def first_weights(model: Model, config: ConfigDict, parent: StoredModel | None) -> Params:
    """Host arrays, the same on every host."""

    def fresh() -> Params:
        return jax.device_get(seeded_weights(model, config))

    if parent:
        return model.warm_start(fresh, parent.model, parent.params)
    return model.with_pretrained(fresh(), config.train)
