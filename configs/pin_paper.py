"""The recipe of the authors' released code."""

from ml_collections import ConfigDict
from pin_jax.configs.base import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.model.update(
        hidden_size=400,
        precision="float32",
        shared_embeddings=False,
        min_word_count=1,
        generate_all_words=True,
        generate_all_slots=True,
        value_loss_weight=1.0,
        teacher_forcing=0.5,
        dropout_per_occurrence=True,
        word_dropout=0.3,
        value_swap=0.0,
    )
    config.train.update(
        word_vectors="glove.840B.300d.zip",
        char_ngrams="charNgram.txt",
        rules="trade",
        epochs=50,
        batch_size=5,  # dialogues, which hold the paper's 32 turns
        learning_rate=1e-3,
        warmup=0.0,
        schedule="plateau",
        optimizer="adam",
        weight_decay=2e-5,
        clip_norm=10.0,
        patience=6,
    )
    return config
