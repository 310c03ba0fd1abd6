"""A policy and two sets of values, state by state: on the MDP's grid, or else as bars."""

import re
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from course_utils._engine import Floats
from course_utils.display.language import drawn, later
from course_utils.display.style import DARK, GREY, PALE, TRUTH
from course_utils.display.text import fixed
from course_utils.grids import MOVES
from course_utils.mdp import TabularMDP
from course_utils.solver import Exact, exact, visits

WORDS = later("up"), later("down"), later("hole"), later("goal"), later("cliff")  # of a Grid
_SHADES = ListedColormap(colormaps["RdBu"](np.linspace(0.22, 0.78, 101)))  # pale enough to write on


class _ByState:
    def __init__(self, mdp: TabularMDP, optimal: Exact, fig: Figure, color: str) -> None:
        self.mdp, self.color = mdp, color
        self.shown = visits(mdp, np.zeros(mdp.theta_shape)) > 0
        self.best = optimal.V[self.shown]
        self.axes: dict[Any, Any] = self._prepare(fig)

    def _prepare(self, fig: Figure) -> Any:
        raise NotImplementedError


class OnAGrid(_ByState):
    """An arrow for each action, as long as its probability, and a colour for each value."""

    def _prepare(self, fig: Figure) -> Any:
        grid, letters = self.mdp.grid, np.array([list(row) for row in self.mdp.grid.picture])
        (height, width), self.shape = letters.shape, letters.shape
        self.y, self.x = np.array(grid.cells)[self.shown].T
        wide = width > 1.7 * height
        layout = (
            "policy curves;critic exact" if wide else "policy critic exact;policy curves curves"
        )
        ratios = (1, 1) if wide else (3, 2, 2)
        mosaic: Any = [row.split() for row in layout.split(";")]
        axes = fig.subplot_mosaic(mosaic, width_ratios=ratios, height_ratios=(5, 4))
        room = (3.2, 1.2) if wide else (1.85, 1.45)
        inches = min(room[0] / width, room[1] / height)  # of a cell of values
        self.numbered = inches >= 0.26
        self.text = {"ha": "center", "va": "center", "fontsize": min(11, 21 * inches)}

        self.colours = ScalarMappable(CenteredNorm(halfrange=abs(self.best).max() or 1), _SHADES)
        fig.colorbar(self.colours, ax=axes["exact"], extend="both", aspect=12)
        titles = later("Which way does it go?"), later("The critic's w"), later("The policy's V")
        tiles = np.where(letters == "#", 2, np.isin(letters, list(grid.exits)))
        for name, title in zip(("policy", "critic", "exact"), titles, strict=True):
            ax = axes[name]
            ax.imshow(tiles, cmap=ListedColormap(["white", PALE, GREY]), vmin=0, vmax=2, zorder=0)
            ax.set(title=drawn(title), xticks=[], yticks=[])
            ax.spines[:].set_visible(True)
        self._label(axes["policy"], letters, 80 / max(height, width * (0.8 - 0.1 * wide)))
        return axes

    def _label(self, ax: Any, letters: np.ndarray, size: float) -> None:
        ax.set_xlabel(drawn("an arrow's length is π(a|s)"))
        for (y, x), letter in np.ndenumerate(letters):
            if (label := self.mdp.grid.exits.get(letter)) is not None:
                text = drawn(label) if isinstance(label, str) else f"{label:+g}".replace("-", "−")
                narrower = min(1, 3.5 / len(text))
                ax.text(x, y, text, ha="center", va="center", fontsize=min(12, size * narrower))
            elif letter == "S":
                ax.text(x - 0.46, y - 0.44, "S", va="top", color=GREY, fontsize=min(12, size))

    def draw(self, truth: Exact, w: Floats) -> None:
        pi = truth.pi[self.shown]
        dy, dx = np.transpose([MOVES[name] for name in self.mdp.grid.actions])
        tails = self.x.repeat(4), self.y.repeat(4)
        look = {"units": "x", "width": 0.07, "headwidth": 3, "headlength": 3, "headaxislength": 3}
        look |= {"angles": "xy", "scale_units": "xy", "scale": 1 / 0.48, "minlength": 0}
        self.axes["policy"].quiver(*tails, pi * dx, pi * dy, color=self.color, **look)
        for name, values in (("critic", w[self.shown]), ("exact", truth.V[self.shown])):
            shades = np.zeros((*self.shape, 4))
            shades[self.y, self.x] = self.colours.to_rgba(values.clip(-1e300, 1e300))
            self.axes[name].pcolormesh(*(np.arange(n + 1) - 0.5 for n in self.shape[::-1]), shades)
            if self.numbered and values.any():
                for x, y, value in zip(self.x, self.y, values, strict=True):
                    self.axes[name].text(x, y, self._in_five_letters(value), **self.text)

    def _in_five_letters(self, value: float) -> str:
        size = abs(value)
        if 1000 <= size < np.inf or 0 < max(size, abs(self.best).max()) < 0.05:
            return re.sub(r"e\+?(−?)0?", r"e\1", f"{value:.0e}".replace("-", "−")) if size else "0"
        return fixed(value, 2 if size < 1 else 1 if size < 10 else 0)


class AsBars(_ByState):
    """The policy as stacked bars, and the critic as bars under the exact values."""

    def _prepare(self, fig: Figure) -> Any:
        axes = fig.subplot_mosaic([["policy", "critic"], ["policy", "curves"]], width_ratios=(2, 3))
        uniform = exact(self.mdp, np.full(self.mdp.theta_shape, 1 / self.mdp.n_actions))
        low, high = min(0, self.best.min()), max(0, self.best.max())
        low = max(min(low, uniform.V[self.shown].min()), low - 2 * (high - low))
        margin = (high - low) / 10 or 1
        axes["policy"].set(title=drawn("Which action does it take?"), ylabel="π(a|s)", ylim=(0, 1))
        axes["critic"].set(title=drawn("Is the critic right?"), ylim=(low - margin, high + margin))
        for ax in (axes["policy"], axes["critic"]):
            ax.set(xlabel=drawn("state"), xlim=(-0.6, self.mdp.n_states - 0.4))
            ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        for a in range(min(self.mdp.n_actions, 6)):  # after which the colours repeat
            axes["policy"].fill([], [], color=_action_colour(a), label=drawn("action {a}", a=a))
        axes["critic"].fill([], [], color=GREY, label=drawn("critic w"))
        return axes

    def draw(self, truth: Exact, w: Floats) -> None:
        s, pi = np.flatnonzero(self.shown), truth.pi[self.shown]
        width = 0.8 * 72 / (self.mdp.n_states + 0.2)  # in points, for each inch of the axes
        for a, top in enumerate(pi.cumsum(axis=1).T):
            self.axes["policy"].vlines(s, top - pi[:, a], top, _action_colour(a), lw=2.9 * width)
        values = self.axes["critic"]
        values.vlines(s, 0, w[s], color=GREY, linewidth=4.3 * width)
        few = len(s) <= 30  # or the dashes would be too short to see
        look = TRUTH if few else {"color": DARK, "linewidth": 2, "zorder": 4}
        values.hlines(truth.V[s], s - 0.5, s + 0.5, label=drawn("exact V"), **look)


def _action_colour(a: int) -> str:
    return f"C{(a + 4) % 6}"  # the first two are the palest
