"""The training loop, written once for machine code and plain Python."""

import functools
from collections.abc import Callable
from typing import Any

from numba.extending import overload

from course_utils._engine.checks import Floats
from course_utils._engine.compiling import FULL, LEAN, helper, kernel, view
from course_utils._engine.meter import count_update
from course_utils._engine.tracebacks import is_ours


def loop(learner: Any, n_actions: int) -> Callable[..., int]:
    def train(
        mdp: Any, theta: Floats, w: Floats, rng: Any, settings: Any, plan: Any, record: Any
    ) -> int:
        """Go on until the record is full or the run is over, and count the entries."""
        n_episodes, eval_every, nominal, played = plan
        episodes, thetas, ws = record
        mdp, theta, w = _borrow(mdp, theta, w)
        assert theta.shape[1] == n_actions  # a constant, so the softmax compiles with no loops
        updates, k = 0, 0
        while played < n_episodes and k < len(thetas):
            learner(mdp, theta, w, rng, *settings)
            played, updates = played + count_update(mdp.meter, nominal), updates + 1
            if updates == eval_every or played >= n_episodes:
                _keep(theta, w, thetas, ws, k)
                episodes[k], updates, k = played, 0, k + 1
        return k

    return train


@functools.lru_cache(maxsize=64)
def compiled_loop(learner: Any, n_actions: int) -> Callable[..., int]:
    train = loop(learner, n_actions)
    # Its name on disk and in the machine code, where a student's `reinforce` must not meet ours.
    train.__qualname__ = f"train_{learner.__name__}_{n_actions}" if is_ours(learner) else "train"
    return kernel(train, FULL)


@helper
def _keep(theta: Floats, w: Floats, thetas: Floats, ws: Floats, k: int) -> None:
    for s in range(len(theta)):  # thetas[k] = theta would add seconds of compiling
        ws[k, s] = w[s]
        for a in range(theta.shape[1]):
            thetas[k, s, a] = theta[s, a]


def _borrow(mdp: Any, theta: Floats, w: Floats) -> tuple[Any, Floats, Floats]:
    """In machine code, views of all the arrays. Reference counts would double the time."""
    return mdp, theta, w


@overload(_borrow, jit_options=LEAN, strict=False)
def _borrow_compiled(mdp: Any, theta: Any, w: Any) -> Any:
    def borrow(mdp: Any, theta: Floats, w: Floats) -> Any:
        tables = view(mdp.prob), view(mdp.next_state), view(mdp.reward), view(mdp.start)
        mdp = type(mdp)(*tables, mdp.gamma, mdp.max_steps, view(mdp.row), view(mdp.meter))
        return mdp, view(theta), view(w)

    return borrow
