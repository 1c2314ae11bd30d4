"""Bars for a terminal and for a page. A panel has a title and a unit, and a figure for each system."""

from __future__ import annotations

Panels = dict[tuple[str, str], dict[str, float]]

_PANEL_WIDTH, _PANEL_HEIGHT, _BAR_WIDTH, _ROW = 400, 140, 220, 24


def as_text(panels: Panels) -> str:
    lines = []
    for (title, unit), values in panels.items():
        lines.append(title)
        for name, value in values.items():
            lines.append(f"  {name:<10}{'█' * round(50 * value / max(values.values()))} {value:.3g} {unit}")
    return "\n".join(lines)


def as_svg(panels: Panels) -> str:
    width, height = 2 * _PANEL_WIDTH, (len(panels) + 1) // 2 * _PANEL_HEIGHT + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" style="font: 13px sans-serif">',
        '<rect width="100%" height="100%" rx="8" fill="#fff"/>',
    ]
    for index, ((title, unit), values) in enumerate(panels.items()):
        left, top = 16 + index % 2 * _PANEL_WIDTH, 26 + index // 2 * _PANEL_HEIGHT
        parts.append(f'<text x="{left}" y="{top}" font-weight="bold">{title}</text>')
        for row, (name, value) in enumerate(values.items(), 1):
            y, length = top + row * _ROW, round(_BAR_WIDTH * value / max(values.values()))
            colour = "#2563eb" if row == 1 else "#b6bcc6"
            parts += [
                f'<text x="{left}" y="{y}">{name}</text>',
                f'<rect x="{left + 80}" y="{y - 13}" width="{length}" height="17" fill="{colour}"/>',
                f'<text x="{left + 86 + length}" y="{y}">{value:.3g} {unit}</text>',
            ]
    return "\n".join([*parts, "</svg>\n"])
