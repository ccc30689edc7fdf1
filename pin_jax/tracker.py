"""A trained model for use from Python: whole dialogues in batches, or a conversation turn by turn."""

import copy
import functools
import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import jax
from ml_collections import ConfigDict

from pin_jax.data.dialogue import LISTED_NONE, NONE, Dialogue, State, Turn
from pin_jax.data.limits import Allowance, check_limits
from pin_jax.data.readers import chat, own
from pin_jax.data.readers.schema import read_schema, schema_from
from pin_jax.data.readers.values import expect
from pin_jax.data.schema import Schema
from pin_jax.errors import UserError
from pin_jax.evaluation.overrides import Overrides, overridden, still_holding
from pin_jax.evaluation.predictor import Predictor
from pin_jax.models import restore_model
from pin_jax.models.interface import Model, Params, Stream
from pin_jax.runtime.mesh import make_mesh
from pin_jax.storage.stored_model import load_model

_started_in: int | None = None
"""The process in which a tracker has started JAX."""


def _check_process() -> None:
    """JAX's threads do not survive a fork, so a forked process would wait for them for ever."""
    global _started_in
    if _started_in not in (None, os.getpid()):
        raise UserError(
            "this process was forked after a Tracker was loaded, and JAX cannot run in it. Load the Tracker "
            'after the fork, or start processes with multiprocessing.get_context("spawn")'
        )
    _started_in = os.getpid()


@dataclass(frozen=True)
class _Course:
    """All that has happened in a conversation. Each change makes a new one, so copies can share it."""

    turns: tuple[Turn, ...] = ()
    allowance: Allowance = field(default_factory=Allowance)
    state: State = field(default_factory=dict)
    confidence: dict[str, float] = field(default_factory=dict)
    """These two are the model's own."""
    overrides: Overrides = field(default_factory=dict)
    set_since_turn: Overrides = field(default_factory=dict)
    unanswered: str = ""
    """The system's last words in a history, which the next turn answers unless it brings its own."""


class Conversation:
    """One dialogue in progress. It shares nothing that changes with any other, nor with its copies."""

    def __init__(self, tracker: "Tracker", course: _Course, stream: Stream | None = None) -> None:
        self._tracker, self._course, self._stream, self._lock = tracker, course, stream, threading.Lock()

    def update(self, *, user: str, system: str = "") -> State:
        """Take what the system said and the user's answer, and return the whole state after them."""
        for name, text in (("system", system), ("user", user)):
            if not isinstance(text, str):
                raise UserError(f"{name} must be a string, not {type(text).__name__}")
        _check_process()
        with self._lock:
            course = self._course
            turn = Turn(user, system or course.unanswered, set=dict(course.set_since_turn) or None)
            allowance = course.allowance.after(turn, "the conversation")
            stream = copy.copy(self._stream) if self._stream else self._tracker._stream_after(course.turns)
            state, confidence = stream.update(turn)
            overrides = still_holding(course.overrides, turn, course.state, state)
            self._stream = stream
            self._course = _Course((*course.turns, turn), allowance, state, confidence, overrides)
            return self.state

    def set(self, values: Mapping[str, str | int | None]) -> State:
        """Set slots from outside, or clear them with `None`, until the dialogue changes them again."""
        given = own.read_state(
            expect(dict(values) if isinstance(values, Mapping) else values, dict, "values"), "set"
        )
        if unknown := sorted(given.keys() - set(self._tracker.slots)):
            raise UserError(f"set: {unknown[0]!r} is not one of the slots, which `Tracker.slots` lists")
        changes = {slot: LISTED_NONE if value == NONE else value or None for slot, value in given.items()}
        with self._lock:
            course = self._course
            self._course = replace(
                course,
                overrides={**course.overrides, **changes},
                set_since_turn={**course.set_since_turn, **changes},
            )
            return self.state

    @property
    def state(self) -> State:
        course = self._course
        return overridden(course.state, course.overrides)

    @property
    def confidence(self) -> dict[str, float]:
        """The model's probability for the value of each filled slot, or 1 for a value that was set."""
        course = self._course
        filled = overridden(course.state, course.overrides)
        return {slot: 1.0 if slot in course.overrides else course.confidence[slot] for slot in filled}

    @property
    def turns(self) -> list[dict[str, Any]]:
        """What was said and set, as JSON values that `Tracker.start` takes."""
        course = self._course
        turns: list[dict[str, Any]] = [
            ({"set": dict(turn.set)} if turn.set else {}) | {"system": turn.system, "user": turn.user}
            for turn in course.turns
        ]
        last = {"set": dict(course.set_since_turn), "system": course.unanswered}
        last = {key: value for key, value in last.items() if value}
        return [*turns, last] if last else turns

    def __copy__(self) -> "Conversation":
        with self._lock:
            return Conversation(self._tracker, self._course, self._stream)

    def __deepcopy__(self, memo: Any) -> "Conversation":
        return copy.copy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Conversation, (self._tracker, self._course)


