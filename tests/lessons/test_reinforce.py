"""Lesson 6.3: what each lab plots, and what the text says, on seeds that the lesson never shows."""

import dataclasses
import functools

import numpy as np
import pytest
import reference
from figures import bars, labelled, lines
from numpy.testing import assert_allclose
from prose import at_named, stated

import course_utils as cu
from course_utils.lessons.chain import CHAIN
from course_utils.lessons.corridor import BEST_J, COLLAPSED_BELOW, CORRIDOR, THETA0
from course_utils.lessons.reinforce import aiming, labs

said, named = functools.partial(stated, "06_3"), functools.partial(at_named, "06_3")
THETA = np.zeros((7, 2))
UNIFORM = reference.solve(CHAIN, np.full((7, 2), 0.5))
GRADIENT = UNIFORM.eta[:, None] * UNIFORM.A / 2


def fresh(n):
    return range(10**6, 10**6 + n)


@functools.cache
def many(alpha_theta):
    return cu.run_seeds(cu.reinforce, CHAIN, fresh(2000), eval_every=10, alpha_theta=alpha_theta)


def terms(episode):
    """(s, the entry for right of γᵗ G ∇ log π) for each step, under the uniform policy."""
    discounted = [0.95**t * r for t, (_, _, r, _) in enumerate(episode)]
    return [(s, sum(discounted[t:]) * (a - 0.5)) for t, (s, a, _, _) in enumerate(episode)]


def test_the_update_is_built_a_step_at_a_time():
    lab = labs.one_episode()
    for seed, t in [(0, 0), (0, 7), (1, 11), (2, 14), (6, 7)]:
        episode = cu.sample_episode(CHAIN, THETA, np.random.default_rng(seed))
        states, entries = zip(*terms(episode)[: t + 1], strict=True)
        lab.set(seed=seed).set(t=t)
        assert_allclose(bars(lab, 2), 0.1 * np.bincount(states, entries, 7))
    assert_allclose(labelled(lab, "exact mean update", 2)[::2, 1], 0.1 * GRADIENT[:, 1])


def test_the_step_slider_spans_exactly_the_chosen_episode():
    lab = labs.one_episode()
    for seed in (0, 1, 4, 2):
        lab.controls["seed"].value = seed
        last = len(cu.sample_episode(CHAIN, THETA, np.random.default_rng(seed))) - 1
        assert lab.error is None and lab.controls["t"].max == last
        assert lab.caption.startswith(f"Step {last} of 0 to {last} ")


def test_the_episodes_are_as_the_text_describes_them():
    lab = labs.one_episode()

    def choices(state):
        return [np.sum(labelled(lab, f"chose {a}")[:, 1] == state) for a in ("left", "right")]

    def last_reward():
        return labelled(lab, "return G", 1)[-1, 1]

    seed, t = map(int, said("Episode # collects the +10, but at step # it chose *left*"))
    later, state = map(int, said("the # later choices of *right* in state #"))
    assert bars(lab.set(seed=seed), 2)[state] > 0 and choices(state) == [1, later]
    assert last_reward() == 9.5 and bars(named(labs.one_episode, t=t), 2)[state] < 0
    lab = named(labs.one_episode, seed=int(said("In episode # nothing does")))
    assert bars(lab, 2)[int(said("preferring *left* in state #"))] < 0 and last_reward() == 9.5
    lab = named(labs.one_episode, seed=int(said("Episode # never sees the +10")))
    assert bars(lab, 2)[3] > 0 and last_reward() == 0.5
    assert choices(3)[0] > choices(3)[1]


def test_the_update_worked_by_hand():
    seed, n = map(int, said("Episode # of the lab goes right at every step, and leaves after #"))
    episode, theta = cu.sample_episode(CHAIN, THETA, np.random.default_rng(seed)), THETA.copy()
    cu.reinforce(CHAIN, theta, np.zeros(7), np.random.default_rng(seed), 0.1)
    G = cu.returns([r for _, _, r, _ in episode], 0.95)
    assert [a for _, a, _, _ in episode] == n * [cu.RIGHT]
    for t, (s, _, r, _) in enumerate(episode):
        row = said(f"| {t} | # | # | # | # | # |")
        assert_allclose(row, [s, r, G[t], 0.95**t, theta[s, 1]], atol=5e-4)
    assert said("preferences is now #,") == pytest.approx(np.ptp(theta[3]), abs=5e-4)
    assert_allclose(said("e^{-#}) = #$"), [np.ptp(theta[3]), cu.softmax(theta[3])[1]], atol=5e-3)


