"""The interactive encoder (Eq. 1-2). It reads each dialogue once, for all its turns."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from pin_jax.models.dropout import dropout
from pin_jax.models.pin import gru
from pin_jax.models.pin.layers import distinct, gru_params, run_of_each, starts_of
from pin_jax.models.pin.recurrence import Layers, Text, encode_turns
from pin_jax.models.pin.settings import Settings
from pin_jax.models.pin.vocabulary import UNK, UNK_NUMBER

NEVER = 2**30
"""The turn of padding."""


class Memory(NamedTuple):
    """Both speakers' words in the order spoken. A turn's decoder sees those up to its own."""

    vectors: Float[Array, "dialogue word hidden"]
    words: Int[Array, "dialogue word"]
    """Ids for copying."""
    turn: Int[Array, "dialogue word"]
    by_user: Bool[Array, "dialogue word"]


class _Packing(NamedTuple):
    """Where each word of the memory lies when a speaker's words are packed turn by turn."""

    spans: gru.Spans
    turn: Int[Array, "dialogue word"]
    speaker: Int[Array, "dialogue word"]
    place: Int[Array, "dialogue word"]


def _packing(lengths: Int[Array, "dialogue turn speaker"], words: int, packed: int) -> _Packing:
    dialogues, turns, _ = lengths.shape
    start = starts_of(lengths.T.reshape(2, -1)).reshape(2, turns, dialogues).T
    spoken = lengths.reshape(dialogues, -1)
    utterance = jax.vmap(run_of_each, (0, None))(spoken, words)
    shift = jnp.take_along_axis(start.reshape(dialogues, -1) - starts_of(spoken), utterance, 1, mode="clip")
    place = jnp.where(utterance < 2 * turns, jnp.arange(words) + shift, packed)
    spans = gru.Spans(start.transpose(1, 2, 0), lengths.transpose(1, 2, 0))
    return _Packing(spans, jnp.where(utterance < 2 * turns, utterance // 2, NEVER), utterance % 2, place)


class Encoder(nn.Module):
    """Speaker 0 is the system, and 1 the user."""

    settings: Settings

    def setup(self) -> None:
        hidden = self.settings.config.hidden_size
        self.lower = gru_params(self, "lower", 2, 2, hidden)
        self.upper = gru_params(self, "upper", 2, 2, hidden)

    def __call__(
        self,
        embeddings: Float[Array, "table vocabulary hidden"],
        words: Int[Array, "dialogue word"],
        lengths: Int[Array, "dialogue turn speaker"],
        packed: int,
        key: Array | None = None,
        initial: gru.States | None = None,
    ) -> tuple[Memory, gru.States]:
        """`packed` is room for one speaker's words. Dropout needs a key; `initial` carries a dialogue on."""
        config, tuning = self.settings.config, self.settings.tuning
        packing = _packing(lengths, words.shape[1], packed)
        ids = jnp.full((2, packed), UNK).at[packing.speaker, packing.place].set(words, mode="drop")
        embedded, lookup, count = self._embed(embeddings, ids, lengths.sum((0, 1)), key)
        if initial is None:
            initial = jnp.zeros((2, 2, len(words), config.hidden_size))

        teams = [slice(0, 2)] if tuning.speakers_together else [slice(0, 1), slice(1, 2)]

        def by_team(tree: Any) -> list[Any]:
            return [jax.tree.map(lambda array, team=team: array[team], tree) for team in teams]

        with jax.named_scope("embedding_projection"):
            inputs = [gru.project_all(*own, tuning) for own in by_team((self.lower[0], embedded, count))]
        texts = [Text(gru.Spans(*(part[:, team] for part in packing.spans)), lookup[team]) for team in teams]
        layers = by_team(Layers(self.lower[1], *self.upper))
        outputs, final = encode_turns(layers, inputs, texts, by_team(initial), config.interactive, tuning)
        vectors = jnp.concatenate(outputs).at[packing.speaker, packing.place].get(mode="fill", fill_value=0)
        return Memory(vectors, words, packing.turn, packing.speaker == 1), jnp.concatenate(final)

    def _embed(
        self, embeddings: Array, ids: Array, count: Array, key: Array | None
    ) -> tuple[Array, Array, Array]:
        """The rows to project, each word's row among them, and their number.

        A word that a speaker repeats is projected once, unless each occurrence has its own dropout.
        """
        config, known = self.settings.config, self.settings.words
        unknown = ids >= known
        number = jnp.where(
            unknown, ids % 2, jnp.frombuffer(self.settings.numbers, bool).take(ids, mode="clip")
        )
        if key is not None:
            key, word_key = jax.random.split(key)
            unknown |= jax.random.bernoulli(word_key, config.word_dropout, ids.shape)
        ids = jnp.where(unknown, jnp.where(number, UNK_NUMBER, UNK), ids)
        lookup = jnp.broadcast_to(jnp.arange(ids.shape[1]), ids.shape)
        if key is None or not config.dropout_per_occurrence:
            ids, lookup, count = jax.vmap(distinct, (0, 0, None))(ids, lookup < count[:, None], known)
        table = jnp.arange(2)[:, None] % len(embeddings)
        return dropout(embeddings[table, ids], config.dropout, key), lookup, count
