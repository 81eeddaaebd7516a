#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only
"""Usage: update_page.py FOLDER PAGE

Copy the results that "make bench" left in FOLDER into PAGE, each between the comments
<!-- bench NAME --> and <!-- end -->. What FOLDER has no results for stays as it is.
"""
import re
import shutil
import sys
from pathlib import Path

from report import Table, markdown, read_tables, rows, targets_of

BLOCK = re.compile(r"(<!-- bench (\S+) -->\n)(.*?)(<!-- end -->)", re.DOTALL)


def merged_targets(folder: Path, parts: list[str], old: Table) -> Table:
    """A row is known by its work and its target."""
    by_name = {tuple(row[:2]): row for row in old + targets_of(folder, parts)}
    return list(by_name.values())


def tables_of(path: Path) -> str:
    return "".join(f"\n**{title}**\n\n{markdown(table)}"
                   for title, table in read_tables(path) if title != "Targets")


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    folder, page = Path(sys.argv[1]), Path(sys.argv[2])
    text = page.read_text(encoding="utf-8")
    names = [block[2] for block in BLOCK.finditer(text)]
    parts = [name for name in names if name != "targets" and (folder / f"{name}.md").exists()]
    if not parts:
        sys.exit(f"update_page.py: {folder} has no results; run make bench first")

    def refresh(block: re.Match[str]) -> str:
        if block[2] == "targets":
            body = "\n" + markdown(merged_targets(folder, parts, rows(block[3].splitlines())))
        elif block[2] in parts:
            body = tables_of(folder / f"{block[2]}.md")
        else:
            return block[0]
        return f"{block[1]}{body}\n{block[4]}"

    page.write_text(BLOCK.sub(refresh, text), encoding="utf-8")
    if "pairs" in parts:
        shutil.copyfile(folder / "chart.svg", page.with_suffix(".svg"))
    print(f"Updated in {page}: {' '.join(parts)}")


if __name__ == "__main__":
    main()
