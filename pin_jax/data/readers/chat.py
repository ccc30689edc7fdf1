"""Chat logs, which list messages one speaker at a time."""

import unicodedata
from collections.abc import Iterable
from typing import Any

from pin_jax.data.readers.values import expect, scalar_text
from pin_jax.errors import UserError

USER, SYSTEM, UNSPOKEN = "user", "system", ""
SIDES = {
    **dict.fromkeys(("user", "customer", "human", "client", "caller", "visitor"), USER),
    **dict.fromkeys(("assistant", "agent", "bot", "chatbot", "model", "ai"), SYSTEM),
    **dict.fromkeys(("system", "developer", "tool", "function"), UNSPOKEN),
}
"""In a chat log, the role `system` holds instructions. The system's side of the talk is `assistant`."""
_TEXT_PARTS = ("text", "input_text", "output_text")

Message = tuple[str, str, dict[str, Any], str]
"""A side, its words, its other keys and its place."""


def side_of(speaker: str, sides: dict[str, str], place: str) -> str:
    if (side := sides.get(unicodedata.normalize("NFKC", speaker).lower().strip(" \t.:"))) is None:
        users, systems = ([name for name in sides if sides[name] == wanted][:2] for wanted in (USER, SYSTEM))
        raise UserError(
            f"{place}: the speaker {speaker[:40]!r} is neither the user ({', '.join(users)}) "
            f"nor the system ({', '.join(systems)})"
        )
    return side


def paired(messages: Iterable[Message]) -> tuple[list[dict[str, Any]], str]:
    """A turn in the project's format for each of the user's messages, and what the system said since."""
    turns = []
    said: list[str] = []
    for side, text, others, place in messages:
        if side == USER:
            turn = {"system": " ".join(said), "user": text}
            turns.append(turn | {key: value for key, value in others.items() if key not in turn})
            said = []
        elif isinstance(others.get("state"), dict) and others["state"]:
            raise UserError(f'{place}: has a "state", which belongs to the user\'s entry that it follows')
        elif side == SYSTEM and text.strip():
            said.append(text)
    return turns, " ".join(said)


def _part_text(part: Any, place: str) -> str | None:
    """The words of a content part, which a picture or a tool's call or result does not have."""
    if isinstance(part, str):
        return part
    if expect(part, dict, f"{place}: a content part").get("type", "text") not in _TEXT_PARTS:
        return None
    text = part.get("text")
    return scalar_text(text.get("value") if isinstance(text, dict) else text, f'{place}: "text"')


def _message(entry: Any, place: str) -> Message:
    others = dict(expect(entry, dict, f"{place}: a message"))
    if "role" not in others:
        raise UserError(f'{place}: no "role" key; it has {", ".join(list(others)[:8]) or "no keys"}')
    side = side_of(expect(others.pop("role"), str, f'{place}: "role"'), SIDES, place)
    # An assistant that only calls a tool may have no content.
    if "content" not in others and (side == USER or (side == SYSTEM and "tool_calls" not in others)):
        raise UserError(f'{place}: no "content" key')
    content = others.pop("content", None) if side else None
    if not isinstance(content, list | dict):
        return side, scalar_text(content, f'{place}: "content"'), others, place
    parts = content if isinstance(content, list) else [content]
    # Some services return a tool's result in a message of the user.
    if parts and all(isinstance(part, dict) and part.get("type") == "tool_result" for part in parts):
        side = UNSPOKEN
    return side, " ".join(filter(None, (_part_text(part, place) for part in parts))), others, place


def is_message(entry: Any) -> bool:
    return isinstance(entry, dict) and "role" in entry and not entry.keys() & {"user", "turns", "messages"}


def message_turns(messages: Iterable[Any], place: str) -> tuple[list[dict[str, Any]], str]:
    """The turns of a list of messages, for `own.read`, and what the system has said since the last one."""
    return paired(_message(entry, f"{place}, message {number}") for number, entry in enumerate(messages, 1))


def as_own_record(record: dict[str, Any], place: str) -> dict[str, Any]:
    """The dialogue with `turns` beside its `messages`, which hold more than speech and so are kept."""
    turns, _ = message_turns(expect(record["messages"], list, f'{place}: "messages"'), place)
    return record | {"turns": turns}