def test_applying_the_terms_in_turn_differs_at_second_order():
    def gap(alpha):
        theta, episode = THETA.copy(), cu.sample_episode(CHAIN, THETA, np.random.default_rng(1))
        cu.reinforce(CHAIN, theta, np.zeros(7), np.random.default_rng(1), alpha)
        states, entries = zip(*terms(episode), strict=True)
        return np.linalg.norm(theta[:, 1] - alpha * np.bincount(states, entries, 7))

    assert gap(1e-3) / gap(1e-4) == pytest.approx(100, rel=0.02)


def test_the_cloud_is_centred_on_the_gradient_and_shrinks():
    lab = labs.gradient_cloud()
    assert_allclose(labelled(lab, "exact ∇J")[0], GRADIENT[[3, 5], 1])
    first = terms(cu.sample_episode(CHAIN, THETA, np.random.default_rng(0)))
    assert_allclose(lines(lab)[0][0], [sum(x for s, x in first if s == k) for k in (3, 5)])
    assert "error is 9.83" in lab.caption and "length 3.80" in lab.caption
    error, length = np.sqrt(96.7173), np.linalg.norm(GRADIENT)
    assert_allclose(said("length #, and one episode's error is #."), [length, error], atol=0.05)
    wide = lines(lab)[0]
    narrow = lines(named(labs.gradient_cloud, B=int(said("error costs # times"))))[0]
    assert_allclose(narrow.mean(axis=0), GRADIENT[[3, 5], 1], atol=0.25)
    assert_allclose(wide.std(axis=0) / narrow.std(axis=0), 4, rtol=0.25)
    B, error = labelled(lab.set(B=64), "sampled", 1).T
    assert_allclose(error, np.sqrt(96.7173 / B), rtol=0.07)


def test_the_error_of_a_larger_batch_stays_hidden_until_it_is_chosen():
    for lab, sizes in [(labs.gradient_cloud(), [1]), (named(labs.gradient_cloud, B=4), [1, 2, 4])]:
        assert labelled(lab, "sampled", 1)[:, 0].tolist() == sizes
        B, error = labelled(lab, "exact error", 1).T
        assert B.min() < 1 <= sizes[-1] < B.max() < 2 * sizes[-1]
        assert_allclose(error**2 * B, 96.7173, rtol=1e-5)


def test_a_larger_batch_never_looks_more_likely_to_point_downhill():
    lab = labs.gradient_cloud()
    captions = [lab.set(B=2**k).caption for k in range(7)]
    highest = [float(x.split(" to ")[1].split("%")[0]) for x in captions]
    assert highest == sorted(highest, reverse=True)


def test_one_episode_in_eleven_points_downhill():
    batch = cu.sample_batch(CHAIN, THETA, 20_000, np.random.default_rng(10**6))
    g = batch.gradients(batch.discounts * batch.advantages())
    downhill = (g * GRADIENT).sum(axis=(1, 2)) < 0
    assert 100 * downhill.mean() == pytest.approx(said("About #% of single episodes"), abs=0.7)


def test_no_run_has_failed_before_the_step_is_raised():
    assert "0 of 30 failed" in labs.two_failures().caption


def test_the_chosen_run_is_drawn_with_its_own_policy():
    lab, finals = named(labs.two_failures, alpha_theta=0.8), []
    for rank in (1, 5, 30):
        right = bars(lab.set(rank=rank), 1)
        finals.append(labelled(lab, "the chosen run")[-1, 1])
        assert_allclose(finals[-1], reference.solve(CHAIN, np.c_[1 - right, right]).J)
    levels = said("Shuttling, at $J = #$"), said("Always-left, at $J = #$"), 5.908
    assert_allclose(finals, levels, atol=0.02)


