"""The host's side of a conversation: it keeps the carry, and feeds the network a turn at a time."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from pin_jax.data.batching.plan import Capacity
from pin_jax.data.dialogue import Dialogue, State, Turn
from pin_jax.data.text.rules import TextRules
from pin_jax.models.interface import Block, Evidence
from pin_jax.models.pin.detokenizer import Detokenizer
from pin_jax.models.pin.encoder import NEVER, Memory
from pin_jax.models.pin.features import TokenizedDialogues
from pin_jax.models.pin.network import Carry
from pin_jax.models.pin.prediction import power_of_two
from pin_jax.models.pin.vocabulary import PAD

# One compiled shape serves a conversation until it outgrows either of these.
_UTTERANCE_WORDS = 128
_MEMORY_WORDS = 1024


def _with_room(memory: Memory, words: int) -> Memory:
    def grown(array: Any, fill: int) -> np.ndarray:
        more = np.full((1, words - array.shape[1], *array.shape[2:]), fill, array.dtype)
        return np.concatenate([array, more], axis=1)

    return jax.tree.map(grown, memory, Memory(0, PAD, NEVER, False))  # type: ignore[arg-type]


class Streaming:
    """`Stream` for PIN."""

    def __init__(
        self,
        advance: Callable[[Carry, Block], tuple[Block, Carry]],
        start: Carry,
        rules: TextRules,
        detokenizer: Detokenizer,
        place: Callable[[Carry], Carry],
    ) -> None:
        self._advance, self._rules, self._detokenizer, self._place = advance, rules, detokenizer, place
        self._carry, self._words = start, 0
        self._utterances: tuple[str, ...] = ()

    def block(self, tokenized: TokenizedDialogues) -> Block:
        """What the network gets of the next turn."""
        room = max(_UTTERANCE_WORDS, power_of_two(tokenized.by_speaker.max()))
        block = tokenized.pack(np.zeros(1, int), Capacity(1, (1, 2 * room, room), (room, room, room)))
        return block | {"turn": np.int32(len(self._utterances) // 2), "earlier_words": np.int32(self._words)}

    def _take(self, turn: Turn, normalised: bool, **requests: Any) -> tuple[TokenizedDialogues, Block]:
        tokenized = TokenizedDialogues.of(
            [Dialogue((turn,), normalised=normalised)], self._rules, self._detokenizer.ids
        )
        carry, words = self._carry, self._words + len(tokenized.ids)
        if words > carry.memory.words.shape[1]:
            room = max(_MEMORY_WORDS, power_of_two(words))
            carry = self._place(carry._replace(memory=_with_room(carry.memory, room)))
        outputs, carry = self._advance(carry, self.block(tokenized) | requests)
        outputs = {name: np.asarray(array)[0] for name, array in outputs.items()}
        self._carry, self._words = carry, words
        self._utterances += (turn.system, turn.user)
        return tokenized, outputs

    def update(self, turn: Turn, normalised: bool = False) -> tuple[State, dict[str, float]]:
        _, outputs = self._take(turn, normalised)
        (state,) = self._detokenizer.states(outputs, self._utterances)
        confidence = zip(self._detokenizer.slots, outputs["confidence"][0].tolist(), strict=True)
        return state, {slot: min(probability, 1.0) for slot, probability in confidence if slot in state}

    def explain(self, turn: Turn, normalised: bool) -> Evidence:
        tokenized, outputs = self._take(turn, normalised, explain=None)
        words = ["" if word == PAD else self._detokenizer.ids.words[word] for word in tokenized.ids]
        split = tokenized.by_speaker[0, 0]
        facts = {name: outputs[name] for name in ("alpha", "beta")}
        return Evidence(words[:split], words[split:], outputs["attention"][:, : self._words], facts)
