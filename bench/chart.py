"""The ratios that have a target, as an SVG on a log scale."""

import math
from html import escape

LEFT, DECADE, ROW = 470, 90, 18
LOWEST, HIGHEST = -4, 1


def chart(rows):
    def x(ratio):
        return LEFT + DECADE * (min(max(math.log10(ratio), LOWEST), HIGHEST) - LOWEST)

    rows = [row for row in rows if row.target and row.rival not in ("the limit", "a tenth of it")]
    height, parts = ROW * len(rows) + 60, []
    for power in range(LOWEST, HIGHEST + 1):
        at = x(10**power)
        parts.append(f'<path d="M{at} 36V{height}" stroke="{"#ddd" if power else "#333"}"/>')
        parts.append(f'<text x="{at}" y="32" text-anchor="middle">{10**power:g}x</text>')
    for number, row in enumerate(rows):
        y, (left, right) = 42 + ROW * number, sorted([x(1), x(max(row.ratio, 1e-9))])
        colour = "#2a7" if row.ratio <= row.target else "#d53"
        label = escape(f"{row.work}: {row.rival}".replace("`", ""))
        parts.append(f'<text x="{LEFT - 8}" y="{y + 11}" text-anchor="end">{label}</text>')
        parts.append(f'<rect x="{left:.0f}" y="{y}" width="{max(2, right - left):.0f}" height="13" fill="{colour}"/>')
        parts.append(f'<path d="M{x(row.target):.0f} {y - 1}v15" stroke="#000" stroke-width="2"/>')
    width = x(10**HIGHEST) + 30
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}"',
            ' style="font:12px sans-serif">',
            f'<rect width="100%" height="100%" fill="#fff"/><text x="{LEFT}" y="14">',
            "ctxfs divided by its rival. Left is better; a tick is the target.</text>",
            *parts,
            "</svg>\n",
        ]
    )
