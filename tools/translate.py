"""Keep the Chinese edition in step with the English one.

With no arguments, carry code changes into notebooks/zh/, bring the catalogue up to date with the
messages in the source, and list what is left to translate or review.
"""

import argparse
import copy
import hashlib
import re
import sys
from collections import Counter
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from course_utils.cli.editions import lesson_paths
from tools import catalogue
from tools.set_repository import BADGE

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
LESSONS = [path.name for path in lesson_paths(NOTEBOOKS)]


def read(name: str) -> tuple[NotebookNode, NotebookNode]:
    """A lesson in English and in Chinese."""
    english, path = nbformat.read(NOTEBOOKS / name, as_version=4), NOTEBOOKS / "zh" / name
    return english, nbformat.read(
        path, as_version=4
    ) if path.exists() else nbformat.v4.new_notebook()


def fingerprint(cell: NotebookNode) -> str:
    return hashlib.sha256(BADGE.sub("", cell.source).encode()).hexdigest()[:12]


def in_chinese(code: str) -> str:
    return code.replace('set_language("en")', 'set_language("zh")')


def formulas(text: str) -> Counter[str]:
    """The maths and the code blocks of a Markdown cell. Only words inside \\text{} may differ."""
    found = re.findall(r"```.*?```|\$\$.*?\$\$|\$.*?\$", text, re.DOTALL)
    return Counter(re.sub(r"\\text\{[^{}]*\}|[.,](?=\s*\$\$$)", "", formula) for formula in found)


def numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+(?:\.\d+)?", re.sub(r"(?<=\d),(?=\d{3})", "", text)))


def carry_across(english: NotebookNode, chinese: NotebookNode) -> NotebookNode:
    """The English cells in order, each Markdown one replaced by the translation with its id."""
    known, result = {cell.id: cell for cell in chinese.cells}, copy.deepcopy(english)
    for i, cell in enumerate(result.cells):
        cell.source = in_chinese(cell.source)
        old = known.pop(cell.id, None)
        if old and (cell.cell_type == old.cell_type == "markdown" or old.source == cell.source):
            result.cells[i] = old
    # A translation whose English cell has gone waits at the end, where its words can be reused.
    result.cells += [cell for cell in known.values() if cell.cell_type == "markdown"]
    return result


def faults(english: NotebookNode, chinese: NotebookNode) -> list[str]:
    theirs, found = {cell.id: cell for cell in chinese.cells}, []
    for number, cell in enumerate(english.cells, 1):
        twin, where = theirs.pop(cell.id, None), f"cell {number} ({cell.id}, {cell.source[:30]!r})"
        if twin is None or twin.metadata.get("tags") != cell.metadata.get("tags"):
            found.append(f"{where} is missing, or has other tags")
        elif cell.cell_type == "code":
            if twin.source != in_chinese(cell.source):
                found.append(f"{where} has other code")
        elif twin.metadata.get("translates") != fingerprint(cell):
            found.append(f"{where} has changed since it was translated")
        elif (mine := formulas(cell.source)) != (other := formulas(twin.source)):
            found.append(f"{where} has other formulas: {[*(mine - other), *(other - mine)]}")
        elif missing := numbers(cell.source) - numbers(twin.source):
            found.append(f"{where} lacks the numbers {sorted(missing)}")
    found += [f"cell {name} has no English cell" for name in theirs]
    if not found and [cell.id for cell in english.cells] != [cell.id for cell in chinese.cells]:
        found.append("has its cells in another order")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--translated", nargs="+", default=[], metavar="CELL_ID", help="now up to date"
    )
    translated, report = parser.parse_args().translated, []
    for name in LESSONS:
        english, chinese = read(name)
        chinese = carry_across(english, chinese)
        for cell, twin in zip(english.cells, chinese.cells, strict=False):
            if cell.id in translated:
                twin.metadata["translates"] = fingerprint(cell)
        nbformat.write(chinese, NOTEBOOKS / "zh" / name)
        report += [f"zh/{name}: {fault}" for fault in faults(english, chinese)]
    catalogue.update()
    report += [f"{catalogue.PO.name}: {fault}" for fault in catalogue.faults()]
    sys.exit("\n".join(report) or None)


if __name__ == "__main__":
    main()
