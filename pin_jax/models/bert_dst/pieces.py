"""From a turn to the sequences of word pieces that the encoder reads."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from pin_jax.data.dialogue import Turn
from pin_jax.data.text.rules import TextRules
from pin_jax.models.transformer.checkpoint import SPECIAL_PIECES


class Window(NamedTuple):
    """`[CLS] system [SEP] user [SEP]`, for a turn or a part of a long one."""

    pieces: np.ndarray
    words: np.ndarray
    """For each piece, the index of its word among the system's and the user's, or -1."""
    user_start: int


class Splitter:
    """Safe to share between threads."""

    def __init__(self, encoder: dict[str, Any], rules: TextRules) -> None:
        ids = {piece: index for index, piece in enumerate(encoder["pieces"])}
        self._first, self._separator, self.unknown = (ids[piece] for piece in SPECIAL_PIECES)
        self._tokenizer = Tokenizer(models.WordPiece(ids))
        self._tokenizer.normalizer = normalizers.BertNormalizer(
            lowercase=encoder["lowercase"], strip_accents=encoder["strip_accents"]
        )
        self._tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        self._rules, self._pieces_of = rules, functools.lru_cache(maxsize=2**16)(self._split)
        self.longest: int = encoder["shape"]["max_position_embeddings"]

    def _split(self, word: str) -> list[int]:
        # JSON can hold half a surrogate pair, which the tokenizer refuses.
        return self._tokenizer.encode(word.encode(errors="replace").decode()).ids or [self.unknown]

    def windows(self, turn: Turn, normalised: bool) -> Iterator[Window]:
        """A turn that is too long for the encoder takes several, each sharing half with the next."""
        system, user = (self._rules.cased_words(text, normalised) for text in (turn.system, turn.user))
        split = list(map(self._pieces_of, system + user))
        pieces = list(itertools.chain.from_iterable(split))
        words = [word for word, its_pieces in enumerate(split) for _ in its_pieces]
        boundary, room = sum(map(len, split[: len(system)])), self.longest - 3
        for start in range(0, max(len(pieces) - room, 0) + room // 2, room // 2):
            end = start + room
            middle = min(max(boundary, start), end)
            first, second = slice(start, middle), slice(middle, end)
            yield Window(
                np.array([self._first, *pieces[first], self._separator, *pieces[second], self._separator]),
                np.array([-1, *words[first], -1, *words[second], -1]),
                middle - start + 2,
            )
