"""The labs of lesson 6.3, in the order of the lesson."""

import functools

import numpy as np

from course_utils import (
    RIGHT,
    J,
    Runs,
    TabularMDP,
    gaussian_log_prob,
    gradient_moments,
    policy_gradient,
    policy_probs,
    reinforce,
    run_seeds,
    sample_batch,
)
from course_utils.display import Lab, Picture, choice, figure, fixed, plots, slider, switch
from course_utils.display.controls import STEP_SIZES
from course_utils.display.language import drawn, say
from course_utils.display.percentiles import percentile_band
from course_utils.display.style import DARK, GREY, PALE, PINK, RED, SKY, TRUTH
from course_utils.display.text import readable
from course_utils.lessons import any_mdp
from course_utils.lessons.chain import CHAIN, chain_curves, curve_axes, state_axes
from course_utils.lessons.corridor import corridor_comparison
from course_utils.lessons.reinforce import aiming, analysis
from course_utils.lessons.reinforce.analysis import UNIFORM

DEEP_PINK, LIGHT_PINK = "#7A2456", "#E3A9C9"  # more shades of REINFORCE's colour


def one_episode() -> Lab:
    """One episode of the uniform policy, and its update built up a step at a time."""
    alpha_theta = 0.1
    episodes = [sample_batch(CHAIN, UNIFORM, 1, np.random.default_rng(k)) for k in range(7)]
    longest = max(len(episode.t) for episode in episodes)
    fig, (path, rewards, change) = figure(3)
    time = {"xlabel": drawn("step t"), "xlim": (-1, longest)}
    path.set(title=drawn("Where did it go?"), ylabel=drawn("state"), **time)
    path.set(yticks=range(7), ylim=(-0.5, 6.5))
    rewards.set(title=drawn("What followed?"), ylabel=drawn("reward and return"), **time)
    rewards.set(ylim=(-7, 11), yticks=[-5, 0, 5, 10])
    plots.zero_line(rewards)
    state_axes(change, drawn("What does it learn?"), drawn("change in θ[s, right]"), (-0.6, 0.9))
    mean_update = alpha_theta * policy_gradient(CHAIN, UNIFORM)

    def draw(seed: int, t: int) -> str:
        episode = episodes[seed]
        s, a, G = episode.s[t], episode.a[t], episode.advantages()
        path.plot(episode.t, episode.s, color=PALE)
        right = episode.a == RIGHT
        path.plot(episode.t[right], episode.s[right], "^", color=SKY, label=drawn("chose right"))
        path.plot(episode.t[~right], episode.s[~right], "v", color=GREY, label=drawn("chose left"))
        rewards.vlines(episode.t, 0, episode.r, color=GREY, linewidth=3, label=drawn("reward r"))
        rewards.plot(episode.t, G, ".-", color=PINK, label=drawn("return G"))
        for ax, y in ((path, s), (rewards, G[t])):
            ax.plot(t, y, "o", color=DARK, fillstyle="none", markersize=13)

        update = alpha_theta * analysis.partial_gradient(episode, t)
        plots.bars(change, update[:, RIGHT], PINK)
        plots.true_levels(change, mean_update[:, RIGHT], drawn("exact mean update"))
        score = (a == RIGHT) - episode.pi[s, RIGHT]
        return say(
            "Step {t} of 0 to {last} adds α_θ × γᵗ × G × score = {terms} to θ[{s}, right].\n"
            "With steps 0 to {t}, π(right | {s}) goes from 0.50 to {p:.2f}, "
            "and J from {J0} to {J}.",
            t=t,
            last=episode.t[-1],
            terms=" × ".join(map(fixed, (alpha_theta, episode.discounts[t], G[t], score))),
            s=s,
            p=policy_probs(update)[s, RIGHT],
            J0=fixed(J(CHAIN, UNIFORM)),
            J=fixed(J(CHAIN, update)),
        )

    which = slider("episode", 0, 0, len(episodes) - 1, 1)
    step = slider("up to step t", episodes[0].t[-1], 0, episodes[0].t[-1], 1)

    def show_all_steps(_: object) -> None:
        step.max = int(episodes[which.value].t[-1])
        step.value = step.max

    which.observe(show_all_steps, "value")  # before the Lab's own observer, which draws
    return Lab(fig, draw, seed=which, t=step)


