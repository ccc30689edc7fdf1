"""A small PIN on the built-in synthetic corpus."""

from ml_collections import ConfigDict
from pin_jax.configs.base import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.data.path = "demo"
    config.model.hidden_size = 64
    config.model.dropout = 0.1
    config.model.value_loss_weight = 1.0
    config.train.epochs = 8
    config.train.learning_rate = 1e-2
    config.train.shapes = 1
    return config
