"""The labs of lesson 7.1."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from course_utils import (
    LEFT,
    RIGHT,
    Runs,
    Sweep,
    TabularMDP,
    exact,
    expected_td_error,
    gradient_moments,
    mean_interval,
    one_step_actor_critic,
    optimal_value,
    policy_gradient,
    rate_interval,
    reinforce_with_baseline,
    run_seeds,
)
from course_utils._engine import Floats
from course_utils.display import Lab, Picture, choice, figure, fixed, plots, slider
from course_utils.display.controls import CRITIC_STEP_SIZES
from course_utils.display.curves import Trials, race
from course_utils.display.language import drawn, later, say
from course_utils.display.percentiles import percentile_band
from course_utils.display.style import BLUE, DARK, GREY, RED, SKY, TRUTH, learner_style
from course_utils.lessons import any_mdp
from course_utils.lessons.actor_critic import analysis
from course_utils.lessons.chain import CHAIN, FAILED_BELOW, same_everywhere, state_axes

LEARNERS = (reinforce_with_baseline, one_step_actor_critic)
CHECKPOINTS = (10, 25, 50, 100, 200, 300)


def two_estimates() -> Lab:
    """Two ways to estimate one advantage, when the critic is exactly V."""
    truth = exact(CHAIN, same_everywhere(0.5))
    fig, axes = figure(2, sharey=True)
    titles = drawn("Whole return: G − V(s)"), drawn("One step: the TD error δ")
    for ax, title in zip(axes, titles, strict=True):
        ax.set(title=title, xlabel=drawn("estimate of the advantage"), xlim=(-16, 12), ylim=(0, 1))
    axes[0].set_ylabel(drawn("share of samples"))
    edges = np.arange(-16, 12.1, 0.5)
    by_action = {  # G − V is the estimate with λ = 1, and δ the one with λ = 0
        a: [analysis.advantage_samples(truth.V, lam, a) for lam in (1, 0)] for a in (LEFT, RIGHT)
    }

    def draw(s: int, a: int) -> str:
        lines = [say("exact advantage A = {A}", A=fixed(truth.A[s, a]))]
        samples = [by_state[s] for by_state in by_action[a]]
        for ax, x, color, name in zip(axes, samples, (RED, BLUE), ("G − V", "δ"), strict=True):
            ax.stairs(np.histogram(x, edges)[0] / len(x), edges, fill=True, color=color)
            ax.axvline(truth.A[s, a], label=drawn("exact advantage"), **TRUTH)
            mean, (low, _) = x.mean(), mean_interval(x)
            summary = drawn("mean {m}\nspread {sd:.2f}", m=fixed(mean), sd=x.std())
            plots.note(ax, summary, x=0.03, y=0.97)
            lines.append(f"{name}: {fixed(mean)} ± {fixed(mean - low)}")
        return "    ".join([*lines, say("(means of {n:,} samples, 95% intervals)", n=len(x))])

    return Lab(
        fig,
        draw,
        s=slider("state s", 3, 0, CHAIN.n_states - 1, 1),
        a=choice("action a", RIGHT, {later("left"): LEFT, later("right"): RIGHT}),
    )


def critic_bias() -> Lab:
    """The TD error and the update that it gives, when the critic is w = k V + c."""
    pi = same_everywhere(0.5)
    truth, states = exact(CHAIN, pi), range(CHAIN.n_states)
    gradient = policy_gradient(CHAIN, np.log(pi))[:, RIGHT]
    fig, (left, right) = figure(2)
    state_axes(
        left, drawn("Does δ average to the advantage?"), drawn("for the action right"), (-3, 12)
    )
    state_axes(right, drawn("Does the actor follow ∇J?"), drawn("change in θ[s, right]"), (-1, 2.2))
    label = drawn("sampled, 95% interval")

    def draw(k: float, c: float) -> str:
        w = k * truth.V + c
        delta = expected_td_error(CHAIN, w)[:, RIGHT]
        plots.bars(left, delta, SKY, label=drawn("exact mean with this critic"))
        plots.true_levels(left, truth.A[:, RIGHT], drawn("the truth: A and ∇J"))
        interval = analysis.td_error_intervals(w)
        plots.estimates(left, states, interval.mean(axis=0), interval, BLUE, label)
        update = gradient_moments(CHAIN, np.log(pi), w, lam=0).mean[:, RIGHT]
        plots.bars(right, update, SKY)
        plots.true_levels(right, gradient, "")
        bias = np.linalg.norm(update - gradient) / np.linalg.norm(gradient)
        return say("The mean update misses ∇J by {bias:.0%} of its length.", bias=bias)

    return Lab(
        fig,
        draw,
        k=slider("share of V known, k", 1.0, 0, 1, 0.05),
        c=slider("offset c", 0.0, -3, 3, 0.25),
    )


def step_sizes(mdp: TabularMDP = CHAIN, n_episodes: int = 300) -> Lab:
    """Both learners, retrained on 30 seeds at every move."""
    yardstick = any_mdp.yardstick(mdp)
    alpha_w = choice("critic step α_w", 0.1, CRITIC_STEP_SIZES)
    steps = {"alpha_theta": yardstick.actor_step(0.2), "alpha_w": alpha_w}
    trials = Trials(yardstick, LEARNERS, n_episodes, **steps)
    trials.require_fit()
    return race(trials, later("Does {name} get there?"))


def shifted_returns() -> Lab:
    """Both learners' failures when k is added to every return, and the critic starts at w0."""
    seeds, V = range(100), exact(CHAIN, same_everywhere(0.5)).V
    fig, (left, right) = figure(2, width_ratios=(3, 2))
    state_axes(left, drawn("How wrong is the critic at first?"), drawn("value"), (-14, 15.5))
    _failure_axes(right, 100)

    def draw(k: int, w0: int) -> str:
        left.axhline(w0, color=SKY, linewidth=3, label=drawn("the critic's start"))
        plots.true_levels(left, V + k, drawn("exact V of the first policy"))
        counts = [analysis.shifted_failures(learner, k, w0, seeds) for learner in LEARNERS]
        return _failure_rates(right, counts, len(seeds))

    return Lab(
        fig,
        draw,
        k=slider("added to returns, k", 0, -10, 10, 1),
        w0=slider("critic's start w₀", 0, -10, 10, 1),
    )