def test_large_steps_are_quicker_and_fail_in_two_ways():
    assert said(r"Raise $\alpha_\theta$ to #.") == 0.8 and said(r"ends with $J \ge #$") == 3
    assert said("An episode is cut off after # steps") == CHAIN.max_steps
    assert many(0.02).failed(3).mean() < 0.002
    assert np.median(many(0.8).J[:, 0]) > np.median(many(0.02).J[:, 0])
    final = many(0.8).J[:, -1]
    left, shuttling = abs(final + 1.434) < 0.1, final < -9.9
    assert 100 * np.mean(final < 3) == pytest.approx(said("about #% of the runs never"), abs=3)
    said("usually in the first few episodes")
    early = many(0.8).J[left, list(many(0.8).episodes).index(10)]
    assert np.mean(abs(early + 1.434) < 0.5) > 0.8
    assert left.mean() > 0.12 and shuttling.mean() > 0.06
    assert np.sum(left | shuttling) > 0.95 * np.sum(final < 3)
    right = reference.probs(many(0.8).theta[shuttling])[..., 1]
    assert ((right[:, :-1] > 0.9) & (right[:, 1:] < 0.1)).any(axis=1).all()
    for summary in (np.median, np.max):
        assert np.diff([summary(many(x).J[:, -1]) for x in (0.02, 0.1, 0.4, 1.6)]).min() > 0


def test_the_large_step_is_safe_without_the_noise():
    said("Exact ascent with the same step reaches the optimum")
    theta = THETA.copy()
    for _ in range(300):
        pi = reference.probs(theta)
        truth = reference.solve(CHAIN, pi)
        theta += 0.8 * truth.eta[:, None] * pi * truth.A
    assert_allclose(truth.J, 5.908, atol=0.02)


def test_failed_runs_recover_once_the_softmax_is_unsaturated():
    stuck = many(0.8).theta[many(0.8).failed(3)][:200]

    def recovered(limit):
        thetas = stuck.clip(-limit, limit)
        runs = [
            cu.run_seeds(cu.reinforce, CHAIN, [k], theta0=x, eval_every=300, alpha_theta=0.8)
            for k, x in zip(fresh(10**4)[::-1], thetas, strict=False)
        ]
        return 100 * np.mean([~x.failed(3) for x in runs])

    clipped, untouched = said("About #% then recover, against about #%")
    assert recovered(said(r"preferences to $\pm #$")) == pytest.approx(clipped, abs=8)
    assert recovered(np.inf) == pytest.approx(untouched, abs=2)


def integrated_J(parameters):
    z, weights = np.polynomial.hermite_e.hermegauss(150)
    a = parameters[0] + np.exp(parameters[1]) * z
    return np.average(np.exp(-((a - 3) ** 2) / 2), weights=weights)


def test_the_aiming_formulas_agree_with_integration():
    path = aiming.exact_ascent(0.1)
    for k in (0, 60, 150, 400):
        assert_allclose(aiming.expected_reward(*path[k]), integrated_J(path[k]), rtol=1e-6)
        slope = cu.numerical_gradient(integrated_J, path[k])
        assert_allclose(path[k + 1] - path[k], 0.1 * slope, atol=1e-6)


def test_the_gaussian_lab_plots_real_agents():
    rng, mu, sigma = np.random.default_rng(4), 0.0, 1.0
    for _ in range(50):
        z = rng.normal()
        push = 0.2 * np.exp(-((mu + sigma * z - 3) ** 2) / 2)
        mu, sigma = mu + push * z / sigma, sigma * np.exp(push * (z**2 - 1))
    lab = labs.gaussian_learner().set(episode=50, alpha_theta=0.2)
    assert_allclose(lines(lab, 1)[0][4], [mu, sigma])
    a, density = lines(lab)[4].T
    assert_allclose(density, np.exp(-(((a - mu) / sigma) ** 2) / 2) / (sigma * np.sqrt(2 * np.pi)))


def test_the_gaussian_lab_opens_before_the_agents_lose_the_target():
    def median_J(lab):
        mu, sigma = lines(lab, 1)[0].T
        return np.median(aiming.expected_reward(mu, np.log(sigma)))

    opening, end = labs.gaussian_learner(), int(said("Drag on to episode #."))
    assert opening.values["episode"] == said("The lab opens at episode #,")
    lost = median_J(named(labs.gaussian_learner, episode=end))
    kept = median_J(named(labs.gaussian_learner, episode=end, baseline=True))
    assert lost < median_J(opening) < median_J(named(labs.gaussian_learner, episode=200)) < kept


