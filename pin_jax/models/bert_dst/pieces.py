"""From a turn to the windows that BERT-DST reads."""

from collections.abc import Iterator
from typing import Any

from pin_jax.data.dialogue import Turn
from pin_jax.data.text.rules import TextRules
from pin_jax.models.transformer.tokenizer import Tokenizer, Window


class Splitter:
    """Safe to share between threads."""

    def __init__(self, encoder: dict[str, Any], rules: TextRules) -> None:
        self._tokenizer, self._rules = Tokenizer(encoder), rules
        self.unknown = self._tokenizer.unknown
        self.longest: int = encoder["shape"]["max_position_embeddings"]

    def windows(self, turn: Turn, normalised: bool) -> Iterator[Window]:
        system, user = (
            [f" {word}" for word in self._rules.cased_words(text, normalised)]
            for text in (turn.system, turn.user)
        )
        return self._tokenizer.windows(system, user, self.longest)