def gradient_cloud(mdp: TabularMDP = CHAIN) -> Lab:
    """Batch means of the REINFORCE estimate at the uniform policy, around the true gradient."""
    any_mdp.require_moments(mdp, 1)
    sizes, truth = [2**k for k in range(7)], gradient_moments(mdp, np.zeros(mdp.theta_shape))
    means, shown = analysis.batch_means(mdp, sizes), analysis.two_entries(mdp, truth.mean)
    dots, gradient = {B: x[:200, *shown] for B, x in means.items()}, truth.mean[*shown]
    exact_error = np.sqrt(truth.variance / np.array(sizes))
    sampled = [analysis.rms_error(means[B], truth.mean) for B in sizes]
    length = float(np.linalg.norm(truth.mean))

    fig, (cloud, error) = figure(2)
    cloud.set_title(drawn("Where do {n} estimates land?", n=len(dots[1])))
    x, y = (drawn("entry for θ[{s}, {a}]", s=s, a=any_mdp.action_name(mdp, a)) for s, a in shown.T)
    # Most episodes may miss a state, so its axis is scaled to those that do not.
    reach = [np.quantile(abs(x[x != 0]) if x.any() else 1, 0.98) for x in means[1][:, *shown].T]
    wide, tall = 1.3 * np.maximum(reach, abs(gradient))
    cloud.set(xlabel=x, ylabel=y, xlim=(-wide, wide), ylim=(-tall, tall))
    cloud.locator_params("x", nbins=6)
    plots.zero_line(cloud)
    cloud.axvline(0, color=GREY, linewidth=0.8)
    error.set(title=drawn("How far off are they?"), xlabel=drawn("batch size B"))
    error.set(ylabel=drawn("root mean square error"), xscale="log", xlim=(0.8, 80))
    error.set_ylim(0, 1.12 * max(exact_error[0], sampled[0], length))
    error.set_xticks(sizes, sizes)
    error.minorticks_off()
    plots.level(error, length, drawn("length of ∇J"), left=length < exact_error[-3])

    def draw(B: int) -> str:
        cloud.plot(*dots[B].T, "o", color=PINK, alpha=0.5, markersize=4)
        cloud.plot(
            *gradient, "+", color=DARK, markersize=14, markeredgewidth=2, label=drawn("exact ∇J")
        )
        n = sizes.index(B) + 1  # larger batches stay hidden, for the student to predict
        around = np.geomspace(0.8, 1.25 * B)  # so that the curve shows beside a single dot too
        error.plot(around, np.sqrt(truth.variance / around), label=drawn("exact error"), **TRUTH)
        error.plot(sizes[:n], sampled[:n], "o", color=PINK, ms=9, zorder=5, label=drawn("sampled"))
        low, high = analysis.downhill_rate(means[B], truth.mean)
        numbers = say(
            "The error is {error} (exact), and ∇J itself has length {length}.\n"
            "{low:.1%} to {high:.1%} of estimates point downhill (95% interval, {n:,} batches).",
            error=readable(exact_error[n - 1], 2),
            length=readable(length, 2),
            low=low,
            high=high,
            n=len(means[B]),
        )
        if (share := np.mean(~means[B].any(axis=(1, 2)))) > 0.01:  # as when rewards are rare
            numbers += " " + say("{share:.0%} of estimates are exactly 0.", share=share)
        return numbers

    return Lab(fig, draw, B=choice("batch size B", 1, sizes))


def two_failures() -> Lab:
    """Thirty runs of REINFORCE, and the policy that one of them ends with."""
    fig, (curves, policy) = figure(2, width_ratios=(3, 2))
    curve_axes(curves, drawn("Does REINFORCE get there?"))
    state_axes(policy, drawn("What did that run learn?"), drawn("final π(right | s)"), (0, 1.12))
    plots.explain_curves(curves, PINK)

    @functools.cache
    def train(alpha_theta: float) -> Runs:
        return run_seeds(reinforce, CHAIN, eval_every=2, alpha_theta=alpha_theta)

    def draw(alpha_theta: float, rank: int) -> str:
        runs = train(alpha_theta)
        summary = chain_curves(curves, runs)
        run = analysis.worst_to_best(runs)[rank - 1]
        curves.plot(runs.episodes, runs.J[run], color=DEEP_PINK, label=drawn("the chosen run"))
        plots.bars(policy, policy_probs(runs.theta[run])[:, RIGHT], DEEP_PINK, decimals=1)
        return summary + "\n" + say("The chosen run ends at J = {J}.", J=fixed(runs.J[run, -1]))

    return Lab(
        fig,
        draw,
        alpha_theta=choice("step size α_θ", 0.02, STEP_SIZES),
        rank=slider("run (1 is the worst)", 1, 1, 30, 1),
    )


