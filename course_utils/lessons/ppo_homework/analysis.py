"""The numbers behind the pictures of homework 7.6."""

import gymnasium
import numpy as np

from course_utils._engine import Ints

GOES_ON, TERMINATED, TRUNCATED, RESETS = range(4)


def kinds_of_step(n_steps: int, n_envs: int, time_limit: int) -> Ints:
    """What each step [t, copy] is, when a random policy plays copies of CartPole."""
    envs = gymnasium.make_vec("CartPole-v1", n_envs, max_episode_steps=time_limit)
    envs.reset(seed=0)
    kinds = np.full((n_steps, n_envs), GOES_ON)
    for t, actions in enumerate(np.random.default_rng(0).integers(2, size=kinds.shape)):
        _, rewards, terminated, truncated, _ = envs.step(actions)
        only_resets = rewards == 0  # every real step pays 1
        kinds[t] = np.select([only_resets, terminated, truncated], [RESETS, TERMINATED, TRUNCATED])
    return kinds
