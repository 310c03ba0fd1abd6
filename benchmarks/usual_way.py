"""Any lab, redone the usual way: its whole figure rebuilt with pyplot at every move."""

import contextlib
import inspect
import io
import sys
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any
from unittest import mock

import ipywidgets
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks import plain_numpy
from course_utils import Runs, run_seeds
from course_utils.display import Lab, curves, policy, style
from course_utils.display.legend import add_legend
from course_utils.lessons.actor_critic import labs


class _Parts:
    """Stands in for Lab, and only keeps what it is given."""

    def __init__(self, figure: Figure, draw: Callable[..., str], **controls: Any) -> None:
        self.figure, self.draw, self.controls = figure, draw, controls

    @property
    def panel(self) -> Any:
        return mock.MagicMock()

    def set(self, **values: Any) -> "_Parts":
        for name, value in values.items():
            self.controls[name].value = value
        return self


def _remembering(function: Callable[..., Any]) -> Callable[..., Any]:
    results: dict[str, Any] = {}

    def call(*args: Any, **kwargs: Any) -> Any:
        if (key := repr((args, kwargs))) not in results:
            results[key] = function(*args, **kwargs)
        return results[key]

    return call


class UsualWay:
    """Runs the lab's own function again for each move, with pyplot's figure in place of ours.

    To be fair to it, what the lab computes before its first draw is recorded once and played back,
    so that a move pays only for the figure and for the same `draw` as ours.
    """

    def __init__(self, make_lab: Callable[[], Lab]) -> None:
        self._make_lab = make_lab
        self.run_seeds: Callable[..., Any] = run_seeds
        self._modules = [sys.modules[make_lab.__module__], curves, policy]
        self._results: list[Any] = []
        fig, _, self.controls = self._build()
        if "episodes" in self.controls:  # policy_lab keeps its runs, so this may too
            self.run_seeds = _remembering(run_seeds)
        plt.close(fig)

    def figure(self, **values: Any) -> tuple[Figure, str]:
        fig, draw, _ = self._build()
        with mock.patch.object(curves, "run_seeds", self.run_seeds):
            caption = draw(**values)
        add_legend(fig)
        return fig, caption

    def render(self, **values: Any) -> None:
        """What a move costs the kernel."""
        fig, _ = self.figure(**values)
        fig.savefig(io.BytesIO(), format="png")
        plt.close(fig)

    def interact(self, **values: Any) -> ipywidgets.Widget:
        def show(**values: Any) -> None:
            print(self.figure(**values)[1])
            plt.show()

        for name, value in values.items():
            self.controls[name].value = value
        return ipywidgets.interactive(show, **self.controls)

    def _build(self) -> tuple[Figure, Callable[..., str], dict[str, Any]]:
        with self._playing_back():
            made: Any = self._make_lab()
        return made.figure, made.draw, made.controls

    @contextlib.contextmanager
    def _playing_back(self) -> Iterator[None]:
        recorded = iter(list(self._results))
        recording, depth = not self._results, 0

        def replayed(function: Callable[..., Any]) -> Callable[..., Any]:
            def call(*args: Any, **kwargs: Any) -> Any:
                nonlocal depth
                if depth or any(isinstance(x, Axes | Figure) for x in args):
                    return function(*args, **kwargs)
                if not recording:
                    return next(recorded)
                depth += 1
                result = function(*args, **kwargs)
                self._results.append(list(result) if inspect.isgenerator(result) else result)
                depth -= 1
                return self._results[-1]

            return call

        def patched(x: Any) -> Any:
            if inspect.ismodule(x) and x.__name__.startswith("course_utils.lessons"):
                return SimpleNamespace(**{name: patched(y) for name, y in vars(x).items()})
            if not inspect.isfunction(x) or hasattr(x, "plain") or x is style.figure:
                return x
            return x if "figure" in x.__code__.co_names else replayed(x)

        with contextlib.ExitStack() as patches:
            patches.enter_context(mock.patch.object(style, "Figure", plt.figure))
            for module in self._modules:
                patches.enter_context(mock.patch.object(module, "Lab", _Parts, create=True))
            names = vars(self._modules[0])
            patches.enter_context(mock.patch.dict(names, {k: patched(x) for k, x in names.items()}))
            yield
        depth = 1  # a closure that kept a patched function now calls the real one


def around_plain_numpy() -> ipywidgets.Widget:
    """Lesson 7.1's step-size lab the usual way, with plain NumPy doing the training."""

    def train(learner: Any, _: Any, **settings: Any) -> Runs:
        steps = {name: settings[name] for name in ("alpha_theta", "alpha_w")}
        seeds, J = list(range(30)), plain_numpy.curves(learner.__name__, range(30), **steps)
        return Runs(learner.__name__, steps, seeds, np.arange(1, 301), J, np.empty(0), np.empty(0))

    usual = UsualWay(labs.step_sizes)
    usual.run_seeds = train
    return usual.interact()
