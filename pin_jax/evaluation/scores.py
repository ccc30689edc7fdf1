"""The one scorer. Published figures differ by points through their rules alone, so scores name theirs."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pin_jax.data.dialogue import NONE, Dialogue, State
from pin_jax.errors import UserError
from pin_jax.evaluation.prediction_files import read_predictions
from pin_jax.evaluation.resampling import bootstrap_interval
from pin_jax.evaluation.rules import (
    MULTIWOZ_SLOTS,
    SEEN_SERVICES,
    Frame,
    compare,
    domain_of,
    domains,
    frames,
    left_out,
)
from pin_jax.runtime.terminal import printable

__all__ = ["Mean", "Scores", "compare", "left_out", "score", "score_file"]


def heading(turns: int, rules: str, domain: str | None) -> str:
    return f"{turns:,} turns, {rules} rules" + (f", {printable(domain)} slots only" if domain else "")


def aligned(sections: Mapping[str, Mapping[str, str]]) -> str:
    """Titled lists of names and figures, for a terminal. An empty list is left out."""
    width = max(len(printable(name)) for rows in sections.values() for name in rows)
    return "\n\n".join(
        "\n".join([title, *(f"  {printable(name):<{width}}  {figure}" for name, figure in rows.items())])
        for title, rows in sections.items()
        if rows
    )


@dataclass(frozen=True)
class Scores:
    """Shares, from 0 to 1."""

    joint_accuracy: float
    interval: list[float]
    """The low and high ends of joint accuracy's 95% bootstrap interval over dialogues."""
    slot_accuracy: float
    slot_f1: float
    turn_f1: float
    """The mean of each turn's F1, which TRADE calls joint F1."""
    per_domain: dict[str, float]
    """Joint accuracy over each domain's slots, on the dialogues that involve it."""
    per_slot: dict[str, float]
    """Each slot's accuracy on the turns where its label is filled."""
    turns: int
    rules: str
    domain: str | None = None
    """The one domain that was scored, if not all were."""
    seen_joint_accuracy: float | None = None
    """Under the `sgd` rules, on the services of that corpus's training schema, if the data has any."""
    unseen_joint_accuracy: float | None = None
    """Likewise on the other services."""

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def __str__(self) -> str:
        def shown(shares: Mapping[str, float | None]) -> dict[str, str]:
            return {name: f"{share:7.2%}" for name, share in shares.items() if share is not None}

        totals = shown(
            {
                "Joint accuracy": self.joint_accuracy,
                "  Seen services": self.seen_joint_accuracy,
                "  Unseen services": self.unseen_joint_accuracy,
                "Slot accuracy": self.slot_accuracy,
                "Slot F1": self.slot_f1,
                "Mean F1 of a turn": self.turn_f1,
            }
        )
        totals["Joint accuracy"] += "  (95% interval: {:.2%} to {:.2%})".format(*self.interval)
        return aligned(
            {
                heading(self.turns, self.rules, self.domain): totals,
                "Joint accuracy by domain": shown(self.per_domain),
                "Accuracy where the slot is filled": shown(self.per_slot),
            }
        )


def _f1(right: int, gold: int, predicted: int) -> float:
    return 2 * right / (gold + predicted) if gold + predicted else 1.0


@dataclass
class Mean:
    total: float = 0.0
    count: int = 0

    def add(self, value: float) -> None:
        self.total += value
        self.count += 1

    def __float__(self) -> float:
        return self.total / self.count


