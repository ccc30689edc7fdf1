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


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _lines(row: dict[str, Any]) -> Iterator[str]:
    yield from ("", f"{row['name']}: {row['work']}", _COLUMNS.format(*_HEADINGS))
    for name, side in row["sides"].items():
        yield _COLUMNS.format(
            name,
            number(side["median"]),
            f"({number(min(side['runs']))}, {number(max(side['runs']))})",
            "" if name == "pin_jax" else f"{row['ours'] / side['median']:.3g}x",
            side["precision"],
            side["batch_size"],
            f"{side['warm_up_seconds']:.1f} s",
            f"{side['peak_bytes'] / 1e9:.1f} GB",
            f"{side['flop_per_turn'] / 1e9:.2f}" if "flop_per_turn" in side else "",
        )
    yield from (f"  {number(value)} {unit}" for unit, value in row["facts"].items())
    for name, side in row["sides"].items():
        if "floor" in side:
            share = side["median"] / side["floor"]
            yield f"  {name} reaches {share:.0%} of its arithmetic floor, {number(side['floor'])} turns/s"
        if "agreement" in side:
            yield f"  {name} predicts what pin_jax does for {side['agreement']:.2%} of the slots"


def versions(rows: list[dict[str, Any]]) -> str:
    parts = {part for row in rows for side in row["sides"].values() for part in side["version"].split(", ")}
    return ", ".join(sorted(parts))


def table(rows: list[dict[str, Any]]) -> str:
    if not rows:
        return "No row was timed"
    heading = [rows[0]["hardware"], versions(rows), rows[0]["data"]]
    return "\n".join([*heading, *(line.rstrip() for row in rows for line in _lines(row))])
