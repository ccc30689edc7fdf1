"""A trained model for use from Python: whole dialogues in batches, or a conversation turn by turn."""

import os
import threading
from collections.abc import Iterable, Mapping
from typing import Any, Self

import jax

from pin_jax.data.dialogue import Dialogue, State, Turn
from pin_jax.data.limits import Allowance, check_limits
from pin_jax.data.readers import own
from pin_jax.errors import UserError
from pin_jax.evaluation.predictor import Predictor
from pin_jax.models.interface import Model, Params, Stream
from pin_jax.runtime.mesh import make_mesh
from pin_jax.storage.stored_model import load_model


class Conversation:
    """One dialogue in progress. It shares nothing that changes with any other."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._allowance, self._lock = stream, Allowance(), threading.Lock()
        self._turns: list[Turn] = []
        self._state: State = {}
        self._confidence: dict[str, float] = {}

    def update(self, *, user: str, system: str = "") -> State:
        """Hear what the system said and the user's answer, and return the whole state after them."""
        for name, text in (("system", system), ("user", user)):
            if not isinstance(text, str):
                raise UserError(f"{name} must be a string, not {type(text).__name__}")
        turn = Turn(user, system)
        with self._lock:
            allowance = self._allowance.after(turn, "the conversation")
            self._state, self._confidence = self._stream.update(turn)
            self._allowance = allowance
            self._turns.append(turn)
            return self.state

    @property
    def state(self) -> State:
        return dict(self._state)

    @property
    def confidence(self) -> dict[str, float]:
        """The model's probability for the value of each filled slot."""
        return dict(self._confidence)

    @property
    def turns(self) -> list[dict[str, str]]:
        """What was said, as JSON values that `Tracker.start` takes."""
        return [{"system": turn.system, "user": turn.user} for turn in self._turns]


class Tracker:
    """Safe to share between threads."""

    def __init__(self, model: Model, params: Params) -> None:
        devices = jax.local_devices()
        self._model, self._params = model, jax.device_put(params, devices[0])
        self._predictor = Predictor(model, make_mesh(devices))
        # Compiles the step of a conversation, so that none has to wait for that.
        self.start().update(user="")

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> Self:
        """A work folder's best checkpoint, an exported model or, by default, the bundled one."""
        stored = load_model(path)
        return cls(stored.model, stored.params)

    @property
    def slots(self) -> tuple[str, ...]:
        return self._model.slots

    def start(self, history: Iterable[Mapping[str, Any] | Turn] = ()) -> Conversation:
        """A new conversation, which has already heard `history`."""
        records = [{"system": t.system, "user": t.user} if isinstance(t, Turn) else t for t in history]
        dialogue = own.read({"turns": records}, "history")
        # At once, and not after the turns before the one that is too much.
        check_limits(dialogue, "history")
        conversation = Conversation(self._model.stream(self._params))
        for turn in dialogue.turns:
            conversation.update(user=turn.user, system=turn.system)
        return conversation

    def predict(self, dialogues: Iterable[Dialogue]) -> list[list[State]]:
        """The state after each turn of each dialogue."""

        def checked(number: int, dialogue: Dialogue) -> Dialogue:
            if not isinstance(dialogue, Dialogue):
                raise UserError(f"dialogue {number} is a {type(dialogue).__name__}, not a Dialogue")
            check_limits(dialogue, f"dialogue {number}")
            return dialogue

        stream = self._predictor.stream(self._params, (checked(*pair) for pair in enumerate(dialogues, 1)))
        return [states for _, states in stream]