class _Tally:
    """Sums over dialogues, which are not kept."""

    def __init__(self, rules: str, slots: Iterable[str], domain: str | None) -> None:
        self._rules, self._domain = rules, domain and domain.strip().lower()
        self._sums: list[float] = []
        self._frames: list[int] = []
        self._turn_f1 = Mean()
        self._by_domain: defaultdict[str, Mean] = defaultdict(Mean)
        self._by_slot: defaultdict[str, Mean] = defaultdict(Mean)
        self._by_novelty: defaultdict[bool, Mean] = defaultdict(Mean)
        self._values: Counter[str] = Counter()
        self._domains: set[str] = set()
        # The slots of dialogues without a schema are known only once all have been read.
        self._tracked, self._turns_without_schema, self._slots_in_schemas = set(slots), 0, 0

    def add(self, dialogue: Dialogue, states: Sequence[State]) -> None:
        scored, involved = list(frames(dialogue, states, self._rules, self._domain)), domains(dialogue)
        self._domains |= involved
        if not scored:
            return
        self._sums.append(sum(frame.credit for frame in scored))
        self._frames.append(len(scored))
        for frame in scored:
            self._add_domains(frame, [self._domain] if self._domain else involved)
        for _, parts in itertools.groupby(scored, lambda frame: frame.turn):
            self._add_turn(dialogue, list(parts))

    def _add_domains(self, frame: Frame, involved: Iterable[str]) -> None:
        if frame.service:
            self._by_novelty[frame.service in SEEN_SERVICES].add(frame.credit)
        wrong = [(domain_of(slot), credit) for slot, credit in frame.credits.items() if credit < 1]
        for domain in [frame.service] if frame.service else involved:
            self._by_domain[domain].add(math.prod(credit for its, credit in wrong if its == domain))

    def _add_turn(self, dialogue: Dialogue, parts: list[Frame]) -> None:
        named = {slot for frame in parts for slot in frame.credits}
        right = sum(credit == 1 for frame in parts for credit in frame.credits.values())
        gold, predicted = sum(len(part.gold) for part in parts), sum(len(part.predicted) for part in parts)
        self._values.update(right=right, wrong=len(named) - right, gold=gold, predicted=predicted)
        self._turn_f1.add(_f1(right, gold, predicted))
        for frame in parts:
            for slot, value in frame.gold.items():
                if value != NONE and (not dialogue.multiwoz or slot in MULTIWOZ_SLOTS):
                    self._by_slot[slot].add(frame.credits[slot] == 1)
        if dialogue.schema and not dialogue.multiwoz:
            in_play = (each.name for each in dialogue.schema if any(part.covers(each.name) for part in parts))
            self._slots_in_schemas += self._count(named.union(in_play))
        else:
            self._tracked |= MULTIWOZ_SLOTS if dialogue.multiwoz else named
            self._turns_without_schema += 1

    def _count(self, slots: set[str]) -> int:
        return sum(domain_of(slot) == self._domain for slot in slots) if self._domain else len(slots)

    def scores(self) -> Scores:
        if self._domain is not None and self._domain not in self._domains:
            known = ", ".join(sorted(self._domains)) or "none, since no slot is named DOMAIN-NAME"
            raise UserError(f"no dialogue involves the domain {self._domain!r}; the labels have {known}")
        if not self._frames:
            raise UserError(f'nothing to score: no turn that the {self._rules} rules count has a "state"')
        values, novelty = self._values, {seen: float(mean) for seen, mean in self._by_novelty.items()}
        slots = self._slots_in_schemas + self._turns_without_schema * self._count(self._tracked)
        return Scores(
            joint_accuracy=math.fsum(self._sums) / sum(self._frames),
            interval=bootstrap_interval(self._sums, self._frames),
            slot_accuracy=1 - values["wrong"] / max(slots, 1),
            slot_f1=_f1(values["right"], values["gold"], values["predicted"]),
            turn_f1=float(self._turn_f1),
            per_domain={domain: float(self._by_domain[domain]) for domain in sorted(self._by_domain)},
            per_slot={slot: float(self._by_slot[slot]) for slot in sorted(self._by_slot)},
            turns=self._turn_f1.count,
            rules=self._rules,
            domain=self._domain,
            seen_joint_accuracy=novelty.get(True),
            unseen_joint_accuracy=novelty.get(False),
        )


def _score(pairs: Iterable[tuple[Dialogue, Sequence[State]]], tally: _Tally) -> Scores:
    for dialogue, states in pairs:
        tally.add(dialogue, states)
    return tally.scores()


def score(
    dialogues: Sequence[Dialogue],
    states: Sequence[Sequence[State]],
    rules: str = "exact",
    slots: Sequence[str] | None = None,
    *,
    domain: str | None = None,
) -> Scores:
    """Score one list of states for each dialogue, skipping the turns that have no label.

    MultiWOZ is scored over its 30 slots, and other data over its schema and every slot that is labelled or
    predicted. `slots` adds those that are tracked but never filled here, which count towards slot accuracy
    alone. With a `domain`, only its slots are scored, on the dialogues that involve it.
    """
    if len(states) != len(dialogues):
        raise UserError(f"{len(dialogues)} dialogues but {len(states)} lists of states")
    return _score(zip(dialogues, states, strict=True), _Tally(rules, slots or (), domain))


def score_file(path: str, rules: str = "exact", *, domain: str | None = None) -> Scores:
    """Score what `predict` wrote, or a file in TRADE's prediction layout."""
    return _score(read_predictions(path), _Tally(rules, (), domain))
