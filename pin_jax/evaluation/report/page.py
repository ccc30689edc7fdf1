"""Lays the report out. Every piece of the user's text is escaped here, or set as text by the script."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any

from pin_jax.data.dialogue import domain_and_name
from pin_jax.evaluation.report.analysis import KINDS, Analysis, Share
from pin_jax.evaluation.report.curves import line_chart
from pin_jax.evaluation.scores import Scores
from pin_jax.models.interface import Model

Cell = str | int | Share


def _cell(value: Cell) -> str:
    if isinstance(value, str):
        return f"<td>{escape(value)}</td>"
    if isinstance(value, int):
        return f'<td class="number">{value:,}</td>'
    share = f"{value.right / value.total:.1%}" if value.total else ""
    return f'{_cell(value.total)}<td class="number share" style="--share:{share or "0%"}">{share}</td>'


def _section(title: str, note: str, headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
    return f"<section><h2>{title}</h2><p>{note}</p><table><tr>{head}</tr>{body}</table></section>"


def _tables(analysis: Analysis, tracked: Sequence[str]) -> Iterator[str]:
    errors, slots = analysis.errors, sorted({*tracked, *analysis.slots, *analysis.errors})
    yield _section(
        "Errors by kind",
        "A wrong slot counts once in each turn in which it is wrong.",
        ("Kind", "Slots"),
        ((kind, sum(counts[kind] for counts in errors.values())) for kind in KINDS),
    )
    yield _section(
        "Values unseen in training",
        "Filled slots, by whether any training label has their value.",
        ("Value", "Slots", "Accuracy"),
        ((kind, analysis.novelty[kind]) for kind in ("seen", "unseen")),
    )
    yield _section(
        "By domain",
        "Turns in which the domain is labelled or predicted, and how often all its slots are right.",
        ("Domain", "Turns", "Joint accuracy"),
        ((domain or "(no domain)", share) for domain, share in sorted(analysis.domains.items())),
    )
    yield _section(
        "By turn",
        "Turns by their number in the dialogue.",
        ("Turn", "Turns", "Joint accuracy"),
        ((str(number), share) for number, share in sorted(analysis.turns.items())),
    )
    domains: dict[str, list[str]] = {name: [] for name in analysis.names}
    for domain, name in map(domain_and_name, slots):
        domains.get(name, []).append(domain)
    yield _section(
        "Overlapping slots",
        "Filled slots, pooled by name. The names that several domains share come first.",
        ("Name", "Domains", "Slots", "Accuracy"),
        (
            (name, ", ".join(domains[name]), analysis.names[name])
            for name in sorted(domains, key=lambda name: (-len(domains[name]), name))
        ),
    )
    yield _section(
        "By slot",
        "Accuracy on the turns in which the label is filled.",
        ("Slot", "Filled", "Accuracy", *map(str.capitalize, KINDS)),
        ((slot, analysis.slots[slot], *(errors[slot][kind] for kind in KINDS)) for slot in slots),
    )


def _curves(metrics: Sequence[Mapping[str, Any]]) -> str:
    charts = []
    for title, key, scale in (
        ("Training loss", "loss", 1),
        ("Dev joint accuracy, %", "dev_joint_accuracy", 100),
    ):
        if points := [(line["epoch"], scale * line[key]) for line in metrics if line.get(key) is not None]:
            charts.append(line_chart(title, "Epoch", {"": points}))
    return f"<h2>Training</h2><div class=curves>{''.join(charts)}</div>" if charts else ""


def page(
    title: str,
    scores: Scores,
    analysis: Analysis,
    model: Model,
    metrics: Sequence[Mapping[str, Any]],
    browsed: Sequence[Mapping[str, Any]],
    dialogues: int,
) -> str:
    totals = {
        "joint accuracy": f"{scores.joint_accuracy:.2%}",
        "slot accuracy": f"{scores.slot_accuracy:.2%}",
        "slot F1": f"{scores.slot_f1:.2%}",
        f"turns, under the {scores.rules} rules": f"{scores.turns:,}",
    }
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return template.substitute(
        title=escape(title),
        totals="".join(f"<div><b>{value}</b>{name}</div>" for name, value in totals.items()),
        tables="".join(_tables(analysis, model.slots)),
        evidence=escape(model.evidence),
        curves=_curves(metrics),
        shown=f"{len(browsed):,} of {dialogues:,}",
        data=json.dumps(browsed, separators=(",", ":")).replace("<", "\\u003c"),
    )
