"""The labs of lesson 6.4, in the order of the lesson."""

import dataclasses
import functools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from course_utils import (
    RIGHT,
    Runs,
    TabularMDP,
    gradient_moments,
    policy_gradient,
    reinforce,
    reinforce_with_baseline,
)
from course_utils.display import Lab, Picture, choice, figure, fixed, plots, slider
from course_utils.display.language import drawn, later, say
from course_utils.display.style import DARK, GREY, PALE, PINK, RED, SKY, TRUTH, learner_style
from course_utils.display.text import readable
from course_utils.experiments import Z
from course_utils.lessons import any_mdp
from course_utils.lessons.baselines import analysis, estimates
from course_utils.lessons.chain import CHAIN, chain_curves, curve_axes, state_axes, theta_everywhere
from course_utils.lessons.corridor import corridor_comparison
from course_utils.solver import optimal_policy, visits

P_RIGHT = tuple(k / 20 for k in range(1, 20))
INDIGO = "#332288"
SIDE_BY_SIDE = (-0.27, 0, 0.27)  # where three estimators stand around a state's tick


def _gradient_axes(ax: Axes, title: str, ylim: tuple[float, float]) -> None:
    state_axes(ax, title, drawn("entry for θ[s, right]"), ylim)


def _sampled_bars(ax: Axes, x: ArrayLike, summary: analysis.Summary, **look: Any) -> None:
    """Bars with their intervals on top, which are too short to show from behind a dot."""
    ax.bar(x, summary.mean, **look)
    ax.vlines(x, *summary.interval, color=DARK, linewidth=2.5, zorder=5)


def variance_ladder(mdp: TabularMDP = CHAIN) -> Lab:
    """Three unbiased estimators, on the same episodes, for a policy that the student moves."""
    colors = {later("whole return"): GREY, later("reward-to-go"): PINK, later("baseline V"): RED}
    any_mdp.require_moments(mdp, 40, critic=True)
    name, label, lowest = "p_best", later("π(best action)"), 0.9 / mdp.n_actions
    if any_mdp.is_chain(mdp):
        name, label, lowest = "p_right", later("π(right)"), 0
    best, n_states = optimal_policy(mdp).argmax(axis=1), mdp.n_states
    reachable = np.flatnonzero(visits(mdp, np.zeros(mdp.theta_shape)))
    sizes = analysis.affordable_policies(mdp, best, [p for p in P_RIGHT if p > lowest])
    sample = functools.cache(lambda p, seed: analysis.sampled_ladder(mdp, best, p, sizes[p], seed))
    first = min(sizes, key=lambda p: abs(p - 1 / mdp.n_actions))
    show = functools.partial(readable, decimals=1)

    @functools.cache
    def exact_variances(p: float) -> list[float]:
        theta, V = any_mdp.leaning(mdp, best, p)
        return [gradient_moments(mdp, theta, b).variance for b in (None, V)]

    fig, (left, right) = figure(2, height=3.7, width_ratios=(3, 2))
    left.set(title=drawn("Is the sampled mean ∇J?"), xlabel=drawn("state"))
    left.set(ylabel=drawn("error ÷ standard error"), xlim=(-0.6, n_states - 0.4), ylim=(-5, 5))
    left.locator_params("x", integer=True, min_n_ticks=1)
    left.axhspan(-Z, Z, color=PALE, alpha=0.6, linewidth=0, label=drawn("95% fall here by chance"))
    left.axhline(0, label=drawn("exact"), **TRUTH)
    ends_and_middle = np.quantile(list(sizes), [0, 0.5, 1], method="lower")
    seen = np.r_[sample(first, 0)[2][:, 1], *map(exact_variances, ends_and_middle)]
    bottom, top = max(seen.min(), 1e-8 * seen.max()) / 3, 2 * seen.max()
    right.set(title=drawn("Same noise?"), ylabel=drawn("variance (log scale)"), xticks=[])
    right.set(yscale="log", ylim=(bottom, top * (top / bottom) ** 0.15), xlim=(-0.6, 2.6))
    right.yaxis.set_major_formatter("{x:g}")

    def draw(seed: int, **policy: float) -> str:
        p, size = policy[name], np.clip(100 / n_states, 5, 9)
        (states, errors, variances), (to_go, with_V) = sample(p, seed), exact_variances(p)
        for shift, y, (rung, color) in zip(SIDE_BY_SIDE, errors, colors.items(), strict=True):
            left.plot(states + shift, y, "o", color=color, ms=size, zorder=5, label=drawn(rung))
        rare = np.setdiff1d(reachable, states)
        left.plot(rare, np.full(len(rare), -4.6), "x", color=GREY, label=drawn("too few samples"))

        plots.bars(right, variances.mean(axis=1), list(colors.values()))
        right.vlines(range(3), *variances.T, color=DARK)
        right.hlines([to_go, with_V], [0.55, 1.55], [1.45, 2.45], **TRUTH)
        low, high = variances[0]
        on_top = {"transform": right.get_xaxis_transform(), "va": "top", "ha": "center"}
        roughly = float(f"{(low + high) / 2:.2g}")
        for i, text in enumerate([f"≈{roughly:g}", show(to_go), show(with_V)]):
            right.text(i, 0.99, text, fontsize=12 if top < 1e4 else 9, **on_top)
        return say(
            "Variance: whole return {low} to {high} (sampled, {n:,} episodes), "
            "reward-to-go {to_go} (exact), baseline V {with_V} (exact).",
            low=show(low),
            high=show(high),
            n=sizes[p],
            to_go=show(to_go),
            with_V=show(with_V),
        )

    policy = {name: choice(label, first, list(sizes))}
    return Lab(fig, draw, **policy, seed=slider("seed", 0, 0, 19, 1))


