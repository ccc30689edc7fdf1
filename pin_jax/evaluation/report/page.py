"""Lays the report out. Every piece of the user's text is escaped here, or set as text by the script."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import Template
from typing import Any

from pin_jax.evaluation.report.analysis import Analysis
from pin_jax.evaluation.report.curves import line_chart
from pin_jax.evaluation.report.tables import accuracy_tables, mistake_tables, text
from pin_jax.evaluation.scores import Scores


def _asset(suffix: str) -> str:
    return Path(__file__).with_suffix(suffix).read_text(encoding="utf-8")


def _totals(scores: Scores, analysis: Analysis) -> str:
    shares = {
        "joint accuracy ({:.1%} to {:.1%})".format(*scores.interval): scores.joint_accuracy,
        "on seen services": scores.seen_joint_accuracy,
        "on unseen services": scores.unseen_joint_accuracy,
        "slot accuracy": scores.slot_accuracy,
        "slot F1": scores.slot_f1,
    }
    totals = {name: f"{share:.2%}" for name, share in shares.items() if share is not None} | {
        "mistakes": f"{analysis.confusions.total():,}",
        f"turns, under the {scores.rules} rules": f"{scores.turns:,}",
    }
    return "".join(f"<div><b>{value}</b>{name}</div>" for name, value in totals.items())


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
    evidence: str,
    metrics: Sequence[Mapping[str, Any]],
    browsed: Sequence[Mapping[str, Any]],
    dialogues: int,
) -> str:
    """`evidence` says what the model's attention means, and `browsed` are some of the `dialogues`."""
    some = f"The page holds {len(browsed):,} of the {dialogues:,} dialogues; --dialogues adds more."
    return Template(_asset(".html")).substitute(
        style=_asset(".css"),
        script=_asset(".js"),
        title=text(title),
        totals=_totals(scores, analysis),
        held=some if len(browsed) < dialogues else "",
        evidence=text(evidence),
        mistakes="".join(mistake_tables(analysis, browsed)),
        accuracy="".join(accuracy_tables(analysis, scores)),
        curves=_curves(metrics),
        data=json.dumps(browsed, separators=(",", ":")).replace("<", "\\u003c"),
    )
