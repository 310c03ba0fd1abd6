"""Measures that several lessons report."""

import numpy as np
from numpy.typing import ArrayLike

from course_utils._engine import Floats


def length_and_angle(x: Floats, truth: Floats) -> tuple[float, float]:
    """The length of x as a multiple of the truth's, and the angle between them in degrees."""
    with np.errstate(all="ignore"):  # a gradient of 0 has no angle
        length, true_length = np.linalg.norm(x), np.linalg.norm(truth)
        cosine = np.clip(np.sum(x * truth) / (length * true_length), -1, 1)
    return float(length / true_length), float(np.degrees(np.arccos(cosine)))


def recent_means(returns: ArrayLike, window: int) -> Floats:
    """After each episode, the mean of the last `window` returns, or of all if there are fewer."""
    returns = np.asarray(returns, float)
    return np.array([returns[: k + 1][-window:].mean() for k in range(len(returns))])