def gaussian_learner() -> Lab:
    """Thirty Gaussian policies on the aiming task, beside exact gradient ascent."""
    alphas = (0.02, 0.05, 0.1, 0.2)
    ascend, train = functools.cache(aiming.exact_ascent), functools.cache(aiming.gaussian_reinforce)
    a, sigma = np.linspace(-2, 7, 271), np.linspace(0.01, 2.5, 60)

    fig, (actions, plane) = figure(2)
    actions.set(title=drawn("Where do five of them aim?"), xlabel=drawn("action a"))
    actions.set(ylabel=drawn("density, and reward"), xlim=a[[0, -1]], ylim=(0, 2.5))
    actions.fill_between(a, aiming.reward(a), color=PALE, linewidth=0, label=drawn("reward"))
    plane.set(title=drawn("How do μ and σ move?  (shade: J)"), xlabel=drawn("mean μ"))
    plane.set(ylabel=drawn("spread σ"), xlim=a[[0, -1]], ylim=(0, sigma[-1]))
    landscape = aiming.expected_reward(a, np.log(sigma)[:, None])
    plane.contourf(a, sigma, landscape, np.linspace(0, 1, 11), cmap="Greys", vmax=2)

    def draw(episode: int, alpha_theta: float, baseline: bool) -> str:
        (mu, log_std), path = train(alpha_theta, baseline)[episode], ascend(alpha_theta)
        color = RED if baseline else PINK
        densities = np.exp(gaussian_log_prob(a[:, None], mu[:5], log_std[:5]))
        actions.plot(a, densities, color=color, linewidth=1.5)
        agent = drawn("one sampled agent")
        plane.plot(mu, np.exp(log_std), "o", color=color, markeredgecolor="white", label=agent)
        so_far = path[: episode + 1]
        plane.plot(
            so_far[:, 0], np.exp(so_far[:, 1]), label=drawn("exact gradient ascent"), **TRUTH
        )
        agents = np.column_stack([mu, log_std, aiming.expected_reward(mu, log_std)])
        median_mu, median_log_std, median_J = percentile_band(agents).median
        return say(
            "Medians of 30 agents: μ = {mu}, σ = {sigma:.2f}, J = {J:.2f}.    "
            "Exact ascent: J = {exact:.2f}.",
            mu=fixed(median_mu),
            sigma=np.exp(median_log_std),
            J=median_J,
            exact=aiming.expected_reward(*path[episode]),
        )

    return Lab(
        fig,
        draw,
        episode=slider("episodes so far", 150, 0, aiming.N_EPISODES, 5),
        alpha_theta=choice("step size α_θ", 0.1, alphas),
        baseline=switch("subtract a baseline"),
    )


def corridor_picture(*experiments: Runs) -> Picture:
    """Runs of REINFORCE on the short corridor, at up to three step sizes."""
    if not 1 <= len(experiments) <= 3:
        raise ValueError(f"Pass one to three experiments, got {len(experiments)}.")
    with np.errstate(divide="ignore"):
        powers = np.log2([runs.settings["alpha_theta"] for runs in experiments])
    fig, summaries = corridor_comparison(
        drawn("How fast does the median run learn?"),
        experiments,
        colors=(DEEP_PINK, PINK, LIGHT_PINK)[: len(experiments)],
        labels=[rf"$\alpha_\theta = 2^{{{k:.3g}}}$" for k in powers],
    )
    lines = [f"α_θ = 2^{k:.3g}: {x}" for k, x in zip(powers, summaries, strict=True)]
    return Picture(fig, "\n".join(lines))
