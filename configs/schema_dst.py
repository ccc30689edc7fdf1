"""The schema-guided tracker. It starts from the bundled one, unless a colon names another recipe."""

from types import SimpleNamespace
from typing import Any

from ml_collections import ConfigDict, FieldReference
from pin_jax.configs.base import base_config

_FINE_TUNING = {
    "train.learning_rate": 6e-4,
    "train.least_epochs": 2,
    "train.least_steps": 160,
    "train.batch_size": 2,
    "train.warmup": 0.1,
}
_OTHER_ENCODER = {
    "train.learning_rate": 2e-3,
    "train.least_epochs": 5,
    "train.least_steps": 700,
    "train.batch_size": 2,
    "train.warmup": 0.06,
    # The made-up dialogues are English, and the data may not be.
    **dict.fromkeys(("model.edited", "model.simulated", "model.invented"), 0.0),
}
_SCRATCH = {
    "train.init_from": "",
    "train.learning_rate": 2e-3,
    "train.least_epochs": 5,
    "train.least_steps": 1500,
    "train.batch_size": 4,
    "train.warmup": 0.04,
}
_BUNDLED = _SCRATCH | {"train.learning_rate": 1.5e-3, "train.pretrained_rate": 0.17}
_RECIPES = {
    "scratch": _SCRATCH,
    "multilingual": {
        "train.init_from": "",
        "model.encoder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    },
    # The bundled model's two stages. The second starts from the first, which `train.init_from` must name.
    "first": _BUNDLED
    | {"train.epochs": 1, "train.schedule": "plateau", "train.warmup": 0.036, "model.other_dialogues": 5000}
    | {"model.edited": 0.3, "model.simulated": 0.55, "model.invented": 0.6},
    "second": _BUNDLED
    | {
        "seed": 1,
        "train.epochs": 3,
        "train.warmup": 0.01,
        "model.other_dialogues": 1500,
        "model.readiness": 1.35,
    }
    | {"model.edited": 0.07, "model.simulated": 0.05, "model.invented": 0.09, "model.sketched": 0.65},
}


def _follow_the_encoder(config: ConfigDict) -> None:
    """With another encoder than the bundled one, the slot layers start afresh and need longer training."""
    encoder, bundled = config.model.get_ref("encoder"), config.model.encoder

    def following(usual: Any, other: Any) -> FieldReference:
        choice = SimpleNamespace(fn=lambda _, name: usual if name == bundled else other, args=[encoder])
        return FieldReference(usual, op=choice)

    config.update_from_flattened_dict(
        {key: following(config[key], _OTHER_ENCODER[key]) for key in _OTHER_ENCODER}
    )


def get_config(recipe: str = "") -> ConfigDict:
    config = base_config("schema_dst")
    config.data.path = ""
    config.train.update(init_from="bundled", pretrained_rate=0.15, weight_decay=0.02, log_every=50)
    config.update_from_flattened_dict(_FINE_TUNING)
    if recipe and recipe not in _RECIPES:
        raise ValueError(f"the recipes are {', '.join(_RECIPES)}")
    if recipe in ("", "multilingual"):
        _follow_the_encoder(config)
    config.update_from_flattened_dict(_RECIPES.get(recipe, {}))
    return config
