"""Returns by their definition, and the usual mistakes in them, for the checks of 6.3 and 6.5."""

import numpy as np

from course_utils._engine import Floats
from course_utils.display.language import later


def discounts(gamma: float, n: int) -> Floats:
    return np.power(gamma, np.arange(n, dtype=np.float64))


def episode_returns(rewards: Floats, gamma: float) -> Floats:
    T = len(rewards)
    return np.array([rewards[t:] @ discounts(gamma, T - t) for t in range(T)])


WRONG_RETURNS = {
    later("Right when γ = 1 only. Is each later reward discounted?"): (
        lambda rewards, gamma: episode_returns(rewards, 1)
    ),
    later("The numbers are right, but in reverse order: G[0] is the whole episode's."): (
        lambda rewards, gamma: episode_returns(rewards, gamma)[::-1]
    ),
    later("You add up the rewards so far. G[t] holds those from step t onwards."): (
        lambda rewards, gamma: episode_returns(rewards[::-1], gamma)[::-1]
    ),
    later("There is one γ too many. It multiplies the next return, and not r[t]."): (
        lambda rewards, gamma: gamma * episode_returns(rewards, gamma)
    ),
    later("You discount from step 0. In G[t] the reward r[t] counts in full."): (
        lambda rewards, gamma: episode_returns(rewards * discounts(gamma, len(rewards)), 1)
    ),
}
