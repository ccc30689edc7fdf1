"""Pairs up utterances in the layouts that list them one speaker at a time."""

from collections.abc import Iterator
from typing import Any

from pin_jax.data.text.multiwoz import is_left_out
from pin_jax.errors import UserError


def user_turns(entries: list[Any]) -> Iterator[tuple[str, Any]]:
    """Each user entry, after what the system has said since the one before."""
    said: list[str] = []
    for entry in entries:
        speaker = entry["speaker"].strip().lower()
        if speaker not in ("user", "system"):
            raise UserError(f"the speaker {speaker!r} is neither user nor system")
        if speaker == "user":
            yield " ".join(said), entry
            said = []
        else:
            said.append(entry["utterance"])


def ends_badly(utterances: list[str]) -> bool:
    """Whether the system's last answer is missing, or is one that the `trade` rules do not allow."""
    return len(utterances) % 2 == 1 or any(map(is_left_out, utterances[-1:]))