def _failure_axes(ax: Axes, top: float) -> None:
    ax.set(title=drawn("Which fails more?"), ylabel=drawn("runs that fail (%)"), xticks=[])
    ax.set(xlabel=drawn("boxes: 95% intervals"), xlim=(-0.7, 1.7), ylim=(-top / 50, top))


def _failure_rates(ax: Axes, counts: list[int], n: int) -> str:
    """Draw how many of each learner's n runs failed, and return the same for the readout."""
    lines = []
    for i, (learner, count) in enumerate(zip(LEARNERS, counts, strict=True)):
        (name, color), (low, high) = learner_style(learner.__name__), rate_interval(count, n)
        _boxes(ax, [i], [100 * count / n], (100 * low, 100 * high), color, 0.7, drawn(name))
        line = later("{name}: {k} of {n:,} failed, so its rate is {low:.1%} to {high:.1%}")
        lines.append(say(line, name=say(name), k=count, n=n, low=low, high=high))
    return "\n".join(lines)


def _boxes(
    ax: Axes,
    x: ArrayLike,
    value: ArrayLike,
    interval: tuple[ArrayLike, ArrayLike],
    color: str,
    width: float,
    label: str = "",
) -> None:
    """Each estimate as a line across a box that spans its interval."""
    low, high = interval
    ax.bar(x, np.subtract(high, low), width, low, color=color, alpha=0.35, linewidth=0)
    ends = np.subtract(x, width / 2), np.add(x, width / 2)
    ax.hlines(value, *ends, color=color, linewidth=1.5, label=label)


