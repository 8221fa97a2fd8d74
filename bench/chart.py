"""Draws times as an SVG dot chart: a row for each case, on a logarithmic axis."""

import math
from html import escape

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#777777"]
WIDTH, LEFT, RIGHT, TOP, ROW = 820, 220, 40, 70, 34


def text(x: float, y: float, content: str, anchor: str = "middle", colour: str = "#222") -> str:
    return (f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">'
            f"{escape(content)}</text>")


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.0f}" cy="{y:.0f}" r="5" fill="{colour}"/>'


def line(path: str) -> str:
    return f'<path d="{path}" stroke="#ddd"/>'


def draw(title: str, rows: dict[str, dict[str, float]]) -> str:
    times = [time for row in rows.values() for time in row.values()]
    low, high = math.floor(math.log10(min(times))), math.ceil(math.log10(max(times)))
    bottom = TOP + ROW * len(rows)

    def place(time: float) -> float:
        return LEFT + (math.log10(time) - low) / (high - low) * (WIDTH - LEFT - RIGHT)

    parts = [text(10, 24, f"{title}; less is better", "start")]
    for i, (name, colour) in enumerate(zip(next(iter(rows.values())), COLOURS)):
        parts += [dot(LEFT + 110 * i, 46, colour), text(LEFT + 110 * i + 10, 50, name, "start")]
    for power in range(low, high + 1):
        parts += [line(f"M{place(10 ** power):.0f} {TOP}V{bottom}"),
                  text(place(10 ** power), bottom + 18, f"{10 ** power:,}")]
    for i, (name, row) in enumerate(rows.items()):
        y = TOP + ROW * (i + 0.6)
        parts += [line(f"M{LEFT} {y:.0f}H{WIDTH - RIGHT}"), text(LEFT - 12, y + 4, name, "end")]
        parts += [dot(place(time), y, colour) for time, colour in zip(row.values(), COLOURS)]
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 30}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
