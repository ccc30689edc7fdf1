"""The schema-guided tracker. It starts from the bundled one, unless a colon names another recipe."""

from ml_collections import ConfigDict
from pin_jax.configs.base import base_config

_FROM_ENCODER = {
    "train.init_from": "",
    "train.learning_rate": 2e-3,
    "train.pretrained_rate": 0.15,
    "train.least_epochs": 5,
    "train.least_steps": 1500,
    "train.batch_size": 4,
    "train.warmup": 0.04,
}
_BUNDLED = _FROM_ENCODER | {"train.learning_rate": 1.5e-3, "train.pretrained_rate": 0.17}
_RECIPES = {
    "scratch": _FROM_ENCODER,
    "multilingual": _FROM_ENCODER
    | {"model.encoder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}
    # The made-up dialogues are English.
    | {"model.edited": 0.0, "model.simulated": 0.0, "model.invented": 0.0},
    # The bundled model's two stages. The second starts from the first, which `train.init_from` must name.
    "first": _BUNDLED
    | {"train.epochs": 1, "train.schedule": "plateau", "train.warmup": 0.036, "model.other_dialogues": 5000}
    | {"model.edited": 0.3, "model.simulated": 0.55, "model.invented": 0.6},
    "second": _BUNDLED
    | {"seed": 1, "train.epochs": 3, "train.warmup": 0.01, "model.other_dialogues": 1500}
    | {"model.edited": 0.07, "model.simulated": 0.05, "model.invented": 0.09, "model.sketched": 0.65},
}


def get_config(recipe: str = "") -> ConfigDict:
    config = base_config("schema_dst")
    config.data.path = ""
    config.train.update(init_from="bundled", batch_size=2, least_epochs=2, least_steps=160, log_every=50)
    config.train.update(learning_rate=6e-4, pretrained_rate=0.15, warmup=0.1, weight_decay=0.02)
    if recipe:
        if recipe not in _RECIPES:
            raise ValueError(f"the recipes are {', '.join(_RECIPES)}")
        config.update_from_flattened_dict(_RECIPES[recipe])
    return config
