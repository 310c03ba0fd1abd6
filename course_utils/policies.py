"""Softmax and Gaussian policies, and their scores ∇ log π."""

import math
from collections.abc import Callable
from typing import Annotated

import numpy as np
from numpy.random import Generator

from course_utils._engine import Floats, Ints, checked, checks, compiled, helper, primitive
from course_utils._engine.arguments import Number, Numbers
from course_utils._engine.compiling import view

# The softmax policy


def _actions(name: str, x: Ints, pi: Floats) -> Ints:
    x = checks.indices(name, x, 0, pi.shape[-1] - 1)
    checks.broadcast(a=x.shape, pi=pi.shape[:-1])
    return x


Preferences = Annotated[Floats, checks.preferences]
Weights = Annotated[Floats, lambda name, x: checks.preferences(name, x, (None,))]
Features = Annotated[Floats, lambda name, x, theta: checks.array(name, x, (None, len(theta)))]
Actions = Annotated[Ints, _actions]


@checked
def softmax(h: Preferences) -> Floats:
    """Probabilities from preferences, over the last axis. A preference of −∞ masks its action."""
    weights = np.exp(h - h.max(axis=-1, keepdims=True))  # no exponent above 0, so no overflow
    return weights / weights.sum(axis=-1, keepdims=True)


@checked
def policy_probs(theta: Floats) -> Floats:
    """The table π[s, a] of the policy whose preferences are θ[s, a]."""
    return softmax(theta)


@checked
def entropy(pi: Floats) -> Floats:
    """−Σ π log π over the last axis, in nats."""
    return -(pi * np.log(np.where(pi > 0, pi, 1.0))).sum(axis=-1) + 0.0  # + 0.0 turns −0 into 0


@checked
def logit_score(pi: Floats, a: Actions) -> Floats:
    """∂ log π(a) / ∂h for π = softmax(h). Leading axes of `pi` and `a` are a batch."""
    chosen = np.arange(pi.shape[-1]) == a[..., None]
    return chosen - pi


@checked
def softmax_policy_probs(theta: Weights, phi_s: Features) -> Floats:
    """π(·|s) for the preferences h(s, a) = θ·φ(s, a). Row a of `phi_s` is φ(s, a)."""
    # phi_s @ theta, but a weight of −∞ leaves alone the actions that lack its feature.
    h = (phi_s * np.where(phi_s == 0, 0.0, theta)).sum(axis=1)
    return softmax(checks.preferences("phi_s @ theta", h))


@checked
def softmax_score(theta: Weights, phi_s: Features, a: Ints) -> Floats:
    """∇ log π(a|s) = φ(s, a) − Σ_b π(b|s) φ(s, b). Several actions give a row each."""
    pi = softmax_policy_probs(theta, phi_s)
    return logit_score(pi, a) @ phi_s


# The Gaussian policy


def _log_std(name: str, x: Floats, a: Floats, mu: Floats) -> Floats:
    x = checks.array(name, x)
    checks.number(name, x.flat[abs(x).argmax()], -100, 100)  # z² must fit a float
    checks.broadcast(a=a.shape, mu=mu.shape, log_std=x.shape)
    return x


LogStd = Annotated[Floats, _log_std]
StateFeatures = Annotated[Floats, lambda name, x, theta: checks.array(name, x, theta.shape)]


@checked
def gaussian_log_prob(a: Numbers, mu: Numbers, log_std: LogStd) -> Floats:
    """The log density of N(μ, σ²) at `a`, entry by entry."""
    sigma = np.exp(log_std)
    return -(((a - mu) / sigma) ** 2) / 2 - np.log(sigma * np.sqrt(2 * np.pi))


@checked
def mean_and_spread_score(a: Numbers, mu: Numbers, log_std: LogStd) -> tuple[Floats, Floats]:
    """∂ log π(a) / ∂μ and ∂ log π(a) / ∂ log σ for π = N(μ, σ²), entry by entry."""
    sigma = np.exp(log_std)
    z = (a - mu) / sigma
    return z / sigma, z**2 - 1


@checked
def gaussian_score(
    theta: Weights, log_std: Number, phi_s: StateFeatures, a: Numbers
) -> tuple[Floats, Floats]:
    """The scores by θ and by log σ, for μ = θ·φ(s). Several actions give a row each."""
    d_mu, d_log_std = mean_and_spread_score(a, theta @ phi_s, log_std)
    return np.multiply.outer(d_mu, phi_s), d_log_std


# A check on any score


def _nudge(name: str, x: float, theta: Floats) -> float:
    x, largest = checks.non_negative(name, x), abs(theta).max()
    if largest + x == largest - x:
        raise ValueError(f"{name} = {x:g} is too small to change an entry of {largest:g}.")
    return x


