"""Every setting. Those that both models have are at the values of the `pin` recipe."""

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder


def _pin() -> ConfigDict:
    model = ConfigDict()
    model.name = "pin"
    model.hidden_size = 128
    model.precision = "auto"
    model.interactive = True
    model.distributed_copy = True
    model.recency_bias = False
    model.copy_onward = False
    model.gate_size = 0
    model.change_loss_weight = 0.0
    model.mend_typos = False
    model.shared_embeddings = True
    model.min_word_count = 2
    model.generate_all_words = False
    model.generate_all_slots = False
    model.value_loss_weight = 0.2
    model.teacher_forcing = 1.0
    model.dropout = 0.2
    model.dropout_per_occurrence = False
    model.word_dropout = 0.1
    model.value_swap = 0.4
    model.made_up_values = 0.3
    return model


def _bert_dst() -> ConfigDict:
    model = ConfigDict()
    model.name = "bert_dst"
    model.encoder = "google-bert/bert-base-uncased"
    model.precision = "auto"
    model.shared_encoder = True
    model.dropout = 0.3
    model.value_dropout = 0.3
    model.random_pieces = 0.5
    model.repeated_values = False
    model.known_values_only = False
    return model


MODELS = {"pin": _pin, "bert_dst": _bert_dst}


def base_config(model: str = "pin") -> ConfigDict:
    """The settings that presets start from; docs/configuration.md explains each."""
    config = ConfigDict()
    config.seed = 0

    config.data = data = ConfigDict()
    data.path = "multiwoz-2.1"
    data.labels = "state"
    data.dir = placeholder(str)

    config.model = MODELS[model]()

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
