"""Draws the docs' figures.

python docs/figures.py speed bench.json > docs/speed.svg
python docs/figures.py accuracy runs/pin runs/pin_plus > docs/accuracy.svg
"""

import json
import sys
from pathlib import Path

from pin_jax.evaluation.report.curves import line_chart
from pin_jax.runtime.folders import locate
from pin_jax.storage.metrics_log import read_metrics


def speed(file: str) -> str:
    (row,) = (row for row in json.loads(Path(file).read_text()) if row["name"] == "train_same_work")
    parts = ['<text x="8" y="20">Training turns a second: the same objective, float32, the same cores</text>']
    for index, (name, side) in enumerate(row["sides"].items()):
        y, width = 34 + 30 * index, 380 * side["median"] / row["ours"]
        label, colour = (f"PyTorch, {name}", "#94a3b8") if index else (name, "#2563eb")
        parts += [
            f'<text x="140" y="{y + 16}" text-anchor="end">{label}</text>',
            f'<rect x="148" y="{y}" width="{width:.0f}" height="22" fill="{colour}"/>',
            f'<text x="{154 + width:.0f}" y="{y + 16}">{side["median"]:.3g}</text>',
        ]
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="580" height="128" font-family="sans-serif" '
        f'font-size="13"><rect width="100%" height="100%" fill="#fff"/>{"".join(parts)}</svg>'
    )


def accuracy(*folders: str) -> str:
    def points(folder: Path) -> list[tuple[float, float]]:
        lines = read_metrics(locate(folder))
        key = "dev_joint_accuracy"
        return [(line["seconds"] / 60, 100 * line[key]) for line in lines if key in line]

    curves = {folder.name: points(folder) for folder in map(Path, folders)}
    return line_chart("Dev joint accuracy on MultiWOZ 2.1, %", "Minutes of wall time", curves)


if __name__ == "__main__":
    print({"speed": speed, "accuracy": accuracy}[sys.argv[1]](*sys.argv[2:]))
