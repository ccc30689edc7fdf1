"""Finds each mistake at the turn that makes it, and counts mistakes and accuracy in several ways."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pin_jax.data.dialogue import DONTCARE, NONE, Dialogue, State, domain_and_name
from pin_jax.evaluation.rules import frames
from pin_jax.evaluation.scores import Mean

KINDS = MISSED, SPURIOUS, WRONG_VALUE = ("missed", "spurious", "wrong value")


class Finding(NamedTuple):
    """A slot that is labelled or predicted in a scored turn. A value is "" where the slot is empty."""

    slot: str
    label: str
    predicted: str
    error: str
    """One of `KINDS`, or "" if the slot is right."""
    new: bool
    """Whether this turn makes the mistake, and does not just carry an earlier one on."""
    unseen: bool
    """Whether the label is a value that the model does not know from training."""


Findings = dict[int, list[Finding]]
"""Those of each scored turn of a dialogue, by the turn's index."""


def _error_kind(label: str, predicted: str) -> str:
    return MISSED if not predicted else SPURIOUS if label in ("", NONE) else WRONG_VALUE


def findings(dialogue: Dialogue, states: Sequence[State], rules: str, seen: Container[str]) -> Findings:
    """`seen` holds the values that the model knows from training."""
    found: Findings = {}
    standing: dict[str, tuple[str, str]] = {}
    for frame in frames(dialogue, states, rules):
        before = standing
        # A mistake in a service that is out of play stands until the service returns.
        standing = {slot: values for slot, values in before.items() if not frame.covers(slot)}
        turn = found.setdefault(frame.turn, [])
        for slot, credit in frame.credits.items():
            values = label, predicted = frame.gold.get(slot, ""), frame.predicted.get(slot, "")
            error = _error_kind(label, predicted) if credit < 1 else ""
            if error:
                standing[slot] = values
            unseen = not (label in ("", NONE, DONTCARE) or label in seen or label.lower() in seen)
            turn.append(Finding(slot, *values, error, bool(error) and before.get(slot) != values, unseen))
    return found


def mistakes(found: Findings) -> Iterator[Finding]:
    return (finding for turn in found.values() for finding in turn if finding.new)


def _shares() -> defaultdict[str, Mean]:
    return defaultdict(Mean)


@dataclass
class Analysis:
    names: defaultdict[str, Mean] = field(default_factory=_shares)
    """Filled slots, pooled over the domains that share their name."""
    slots: defaultdict[str, Mean] = field(default_factory=_shares)
    """Filled slots."""
    turns: defaultdict[int, Mean] = field(default_factory=lambda: defaultdict(Mean))
    """Whole turns, by their number."""
    unseen: defaultdict[bool, Mean] = field(default_factory=lambda: defaultdict(Mean))
    """Filled slots, by whether their value is new to the model."""
    mistakes: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """By slot and kind, each counted once."""
    wrong_slots: Counter[str] = field(default_factory=Counter)
    """By kind, with a mistake counted in each turn that it lasts."""
    confusions: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    """Mistakes by slot, label and prediction."""


def analyse(dialogues: Iterable[Findings]) -> Analysis:
    analysis = Analysis()
    for index, turn in (each for found in dialogues for each in found.items()):
        analysis.turns[index + 1].add(not any(finding.error for finding in turn))
        for slot, label, predicted, error, new, unseen in turn:
            if error:
                analysis.wrong_slots[error] += 1
            if new:
                analysis.mistakes[slot][error] += 1
                analysis.confusions[slot, label, predicted] += 1
            if label not in ("", NONE):
                name = domain_and_name(slot)[1]
                for share in (analysis.slots[slot], analysis.names[name], analysis.unseen[unseen]):
                    share.add(not error)
    return analysis


def examples(dialogues: Sequence[Findings], most: int) -> list[int]:
    """The indices of some dialogues, in order. Half are the first, and half show the commonest mistakes."""
    kinds: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    confusions: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, found in enumerate(dialogues):
        for mistake in mistakes(found):
            kinds[mistake.slot, mistake.error].append(index)
            confusions[mistake.slot, mistake.label, mistake.predicted].append(index)
    groups = [group for each in (kinds, confusions) for group in sorted(each.values(), key=len, reverse=True)]
    everything = range(len(dialogues))
    ranked = dict.fromkeys([*everything[: most // 2], *(group[0] for group in groups), *everything])
    return sorted(list(ranked)[:most])
