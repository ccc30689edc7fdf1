"""The report's tables. A link holds a filter, by which the page's script picks that row's examples."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple
from urllib.parse import quote

from pin_jax.data.dialogue import domain_and_name
from pin_jax.evaluation.report.analysis import KINDS, Analysis
from pin_jax.evaluation.rules import domain_of
from pin_jax.evaluation.scores import Mean, Scores
from pin_jax.runtime.terminal import printable

_CONFUSIONS_SHOWN = 12
_CONFIDENCE_BANDS = {
    "90% or more": (0.9, 2),
    "70 to 90%": (0.7, 0.9),
    "50 to 70%": (0.5, 0.7),
    "under 50%": (0, 0.5),
}
_MEANINGS = ("labelled, but left empty", "filled, but not labelled", "filled with another value")


class Link(NamedTuple):
    text: str | int
    filter: Mapping[str, Any]


Cell = str | int | float | Mean | Link


def text(words: str) -> str:
    return escape(printable(words))


def _cell(value: Cell) -> str:
    if isinstance(value, Mean):
        return _cell(value.count) + _cell(float(value) if value.count else "")
    if isinstance(value, float):
        return f'<td class="number share" style="--share:{value:.1%}">{value:.1%}</td>'
    content = value.text if isinstance(value, Link) else value
    shown = text(content) if isinstance(content, str) else f"{content:,}"
    if isinstance(value, Link) and content:
        shown = f'<a href="#{quote(json.dumps(value.filter, separators=(",", ":")))}">{shown}</a>'
    return f"<td>{shown}</td>" if isinstance(content, str) else f'<td class="number">{shown}</td>'


def _section(title: str, note: str, words: str, figures: str, rows: Iterable[Sequence[Cell]]) -> str:
    """`words` and `figures` list the headings of the columns of each sort. An empty table is left out."""
    head = "".join(f"<th>{heading}</th>" for heading in words.split(", "))
    head += "".join(f'<th class="number">{heading}</th>' for heading in figures.split(", "))
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
    return body and f"<section><h3>{title}</h3><p>{note}</p><table><tr>{head}</tr>{body}</table></section>"


def _confusions(analysis: Analysis, title: str, note: str, both_filled: bool) -> str:
    ranked = (each for each in analysis.confusions.most_common() if all(each[0]) == both_filled)
    rows = (
        (
            slot,
            label or "(empty)",
            predicted or "(empty)",
            Link(count, {"slot": slot, "label": label, "predicted": predicted}),
        )
        for (slot, label, predicted), count in itertools.islice(ranked, _CONFUSIONS_SHOWN)
    )
    return _section(title, note, "Slot, Label, Predicted", "Mistakes", rows)


def _new_values(dialogue: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """The rows of a browsed dialogue in which the model first gives a value, or changes it."""
    before: dict[str, str] = {}
    for turn in dialogue["turns"]:
        rows = [row for row in turn["slots"] if "predicted" in row]
        yield from (row for row in rows if before.get(row["slot"]) != row["predicted"])
        before = {row["slot"]: row["predicted"] for row in rows}


def _confidence(browsed: Sequence[Mapping[str, Any]]) -> str:
    # Later dialogues have their details because of their mistakes, and would skew the shares.
    first = list(itertools.takewhile(lambda each: all("user" in turn for turn in each["turns"]), browsed))
    shares = {band: Mean() for band in _CONFIDENCE_BANDS}
    for row in (row for dialogue in first for row in _new_values(dialogue) if "unscored" not in row):
        for band, (low, high) in _CONFIDENCE_BANDS.items():
            if low <= row.get("confidence", -1) < high:
                shares[band].add("error" not in row)
    return _section(
        "By confidence",
        f"Each value at the turn that gives it, in the first {len(first):,} of the dialogues.",
        "Confidence",
        "Values, Right",
        ((Link(band, {"confidence": _CONFIDENCE_BANDS[band]}), shares[band]) for band in shares if first),
    )


def mistake_tables(analysis: Analysis, browsed: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    yield _section(
        "Errors by kind",
        "A mistake counts once, at the turn that makes it. The last column counts each turn that it lasts.",
        "Kind, The slot is",
        "Mistakes, Wrong slots",
        (
            (
                Link(kind, {"kind": kind}),
                meaning,
                sum(counts[kind] for counts in analysis.mistakes.values()),
                analysis.wrong_slots[kind],
            )
            for kind, meaning in zip(KINDS, _MEANINGS, strict=True)
        ),
    )
    yield _confidence(browsed)
    yield _confusions(analysis, "Commonest confusions", "One value taken for another.", both_filled=True)
    yield _confusions(
        analysis, "Commonest missed and spurious values", "Slots that only one side fills.", both_filled=False
    )


def accuracy_tables(analysis: Analysis, scores: Scores) -> Iterator[str]:
    mistakes = analysis.mistakes
    slots = sorted({*analysis.slots, *mistakes}, key=lambda slot: (-mistakes[slot].total(), slot))
    yield _section(
        "By slot",
        "Accuracy on the turns in which the label is filled, and mistakes. The slot with most comes first.",
        "Slot",
        ", ".join(("Filled", "Accuracy", *map(str.capitalize, KINDS))),
        (
            (
                Link(slot, {"slot": slot}),
                analysis.slots.get(slot, Mean()),
                *(Link(mistakes[slot][kind], {"slot": slot, "kind": kind}) for kind in KINDS),
            )
            for slot in slots
        ),
    )
    yield _section(
        "By domain",
        "Joint accuracy over a domain's slots, on the dialogues that involve it.",
        "Domain",
        "Mistakes, Joint accuracy",
        (
            (
                Link(domain, {"domain": domain}),
                sum(mistakes[slot].total() for slot in slots if domain_of(slot) == domain),
                accuracy,
            )
            for domain, accuracy in scores.per_domain.items()
        ),
    )
    yield _section(
        "Values unseen in training",
        "Filled slots, by whether the model knows their value from its training labels.",
        "Value",
        "Slots, Accuracy",
        (
            (Link(name, {"unseen": unseen}), analysis.unseen[unseen])
            for name, unseen in (("seen", False), ("unseen", True))
        ),
    )
    yield _section(
        "By turn",
        "Turns by their number in the dialogue, and how often every slot is right.",
        "Turn",
        "Turns, All right",
        ((Link(str(number), {"turn": number}), share) for number, share in sorted(analysis.turns.items())),
    )
    domains: dict[str, list[str]] = {name: [] for name in analysis.names}
    for domain, name in map(domain_and_name, sorted(analysis.slots)):
        domains[name] += [domain] if domain else []
    yield _section(
        "Overlapping slots",
        "Filled slots, pooled by name. The names that several domains share come first.",
        "Name, Domains",
        "Slots, Accuracy",
        (
            (Link(name, {"name": name}), ", ".join(domains[name]), analysis.names[name])
            for name in sorted(domains, key=lambda name: (-len(domains[name]), name))
            if domains[name]
        ),
    )
