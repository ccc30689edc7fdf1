"""Pairs up utterances in the layouts that list them one speaker at a time."""

from collections.abc import Iterator
from typing import Any


def user_turns(entries: list[Any]) -> Iterator[tuple[str, Any]]:
    """Each user entry, after what the system has said since the one before."""
    said: list[str] = []
    for entry in entries:
        if entry["speaker"].lower() == "user":
            yield " ".join(said), entry
            said = []
        else:
            said.append(entry["utterance"])
