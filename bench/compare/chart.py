"""Draws a comparison as bars, with a scale for each kind of work."""

from collections.abc import Mapping
from pathlib import Path

from runs import Results
from tables import number

COLOURS = "#d97706", "#f3bd6b", "#64748b", "#a8b3c2"
LEFT, BAR, ROW = 160, 420, 20


def draw(path: Path, results: Results, titles: Mapping[str, str], subjects: list[str]) -> None:
    shapes, y = [], 4
    for work, title in titles.items():
        y += ROW + 8
        shapes.append(f'<text x="12" y="{y - 6}" font-weight="bold">{title}</text>')
        rates = [1 / results[work][subject].median() for subject in subjects]
        for subject, rate, colour in zip(subjects, rates, COLOURS, strict=True):
            width = max(1, round(BAR * rate / max(rates)))
            shapes += [
                f'<text x="{LEFT - 8}" y="{y + 14}" text-anchor="end">{subject}</text>',
                f'<rect x="{LEFT}" y="{y + 2}" width="{width}" height="16" fill="{colour}"/>',
                f'<text x="{LEFT + width + 6}" y="{y + 14}">{number(rate)}</text>',
            ]
            y += ROW
    path.write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + BAR + 70}" height="{y + 12}" '
        'font-family="sans-serif" font-size="13" fill="#1e293b">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )
