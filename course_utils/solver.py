"""The exact values that every estimate in the course is compared with."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from course_utils._engine import Floats, checked, checks
from course_utils.bellman import Evaluator, bellman_equation
from course_utils.mdp import TERMINAL, TabularMDP
from course_utils.policies import policy_probs

ENDLESS = "this policy can go on for ever without ending its episode, and nothing discounts it."


@dataclass(frozen=True)
class Exact:
    """Everything about one policy, by state. `eta` counts discounted visits, unnormalised."""

    V: Floats
    Q: Floats
    eta: Floats
    J: float
    pi: Floats

    @property
    def A(self) -> Floats:
        """The advantages, Q − V. They are NaN in an unvisited state that has no finite value."""
        if not np.isfinite(self.J):
            raise ValueError(f"Advantages and gradients do not exist here: {ENDLESS}")
        # For an almost certain action, Q − V would round to 0. So measure Q from that action's.
        with np.errstate(invalid="ignore"):
            gaps = self.Q - self.Q[np.arange(len(self.Q)), self.pi.argmax(axis=1), None]
            return gaps - expectation(self.pi, gaps)[:, None]


@checked
def exact(mdp: TabularMDP, pi: Floats) -> Exact:
    """Solve the Bellman equation V = r + γ P V of the policy π, a table shaped like θ."""
    with np.errstate(divide="ignore"):
        theta = np.log(pi)  # the softmax of log π is π
    inverse, r = bellman_equation(mdp, theta, mdp.gamma)
    V = inverse @ r  # V = (I − γP)⁻¹ r
    eta = mdp.start @ inverse  # ηᵀ = startᵀ (I − γP)⁻¹
    Q = expectation(mdp.prob, mdp.reward + mdp.gamma * at_next_state(mdp, V))
    return Exact(V, Q, eta, float(_defined(expectation(mdp.start, V))), pi[mdp.row])


def _stack_of_tables(name: str, x: Any, mdp: TabularMDP) -> Floats:
    if (x := checks.preferences(name, x)).shape[-2:] != mdp.theta_shape:
        wanted = f"shape {mdp.theta_shape}, after any batch axes"
        raise ValueError(f"{name} must have {wanted}, got {x.shape}.")
    return x


Thetas = Annotated[Any, _stack_of_tables]


@checked
def J(mdp: TabularMDP, theta: Thetas) -> Floats:
    """The expected return of the softmax policy θ. Leading axes of θ are a batch."""
    values = Evaluator(mdp, mdp.gamma).J(theta.reshape(-1, *mdp.theta_shape))
    return _defined(values).reshape(theta.shape[:-2])[()]


@checked
def policy_gradient(mdp: TabularMDP, theta: Floats) -> Floats:
    """∂J/∂θ[s, a] = η(s) π(a|s) A(s, a), summed over the states that share a row of θ."""
    truth = exact(mdp, policy_probs(theta))
    return mdp.sum_by_row(product(truth.eta[:, None], truth.pi, truth.A))


@checked
def optimal_value(mdp: TabularMDP) -> float:
    """The best J of any policy that sees the state."""
    return exact(mdp.replace(row=None), optimal_policy(mdp)).J


@checked
def optimal_policy(mdp: TabularMDP) -> Floats:
    """π[s, a], by policy iteration."""
    mdp = mdp.replace(row=None)
    # Searching just below γ = 1 keeps every value finite, so that actions can be compared.
    finite = mdp.replace(gamma=min(mdp.gamma, 1 - 1e-9))
    pi, tried = np.full(mdp.theta_shape, 1 / mdp.n_actions), set()
    while pi.tobytes() not in tried:
        tried.add(pi.tobytes())
        truth = exact(finite, pi)
        # A gain counts if it exceeds the rounding in the terms of that action's own Q.
        terms = expectation(mdp.prob, abs(mdp.reward) + abs(at_next_state(mdp, truth.V)))
        gain = truth.A - 1e-12 * terms
        greedy = np.eye(mdp.n_actions)[gain.argmax(axis=1)]
        pi = np.where((gain.max(axis=1) > 0)[:, None], greedy, pi)
    return pi


def visits(mdp: TabularMDP, theta: Floats) -> Floats:
    """How often an uncut episode is in each state, on average."""
    return exact(mdp.replace(gamma=1, reward=0 * mdp.reward), policy_probs(theta)).eta


def at_next_state(mdp: TabularMDP, V: Floats) -> Floats:
    """V(s′) for every outcome [s, a, k]: 0 where the episode ends."""
    return np.where(mdp.next_state == TERMINAL, 0.0, V[mdp.next_state])


def expectation(p: Floats, x: Floats) -> Floats:
    """Σ p·x over the last axis, where an impossible entry adds 0 even if it is infinite."""
    return np.einsum("...k,...k->...", p, x if checks.all_finite(x) else np.where(p > 0, x, 0.0))


def product(x: Floats, y: Floats, z: Floats) -> Floats:
    """x·y·z, which is 0 where any factor is 0, even if another is infinite."""
    with np.errstate(invalid="ignore"):
        return np.where((x == 0) | (y == 0) | (z == 0), 0.0, x * y * z)


def _defined(values: Floats) -> Floats:
    if not checks.all_finite(values) and np.isnan(values).any():
        raise ValueError(f"The return has no value, with gains and losses both endless: {ENDLESS}")
    return values
