"""The labs of lesson 7.3, in the order of the lesson."""

import math
from itertools import pairwise

import numpy as np
from matplotlib.collections import LineCollection

from course_utils import (
    LEFT,
    RIGHT,
    J,
    TabularMDP,
    clipped_surrogate,
    clipped_weight,
    exact,
    optimal_value,
    policy_probs,
    ppo,
)
from course_utils.display import Lab, choice, figure, fixed, plots, slider
from course_utils.display.curves import Trials, race
from course_utils.display.language import drawn, later, say
from course_utils.display.style import DARK, GREY, ORANGE, PALE, SKY, TRUTH
from course_utils.lessons import any_mdp
from course_utils.lessons.chain import CHAIN, FAILED_BELOW, curve_axes, same_everywhere, state_axes
from course_utils.lessons.trust import analysis
from course_utils.lessons.trust.steps import divergence, surrogate

PPO_STEP_SIZES = (0.01, 0.02, 0.05, 0.1, 0.2)
CLIP_RANGES = {f"{x:g}": x for x in (0.02, 0.05, 0.1, 0.2, 0.3, 0.5)} | {later("off"): math.inf}


def promises() -> Lab:
    """J, its surrogates and the KL, along the gradient that one batch estimates."""
    pi_old = same_everywhere(0.5)
    theta_old, old = np.log(pi_old), exact(CHAIN, pi_old)
    lengths = np.linspace(0, 10, 101)
    fig, (left, right) = figure(2, width_ratios=(3, 2))
    left.set(title=drawn("Does the step keep its promise?"), ylabel=drawn("return (uneven scale)"))
    # One episode can promise ten times the optimum, so the scale shrinks away from zero.
    left.set_yscale("asinh", linear_width=8)
    ticks = (-10, -5, 0, 5, 10, 20, 40, 70)
    left.set(ylim=(-11, 70), yticks=ticks, yticklabels=[fixed(y, 0) for y in ticks])
    left.minorticks_off()
    right.set(title=drawn("How far has the policy moved?"), ylabel=drawn("exact divergence D"))
    right.set(ylim=(0, 30))
    for ax in (left, right):
        ax.set(xlabel=drawn("length of the step in θ"), xlim=(0, 10))
    left.axhline(old.J, color=GREY, linewidth=0.8, label=drawn("old J"))
    left.axhline(optimal_value(CHAIN), color=GREY, linestyle=":", label=drawn("optimal"))

    def draw(length: float, batch_size: int, seed: int) -> str:
        thetas, sampled = analysis.along_sampled_gradient(pi_old, lengths, batch_size, seed)
        L, true = surrogate(CHAIN, theta_old, thetas), J(CHAIN, thetas)
        D = divergence(CHAIN, theta_old, thetas)
        i = abs(lengths - length).argmin()
        left.plot(lengths, sampled, color=ORANGE, label=drawn("surrogate from the batch"))
        left.plot(lengths, L, color=SKY, label=drawn("exact surrogate L"))
        left.plot(lengths, true, label=drawn("true J"), **TRUTH)
        right.plot(lengths, D, **TRUTH)
        heights = [sampled[i], L[i], true[i]]
        left.scatter([length] * 3, heights, 60, [ORANGE, SKY, DARK], zorder=5, clip_on=False)
        right.scatter(length, D[i], 60, DARK, clip_on=False)
        return say(
            "The batch promises {sampled} and L promises {L}. The true J is {J}, at D = {D}.",
            sampled=fixed(sampled[i]),
            L=fixed(L[i]),
            J=fixed(true[i]),
            D=fixed(D[i]),
        )

    return Lab(
        fig,
        draw,
        length=slider("step length", 4.0, 0, 10, 0.1),
        batch_size=choice("batch size B", 2, (1, 2, 5, 10, 20, 50, 100)),
        seed=slider("seed of the batch", 0, 0, 29, 1),
    )


