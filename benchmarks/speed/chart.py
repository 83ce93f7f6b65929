"""The table as an SVG of bar charts, one a job."""

from collections.abc import Mapping

_ROW, _LABEL, _BAR, _PANEL = 20, 165, 190, 420


def chart(figures: Mapping[str, Mapping[str, float]]) -> str:
    height = _ROW * (max(map(len, figures.values())) + 2)
    parts = []
    for index, (title, row) in enumerate(figures.items()):
        left, top = 10 + index % 2 * _PANEL, 24 + index // 2 * height
        parts.append(f'<text x="{left}" y="{top}" font-weight="bold">{title}, CPU ms</text>')
        for place, (name, value) in enumerate(sorted(row.items(), key=lambda item: item[1]), 1):
            y, width = top + place * _ROW, max(1, value / max(row.values()) * _BAR)
            colour = "#3f51b5" if name.startswith("axar") else "#b0b6bf"
            parts += [
                f'<text x="{left + _LABEL - 6}" y="{y}" text-anchor="end">{name}</text>',
                f'<rect x="{left + _LABEL}" y="{y - 12}" width="{width:.0f}" height="15" fill="{colour}"/>',
                f'<text x="{left + _LABEL + width + 5:.0f}" y="{y}">{shown(value)}</text>',
            ]
    box = f'viewBox="0 0 {2 * _PANEL + 20} {2 * height + 10}" font-family="sans-serif" font-size="12"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {box}><rect width="100%" height="100%" fill="white"/>'
    return "\n".join([head, *parts, "</svg>\n"])


def shown(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
