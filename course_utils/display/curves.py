"""Learning curves on any MDP, for any learners, retrained as the sliders move."""

import inspect
from collections.abc import Iterable, Sequence
from typing import Any

import ipywidgets
from numpy.typing import ArrayLike

from course_utils._engine import checks
from course_utils._engine.contract import Learner, name_of
from course_utils._engine.tracebacks import AtTheStudentsLine
from course_utils.display import plots
from course_utils.display.controls import CRITIC_STEP_SIZES, choice, slider
from course_utils.display.language import drawn, say
from course_utils.display.live import Lab
from course_utils.display.style import figure, learner_style
from course_utils.display.yardstick import Yardstick
from course_utils.experiments import Runs, run_seeds
from course_utils.mdp import TabularMDP

_USUAL_CONTROLS = {
    "alpha_theta": lambda yardstick: yardstick.actor_step(0.1),
    "alpha_w": lambda _: choice("critic step α_w", 0.1, CRITIC_STEP_SIZES),
    "lam": lambda _: slider("λ", 0.9, 0, 1, 0.05),
}


class Trials:
    """What a lab trains. Each setting, a value or a control, goes to the learners that take it."""

    def __init__(
        self,
        yardstick: Yardstick,
        learners: Sequence[Learner],
        n_episodes: int,
        seeds: Iterable[int] = range(30),
        **settings: Any,
    ) -> None:
        if not all(map(callable, learners)):
            raise TypeError("learner must be a function, such as one_step_actor_critic.")
        self.yardstick, self.learners = yardstick, learners
        self.seeds = checks.seeds("seeds", seeds)
        self.n_episodes = checks.integer("n_episodes", n_episodes, 1)
        known = {name for learner in learners for name in _takes(learner)}
        checks.require_known(settings, sorted(known), also=["seeds", "n_episodes"])
        usual = [name for name in _USUAL_CONTROLS if name in known - settings.keys()]
        self.settings = {name: _USUAL_CONTROLS[name](yardstick) for name in usual} | settings
        self.controls = {k: x for k, x in self.settings.items() if isinstance(x, ipywidgets.Widget)}

    def require_fit(self) -> None:
        """As the yardstick's, with as many epochs as the learners or a slider can ask for."""
        usual = [inspect.signature(x).parameters.get("epochs") for x in self.learners]
        epochs = self.settings.get("epochs", next((x.default for x in usual if x), 1))
        epochs = getattr(epochs, "max", getattr(epochs, "value", epochs))
        n_runs = len(self.learners) * len(self.seeds)
        self.yardstick.require_fit(
            n_runs, self.n_episodes, epochs if isinstance(epochs, int) else 1
        )

    def run(self, learner: Learner, values: dict[str, Any], **options: Any) -> Runs:
        own = {name: x for name, x in (self.settings | values).items() if name in _takes(learner)}
        every = max(1, self.n_episodes // (self.yardstick.n_points * own.get("batch_size", 1)))
        options = {"seeds": self.seeds, "eval_every": every} | options
        return run_seeds(learner, self.yardstick.mdp, n_episodes=self.n_episodes, **options, **own)


def _takes(learner: Learner) -> list[str]:
    return [*list(inspect.signature(learner).parameters)[4:], "theta0", "w0"]


def curve_lab(
    mdp: TabularMDP,
    *learners: Learner,
    seeds: Iterable[int] = range(30),
    n_episodes: int = 300,
    theta0: ArrayLike | None = None,
    **settings: Any,
) -> Lab:
    """A panel of exact J for each learner, beside the optimum.

    A setting is a fixed value or a control, and goes to the learners that take it. alpha_theta,
    alpha_w and lam get sliders unless they are given. Every run starts from theta0 and w0.
    """
    checks.integer("the number of learners", len(learners), 1, 4)
    yardstick = Yardstick(mdp, theta0)
    return race(Trials(yardstick, learners, n_episodes, seeds, theta0=theta0, **settings), "{name}")


def race(trials: Trials, title: str, named: bool = True) -> Lab:
    """A panel for each learner, whose title may hold its {name}, and a line of the caption."""
    yardstick, styles = trials.yardstick, [learner_style(name_of(x)) for x in trials.learners]
    fig, (axes,) = figure(len(styles), sharey=True, squeeze=False)
    for ax, (name, color) in zip(axes, styles, strict=True):
        yardstick.prepare(ax, drawn(title, name=drawn(name)), trials.n_episodes)
        plots.explain_curves(ax, color)
        ax.label_outer()

    def draw(**values: Any) -> str:
        lines = []
        for ax, learner, (name, _) in zip(axes, trials.learners, styles, strict=True):
            summary = yardstick.draw(ax, trials.run(learner, values))
            lines.append(f"{say(name)}: {summary}" if named else summary)
        return "\n".join([*lines, yardstick.levels()]).strip()

    with AtTheStudentsLine():
        return Lab(fig, draw, **trials.controls)