def two_directions() -> Lab:
    """Exact ascent along the plain gradient and the natural one, from a start that leans left."""
    leans, dampings, n_steps = (0, 0.5, 1, 1.5), (0, 0.0001, 0.001, 0.01), 50
    fig, (left, right) = figure(2)
    curve_axes(left, drawn("Which one leaves the trap?"), n_steps)
    left.set(xlabel=drawn("exact steps"), ylim=(-4, 7))
    state_axes(right, drawn("Where has the policy changed?"), drawn("π(right | s)"), (0, 1.05))

    def draw(lean: float, damping: float, k: int) -> str:
        lines, (plain, natural) = [], analysis.exact_paths(lean, damping, n_steps)
        for path, name, color, shift in (
            (plain, later("plain gradient"), SKY, -0.2),
            (natural, later("natural gradient"), DARK, 0.2),
        ):
            values, pi = J(CHAIN, path), policy_probs(path[k])
            left.plot(values, "o-", color=color, markevery=[k], markersize=8, label=drawn(name))
            right.bar(np.arange(len(pi)) + shift, pi[:, RIGHT], 0.4, color=color)
            lines.append(f"{say(name)}: J = {fixed(values[k])}")
        return "    ".join(lines)

    return Lab(
        fig,
        draw,
        lean=choice("lean to the left, c", 0, leans),
        damping=choice("damping κ", 0, dampings),
        k=slider("steps so far", 0, 0, n_steps, 1),
    )


def clipped_objective() -> Lab:
    """One sample's objective against its ratio, and the weight that it puts on its score."""
    ratios = np.linspace(0, 2, 401)
    fig, (left, right) = figure(2, sharey=True)
    left.set(title=drawn("What does one sample gain?"), ylabel=drawn("objective, or weight"))
    left.set(ylim=(-4.1, 4.1))
    right.set(title=drawn("How hard does it push on its score?"))
    for ax in (left, right):
        ax.set(xlabel=drawn("probability ratio ρ"), xlim=(0, 2), xticks=np.arange(0, 2.1, 0.5))
        plots.zero_line(ax)

    def draw(advantage: float, epsilon: float) -> str:
        for ax, rule in ((left, clipped_surrogate), (right, clipped_weight)):
            ax.axvspan(
                1 - epsilon, 1 + epsilon, color=PALE, alpha=0.6, label=drawn("1 − ε to 1 + ε")
            )
            ax.plot(
                ratios, ratios * advantage, color=GREY, linewidth=1.5, label=drawn("unclipped, ρ Â")
            )
            clipped = rule(ratios, advantage, epsilon)
            ax.plot(ratios, clipped, color=ORANGE, linewidth=3, label=drawn("clipped"))
        if advantage > 0:
            return say("It pushes ρ up, and stops at {edge:.2f}.", edge=1 + epsilon)
        if advantage < 0:
            return say("It pushes ρ down, and stops at {edge:.2f}.", edge=1 - epsilon)
        return say("With no advantage, it does not push at all.")

    return Lab(
        fig,
        draw,
        advantage=slider("advantage Â", 1.0, -2, 2, 0.25),
        epsilon=slider("clip range ε", 0.2, 0.05, 0.8, 0.05),
    )


def reuse(mdp: TabularMDP = CHAIN, n_episodes: int = 40) -> Lab:
    """PPO, retrained on 30 seeds at every move, with 2 episodes in a batch."""
    yardstick = any_mdp.yardstick(mdp)
    trials = Trials(
        yardstick,
        [ppo],
        n_episodes,
        epochs=slider("epochs", 5, 1, 30, 1),
        alpha_theta=yardstick.actor_step(0.1, PPO_STEP_SIZES if any_mdp.is_chain(mdp) else ()),
        epsilon=choice("clip range ε", math.inf, CLIP_RANGES),
        alpha_w=0.1,
        lam=0.9,
    )
    trials.require_fit()
    return race(trials, later("How often can a batch be reused?"), named=False)


