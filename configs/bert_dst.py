"""BERT-DST, for your own data or, after a colon, for a corpus."""

from ml_collections import ConfigDict
from pin_jax.configs.base import base_config

_SIMULATED = {"model.value_dropout": 0.4, "model.repeated_values": True}
_SMALL = {
    "model.encoder": "sentence-transformers/all-MiniLM-L6-v2",
    "train.learning_rate": 3e-4,
    "model.value_dropout": 0.1,
    "model.random_pieces": 0.0,
}
_RECIPES = {
    "sim-m": _SIMULATED | {"train.epochs": 5},
    "sim-r": _SIMULATED | {"train.epochs": 3},
    "woz-2.0": _SMALL | {"train.epochs": 5, "model.dropout": 0.1, "model.closed_slots": "area,price range"},
    "dstc2": _SMALL | {"train.epochs": 2, "model.recognised_speech": True},
}


def get_config(corpus: str = "") -> ConfigDict:
    config = base_config("bert_dst")
    config.data.path = corpus
    config.train.update(batch_size=16, least_epochs=3, least_steps=600, shapes=3)
    config.train.update(optimizer="adamw", learning_rate=7e-5, warmup=0.1, weight_decay=0.01)
    if corpus:
        if corpus not in _RECIPES:
            raise ValueError(f"there is a recipe for each of {', '.join(_RECIPES)}")
        config.update_from_flattened_dict(_RECIPES[corpus])
    return config
