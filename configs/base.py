"""Every setting. Those that all models have are at the values of the `pin` recipe."""

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from pin_jax.models import model_class


def base_config(model: str = "pin") -> ConfigDict:
    """The settings that presets start from; docs/configuration.md explains each."""
    config = ConfigDict()
    config.seed = 0

    config.data = data = ConfigDict()
    data.path = "multiwoz-2.1"
    data.labels = "state"
    data.schema = ""
    data.without_domain = ""
    data.fraction = placeholder(float)
    data.dir = placeholder(str)

    config.model = ConfigDict({"name": model, "precision": "auto", **model_class(model).defaults})

    config.train = train = ConfigDict()
    train.init_from = ""
    train.word_vectors = ""
    train.char_ngrams = ""
    train.rules = "exact"
    train.epochs = placeholder(int)
    train.least_epochs = 8
    train.least_steps = 1200
    train.batch_size = 32
    # References stay live: these two follow an overridden batch size, unless overridden themselves.
    growth = train.get_ref("batch_size").to_float() / 32
    train.learning_rate = 6e-3 * growth ** (1 / 3)
    train.pretrained_rate = 1.0
    train.warmup = growth**0.25 / 12
    train.schedule = "linear"
    train.optimizer = "muon"
    train.weight_decay = 0.1
    train.clip_norm = 1.0
    train.patience = placeholder(int)
    train.microbatches = 1
    train.shapes = 5
    train.log_every = 20
    train.checkpoint_minutes = 5.0
    return config