def baseline_offset() -> Lab:
    """The exact mean and variance of the estimate, with the baseline b = V + c."""
    offsets = np.linspace(-6, 6, 121)
    fig, (left, right) = figure(2)
    _gradient_axes(left, drawn("Does the mean move?"), (-1.2, 2.3))
    right.set(title=drawn("Does the variance?"), xlabel=drawn("offset c"))
    right.set(ylabel=drawn("relative variance"), xlim=(-6.3, 6.3), ylim=(0, 4))
    right.axhline(1, color=PINK, label=drawn("no baseline"))

    def draw(c: float, p_right: float) -> str:
        theta, V = any_mdp.leaning(CHAIN, RIGHT, p_right)
        plain, here = (gradient_moments(CHAIN, theta, b) for b in (None, V + c))
        plots.bars(left, here.mean[:, RIGHT], RED, label=drawn("with b = V + c"))
        plots.true_levels(left, policy_gradient(CHAIN, theta)[:, RIGHT])
        parabola = estimates.variance_parabola(CHAIN, theta, V)
        (best,) = parabola.deriv().roots()
        right.plot(offsets, parabola(offsets) / plain.variance, **TRUTH)
        right.plot(c, here.variance / plain.variance, "o", color=RED, markersize=11, zorder=5)
        lowest = parabola(best) / plain.variance
        right.plot(best, lowest, "*", color=DARK, markersize=11, label=drawn("best c"), zorder=6)
        return say(
            "Exact variance: {here:.2f}.    With no baseline {plain:.2f}, with V {at_V:.2f}, "
            "and at best {least:.2f}, where c = {best}.",
            here=here.variance,
            plain=plain.variance,
            at_V=parabola(0),
            least=parabola(best),
            best=fixed(best),
        )

    return Lab(
        fig, draw, c=slider("offset c", 0.0, -6, 6, 0.25), p_right=choice("π(right)", 0.5, P_RIGHT)
    )


def raised_returns() -> Lab:
    """Both learners, retrained on 30 seeds, on a chain whose returns are all raised by k."""
    learners: dict[Any, dict[str, Any]] = {reinforce: {}, reinforce_with_baseline: {"alpha_w": 0.3}}
    fig, axes = figure(2, sharey=True)
    curve_axes(axes[0], drawn("Does REINFORCE mind?"))
    curve_axes(axes[1], drawn("And with a learned baseline?"))
    axes[0].set_ylabel(drawn("exact J − k"))
    for ax, color in zip(axes, (PINK, RED), strict=True):
        plots.explain_curves(ax, color)

    def draw(k: int, alpha_theta: float) -> str:
        lines = []
        for ax, (learner, settings) in zip(axes, learners.items(), strict=True):
            runs = analysis.shifted_runs(learner, k, alpha_theta=alpha_theta, **settings)
            lines.append(f"{say(learner_style(runs.learner)[0])}: {chain_curves(ax, runs)}")
        return "\n".join([*lines, say("(Every J is shown with k taken off.)")])

    return Lab(
        fig,
        draw,
        k=slider("added to returns, k", 0, -20, 20, 2),
        alpha_theta=choice("step size α_θ", 0.05, (0.01, 0.02, 0.03, 0.05)),
    )


