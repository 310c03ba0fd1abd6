"""Veil a lab when a control has moved and the kernel has not answered.

A stopped kernel can say nothing, so the browser does this alone. It copies each move into a hidden
box, which the kernel empties. If the box stays filled, a style sheet shows the notice.
"""

import weakref
from collections.abc import Iterable
from typing import Any

import ipywidgets

from course_utils.display.language import say
from course_utils.display.outputs import paragraph

_STYLE = """<style>
.course-veiled { position: relative }
.course-notice { position: absolute; inset: 0; z-index: 9; margin: 0; padding: 90px 1em 0;
    background: #fffd; pointer-events: none; visibility: hidden }
.course-moved:has(input:not(:placeholder-shown)) + .course-notice {
    animation: course-reveal 0s 1.5s forwards }
@keyframes course-reveal { to { visibility: visible } }
</style>"""


class Unanswered(ipywidgets.Text):
    """The hidden box. Show its `notice` directly after it."""

    def __init__(self, lab: Any) -> None:
        super().__init__(placeholder=" ", layout={"display": "none"})
        waiting = say("This picture is for earlier settings. Waiting for the kernel…")
        advice = say(
            "If it was shut down, save, reload the page, and then choose Run → Run All Cells."
        )
        text = paragraph(waiting, "color: black; font-weight: bold")
        text += paragraph(advice, "color: black")
        self.notice = ipywidgets.HTML(text + _STYLE).add_class("course-notice")
        self._lab = weakref.ref(lab)
        self.links: dict[ipywidgets.Widget, list[Any]] = {}
        self.add_class("course-moved")

    def watch(self, widgets: Iterable[ipywidgets.Widget]) -> None:
        for widget in widgets:
            for name in {"value", "index"}.intersection(widget.keys):
                if widget not in self.links and not isinstance(widget, ipywidgets.FloatProgress):
                    # Linked to itself, a slider sends its move ahead of the copy, which is quicker.
                    itself = [(widget, name)] if hasattr(widget, "readout") else []
                    targets = [*itself, (self, "value")]
                    self.links[widget] = [ipywidgets.jsdlink((widget, name), x) for x in targets]
        self.answer()

    def set_state(self, sync_data: Any) -> None:
        """Whatever the browser has put in the box, the kernel's value stays empty."""
        if self._lab():  # a copy of its output may outlive it
            self.answer()

    def answer(self) -> None:
        """Empty the box now, since the browser also copies the moves that the kernel makes."""
        self.send_state("value")
