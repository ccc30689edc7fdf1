"""PIN with a recency bias on attention, a bias to copy onward, a deep gate, and mended spacing."""

from ml_collections import ConfigDict
from pin_jax.configs.base import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.model.update(
        recency_bias=True, copy_onward=True, gate_size=64, change_loss_weight=1.0, mend_typos=True
    )
    config.model.update(hidden_size=192, dropout=0.3, value_swap=0.5, made_up_values=0.5)
    config.train.epochs = 16
    return config
