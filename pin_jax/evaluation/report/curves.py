"""Line charts as SVG."""

from collections.abc import Mapping, Sequence
from html import escape

_WIDTH, _HEIGHT = 480, 260
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 464, 34, 220
_COLOURS = ("#2563eb", "#d97706", "#059669", "#db2777")


def line_chart(title: str, x_label: str, lines: Mapping[str, Sequence[tuple[float, float]]]) -> str:
    """A standalone picture. The horizontal axis starts at zero."""
    xs, ys = zip(*(point for points in lines.values() for point in points), strict=True)
    wide, low, high = max(xs) or 1, min(ys), max(ys)
    low, high = (low, high) if high > low else (low - 1, high + 1)

    def at(x: float, y: float) -> tuple[float, float]:
        return round(_LEFT + (_RIGHT - _LEFT) * x / wide, 1), round(
            _BOTTOM - (_BOTTOM - _TOP) * (y - low) / (high - low), 1
        )

    def text(x: float, y: float, words: str, anchor: str, colour: str = "#475569") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'

    parts = [
        text(_LEFT, 18, title, "start", "#0f172a"),
        text((_LEFT + _RIGHT) / 2, _HEIGHT - 6, x_label, "middle"),
    ]
    for tick in range(5):
        x_value, y_value = wide * tick / 4, low + (high - low) * tick / 4
        x, y = at(x_value, y_value)
        parts += [
            f'<path d="M{_LEFT} {y}H{_RIGHT}" stroke="#e2e8f0"/>',
            text(_LEFT - 6, y + 4, f"{y_value:.3g}", "end"),
            text(x, _BOTTOM + 16, f"{x_value:.3g}", "middle"),
        ]
    for index, (name, points) in enumerate(lines.items()):
        colour, placed = _COLOURS[index % len(_COLOURS)], [at(*point) for point in points]
        path = " ".join(f"{x},{y}" for x, y in placed)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [
            f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>' for x, y in placed if len(placed) <= 30
        ]
        parts.append(text(_RIGHT, _BOTTOM - 8 - 16 * (len(lines) - 1 - index), name, "end", colour))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" width="{_WIDTH}" '
        f'role="img" aria-label="{escape(title)}" font-family="sans-serif" font-size="12">'
        f'<rect width="100%" height="100%" fill="#fff"/>{"".join(parts)}</svg>'
    )
