"""What learning curves on any MDP are measured against, and what they cost to compute."""

import textwrap
from typing import Any

import numpy as np
from ipywidgets import Widget
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from course_utils._engine import checks
from course_utils.display import plots
from course_utils.display.controls import STEP_SIZES, choice
from course_utils.display.language import drawn, say
from course_utils.display.text import readable
from course_utils.experiments import Runs
from course_utils.mdp import TabularMDP
from course_utils.solver import J, exact, optimal_policy, visits

MOST_STEPS, MOST_OPERATIONS = 50_000_000, 5e9  # for one move of a slider: some seconds each


class Yardstick:
    """The exact J of the optimal and of the uniform policy, and axes that hold both."""

    step_sizes: tuple[float, ...] = (0.001, 0.002, 0.005, *STEP_SIZES, 2, 3)

    def __init__(self, mdp: TabularMDP, theta0: ArrayLike | None = None) -> None:
        pi = optimal_policy(mdp)
        self.optimal = exact(mdp.replace(row=None), pi)
        self.mdp, self.best, shape = mdp, self.optimal.J, mdp.theta_shape
        self.uniform = self._low = float(J(mdp, np.zeros(shape)))
        if theta0 is not None:
            self._low = min(self._low, float(J(mdp, checks.preferences("theta0", theta0, shape))))
        if not np.isfinite(self._low + self.best):
            raise ValueError("J is infinite, since an episode can go on for ever. Use a γ below 1.")
        gap = self.best - self._low
        self._span = gap if gap > 1e-6 * abs(self.best) else abs(self.best) or 1.0
        self._solve_cost = mdp.n_states * (mdp.band + 1) ** 2
        self.n_points = int(np.clip(2e6 / self._solve_cost, 10, 100))  # on a curve

    def actor_step(self, usual: float, steps: tuple[float, ...] = ()) -> Widget:
        """A slider for α_θ. An update grows with the values, so unusual ones rescale the steps."""
        least = min(abs(self.mdp.reward).max(), 1)  # the optimum may be near 0, and costs large
        size = abs(self.optimal.V[self.optimal.eta > 0]).max(initial=least)
        unit = 10.0 ** -round(np.log10(size)) if size > 30 or 0 < size < 0.2 else 1
        options = {float(f"{x * k:.3g}") for x in steps or self.step_sizes for k in (1, unit)}
        return choice("actor step α_θ", float(f"{usual * unit:.3g}"), sorted(options))

    def require_fit(self, n_runs: int, n_episodes: int, epochs: int = 1) -> None:
        """Refuse a lab that would show nothing, or lag. The first episodes are taken as typical."""
        if self.best - self.uniform <= 1e-9 * abs(self.best):
            raise ValueError(
                f"There is nothing to learn: the uniform policy has the best J, {self.best:g}. "
                "Add a step_reward below 0, or lower γ."
            )
        length = visits(self.mdp, np.zeros(self.mdp.theta_shape)).sum()
        steps = n_runs * n_episodes * min(length, self.mdp.max_steps) * epochs
        if steps > MOST_STEPS:
            raise ValueError(
                f"This lab would be too slow: a move takes about {steps:,.0f} steps, and the limit "
                f"is {MOST_STEPS:,}. Lower n_episodes, or the MDP's max_steps."
            )
        if n_runs * self.n_points * self._solve_cost > MOST_OPERATIONS:
            raise ValueError(
                f"This lab would be too slow: each move solves for all {self.mdp.n_states:,} "
                "states hundreds of times. Use a smaller MDP, or run_seeds with a large eval_every."
            )

    def prepare(self, ax: Axes, title: str, n_episodes: int) -> None:
        limits = self._low - self._span / 4, self.best + self._span / 6
        ylabel = drawn("exact J")
        if self._span > 10 * abs(self.best):  # or every tolerable policy would look optimal
            linear = 10.0 ** round(np.log10(max(abs(self.best), self._span / 100)))
            ax.set_yscale("symlog", linthresh=linear)
            ylabel = drawn("exact J (log scale)")
            ax.yaxis.set_major_formatter(lambda y, _: f"{y:g}".replace("-", "−"))
            limits = 3 * self._low, self.best + max(linear, abs(self.best)) / 2
        place: Any = ax.get_subplotspec()
        plots.episode_axes(ax, "", n_episodes, limits)
        ax.set_title(textwrap.fill(title, 78 // place.get_gridspec().ncols), fontsize=12)
        ax.set_ylabel(ylabel)
        # The names stand outside, where no run crosses them, and apart even if the levels meet.
        beside: dict[str, Any] = {"fontsize": 11, "transform": ax.get_yaxis_transform()}
        for y in (self.best, self.uniform):
            plots.level(ax, y)
        if place.is_last_col():
            close = self.best - self.uniform < self._span / 4
            ax.text(1.01, self.best, drawn("optimal"), va="bottom" if close else "center", **beside)
            ax.text(1.01, self.uniform, drawn("uniform"), va="top" if close else "center", **beside)

    def show(self, value: float) -> str:
        return readable(value if abs(value) > 1e-9 * self._span else 0.0, 3)

    def draw(self, ax: Axes, runs: Runs) -> str:
        """Draw the runs, and return a summary for the caption."""
        median = plots.learning_curves(ax, runs, label="")[-1]
        final = np.fmax(runs.J[:, -1], -np.inf)  # as for the median, NaN is the worst
        median, worst, best = map(self.show, (median, final.min(), final.max()))
        return say(
            "median final J {J}, worst {worst}, best {best}", J=median, worst=worst, best=best
        )

    def levels(self) -> str:
        values = {"best": self.show(self.best), "uniform": self.show(self.uniform)}
        return say("The optimal J is {best}, and the uniform policy's {uniform}.", **values)
