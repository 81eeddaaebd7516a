#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only
"""Gather the parts' tables into FOLDER/targets.md and FOLDER/chart.svg: report.py FOLDER PART..."""
import math
import sys
from html import escape
from pathlib import Path

Table = list[list[str]]

CHARTED = "Allocate and free, one thread: ns a pair"
COLOURS = ["#0969da", "#57606a", "#bf8700", "#1a7f37", "#a475f9"]
WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 720, 170, 60, 40, 16, 14


def rows(lines: list[str]) -> Table:
    return [[cell.strip() for cell in line.split("|")[1:-1]]
            for line in lines if line.startswith("| ")]


def read_tables(path: Path) -> list[tuple[str, Table]]:
    sections = ("\n" + path.read_text(encoding="utf-8")).split("\n### ")[1:]
    return [(lines[0], rows(lines)) for lines in map(str.splitlines, sections)]


def targets_of(folder: Path, parts: list[str]) -> Table:
    targets: Table = []
    for part in parts:
        note = " (guest)" if part.startswith("guest-") else ""
        for title, table in read_tables(folder / f"{part}.md"):
            if title == "Targets":
                targets = targets or table[:1]
                targets += [[work + note, *rest] for work, *rest in table[1:]]
    return targets


def markdown(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table)]
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |\n" for row in table]
    lines.insert(1, "|" + "|".join("-" * (width + 2) for width in widths) + "|\n")
    return "".join(lines)


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(content)}</text>'


def chart(table: Table) -> str:
    """A dot for each allocator in each band. The scale is logarithmic, so bars would mislead."""
    names = table[0][1:-1]
    bands = {row[0]: [cell.split()[0] for cell in row[1:-1]] for row in table[1:]}
    decades = math.ceil(math.log10(max(float(ns) for band in bands.values() for ns in band)))
    decade = (WIDTH - LEFT - RIGHT) / decades
    bottom = TOP + len(bands) * (len(names) * BAR + GAP)

    shapes = [text(10, 22, f"{CHARTED} (further left is faster)", 'font-weight="bold"')]
    for power in range(decades + 1):
        x = LEFT + power * decade
        shapes.append(f'<path d="M{x:.0f} {TOP}V{bottom}" stroke="#d0d7de"/>')
        shapes.append(text(x, bottom + 14, f"{10 ** power:,}", 'text-anchor="middle"'))
    y = TOP
    for band, times in bands.items():
        shapes.append(f'<path d="M10 {y}H{WIDTH - RIGHT}" stroke="#d0d7de"/>')
        y += GAP // 2
        shapes.append(text(10, y + 12, band, 'font-weight="bold"'))
        for name, ns, colour in zip(names, times, COLOURS):
            x = LEFT + math.log10(max(float(ns), 1)) * decade
            shapes.append(text(LEFT - 8, y + 12, name, f'text-anchor="end" fill="{colour}"'))
            shapes.append(f'<circle cx="{x:.0f}" cy="{y + 8}" r="5" fill="{colour}"/>')
            shapes.append(text(x + 9, y + 12, ns))
            y += BAR
        y += GAP // 2
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 24}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    folder, parts = Path(sys.argv[1]), sys.argv[2:]
    if "pairs" in parts:
        table = dict(read_tables(folder / "pairs.md"))[CHARTED]
        (folder / "chart.svg").write_text(chart(table), encoding="utf-8")
    (folder / "targets.md").write_text(markdown(targets_of(folder, parts)), encoding="utf-8")


if __name__ == "__main__":
    main()
