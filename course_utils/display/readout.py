"""The box beside each slider. It shows the value in use, and takes a typed one.

A slider's own readout ignores or misreads much of what is typed, and goes on showing it.
"""

import contextlib
import difflib
import math
import re
import unicodedata
from numbers import Real
from typing import Any

import ipywidgets

from course_utils.display.controls import options_of
from course_utils.display.legend import text_width
from course_utils.display.text import fixed

_SLIDERS = ipywidgets.IntSlider | ipywidgets.FloatSlider | ipywidgets.SelectionSlider
_AS_PYTHON_WRITES = str.maketrans({"−": "-", "–": "-", "。": ".", ",": ".", "∞": "inf", " ": ""})


def with_readout(control: ipywidgets.Widget) -> ipywidgets.Widget:
    """A control as a lab shows it. In a narrow window, the box moves under its slider."""
    if not isinstance(control, _SLIDERS):
        return control
    listed = isinstance(control, ipywidgets.SelectionSlider)
    widest = max(text_width(caption) for caption, _ in options_of(control)) if listed else 0
    layout = {"width": f"{max(widest, 6) + 3}ch", "flex": "none", "margin": "2px 2px 2px 6px"}
    box = ipywidgets.Text(placeholder=control.description, continuous_update=False, layout=layout)

    def show(_: Any = None) -> None:
        box.value = reading(control)

    def take(change: Any) -> None:
        typed = change.new
        if listed:
            control.index = _nearest_option(control, typed)
        elif typed != reading(control) and not math.isnan(x := _number(typed)):
            control.value = _nearest_step(control, x)
        show()

    show()
    control.observe(show, "label" if listed else "value")
    box.observe(take, "value")
    control.readout, control.layout.flex = False, "1 1 250px"
    row = {"flex_flow": "row wrap", "justify_content": "flex-end", "width": "424px"}
    return ipywidgets.Box([control, box], layout=row)


def reading(slider: Any) -> str:
    """The caption of its option, or its value with enough digits."""
    if isinstance(slider, ipywidgets.SelectionSlider):
        return slider.label
    numbers = slider.min, slider.step or 0, slider.value  # from code, it can be off the steps
    return fixed(slider.value, max(len(f"{x:.12f}".rstrip("0").split(".")[1]) for x in numbers))


def _number(text: str) -> float:
    """As people type one, or NaN. A comma is a decimal point, unless it groups thousands."""
    text = unicodedata.normalize("NFKC", text).strip()  # a Chinese keyboard gives wide digits
    if re.fullmatch(r"\D?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", text):
        text = text.replace(",", "")
    with contextlib.suppress(ValueError):
        return float(text.translate(_AS_PYTHON_WRITES))
    return math.nan


def _nearest_step(slider: Any, x: float) -> float:
    x, step = min(max(x, slider.min), slider.max), slider.step
    if step and x < slider.max:
        x = slider.min + round((x - slider.min) / step) * step
    return round(x, 12)


def _nearest_option(slider: Any, typed: str) -> int:
    """The index of the option that was meant, or of the one in use if none is like it."""
    captions, numbers = [], {}
    for i, (caption, value) in enumerate(options_of(slider)):
        captions.append(caption)
        if not math.isnan(x := _number(caption)) or isinstance(x := value, Real):
            numbers[float(x)] = i
    if typed in captions:
        return slider.index if typed == slider.label else captions.index(typed)
    if numbers and not math.isnan(x := _number(typed)):
        below = max((y for y in numbers if y <= x), default=min(numbers))
        above = min((y for y in numbers if y >= x), default=max(numbers))
        return numbers[below if x - below <= above - x else above]
    typed, captions = typed.strip().casefold(), [caption.casefold() for caption in captions]
    holding = sorted((caption for caption in captions if typed and typed in caption), key=len)
    alike = holding or difflib.get_close_matches(typed, captions)
    return captions.index(alike[0]) if alike else slider.index
