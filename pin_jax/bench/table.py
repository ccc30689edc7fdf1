"""The benchmark's rows as text."""

from collections.abc import Iterator
from typing import Any

_COLUMNS = "  {:<13}{:>11}  {:<19}{:>8}  {:<10}{:>6}{:>9}{:>9}{:>12}"
_HEADINGS = (
    "",
    "turns/s",
    "(slowest, fastest)",
    "ratio",
    "precision",
    "batch",
    "warm-up",
    "memory",
    "GFLOP/turn",
)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _lines(row: dict[str, Any]) -> Iterator[str]:
    yield from ("", f"{row['name']}: {row['work']}", _COLUMNS.format(*_HEADINGS))
    for name, side in row["sides"].items():
        yield _COLUMNS.format(
            name,
            _number(side["median"]),
            f"({_number(min(side['runs']))}, {_number(max(side['runs']))})",
            "" if name == "pin_jax" else f"{row['ours'] / side['median']:.3g}x",
            side["precision"],
            side["batch_size"],
            f"{side['warm_up_seconds']:.1f} s",
            f"{side['peak_bytes'] / 1e9:.1f} GB",
            f"{side['flop_per_turn'] / 1e9:.2f}" if "flop_per_turn" in side else "",
        )
    for name, side in row["sides"].items():
        if "floor" in side:
            share = side["median"] / side["floor"]
            yield f"  {name} reaches {share:.0%} of its arithmetic floor, {_number(side['floor'])} turns/s"
        if "agreement" in side:
            yield f"  {name} predicts what pin_jax does for {side['agreement']:.2%} of the slots"


def table(rows: list[dict[str, Any]]) -> str:
    versions = sorted({side["version"] for row in rows for side in row["sides"].values()})
    heading = [rows[0]["hardware"], "; ".join(versions), rows[0]["data"]]
    return "\n".join([*heading, *(line.rstrip() for row in rows for line in _lines(row))])
