"""Accuracy by slot, domain, turn and novelty, and errors by kind, from the scorer's own comparisons."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field

from pin_jax.data.dialogue import DONTCARE, NONE, Dialogue, State, domain_and_name
from pin_jax.evaluation.scores import compare

KINDS = ("missed", "spurious", "wrong value")


@dataclass
class Share:
    right: int = 0
    total: int = 0

    def add(self, is_right: bool) -> None:
        self.right += is_right
        self.total += 1


def _shares() -> defaultdict[str, Share]:
    return defaultdict(Share)


def error_kind(gold: State, predicted: State, slot: str) -> str:
    """For a slot that is not right."""
    return KINDS[0] if slot not in predicted else KINDS[1] if gold.get(slot, NONE) == NONE else KINDS[2]


@dataclass
class Analysis:
    names: defaultdict[str, Share] = field(default_factory=_shares)
    """Filled slots, pooled over the domains that share their name."""
    slots: defaultdict[str, Share] = field(default_factory=_shares)
    """Filled slots."""
    domains: defaultdict[str, Share] = field(default_factory=_shares)
    """Turns in which a domain is labelled or predicted; right if all its slots are."""
    turns: defaultdict[int, Share] = field(default_factory=lambda: defaultdict(Share))
    novelty: defaultdict[str, Share] = field(default_factory=_shares)
    """Filled slots, by whether training had their value."""
    errors: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))


def analyse(pairs: Iterable[tuple[Dialogue, Sequence[State]]], rules: str, seen: Container[str]) -> Analysis:
    """`seen` holds the values that were labelled in training."""
    analysis = Analysis()
    for dialogue, states in pairs:
        for number, (turn, state) in enumerate(zip(dialogue.turns, states, strict=True), 1):
            if turn.state is None:
                continue
            gold, predicted, right = compare(dialogue, turn, state, rules)
            wrong = (gold.keys() | predicted.keys()) - right
            analysis.turns[number].add(not wrong)
            failed = {domain_and_name(slot)[0] for slot in wrong}
            for domain in failed | {domain_and_name(slot)[0] for slot in right}:
                analysis.domains[domain].add(domain not in failed)
            for slot in wrong:
                analysis.errors[slot][error_kind(gold, predicted, slot)] += 1
            for slot, value in gold.items():
                if value != NONE:
                    novelty = "seen" if value == DONTCARE or value in seen else "unseen"
                    shares = (
                        analysis.slots[slot],
                        analysis.names[domain_and_name(slot)[1]],
                        analysis.novelty[novelty],
                    )
                    for share in shares:
                        share.add(slot in right)
    return analysis