def test_gaussian_agents_widen_then_narrow_and_need_a_baseline_to_stay():
    step = said("= #$ the median $J$ of a thousand agents")
    plain, steady = (aiming.gaussian_reinforce(step, b, fresh(1000)) for b in (False, True))
    widest = np.exp(np.median(plain[:, 1], axis=1).max())
    assert widest == pytest.approx(said("*grows*, to about #."), abs=0.05)
    J = np.median(aiming.expected_reward(plain[:, 0], plain[:, 1]), axis=1)
    high, early, low, late = said("reaches # near episode #, and is down to about # by episode #")
    assert_allclose(J[[int(early), int(late)]], [high, low], atol=0.06)
    assert aiming.expected_reward(*steady[-1]).min() > 0.85


def test_agents_widen_only_far_from_the_target_and_leave_it_only_when_narrow():
    def train(mu, floor):
        log_std, widths = np.zeros(1000), []
        for z in np.random.default_rng(10**6).normal(size=(500, 1000)):
            push = 0.1 * aiming.reward(mu + np.exp(log_std) * z)
            mu = mu + push * z / np.exp(log_std)
            log_std = np.maximum(log_std + push * (z**2 - 1), np.log(floor))
            widths.append(np.exp(np.median(log_std)))
        return max(widths), np.median(aiming.expected_reward(mu, log_std))

    floor, J = said("to fall below #, the median $J$ stays above #.")
    assert J < train(0.0, floor)[1] < J + 0.1
    assert train(aiming.TARGET, floor)[0] < 1


@cu.compiled
def counts_from_the_end(mdp, theta, w, rng, alpha_theta):
    episode = cu.sample_episode(mdp, theta, rng)
    played, G = theta.copy(), 0.0
    for t in range(len(episode)):
        s, a, r, _ = episode[-1 - t]
        G = r + mdp.gamma * G
        for b in range(2):
            theta[s, b] += (
                alpha_theta * mdp.gamma**t * G * ((a == b) - cu.action_prob(played, s, b))
            )


def test_the_planted_bug_solves_the_chain_with_the_wrong_gradient():
    runs = cu.run_seeds(counts_from_the_end, CHAIN, fresh(200), eval_every=300, alpha_theta=0.05)
    assert np.median(runs.J) > 5.7 and runs.failed(3).mean() < 0.02
    first = cu.run_seeds(counts_from_the_end, CHAIN, fresh(5000), 1, alpha_theta=1)
    assert first.theta[:, 6, 1].mean() / GRADIENT[6, 1] == pytest.approx(
        said("entry for state 6 is about # times"), abs=0.1
    )


def corridor(alpha_theta, n, n_episodes=1000, mdp=CORRIDOR):
    settings = {"theta0": THETA0, "eval_every": 100, "alpha_theta": alpha_theta}
    return cu.run_seeds(cu.reinforce, mdp, fresh(n), n_episodes, **settings)


def test_figure_13_1():
    start = said("= #$, with episodes cut off after # steps")
    assert_allclose(start, [cu.softmax(THETA0[0])[1], CORRIDOR.max_steps])
    assert said("**collapsed** if it ends below $#$") == COLLAPSED_BELOW
    experiments = [corridor(2**-12, 500), corridor(2**-13, 500), corridor(2**-14, 100)]
    curves, collapses = labs.corridor_picture(*experiments).figure.axes
    medians = [line.get_ydata() for line in curves.lines]
    assert_allclose([BEST_J, *medians[0]], -11.656854)
    assert_allclose(said("probability #, for $J = #$"), [2 - 2**0.5, BEST_J], atol=0.005)
    assert_allclose([J[0] for J in medians[1:]], [-20.4, -30.6, -44.6], rtol=0.08)
    assert_allclose([J[-1] for J in medians[1:]], [-11.7, -12.2, -14.6], rtol=0.02)

    counts = [np.sum(runs.J[:, -1] < COLLAPSED_BELOW) for runs in experiments]
    assert_allclose([x.get_ydata()[0] for x in collapses.lines], np.divide(counts, [5, 5, 1]))
    assert collapses.texts[0].get_text() == f"{counts[0]} of 500"
    rates = said("about #% collapse at $2^{-12}$, against about #%")
    for count, rate in zip(counts, rates, strict=False):
        low, high = cu.rate_interval(count, 500)
        assert low < rate / 100 < high


