"""Draws ratios as an SVG bar chart."""

import math
from html import escape

COLOURS = ("#2563eb", "#9ca3af", "#f59e0b", "#10b981")
LEFT, TOP, WIDTH, BAR, GAP = 130, 64, 520, 11, 9


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def bar_chart(title: str, series: list[str], rows: dict[str, list[float]]) -> str:
    """One group of bars for each row, with a line at 1."""
    most = math.ceil(max(1, *(value for row in rows.values() for value in row)) * 4) / 4
    group = BAR * len(series) + GAP
    bottom = TOP + group * len(rows)
    parts = [text(12, 22, title, 'font-size="15" font-weight="bold"')]
    for index, (name, colour) in enumerate(zip(series, COLOURS)):
        x = LEFT + index * WIDTH / len(COLOURS)
        parts.append(f'<rect x="{x:.0f}" y="35" width="11" height="11" fill="{colour}"/>')
        parts.append(text(x + 16, 45, name))
    for tick in range(round(most * 4) + 1):
        x = LEFT + WIDTH * tick / 4 / most
        colour = "#111827" if tick == 4 else "#e5e7eb"
        parts.append(f'<path d="M{x:.0f} {TOP - 6}V{bottom}" stroke="{colour}"/>')
        parts.append(text(x, bottom + 15, f"{tick / 4:g}", 'text-anchor="middle"'))
    for position, (label, values) in enumerate(rows.items()):
        top = TOP + position * group
        parts.append(text(LEFT - 8, top + (group - GAP) / 2 + 4, label, 'text-anchor="end"'))
        for index, (value, colour) in enumerate(zip(values, COLOURS)):
            y, length = top + index * BAR, WIDTH * value / most
            parts.append(
                f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="{BAR - 1}" fill="{colour}"/>'
            )
            parts.append(text(LEFT + length + 4, y + BAR - 2, f"{value:.2f}", 'font-size="10"'))
    size = f'width="{LEFT + WIDTH + 50}" height="{bottom + 26}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
