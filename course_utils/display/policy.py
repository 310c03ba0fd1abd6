"""One run's policy and critic on any MDP, at any point of its training."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from course_utils._engine.contract import Learner, name_of
from course_utils._engine.tracebacks import AtTheStudentsLine
from course_utils.display import plots
from course_utils.display.controls import choice, slider
from course_utils.display.curves import Trials
from course_utils.display.language import drawn, say
from course_utils.display.live import Lab
from course_utils.display.states import AsBars, OnAGrid
from course_utils.display.style import DARK, figure, learner_style
from course_utils.display.yardstick import Yardstick
from course_utils.experiments import Runs
from course_utils.mdp import TabularMDP
from course_utils.policies import policy_probs
from course_utils.solver import exact


def policy_lab(
    mdp: TabularMDP,
    learner: Learner,
    n_episodes: int = 300,
    *,
    seeds: Iterable[int] = range(30),
    theta0: ArrayLike | None = None,
    **settings: Any,
) -> Lab:
    """Watch a policy sharpen and its critic fill in. The settings are as in `curve_lab`."""
    yardstick = Yardstick(mdp, theta0)
    trials = Trials(yardstick, [learner], n_episodes, seeds, theta0=theta0, **settings)
    n, seeds, color = trials.n_episodes, trials.seeds, learner_style(name_of(learner))[1]
    trials.require_fit()

    fig, unused = figure(height=4.3)
    unused.remove()
    states = (OnAGrid if mdp.grid else AsBars)(mdp, yardstick.optimal, fig, color)
    curves = states.axes["curves"]
    yardstick.prepare(curves, drawn("Does J rise?"), n)
    plots.explain_curves(curves, color, each_run=False)
    # Moving through training, or to another seed, retrains no more than it must.
    trained: dict[str, Runs] = {}

    def train(values: dict[str, Any], **options: Any) -> Runs:
        key = repr((values, options))
        kept = trained.pop(key, None)
        trained[key] = kept or trials.run(learner, values, **options)
        if len(trained) > 8:
            del trained[next(iter(trained))]  # the one that has gone unused for longest
        return trained[key]

    def draw(episodes: int, seed: int = seeds[0], **values: Any) -> str:
        run = train(values, seeds=[seed], history=True, eval_every=max(1, n // 600))
        plots.learning_curves(curves, train(values), label="", each_run=False)
        curves.plot(run.episodes, run.J[0], color=DARK, linewidth=1, label=drawn("this run"))
        if played := np.sum((run.episodes <= episodes) | (episodes == n)):
            k = played - 1
            theta, w, episodes = run.theta[0, k], run.w[0, k], run.episodes[k]
        else:
            theta = np.zeros(mdp.theta_shape) if theta0 is None else np.array(theta0, float)
            w, episodes = settings.get("w0"), 0
        if not ((theta < np.inf).all() and np.isfinite(0 if w is None else w).all()):
            return say("This run has diverged by episode {n}.", n=episodes)
        truth = exact(mdp, policy_probs(theta))
        states.draw(truth, mdp.state_values(w))
        if not run.w.any():
            plots.note(states.axes["critic"], drawn("w stays at 0"), 0.5, 0.45, ha="center")
        curves.plot(episodes, truth.J, "o", color=DARK, markersize=8)
        return say(
            "After {n} episodes J = {J}, and the optimum is {best}.",
            n=episodes,
            J=yardstick.show(truth.J),
            best=yardstick.show(yardstick.best),
        )

    controls = {"episodes": slider("episodes so far", n, 0, n, max(1, n // 60))}
    controls |= {"seed": choice("seed", seeds[0], seeds)} if len(seeds) > 1 else {}
    with AtTheStudentsLine():
        return Lab(fig, draw, **controls, **trials.controls)
