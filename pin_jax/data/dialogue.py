"""The one form that every reader gives."""

from dataclasses import dataclass

State = dict[str, str]
"""The filled slots and their values."""

DONTCARE = "dontcare"
NONE = "none"


@dataclass(frozen=True, slots=True)
class Turn:
    """A system utterance, the user's answer and, where labelled, the whole state after it."""

    user: str
    system: str = ""
    state: State | None = None


@dataclass(frozen=True, slots=True)
class Dialogue:
    """A dialogue with its text as written."""

    turns: tuple[Turn, ...]
    id: str = ""
    normalised: bool = False
    """Whether the text has been through MultiWOZ's normalisation, which must not run twice."""