def sweep_picture(*sweeps: Sweep) -> Picture:
    """Sweeps over α_θ and then α_w: each cell's mean final J, coloured by its failures."""
    fig, axes = figure(len(sweeps), height=3, squeeze=False)
    fig.suptitle(
        drawn("Which step sizes are safe?  (mean final J, and runs that failed)"), fontsize=13
    )
    lines = []
    for ax, result in zip(axes[0], sweeps, strict=True):
        if list(result.axes) != ["alpha_theta", "alpha_w"]:
            raise ValueError(f"Sweep alpha_theta and then alpha_w, not {list(result.axes)}.")
        name, n = learner_style(result.runs[0].learner)[0], len(result.runs[0].seeds)
        failures, means = result.failures(FAILED_BELOW), result.mean_J
        ax.imshow(failures.T / n, cmap="Oranges", vmin=0, vmax=0.5, aspect="auto", origin="lower")
        for (i, j), count in np.ndenumerate(failures):
            color = "white" if count / n > 0.3 else DARK
            ax.text(
                i, j, f"{fixed(means[i, j])}\n{count}/{n}", ha="center", va="center", color=color
            )
        i, j = np.unravel_index(np.nanargmax(means), means.shape)
        outline = {"fill": False, "edgecolor": DARK, "linewidth": 2}
        ax.bar(i, 0.94, 0.94, j - 0.47, label=drawn("best mean"), **outline)
        ax.set(title=drawn(name), xlabel=drawn(r"actor step $\alpha_\theta$"))
        ax.set(ylabel=drawn(r"critic step $\alpha_w$"))
        for axis, values in zip((ax.xaxis, ax.yaxis), result.axes.values(), strict=True):
            axis.set_ticks(range(len(values)), [f"{value:g}" for value in values])
        line = later("{name}: best mean J {J}, at α_θ = {a:g} and α_w = {b:g}; {k} of {n} failed")
        best = {"a": result.axes["alpha_theta"][i], "b": result.axes["alpha_w"][j]}
        lines.append(say(line, name=say(name), J=fixed(means[i, j]), k=failures[i, j], n=n, **best))
    return Picture(fig, "\n".join(lines))


def at_checkpoints(runs: Runs) -> Floats:
    """Every run's J at the CHECKPOINTS."""
    if not np.isin(CHECKPOINTS, runs.episodes).all():
        raise ValueError(f"The runs must have been evaluated at episodes {CHECKPOINTS}.")
    return runs.J[:, np.isin(runs.episodes, CHECKPOINTS)]


def more_seeds(
    baseline_settings: Mapping[str, Any] = {"alpha_theta": 0.1, "alpha_w": 0.1},
    critic_settings: Mapping[str, Any] = {"alpha_theta": 0.8, "alpha_w": 0.3},
) -> Lab:
    """The two learners, each with its own settings, evaluated on more and more fresh seeds."""
    settings = baseline_settings, critic_settings
    sizes = (30, 60, 100, 200, 500, 1000, 2000, 5000)
    places, optimal = np.arange(len(CHECKPOINTS)), optimal_value(CHAIN)
    fig, (left, right) = figure(2, width_ratios=(3, 2))
    left.set(title=drawn("Whose median run is nearer the optimum?"), xlabel=drawn("episodes"))
    left.set(ylabel=drawn("optimal J − median J"), yscale="log", ylim=(0.002, 10))
    left.set(xticks=places, xticklabels=CHECKPOINTS, xlim=(-0.6, len(places) - 0.4))
    left.set_yticks([0.01, 0.1, 1, 10], ["0.01", "0.1", "1", "10"])
    left.minorticks_off()
    _failure_axes(right, 28)

    @functools.cache
    def fresh_J(i: int, n: int) -> Floats:
        """Learner i on the first n fresh seeds. The runs of a smaller experiment are reused."""
        done = max((size for size in sizes if size < n), default=0)
        seeds = range(100 + done, 100 + n)
        J = at_checkpoints(run_seeds(LEARNERS[i], CHAIN, seeds, eval_every=5, **settings[i]))
        return np.concatenate([fresh_J(i, done), J]) if done else J

    def draw(n: int) -> str:
        counts, finals = [], []
        for i, learner in enumerate(LEARNERS):
            (name, color), J = learner_style(learner.__name__), fresh_J(i, n)
            median, (low, high) = percentile_band(J).median, analysis.median_interval(J)
            gaps = optimal - high, optimal - low
            _boxes(left, places + 0.4 * i - 0.2, optimal - median, gaps, color, 0.36)
            counts.append(int(np.count_nonzero(~(J[:, -1] >= FAILED_BELOW))))
            final = {"J": median[-1], "low": low[-1], "high": high[-1]}
            line = later("{name}: median final J {J}, in {low} to {high}")
            finals.append(say(line, name=say(name), **{k: fixed(x, 3) for k, x in final.items()}))
        return "\n".join([*finals, _failure_rates(right, counts, n)])

    return Lab(fig, draw, n=choice("fresh seeds", 30, sizes))


