"""Turns as the encoder reads them, and how many of them it holds in view."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pin_jax.data.dialogue import Turn
from pin_jax.data.text.plain import word_spans
from pin_jax.models.transformer.tokenizer import Tokenizer, Window

LONGEST_PASSAGE = 192


@dataclass(frozen=True, slots=True)
class Passage:
    """A turn or, of one with over `LONGEST_PASSAGE` pieces, a part."""

    window: Window
    turn: Turn
    spans: tuple[list[tuple[int, int]], list[tuple[int, int]]]
    """Where each of the system's words, and each of the user's, stands in its utterance."""
    ends_turn: bool

    def __len__(self) -> int:
        return len(self.window.pieces)

    def phrase(self, first: int, last: int) -> str | None:
        """The text from one token to another as it was typed, if they are of one utterance."""
        by_user = first >= self.window.user_start
        if last >= len(self) or last < first or by_user != (last >= self.window.user_start):
            return None
        spans, before = self.spans[by_user], by_user * len(self.spans[0])
        start, end = (int(self.window.words[token]) - before for token in (first, last))
        text = self.turn.user if by_user else self.turn.system
        return text[spans[start][0] : spans[end][1]] if min(start, end) >= 0 else None

    def words(self, speaker: int) -> list[str]:
        text = self.turn.user if speaker else self.turn.system
        return [text[start:end] for start, end in self.spans[speaker]]


def spaced_words(text: str, spans: Sequence[tuple[int, int]]) -> list[str]:
    """Each word, with a space before it unless it follows straight on from the last."""
    return [
        f" {text[start:end]}" if not start or text[start - 1].isspace() else text[start:end]
        for start, end in spans
    ]


def passages_of(turn: Turn, tokenizer: Tokenizer, longest: int) -> list[Passage]:
    spans = word_spans(turn.system), word_spans(turn.user)
    system, user = spaced_words(turn.system, spans[0]), spaced_words(turn.user, spans[1])
    windows = list(tokenizer.windows(system, user, longest))
    return [Passage(window, turn, spans, window is windows[-1]) for window in windows]


class View(NamedTuple):
    """The most that the slot layers attend to at once. The state is kept through any number of views."""

    tokens: int
    turns: int

    def holds(self, lengths: Sequence[int]) -> bool:
        return len(lengths) <= self.turns and sum(lengths) <= self.tokens

    def carried(self, lengths: Sequence[int]) -> int:
        """How many of the passages of a full view are read again at the start of the next."""
        count = min(len(lengths), self.turns // 3)
        while count and sum(lengths[-count:]) > self.tokens // 3:
            count -= 1
        return count

    def stretches(self, lengths: Sequence[int]) -> Iterator[tuple[int, int, int]]:
        """Each view of a dialogue: its first passage, the first that is new, and its end."""
        start = new = 0
        for end in range(len(lengths)):
            if not self.holds(lengths[start : end + 1]):
                yield start, new, end
                start, new = end - self.carried(lengths[start:end]), end
        if lengths:
            yield start, new, len(lengths)
