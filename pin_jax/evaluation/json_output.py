"""JSON that is written a piece at a time, with each number as it was read."""

import json
from collections.abc import Iterable, Iterator
from json.encoder import encode_basestring
from typing import Any

from pin_jax.data.sources.json_input import Decimal
from pin_jax.errors import UserError
from pin_jax.runtime.terminal import printable


def _encoded(value: Any) -> str:
    # The standard encoder would write a price of 12.50 as 12.5, and has no hook for floats.
    if isinstance(value, str):
        return encode_basestring(value)
    if isinstance(value, dict):
        members = [f"{encode_basestring(key)}: {_encoded(each)}" for key, each in value.items()]
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join([_encoded(each) for each in value])}]"
    return value.text if isinstance(value, Decimal) else json.dumps(value)


def json_line(value: Any) -> str:
    """Text stays readable, but what could steer a terminal, or half an emoji, gets JSON's own escape."""
    try:
        return printable(_encoded(value))
    except RecursionError:
        raise UserError("a dialogue holds JSON that is nested too deeply to be written") from None


def enclosed(brackets: str, items: Iterable[str]) -> Iterator[str]:
    """A JSON list or object, an item at a time."""
    before = brackets[0]
    for item in items:
        yield f"{before}\n{item}"
        before = ","
    yield f"\n{brackets[1]}\n" if before == "," else f"{brackets}\n"


def by_id(entries: Iterable[tuple[str, Any]]) -> Iterator[str]:
    """An object of dialogues. A missing or repeated id gets a number, or it would hide a dialogue."""

    def members() -> Iterator[str]:
        taken = set()
        for number, (name, value) in enumerate(entries, 1):
            while not name or name in taken:
                name = f"{name}#{number}"
            taken.add(name)
            yield f"{json_line(name)}: {json_line(value)}"

    return enclosed("{}", members())