class _Parts(NamedTuple):
    """A tracker without anything of JAX's, which is how it is pickled."""

    config: dict[str, Any]
    assets: dict[str, Any]
    params: Params
    schema: Schema | None


class _Running(NamedTuple):
    model: Model
    params: Params
    predictor: Predictor


def _running(model: Model, params: Params, schema: Schema | None) -> _Running:
    devices, model = jax.local_devices(), model.with_schema(schema) if schema else model
    return _Running(model, jax.device_put(params, devices[0]), Predictor(model, make_mesh(devices)))


class Tracker:
    """Safe to share between threads, and to pickle for a process that is spawned."""

    def __init__(self, model: Model, params: Params, schema: Schema | None = None) -> None:
        _check_process()
        self._schema, self._run = schema, _running(model, params, schema)
        self.slots: tuple[str, ...] = self._run.model.slots
        # Compiles the step of a conversation, so that none has to wait for that.
        self.start().update(user="")

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str] | None = None,
        schema: str | os.PathLike[str] | Mapping[str, Any] | list[Any] | None = None,
    ) -> Self:
        """A work folder's best checkpoint, an exported model, `bundled:NAME` or the default model.

        `schema` gives the slots to track, as a file or as that file's parsed content.
        """
        _check_process()
        if schema is None:
            slots = None
        else:
            slots = read_schema(schema) if isinstance(schema, str | os.PathLike) else schema_from(schema)
        stored = load_model(path)
        return cls(stored.model, stored.params, slots)

    def __getstate__(self) -> dict[str, Any]:
        if "_run" not in vars(self):
            return vars(self)
        _check_process()
        model, params, _ = self._run
        parts = _Parts(model.config.to_dict(), model.assets(), jax.device_get(params), self._schema)
        return {"_parts": parts, "_schema": self._schema, "slots": self.slots}

    @functools.cached_property
    def _run(self) -> _Running:
        """Made on first use after unpickling: an error in the unpickling itself would hang a pool."""
        config, assets, params, schema = vars(self)["_parts"]
        return _running(restore_model(ConfigDict(config), assets), params, schema)

    def _stream_after(self, turns: Iterable[Turn]) -> Stream:
        stream = self._run.model.stream(self._run.params)
        for turn in turns:
            stream.update(turn)
        return stream

    def start(self, history: Iterable[Mapping[str, Any] | Turn] = ()) -> Conversation:
        """A new conversation, which has taken these turns or chat messages, and any `state` in them."""
        records: list[Any] = [
            own.as_record(Dialogue((t,)))["turns"][0] if isinstance(t, Turn) else t for t in history
        ]
        said = ""
        if records and chat.is_message(records[0]):
            records, said = chat.message_turns(records, "history")
        # `Conversation.turns` ends with what has been set or said since the user last spoke.
        is_open = records and isinstance(records[-1], Mapping) and records[-1].keys() <= {"set", "system"}
        last = records.pop() if is_open else {}
        said = said or expect(last.get("system") or "", str, 'history: the last "system"')
        dialogue = own.read({"turns": records}, "history", listing_none=self.slots)
        # At once, and not after the turns before the one that is too much.
        check_limits(dialogue, "history")
        conversation = Conversation(self, _Course())
        for turn in dialogue.turns:
            conversation.set(turn.set or {})
            state = conversation.update(user=turn.user, system=turn.system)
            if turn.state is not None:
                wanted = {slot: turn.state.get(slot) for slot in self.slots}
                conversation.set({slot: value for slot, value in wanted.items() if value != state.get(slot)})
        conversation.set(last.get("set") or {})
        conversation._course = replace(conversation._course, unanswered=said)
        return conversation

    def predict(self, dialogues: Iterable[Dialogue]) -> list[list[State]]:
        """The state after each turn of each dialogue."""

        def checked(number: int, dialogue: Dialogue) -> Dialogue:
            if not isinstance(dialogue, Dialogue):
                raise UserError(f"dialogue {number} is a {type(dialogue).__name__}, not a Dialogue")
            check_limits(dialogue, f"dialogue {number}")
            return dialogue

        _check_process()
        _, params, predictor = self._run
        stream = predictor.stream(params, (checked(*pair) for pair in enumerate(dialogues, 1)))
        return [states for _, states in stream]