def corridor_picture(*experiments: Runs) -> Picture:
    """Runs of different learners on the short corridor."""
    if not experiments:
        raise ValueError("Pass at least one of the experiments to draw.")
    names, colors = zip(*(learner_style(runs.learner) for runs in experiments), strict=True)
    title = drawn("How fast does the median run learn?")
    fig, summaries = corridor_comparison(title, experiments, colors, [drawn(x) for x in names])
    lines = [f"{say(name)}: {x}" for name, x in zip(names, summaries, strict=True)]
    return Picture(fig, "\n".join(lines))


def _describe(name: str, bias: estimates.Bias) -> str:
    if bias.length_margin:
        line = later(
            "{name}: {angle:.0f}° ± {angle_margin:.0f}° from ∇J, "
            "and {length:.2f} ± {length_margin:.2f} times as long (sampled)"
        )
    else:
        line = later("{name}: {angle:.0f}° from ∇J, and {length:.2f} times as long (exact)")
    return say(line, name=say(name), **dataclasses.asdict(bias))


def two_shortcuts() -> Lab:
    """The mean update without γᵗ, and with the episode's own mean return for a baseline."""
    policies = P_RIGHT[3:-3]  # nearer to 0 or 1, ∇J is too small to see
    own_mean = functools.cache(analysis.own_mean_estimator)
    fig, (left, right) = figure(2, sharey=True)
    _gradient_axes(left, drawn(r"What if we drop $\gamma^t$?"), (-1.6, 3.4))
    state_axes(right, drawn("Or subtract the episode's own mean?"), "", (-1.6, 3.4))

    def draw(p_right: float) -> str:
        theta, V = any_mdp.leaning(CHAIN, RIGHT, p_right)
        gradient = policy_gradient(CHAIN, theta)
        dropped = gradient_moments(CHAIN, theta, V, discount_scores=False).mean
        own, label = own_mean(p_right), drawn("sampled, 95% interval")
        plots.bars(left, dropped[:, RIGHT], SKY, label=drawn("exact mean update"))
        _sampled_bars(right, range(CHAIN.n_states), own, width=0.7, color=PALE, label=label)
        for ax in (left, right):
            plots.true_levels(ax, gradient[:, RIGHT], drawn("exact ∇J"))
        first = _describe(later("Without γᵗ"), estimates.exact_bias(dropped, gradient))
        return first + "\n" + _describe(later("Own mean"), own.bias)

    return Lab(fig, draw, p_right=choice("π(right)", 0.5, policies))


def batch_baselines() -> Lab:
    """Three baselines made from the returns of a batch, at the uniform policy."""
    colors = {later("leave-one-out"): SKY, later("batch mean"): GREY, later("normalised"): INDIGO}
    sizes, theta = (2, 4, 8, 16, 32, 64), theta_everywhere(0.5)
    gradient, summaries = policy_gradient(CHAIN, theta), analysis.batch_estimators(theta, sizes)

    fig, (left, right) = figure(2, width_ratios=(3, 2))
    _gradient_axes(left, drawn("Is the mean ∇J?  (sampled, 95% intervals)"), (-0.8, 1.8))
    right.set(title=drawn("How long is it?"), xlabel=drawn("batch size B"))
    right.set(ylabel=drawn("relative length"))
    places = np.arange(len(sizes))
    right.set(xticks=places, xticklabels=sizes, xlim=(-0.5, len(sizes) - 0.5), ylim=(0, 1.15))
    right.plot(places, np.ones(len(sizes)), places, [(B - 1) / B for B in sizes], **TRUTH)

    def draw(B: int) -> str:
        states, n = np.arange(CHAIN.n_states), sizes.index(B) + 1  # to leave a prediction open
        for i, (name, color) in enumerate(colors.items()):
            shift, biases = SIDE_BY_SIDE[i], [summaries[size][i].bias for size in sizes[:n]]
            look = {"width": 0.27, "color": color, "label": drawn(name)}
            _sampled_bars(left, states + shift, summaries[B][i], **look)
            y, margin = np.transpose([(x.length, x.length_margin) for x in biases])
            plots.estimates(right, places[:n] + shift / 2, y, (y - margin, y + margin), color)
        plots.true_levels(left, gradient[:, RIGHT])
        return "\n".join(map(_describe, colors, (x.bias for x in summaries[B])))

    return Lab(fig, draw, B=choice("batch size B", 2, sizes))
