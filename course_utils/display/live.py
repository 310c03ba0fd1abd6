"""A figure that follows its sliders."""

import contextlib
import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import ipywidgets
from IPython.display import display
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from course_utils._engine import checks
from course_utils.display import page
from course_utils.display.controls import options_of, setting
from course_utils.display.language import later, say
from course_utils.display.names import names_for
from course_utils.display.outputs import LIVE, WARNING, WIDGET_VIEW, caption_output, paragraph
from course_utils.display.own_pyplot import own_pyplot
from course_utils.display.picture import DRAWING, Picture, adopt
from course_utils.display.readout import with_readout
from course_utils.display.scene import Scene
from course_utils.display.unanswered import Unanswered

_NAME_REUSED = later(
    "draw uses the name {name}, which now stands for another figure. Put the code of each lab "
    "inside a function that returns its Lab, and run the cells again."
)


class Lab(Picture):
    """Calls draw(**values) whenever a control moves, and shows the text that it returns.

    `draw` makes ordinary matplotlib calls, and what it adds is wiped before the next call. The
    axes keep the limits that they have after the first. If it makes a new figure, that is shown.
    """

    def __init__(
        self, figure: Figure, draw: Callable[..., str | None], **controls: ipywidgets.Widget
    ) -> None:
        self.figure, self.controls, self._draw = adopt(figure), controls, draw
        self.error: BaseException | None = None
        self._scene = self._own_scene = Scene.of(figure)
        self._names: set[str] = set()  # by which `draw` reached the figure last time
        self._setting = False
        self.caption = self._settings = ""  # of the picture that is shown, in words

        self._image = ipywidgets.Image(format="jpeg", layout={"max_width": "100%"})
        self._readout = ipywidgets.HTML()
        shown = [with_readout(control) for control in controls.values()]
        self.panel = ipywidgets.Box(shown, layout={"flex_flow": "row wrap"})
        self._moved = moved = Unanswered(self)
        parts = ipywidgets.VBox([self.panel, self._image, self._readout, moved, moved.notice])
        self._output = output = ipywidgets.VBox([parts.add_class("course-veiled")]).add_class(LIVE)
        # The controls stay open, since their owner may use them again.
        page.close_with(
            self,
            lambda: set(page.within(output)).union(*moved.links.values()) - {*controls.values()},
        )
        self._redraw()
        for control in controls.values():
            control.observe(page.weakly(self._on_move), "value")

    @property
    def widget(self) -> ipywidgets.Widget:
        """The lab, for a layout of your own. From then on it lives as long as its widgets."""
        self._output.lab = self
        self._moved.watch(page.within(self.panel))
        return self._output.children[0]

    @property
    def values(self) -> dict[str, Any]:
        """Where the controls stand. A browser's 0.7000000000000002 counts as 0.7."""
        return {
            name: round(x.value, 12) if isinstance(x, ipywidgets.FloatSlider) else x.value
            for name, x in self.controls.items()
        }

    def set(self, **values: Any) -> "Lab":
        """Move controls from code, as in lab.set(c=3)."""
        for name, value in values.items():
            _check_position(self.controls, name, value)
        with self.held():  # one redraw for all the moves
            for name, value in values.items():
                self.controls[name].value = value
        self._update()
        return self

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Inside, the controls move without a redraw."""
        self._setting = True
        try:
            yield
        finally:
            self._setting = False

    def moving(self, ax: Axes) -> list[Artist]:
        """The artists that the last draw added to `ax`."""
        return self._scene.moving(ax)

    def savefig(self, path: Any, caption: bool = True, **options: Any) -> None:
        """Save the figure as it stands, with its caption and its settings beneath it."""
        with DRAWING:
            if not self._complete:
                raise RuntimeError("The last redraw failed, so there is no figure to save.")
            if self._own_scene.moves != self._moves:  # another lab has drawn on the figure since
                self._paint(self._last_draw, self._settings)
            self._scene.forget_background()  # saving lays the figure out again
            super().savefig(path, caption, **options)

    def _on_move(self, _: Any) -> None:
        if not self._setting:
            with contextlib.suppress(Exception):  # it is shown, and JupyterLab would only log it
                self._update()

    def _update(self) -> None:
        """Redraw, or say that the picture is not the one that the controls ask for."""
        try:
            self._redraw()
        except BaseException as error:
            self.error = error
            cause = f"{type(error).__name__}: {error}"
            if isinstance(error, KeyboardInterrupt):
                cause = say("It was stopped.")
            self._report(say("The figure was not redrawn.") + " " + cause)
            raise
        finally:
            self._moved.answer()

    def _redraw(self) -> None:
        with DRAWING:
            self._paint(partial(self._draw, **self.values), self._describe_controls())
            self._readout.value = paragraph(self.caption)

    def _paint(self, draw: Callable[[], str | None], settings: str) -> None:
        scene = self._own_scene
        if lost := self._names - names_for(scene.figure, self._draw):
            raise RuntimeError(say(_NAME_REUSED, name=min(lost)))
        self._complete = False
        with scene.move(), own_pyplot(scene.figure) as shown:
            caption = draw()
        self._names = names_for(scene.figure, self._draw)
        self._last_draw, self._moves = draw, scene.moves
        if shown[-1] is not scene.figure:
            scene = Scene(adopt(shown[-1]))
        self._scene, self.figure = scene, scene.figure
        scene.render()
        frame = self._pixels()
        with io.BytesIO() as jpeg:  # JPEG encodes several times faster than PNG
            frame.save(jpeg, "jpeg", quality=85)
            self.frame, self._image.value = frame, jpeg.getvalue()
        self.caption, self._settings = str(caption or ""), settings
        self._image.width = self._width
        self._complete, self.error = True, None

    def _report(self, warning: str) -> None:
        self._readout.value = paragraph(warning, WARNING) + paragraph(self._full_caption())

    def _describe_controls(self) -> str:
        return ";  ".join(setting(name, control) for name, control in self.controls.items())

    def _full_caption(self) -> str:
        settings = self._settings and say("Settings: {settings}", settings=self._settings)
        return f"{self.caption}\n{settings}".strip()

    def _ipython_display_(self) -> None:
        self._moved.watch(page.within(self.panel))
        view = {"version_major": 2, "version_minor": 0, "model_id": self._output.model_id}
        display({WIDGET_VIEW: view}, raw=True)  # while it lives, it hides the next two outputs
        self._display_image()
        notice = say(
            "This is a saved picture. To get its sliders, choose Run → Run All Cells. "
            "If the kernel was shut down, reload the page first."
        )
        display(caption_output(self._full_caption(), notice), raw=True)


def _check_position(controls: dict[str, ipywidgets.Widget], name: str, value: Any) -> None:
    """A widget would silently move a value that is out of range to the nearest end."""
    if name not in controls:
        raise TypeError(f"This lab has no control {name}. It has: {', '.join(controls)}.")
    control = controls[name]
    if isinstance(control, ipywidgets.IntSlider):
        checks.integer(name, value, control.min, control.max)
    elif isinstance(control, ipywidgets.FloatSlider):
        checks.number(name, value, control.min, control.max)
    elif isinstance(control, ipywidgets.SelectionSlider):
        allowed = [option for _, option in options_of(control)]
        if value not in allowed:
            raise ValueError(f"{name} must be one of {allowed}, got {value!r}.")