def ratios(p_right: float = 0.8) -> Lab:
    """Inside one update by `ppo`: the ratio of each step of its batch, epoch by epoch."""
    epochs = np.arange(31)
    margin = 0.01  # a clipped ratio comes to rest just past the edge, which is not leaving it
    fig, (left, right) = figure(2, width_ratios=(3, 2))
    left.set(title=drawn("Do the ratios stay in the clip range?"), ylabel=drawn("ratio ρ"))
    left.set(ylim=(0, 2))
    right.set(title=drawn("How far does the policy move?"), ylabel=drawn("exact divergence D"))
    right.set_yscale("asinh", linear_width=0.1)  # clipping can shorten a step a hundredfold
    right.set(ylim=(0, 30), yticks=(0, 0.1, 1, 10), yticklabels=("0", "0.1", "1", "10"))
    for ax in (left, right):
        ax.set(xlabel=drawn("epochs done"), xlim=(0, epochs[-1]))

    def draw(p_right: float, epsilon: float, alpha_theta: float, seed: int) -> str:
        pi_old = same_everywhere(p_right)
        clipped, rho, a = analysis.ppo_epochs(pi_old, epochs[-1], alpha_theta, epsilon, seed)
        unclipped, _, _ = analysis.ppo_epochs(pi_old, epochs[-1], alpha_theta, math.inf, seed)
        left.axhspan(1 - epsilon, 1 + epsilon, color=PALE, alpha=0.6, label=drawn("1 − ε to 1 + ε"))
        for action, name, color in ((LEFT, later("left"), DARK), (RIGHT, later("right"), SKY)):
            curves = [np.c_[epochs, y] for y in np.unique(rho[:, a == action].T, axis=0)]
            label = drawn("steps that went {name}", name=drawn(name))
            left.add_collection(LineCollection(curves, color=color, linewidth=1.5, label=label))
        D, D_unclipped = divergence(CHAIN, np.log(pi_old), [clipped, unclipped])
        right.plot(epochs, D, color=ORANGE, label=drawn("clipped"))
        right.plot(epochs, D_unclipped, color=GREY, label=drawn("unclipped"))
        return say(
            "{k} of {n} ratios end more than {margin} outside the range. "
            "The lowest is {low:.2f} and the highest {high:.2f}.\n"
            "D = {D:.2f}, against {free:.2f} unclipped.",
            k=(abs(rho[-1] - 1) > epsilon + margin).sum(),
            margin=margin,
            n=len(a),
            low=rho[-1].min(),
            high=rho[-1].max(),
            D=D[-1],
            free=D_unclipped[-1],
        )

    return Lab(
        fig,
        draw,
        p_right=slider("old π(right)", p_right, 0.5, 0.9, 0.1),
        epsilon=slider("clip range ε", 0.1, 0.05, 0.5, 0.05),
        alpha_theta=choice("actor step α_θ", 0.1, PPO_STEP_SIZES),
        seed=slider("seed of the batch", 0, 0, 29, 1),
    )


def entropy_bonus() -> Lab:
    """PPO from a start that leans left, for several bonuses, evaluated on more and more seeds."""
    counts, places = (30, 60, 100, 200, 500, 1000), range(len(analysis.BONUSES))
    fig, (left, right) = figure(2)
    left.set(title=drawn("Does a bonus prevent failures?"), ylabel=drawn("runs that fail (%)"))
    left.set(ylim=(-1, 45))
    right.set(title=drawn("What does it cost?"), ylabel=drawn("final J"), ylim=(2, 6.4))
    for ax in (left, right):
        ax.set(xlabel=drawn("entropy bonus β"), xticks=places, xticklabels=analysis.BONUSES)
    plots.level(right, optimal_value(CHAIN), drawn("optimal"))
    plots.explain_curves(right, ORANGE, each_run=False)

    def draw(n: int) -> str:
        pieces = [range(low, high) for low, high in pairwise((0, *counts)) if high <= n]
        final = np.concatenate([analysis.final_J_by_bonus(seeds) for seeds in pieces])
        failures = (final < FAILED_BELOW).sum(axis=0)
        plots.percentages(left, places, failures, n, ORANGE, drawn("sampled, 95% interval"))
        median = plots.median_curve(right, places, final, ORANGE)
        return say(
            "Failures in {n:,} runs, for each β: {k}\nMedian final J: {medians}",
            n=n,
            k=", ".join(map(str, failures)),
            medians=", ".join(map(fixed, median)),
        )

    return Lab(fig, draw, n=choice("seeds", 30, counts))