def one_run(alpha_theta: float = 0.4, alpha_w: float = 0.1) -> Lab:
    """The actor, the critic and the visits of one actor-critic run, episode by episode."""
    seeds = range(100, 130)
    runs = run_seeds(
        one_step_actor_critic, CHAIN, seeds, history=True, alpha_theta=alpha_theta, alpha_w=alpha_w
    )
    fig, (actor, critic, visits) = figure(3)
    state_axes(actor, drawn("Which way does it go?"), drawn("π(right | s)"), (0, 1.05))
    state_axes(critic, drawn("What does it expect?"), drawn("value"), (-7, 10.5))
    state_axes(visits, drawn("Where does it visit?"), drawn("discounted visits η"), (0, 6))

    def draw(episode: int, seed: int) -> str:
        pi, w = analysis.policy_and_critic(runs, seed, episode)
        truth = exact(CHAIN, pi)
        plots.bars(actor, pi[:, RIGHT], BLUE, label=drawn("actor"))
        plots.bars(critic, w, SKY, label=drawn("critic w"))
        plots.true_levels(critic, truth.V, drawn("exact V of this policy"))
        plots.bars(visits, truth.eta, GREY, label=drawn("exact η"))
        error = abs(w - truth.V)
        return say(
            "J = {J}    The critic's mean error is {a:.2f} over states, and {b:.2f} over visits.",
            J=fixed(truth.J),
            a=error.mean(),
            b=np.average(error, weights=truth.eta),
        )

    return Lab(
        fig,
        draw,
        episode=slider("episodes so far", 1, 0, 300, 1),
        seed=slider("seed", 101, seeds[0], seeds[-1], 1),  # seed 100 is unusually slow to start
    )


def online_picture(result: Sweep) -> Picture:
    """Failure rates from a sweep of actor-critic over α_θ and then online=[True, False]."""
    if list(result.axes) != ["alpha_theta", "online"]:
        raise ValueError(f"Sweep alpha_theta and then online, not {list(result.axes)}.")
    fig, ax = figure()
    alphas, n = result.axes["alpha_theta"], len(result.runs[0].seeds)
    places, lines = np.arange(len(alphas)), []
    ax.set(title=drawn("Does it matter when the actor updates?  ({n:,} seeds, 95% intervals)", n=n))
    ax.set(xlabel=drawn(r"actor step $\alpha_\theta$"), ylabel=drawn("runs that fail (%)"))
    ax.set(xticks=places, xticklabels=alphas)
    for online, counts in zip(result.axes["online"], result.failures(FAILED_BELOW).T, strict=True):
        name = later("online") if online else later("episode first")
        color, shift = (BLUE, -0.06) if online else (SKY, 0.06)
        plots.percentages(ax, places + shift, counts, n, color, drawn(name))
        line = later("{name}: {rates} failed, at α_θ = {alphas}")
        rates = ", ".join(f"{count / n:.1%}" for count in counts)
        lines.append(say(line, name=say(name), rates=rates, alphas=", ".join(map(str, alphas))))
    return Picture(fig, "\n".join(lines))
