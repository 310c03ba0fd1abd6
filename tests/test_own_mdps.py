"""A lecturer's own MDP: as they bring it, and in the labs."""

import itertools
import pickle
import re

import gymnasium
import numpy as np
import pytest
import reference
from figures import bars, labelled, lines, plotted
from matplotlib.quiver import Quiver
from matplotlib.text import Text
from numpy.testing import assert_allclose

import course_utils as cu
from course_utils.display import curve_lab, policy_lab
from course_utils.lessons.actor_critic.labs import step_sizes
from course_utils.lessons.baselines.labs import variance_ladder
from course_utils.lessons.gae.labs import best_lambda
from course_utils.lessons.reinforce.labs import gradient_cloud
from course_utils.lessons.trust.labs import reuse
from course_utils.solver import optimal_policy
from tools.labs import ends

ROWS, EXITS = ["...+", ".#.-", "S..."], {"+": 1, "-": -1}
AC, LABS = (
    cu.one_step_actor_critic,
    [step_sizes, variance_ladder, gradient_cloud, best_lambda, reuse],
)
BY_ACTION = [[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3]
FOREST = cu.TabularMDP.from_arrays(np.swapaxes(BY_ACTION, 0, 1), [[0, 0], [0, 1], [4, 2]], 0, 0.9)
BANDIT = [[[(1, None, 0)], [(1, None, 1)]]]


def textbook(picture=ROWS, gamma=1):
    return cu.gridworld(picture, EXITS, gamma, step_reward=-0.04, slip=0.2)


WORLD = textbook()
UNIFORM = np.zeros(WORLD.theta_shape)


@pytest.mark.parametrize(
    ("gamma", "best", "uniform"), [(1, 0.705308, -1.587342), (0.95, 0.501078, -0.669902)]
)
def test_russell_and_norvigs_world(gamma, best, uniform):
    mdp = textbook(gamma=gamma)
    assert_allclose([cu.optimal_value(mdp), cu.J(mdp, UNIFORM)], [best, uniform], atol=1e-6)


def test_its_values_row_by_row_and_the_order_of_its_actions():
    V = [0.811558, 0.867808, 0.917808, 0.761558, 0.660274, 0.705308, 0.655308, 0.611416, 0.387925]
    assert_allclose(cu.exact(WORLD, optimal_policy(WORLD)).V, V, atol=1e-6)
    assert optimal_policy(WORLD).argmax(axis=1).tolist() == [1, 1, 1, 0, 0, 0, 3, 3, 3]


@pytest.mark.parametrize(
    "picture",
    [
        "\n\n    ...+\n    .#.-  \n\tS...\n  \n",
        "...+\r\n.#.-\r\nS...",
        tuple(ROWS),
        np.array(ROWS),
        [list(row) for row in ROWS],
    ],
)
def test_a_picture_as_people_type_it(picture):
    assert all(map(np.array_equal, textbook(picture), WORLD))


@pytest.mark.parametrize(
    ("picture", "exits", "words"),
    [
        (["...+", ".#.", "S..."], EXITS, "Row 2 of the picture ends at column 3"),
        (["...+", ".#x-", "S..."], EXITS, "Row 2, column 3 of the picture has 'x'"),
        (["S . +"], EXITS, "Row 1, column 2 .* no spaces"),
        (["...+"], EXITS, "no start"),
        ("", EXITS, "no start"),
        ([[0, 1]], EXITS, "list of strings"),
        (ROWS, {"S": 1}, "other than S"),
        (ROWS, {"+": "1", "-": 1}, r"exits\['\+'\] must be"),
        (ROWS, ["+", "-"], "each letter's reward"),
        (["S" + "." * 2000], {}, "from 1 to 2,000"),
    ],
)
def test_a_bad_picture_is_explained(picture, exits, words):
    with pytest.raises((TypeError, ValueError), match=words):
        cu.gridworld(picture, exits, 0.9)


def test_a_changed_or_pickled_world_keeps_its_grid():
    assert WORLD.replace(gamma=0.5).grid == pickle.loads(pickle.dumps(WORLD)).grid == WORLD.grid


def test_the_toolboxes_layout_is_named_with_its_cure():
    assert cu.optimal_value(FOREST) == pytest.approx(26.244)
    with pytest.raises(ValueError, match=r"P\[a, s, s′\].*swapaxes"):
        cu.TabularMDP.from_arrays(BY_ACTION, np.zeros((3, 2)), 0, 0.9)


def test_gymnasiums_own_table_is_taken_whole():
    P = gymnasium.make("FrozenLake-v1").unwrapped.P
    for table in (P, [list(actions.values()) for actions in P.values()]):
        mdp = cu.TabularMDP.from_outcomes(table, 0, 0.99)
        assert cu.optimal_value(mdp) == pytest.approx(0.542026, abs=1e-6)


@pytest.mark.parametrize(
    ("outcomes", "words"),
    [
        ([[[(1, 0, 0)], [(0.5, 0, 0), (0.575, None, 0)]]], r"outcomes\[0, 1\] has a sum of 1.075"),
        ([[(1, None, 0)]], r"outcomes\[0\]\[0\] must be a list of"),
        ([[[(1, 7, 0)]]], r"next state in outcomes\[0\]\[0\]"),
        ({1: {0: [(1, None, 0)]}}, "keys 0, 1, 2"),
        ([[[(1, 1, 0)]] * 2, [[(1, 0, 0)]]], "State 1 has 1 actions"),
    ],
)
def test_a_bad_outcome_is_located(outcomes, words):
    with pytest.raises(ValueError, match=words):
        cu.TabularMDP.from_outcomes(outcomes, 0, 0.9)


def test_a_states_reward_is_paid_on_leaving_it_and_a_terminal_states_on_entering():
    mdp = cu.TabularMDP.from_arrays(np.eye(3)[[1, 2, 2], None], [1, 10, 100], 0, 0.5, terminal=[2])
    assert cu.optimal_value(mdp) == 1 + 0.5 * (10 + 100)


@pytest.mark.parametrize(
    ("mdp", "directions"),
    [
        (WORLD, "URDL"),
        (cu.from_gymnasium("FrozenLake-v1", 0.9), "LDRU"),
        (cu.from_gymnasium("CliffWalking-v1", 0.9, max_steps=50), "URDL"),
    ],
)
def test_the_arrows_are_the_policy_and_the_numbers_its_values(mdp, directions):
    lab = policy_lab(mdp, AC, 120, seeds=[3, 5], w0=np.ones(mdp.n_states)).set(episodes=60, seed=5)
    run = cu.run_seeds(AC, mdp, [5], 60, alpha_theta=0.1, alpha_w=0.1, w0=np.ones(mdp.n_states))
    pi, panels = reference.probs(run.theta[0]), {x.get_label(): x for x in lab.figure.axes}
    (arrows,) = (x for x in lab.moving(panels["policy"]) if isinstance(x, Quiver))
    states = [mdp.grid.cells.index((y, x)) for x, y in arrows.get_offsets()[::4]]
    dx, dy = np.transpose(
        [{"U": (0, -1), "R": (1, 0), "D": (0, 1), "L": (-1, 0)}[x] for x in directions]
    )
    assert_allclose([arrows.U, arrows.V], [(pi[states] * x).ravel() for x in (dx, dy)], atol=1e-12)
    assert panels["policy"].yaxis_inverted()
    for name, values in [("critic", run.w[0]), ("exact", reference.solve(mdp, pi).V)]:
        written = [float(x.get_text().replace("−", "-")) for x in panels[name].texts]
        assert_allclose(written, values[states], rtol=0.05, atol=0.005)


@pytest.mark.parametrize("shape", [(1, 5), (2, 11), (3, 4), (3, 7), (4, 12), (5, 3), (5, 7)])
def test_each_number_fits_its_cell(shape):
    height, width = shape
    rows = ["S".ljust(width - 1, ".") + "+", *["." * width] * (height - 1)]
    lab = policy_lab(cu.gridworld(rows, {"+": 0}, 0.9, step_reward=-0.08), AC, 5, seeds=[0])
    (ax,) = (x for x in lab.figure.axes if x.get_label() == "exact")
    assert {len(x.get_text()) for x in ax.texts} == {5}
    assert max(x.get_window_extent().width for x in ax.texts) < 0.95 * ax.bbox.width / width


def test_a_critic_that_stays_at_zero_shows_only_those_words():
    (ax,) = (x for x in policy_lab(WORLD, cu.reinforce).figure.axes if x.get_label() == "critic")
    assert [x.get_text() for x in ax.texts] == ["w stays at 0"]


def test_any_other_mdp_is_drawn_as_bars_from_before_training():
    lab = policy_lab(FOREST, cu.reinforce, 20, theta0=np.log([[0.8, 0.2]] * 3)).set(episodes=0)
    assert_allclose(lab.moving(lab.figure.axes[0])[0].get_segments()[2], [[2, 0], [2, 0.8]])
    V = reference.solve(FOREST, np.array([[0.8, 0.2]] * 3)).V
    assert_allclose(labelled(lab, "exact V", 1)[::2, 1], V)


def test_a_run_that_diverges_says_so():
    def explodes(mdp, theta, w, rng):
        theta[:] = np.nan

    assert "diverged" in policy_lab(WORLD, explodes, 5, seeds=[0]).caption


WALLED_IN = cu.gridworld(["S.+#.", "..##."], {"+": 1}, 1, step_reward=-0.1)  # where V is −∞


@pytest.mark.parametrize("mdp", [WORLD, WALLED_IN], ids=["textbook", "walled in"])
@pytest.mark.parametrize("make", [*LABS, lambda mdp: policy_lab(mdp, AC)])
def test_nothing_is_left_over_from_the_chain_and_every_control_works(make, mdp):
    lab = make(mdp=mdp)
    limits = [(ax.get_xlim(), ax.get_ylim()) for ax in lab.figure.axes]
    for name, default in lab.values.items():
        assert not np.array_equal(
            *(plotted(lab.set(**{name: x})) for x in ends(lab.controls[name]))
        )
        lab.set(**{name: default})
    words = [lab._full_caption(), *lab.controls, *(x.get_text() for x in lab.figure.findobj(Text))]
    assert not re.search(r"π\(right\)|p_right|always-left|fail|nan", " ".join(words))
    assert [(ax.get_xlim(), ax.get_ylim()) for ax in lab.figure.axes] == limits


def test_the_labs_numbers_are_those_of_the_mdp():
    V, gradient = cu.exact(WORLD, UNIFORM + 0.25).V, cu.policy_gradient(WORLD, UNIFORM)
    variances = [cu.gradient_moments(WORLD, UNIFORM, b).variance for b in (None, V)]
    assert_allclose(bars(variance_ladder(WORLD), 1)[1:], variances, rtol=0.1)

    cloud = gradient_cloud(WORLD).set(B=64)
    assert labelled(cloud, "exact ∇J")[0, 0] == pytest.approx(gradient[5].max())
    assert_allclose(lines(cloud)[0].mean(axis=0), labelled(cloud, "exact ∇J")[0], atol=0.08)

    moments = cu.gradient_moments(WORLD, UNIFORM, 0.7 * V, lam=0.4)
    mse = labelled(best_lambda(WORLD).set(error=0.3), "mean squared error")[40, 1]
    assert mse == pytest.approx(((moments.mean - gradient) ** 2).sum() + moments.variance / 10)

    final = cu.run_seeds(AC, WORLD, alpha_theta=0.2, alpha_w=0.1).J[:, -1]
    assert f"actor-critic: median final J {np.median(final):.3f}" in step_sizes(WORLD).caption


def test_reward_to_go_can_be_noisier_than_the_whole_return():
    mdp = textbook(["...+", ".#.-", "....", "S..."], 0.95)
    pi = np.where(optimal_policy(mdp) == 1, 0.95, 0.05 / 3)
    rng, g = np.random.default_rng(10**6), np.zeros((2, 10_000, *pi.shape))
    for k in range(10_000):
        episode = cu.sample_episode(mdp, np.log(pi), rng)
        discounted = [0.95**t * r for t, (_, _, r, _) in enumerate(episode)]
        for t, (s, a, _, _) in enumerate(episode):
            g[:, k, s] += np.outer([sum(discounted), sum(discounted[t:])], np.eye(4)[a] - pi[s])
    whole, to_go = g.var(axis=1).sum(axis=(1, 2))
    assert to_go > 1.3 * whole
    assert_allclose(bars(variance_ladder(mdp).set(p_best=0.95), 1)[:2], [whole, to_go], rtol=0.15)


@pytest.mark.parametrize(
    "mdp",
    [WORLD, textbook(["." * 9 + "+", *["." * 10] * 8, "S" + "." * 8 + "-"], 0.95)],
    ids=["textbook", "10 x 10"],
)
def test_the_ladder_is_readable_at_both_ends(mdp):
    lab = variance_ladder(mdp)
    for p in ends(lab.controls["p_best"]):
        errors = abs(labelled(lab.set(p_best=p), "reward-to-go")[:, 1])
        assert 0.03 < np.median(errors) / lab.figure.axes[0].get_ylim()[1] < 0.4
        right = lab.figure.axes[1]
        tallest = max(x.get_window_extent().y1 for x in right.patches)
        assert min(x.get_window_extent().y0 for x in right.texts) > tallest


def test_the_ladder_asks_for_no_samples_of_a_state_that_is_never_played():
    P, R = np.full((3, 2, 3), 1 / 3), [[0, 1], [2, 0], [0, 0]]
    lab = variance_ladder(cu.TabularMDP.from_arrays(P, R, 0, 0.9, terminal=[2]))
    assert len(labelled(lab, "too few samples")) == 0


NOTHING_TO_LEARN = cu.gridworld(["S..", ".#G"], {"G": 1}, gamma=1)
COSTLY = cu.gridworld(["S..", ".#G"], {"G": 1}, gamma=0.9, step_reward=-300)
FOUR = [cu.reinforce, cu.reinforce_with_baseline, AC, cu.gae_actor_critic]


@pytest.mark.parametrize(
    "make",
    [
        lambda: step_sizes(COSTLY),
        lambda: curve_lab(COSTLY, *FOUR, n_episodes=5),
        lambda: curve_lab(COSTLY, *FOUR[:3], n_episodes=5),
        lambda: curve_lab(NOTHING_TO_LEARN, AC, n_episodes=5),
    ],
)
def test_titles_and_the_names_of_the_levels_stand_apart(make):
    axes = make().figure.axes
    words = [x for ax in axes for x in ax.get_children() if isinstance(x, Text)]
    boxes = [x.get_window_extent().padded(-1) for x in words if x.get_text()]
    assert len(boxes) == len(axes) + 2
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert not axes[0].yaxis.get_offset_text().get_text()


def test_extreme_values_stay_readable():
    corners = cu.gridworld(["+...", "....", "..S.", "...+"], {"+": 0}, 1, step_reward=-1)
    assert max(map(len, step_sizes(corners).caption.split())) < 15
    lab = policy_lab(corners, cu.reinforce).set(seed=3)
    assert max(len(x.get_text()) for ax in lab.figure.axes[2:3] for x in ax.texts) <= 6
    about_zero = cu.gridworld("S.........+", {"+": 1}, 1, step_reward=-0.1)
    assert step_sizes(about_zero).figure.axes[0].yaxis.get_transform().linthresh >= 0.1


def test_the_cloud_says_when_most_estimates_are_zero():
    caption = gradient_cloud(cu.from_gymnasium("FrozenLake-v1", 0.99)).caption
    assert re.search("9[789]% of estimates are exactly 0", caption)


def test_a_copy_of_the_chain_is_the_chain():
    assert step_sizes(cu.chain_mdp()).caption == step_sizes().caption
    assert "failed" not in step_sizes(cu.chain_mdp(right_reward=2)).caption


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: variance_ladder(FOREST), "never end"),
        (lambda: best_lambda(cu.short_corridor()), "share a row"),
        (lambda: best_lambda(cu.from_gymnasium("Taxi-v4", 0.9)), "too slow on 500 states"),
        (lambda: step_sizes(WORLD, n_episodes=10**6), "Lower n_episodes"),
        (lambda: gradient_cloud(cu.gridworld("S.", {}, 0.9)), "∇J is 0"),
        (lambda: gradient_cloud(cu.gridworld("S..\n...", {}, 0.95, -0.3, 0.1)), "∇J is 0"),
        (lambda: step_sizes(cu.gridworld("S.\n.+", {"+": 1}, 1)), "nothing to learn"),
        (lambda: policy_lab(WORLD, cu.ppo, 3000, epochs=30), "too slow"),
        (lambda: best_lambda(cu.TabularMDP.from_outcomes(BANDIT, 0, 1)), "no difference"),
        (lambda: reuse(cu.gridworld("S.", {}, 1, step_reward=-1)), "γ below 1"),
        *[(lambda lab=lab: lab("FrozenLake-v1"), "must be a TabularMDP") for lab in LABS],
    ],
)
def test_a_lab_that_does_not_apply_says_why(make, words):
    with pytest.raises((TypeError, ValueError), match=words):
        make()


@pytest.mark.parametrize("unit", [0.001, 0.1, 100, 10**6])
@pytest.mark.parametrize("make", [step_sizes, reuse, lambda mdp: policy_lab(mdp, AC)])
def test_a_lab_opens_on_the_same_learning_in_any_unit_of_reward(make, unit):
    usual, rescaled = make(WORLD), make(WORLD.replace(reward=unit * WORLD.reward))
    assert rescaled.values["alpha_theta"] * unit == pytest.approx(usual.values["alpha_theta"])
    before, after = (
        max((line.get_ydata() for ax in lab.figure.axes for line in ax.lines), key=len)
        for lab in (usual, rescaled)
    )
    assert_allclose(after / unit, before, atol=1e-6)
    rescaled.set(alpha_theta=0.1)  # the usual steps are still there


def test_an_optimum_near_zero_does_not_make_the_step_huge():
    hazards = cu.gridworld(["S.+", "..-"], {"+": 0.001, "-": -1}, gamma=0.9)
    assert step_sizes(hazards).values["alpha_theta"] == 0.2
