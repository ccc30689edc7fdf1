"""Every setting, at the value of the `pin` recipe."""

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder


def base_config() -> ConfigDict:
    """The settings that presets start from; docs/configuration.md explains each."""
    config = ConfigDict()
    config.seed = 0

    config.data = data = ConfigDict()
    data.path = "multiwoz-2.1"
    data.labels = "state"
    data.dir = placeholder(str)

    config.model = model = ConfigDict()
    model.name = "pin"
    model.hidden_size = 256
    model.precision = "auto"
    model.interactive = True
    model.distributed_copy = True
    model.recency_bias = False
    model.copy_onward = False
    model.gate_size = 0
    model.change_loss_weight = 0.0
    model.shared_embeddings = True
    model.min_word_count = 2
    model.generate_all_words = False
    model.generate_all_slots = False
    model.value_loss_weight = 0.2
    model.teacher_forcing = 1.0
    model.dropout = 0.3
    model.dropout_per_occurrence = False
    model.word_dropout = 0.1
    model.value_swap = 0.4
    model.made_up_values = 0.3

    config.train = train = ConfigDict()
    train.epochs = 8
    train.batch_size = 16
    # References stay live: these two follow an overridden batch size, unless overridden themselves.
    growth = train.get_ref("batch_size").to_float() / 16
    train.learning_rate = 4e-3 * growth**0.25
    train.warmup = growth**0.25 / 12
    train.schedule = "linear"
    train.optimizer = "adamw"
    train.weight_decay = 0.05
    train.clip_norm = 1.0
    train.patience = placeholder(int)
    train.microbatches = 1
    train.shapes = 4
    train.log_every = 20
    train.checkpoint_minutes = 5.0
    return config