def test_long_episodes_are_what_collapses_the_corridor():
    length, cut = said("lasts about # steps"), int(said("cut off after # steps, hardly any"))
    assert -cu.J(CORRIDOR, THETA0) == pytest.approx(length, abs=3)
    ratio = cu.gradient_moments(CORRIDOR, THETA0).variance / 96.7173
    assert ratio == pytest.approx(said("is about # times what it was"), abs=50)
    assert corridor(2**-12, 500, 200, CORRIDOR.replace(max_steps=cut)).failed(-100).sum() <= 1


@cu.compiled
def all_at_once(mdp, theta, w, rng, alpha_theta):
    """REINFORCE with every score taken at the θ that played the episode."""
    episode = cu.sample_episode(mdp, theta, rng)
    G = cu.returns([r for _, _, r, _ in episode], mdp.gamma)
    played = theta.copy()
    for t, (s, a, _, _) in enumerate(episode):
        row = mdp.row[s]
        for b in range(2):
            score = (a == b) - cu.action_prob(played, row, b)
            theta[row, b] += alpha_theta * mdp.gamma**t * G[t] * score


def test_adding_the_terms_at_once_saves_the_corridor_but_not_the_chain():
    def percent_failed(mdp, theta0, below, n_episodes, alpha_theta):
        settings = {"theta0": theta0, "eval_every": n_episodes, "alpha_theta": alpha_theta}
        runs = cu.run_seeds(all_at_once, mdp, fresh(1000), n_episodes, **settings)
        return 100 * runs.failed(below).mean()

    percent, step = said("about #% still fail at a step of #.")
    assert percent_failed(CHAIN, THETA, 3, 300, step) == pytest.approx(percent, abs=4)
    collapsed = functools.partial(percent_failed, CORRIDOR, THETA0, COLLAPSED_BELOW)
    percent, power = said("under #% of runs collapse at $2^{#}$")
    assert collapsed(100, 2**power) < percent < 1
    percent, power = stated("06_4", "only about #% of runs collapse at $2^{#}$")
    assert collapsed(20, 2**power) == pytest.approx(percent, abs=1)


def test_terms_applied_in_turn_feed_on_themselves_only_if_the_returns_are_negative():
    rng = np.random.default_rng(10**6)
    episodes = [cu.sample_episode(CORRIDOR, THETA0, rng) for _ in range(500)]

    def amplification(episode, sign):
        theta, at_once = THETA0.copy(), 0.0
        for t, (_, a, _, _) in enumerate(episode):
            step = sign * 2**-12 * (len(episode) - t)
            cu.ascend(theta, 0, a, step)
            at_once += step * (a - 0.05)
        return (theta - THETA0)[0, 1] / at_once

    longest = sorted(episodes, key=len)[-20:]
    negative, positive = (np.median([amplification(x, k) for x in longest]) for k in (-1, 1))
    assert positive < 0.9 and negative > 1.1


def test_collapsed_runs_stay_readable():
    never_exits = {"theta0": [[0, -np.inf]], "alpha_theta": 0.1}
    picture = labs.corridor_picture(
        cu.run_seeds(cu.reinforce, CORRIDOR, range(3), 5, **never_exits)
    )
    assert "below −100, 3 of 3 collapsed" in picture.caption
    assert np.isfinite(picture.figure.axes[0].lines[-1].get_ydata()).all()


@pytest.mark.parametrize(
    ("final", "median", "words"),
    [
        ([-12, -20, -120, -1e300], -70, "J −70.0, 2 of 4"),
        ([-12, -20, -300, -np.inf], -160, "J below −100, 2 of 4"),
        ([-12, -14, -20, np.nan], -17, "J −17.0, 1 of 4"),
    ],
)
def test_the_corridor_draws_and_prints_the_true_median(final, median, words):
    runs = cu.run_seeds(cu.reinforce, CORRIDOR, range(4), 1, alpha_theta=0.1)
    picture = labs.corridor_picture(dataclasses.replace(runs, J=np.c_[final]))
    assert picture.figure.axes[0].lines[-1].get_ydata() == pytest.approx([median])
    assert words in picture.caption


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: aiming.gaussian_reinforce(np.nan), "alpha_theta"),
        (lambda: aiming.gaussian_reinforce(0.1, "no"), "baseline"),
        (lambda: aiming.gaussian_reinforce(0.1, seeds=[]), "seeds"),
        (lambda: aiming.exact_ascent(-1), "alpha_theta"),
        (labs.corridor_picture, "experiments"),
    ],
)
def test_bad_input_is_named(call, name):
    with pytest.raises(ValueError, match=name):
        call()
