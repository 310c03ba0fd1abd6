"""Time every lab against the usual way to write it, in the kernel and from key press to pixels."""

import argparse
import itertools
import math
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import matplotlib.pyplot as plt
import nbformat
import numpy as np
from playwright.sync_api import Page

from benchmarks.other_mdps import every_lab
from benchmarks.timing import seconds
from benchmarks.usual_way import UsualWay
from course_utils.display import Lab
from tools import jupyterlab_driver as driver
from tools.labs import ends

ROOT = Path(__file__).resolve().parents[1]
PRESSES = 3  # of each slider, from each starting point

PREPARE = f"""
%config InlineBackend.figure_format = "png"
%config InlineBackend.print_figure_kwargs = {{"bbox_inches": None}}  # or it would draw twice
import sys
from math import inf  # as a setting prints
sys.path.insert(0, {str(ROOT)!r})
from benchmarks.usual_way import UsualWay, around_plain_numpy
from benchmarks.other_mdps import every_lab
"""

RUN_CELL = """async code => {
    const notebook = jupyterapp.shell.currentWidget.content
    notebook.activeCellIndex = 0
    notebook.activeCell.model.sharedModel.setSource(code)
    await jupyterapp.commands.execute('notebook:run-cell')
}"""

# Resolves in the first frame after a new picture has been decoded.
WATCH = """selector => {
    const picture = () => document.querySelector(selector)
    const old = picture(), source = old.src
    let began
    addEventListener('keydown', () => began = performance.now(), {capture: true, once: true})
    window.elapsed = new Promise(resolve => {
        const watcher = new MutationObserver(async () => {
            const now = picture()
            if (!now || (now === old && now.src === source)) return
            watcher.disconnect()
            await now.decode()
            requestAnimationFrame(() => resolve(performance.now() - began))
        })
        watcher.observe(document.body, {subtree: true, childList: true, attributeFilter: ['src']})
        setTimeout(() => resolve(null), 3000)  // the picture did not change
    })
}"""


def in_kernel(lab: Lab, usual: UsualWay) -> tuple[dict[str, Any], list[float]]:
    """The controls' slowest corner, and milliseconds for both ways at the default and there."""
    default = lab.values
    corners = [
        dict(zip(default, corner, strict=True))
        for corner in itertools.product(*map(ends, lab.controls.values()))
    ]
    costs = [min(seconds(lab.set, **corner) for _ in range(2)) for corner in corners]
    worst = corners[costs.index(max(costs))]
    return worst, [
        1e3 * median(seconds(move, **values) for _ in range(3))
        for values in (default, worst)
        for move in (usual.render, lab.set)
    ]


def in_browser(page: Page, code: str) -> list[float]:
    """Show a widget, and nudge each slider to new places: the median milliseconds of each."""
    page.evaluate(RUN_CELL, code)
    page.wait_for_selector(".jp-OutputArea .noUi-handle")  # a lab's saved picture comes sooner
    page.wait_for_selector(".jp-OutputArea img")
    page.wait_for_timeout(300)
    medians = []
    for handle in page.locator(".jp-OutputArea .noUi-handle").all():
        key = "ArrowRight" if driver.has_room_on_the_right(handle) else "ArrowLeft"
        handle.focus()
        times = []
        for _ in range(PRESSES):
            page.wait_for_selector(".jp-OutputArea img")
            place = handle.locator("..").get_attribute("style")
            page.evaluate(WATCH, ".jp-OutputArea img")
            page.keyboard.press(key)
            if place == handle.locator("..").get_attribute("style"):
                break  # at the end already
            times.append(page.evaluate("elapsed"))
            page.wait_for_timeout(60)
        medians.append(median([t for t in times if t] or [math.nan]))
    return medians


def blank_notebook(page: Page, address: str, folder: Path) -> None:
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    blank = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell()], metadata=kernel)
    nbformat.write(blank, folder / "blank.ipynb")
    driver.open_notebook(page, address, "blank.ipynb")
    page.evaluate(RUN_CELL, PREPARE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=[""], help="how the labs' names begin")
    parser.add_argument("--rounds", type=int, default=1, help="more give a steadier least ratio")
    args = parser.parse_args()
    plt.switch_backend("agg")
    print(
        "| lab | kernel, default | kernel, worst | pixels, default | pixels, worst | least ratio |"
    )
    print("|---|---:|---:|---:|---:|---:|")
    with (
        tempfile.TemporaryDirectory() as folder,
        driver.serve(Path(folder)) as address,
        driver.browser() as page,
    ):
        blank_notebook(page, address, Path(folder))
        for name, make_lab in every_lab().items():
            try:
                if not name.startswith(tuple(args.only)) or type(lab := make_lab()) is not Lab:
                    continue  # a lab that waits for a button has no slider to time
            except ValueError as refusal:
                print(f"| {name} | {refusal} |")
                continue
            worst, kernel = in_kernel(lab, UsualWay(make_lab))
            pixels, ratios = [], []
            for start in ({}, worst):
                ways = (
                    f"UsualWay(every_lab()[{name!r}]).interact(**{start})",
                    f"every_lab()[{name!r}]().set(**{start})",
                )
                rounds = [[in_browser(page, code) for code in ways] for _ in range(args.rounds)]
                theirs, ours = np.median(rounds, axis=0)
                pixels += [np.nanmedian(theirs), np.nanmedian(ours)]
                ratios.append(np.nanmin(np.divide(theirs, ours)))
            times = iter(kernel + pixels)
            cells = " | ".join(f"{a:.0f} → {b:.0f}" for a, b in zip(times, times, strict=True))
            print(f"| {name} | {cells} | {min(ratios):.1f}× |", flush=True)

        if "actor_critic.step_sizes".startswith(tuple(args.only)):
            theirs = in_browser(page, "around_plain_numpy()")
            ours = in_browser(page, "every_lab()['actor_critic.step_sizes']()")
            a, b = median(theirs), median(ours)
            print(f"interact around plain NumPy: {a:.0f} ms against {b:.0f} ms, {a / b:.1f}×")


if __name__ == "__main__":
    main()
