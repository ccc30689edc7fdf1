"""`pin-jax chat`."""

import argparse
import contextlib
import io
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pin_jax.cli import common
from pin_jax.data.dialogue import State
from pin_jax.errors import UserError
from pin_jax.runtime.terminal import printable

if TYPE_CHECKING:
    from pin_jax.tracker import Conversation

_HELP = """Type what the user says. Start a line with "system:" for the system's words.
/new starts again, and /quit ends."""
_SPEAKER = re.compile(r"\s*(system|user)\s*:\s*", re.IGNORECASE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_model_flag(parser)
    common.add_schema_flag(parser)


def _lines() -> Iterator[str]:
    if not sys.stdin.isatty():
        if isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(encoding="utf-8-sig", errors="strict")
        yield from sys.stdin
        return
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  (gives `input` its editing keys)
    print(_HELP, file=sys.stderr)
    with contextlib.suppress(EOFError):
        while True:
            yield input("> ")


def shown(before: State, state: State, confidence: dict[str, float]) -> str:
    """The state, a slot to a line: + is new, ~ has changed and - is gone."""
    lines = []
    for slot in sorted(before | state):
        if slot not in state:
            lines.append(f"- {slot} (was {before[slot]})")
            continue
        mark = "+" if slot not in before else " " if before[slot] == state[slot] else "~"
        was = f", was {before[slot]}" if mark == "~" else ""
        lines.append(f"{mark} {slot} = {state[slot]} ({confidence[slot]:.0%}{was})")
    # A value is the user's text, and must not steer the terminal.
    return "\n".join(f"  {printable(line)}" for line in lines or ["  (empty)"])


def _answer(conversation: "Conversation", system: str, user: str) -> None:
    before = conversation.state
    try:
        state = conversation.update(user=user, system=system)
    except UserError as error:
        print(
            f"pin-jax: error: {error}. That turn is left out; /new starts again", file=sys.stderr, flush=True
        )
    else:
        print(shown(before, state, conversation.confidence), end="\n\n", flush=True)


def run(args: argparse.Namespace) -> None:
    from pin_jax.runtime import startup

    startup.start(batch_size=1)

    from pin_jax.tracker import Tracker

    tracker = Tracker.load(args.model, args.schema)
    conversation, system = tracker.start(), ""
    try:
        for line in filter(None, map(str.strip, _lines())):
            speaker = _SPEAKER.match(line)
            text = line[speaker.end() :] if speaker else line
            if line.lower() == "/quit":
                break
            if line.lower() == "/new":
                conversation, system = tracker.start(), ""
            elif speaker and speaker[1].lower() == "system":
                system = f"{system} {text}".strip()
            else:
                _answer(conversation, system, text)
                system = ""
    except UnicodeDecodeError:
        raise UserError("standard input is not UTF-8 text") from None