Nudge = Annotated[float, _nudge]
Objective = Annotated[Callable, lambda _, f: lambda theta: checks.number("f(theta)", f(theta))]


@checked
def numerical_gradient(f: Objective, theta: Numbers, eps: Nudge = 1e-6) -> Floats:
    """Central differences of the number f(θ), for θ of any shape."""
    gradient = np.empty(theta.shape)
    for i in np.ndindex(theta.shape):
        above, below = theta.copy(), theta.copy()
        above[i] += eps
        below[i] -= eps
        width = above[i] - below[i]  # 2ε, as far as floating point can hold it
        gradient[i] = (f(above) - f(below)) / width
    return gradient


# The softmax on a table θ[s, a], one number at a time. Learners repeat these steps millions of
# times, so they build no arrays. Where states share a row of θ, pass mdp.row[s] for s.

Table = Annotated[Floats, lambda name, x: checks.preferences(name, x, (None, None))]
Row = Annotated[int, lambda name, x, theta: checks.integer(name, x, 0, len(theta) - 1)]
Action = Annotated[int, lambda name, x, theta: checks.integer(name, x, 0, theta.shape[1] - 1)]


@helper
def normaliser(theta: Floats, s: int) -> tuple[float, float]:
    """(top, total), such that π(a|s) = weight(θ[s, a], top) / total."""
    if s < 0 or s >= theta.shape[0] or theta.shape[1] == 0:
        raise IndexError("s is not a row of theta. Has the episode ended, or is mdp.row[s] meant?")
    top, total = -np.inf, 0.0
    for b in range(theta.shape[1]):
        top = theta[s, b] if theta[s, b] > top else top
    for b in range(theta.shape[1]):
        total += weight(theta[s, b], top)
    return top, total


@helper
def weight(h: float, top: float) -> float:
    """exp(h − top). The largest preference needs no exp, which halves the cost of two actions."""
    return 1.0 if h - top == 0 else math.exp(h - top)


@primitive
def action_prob(theta: Table, s: Row, a: Action) -> float:
    """π(a|s)."""
    theta = view(theta)  # which lets the compiler reuse this softmax in an `ascend` that follows
    if a < 0 or a >= theta.shape[1]:
        raise IndexError("a is not one of the actions of theta.")
    top, total = normaliser(theta, s)
    return weight(theta[s, a], top) / total


@primitive
def sample_action(theta: Table, s: Row, rng: Generator) -> int:
    """Draw a ~ π(·|s)."""
    return _action_at(view(theta), s, rng.random())


@helper
def _action_at(theta: Floats, s: int, u: float) -> int:
    """The first action at which the cumulative probability passes u."""
    top, total = normaliser(theta, s)
    a, cumulative = 0, weight(theta[s, 0], top)
    while u * total >= cumulative and a < theta.shape[1] - 1:
        a += 1
        cumulative += weight(theta[s, a], top)
    return a


@helper
def add_score(target: Floats, theta: Floats, s: int, a: int, scale: float) -> None:
    """target += scale · ∇ log π(a|s). Only row s of the score is not zero."""
    if a < 0 or a >= theta.shape[1]:
        raise IndexError("a is not one of the actions of theta.")
    top, total = normaliser(theta, s)
    for b in range(theta.shape[1]):
        target[s, b] += scale * ((b == a) - weight(theta[s, b], top) / total)


@primitive
def ascend(theta: Table, s: Row, a: Action, step_size: float) -> None:
    """θ += step_size · ∇ log π(a|s), in place. A negative step makes the action less likely."""
    add_score(theta, theta, s, a, step_size)


@compiled
def grad_log_pi(theta: Table, s: Row, a: Action) -> Floats:
    """The score ∇ log π(a|s), shaped like θ."""
    score = np.zeros(theta.shape)
    add_score(score, theta, s, a, 1.0)
    return score


@primitive
def ascend_entropy(theta: Table, s: Row, step_size: float) -> None:
    """θ += step_size · ∇H, in place, where H is the entropy of π(·|s)."""
    if step_size == 0:
        return
    top, total = normaliser(theta, s)
    mean = 0.0  # of θ[s] under π. Masked actions are skipped, since 0 · ∞ is NaN.
    for b in range(theta.shape[1]):
        if theta[s, b] > -np.inf:
            mean += weight(theta[s, b], top) / total * theta[s, b]
    for b in range(theta.shape[1]):
        if theta[s, b] > -np.inf:
            theta[s, b] += step_size * weight(theta[s, b], top) / total * (mean - theta[s, b])
