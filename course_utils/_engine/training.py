"""Train one agent for each seed and each cell of settings, and keep the results."""

import copy
import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numba
import numpy as np
from numpy.random import default_rng

from course_utils._engine import checks, workers
from course_utils._engine.arguments import in_training
from course_utils._engine.checks import Floats, Ints
from course_utils._engine.contract import Learner, new_table
from course_utils._engine.loop import compiled_loop, loop
from course_utils._engine.students import Compiled, as_array, as_python, setting
from course_utils._engine.tracebacks import is_ours
from course_utils._engine.workers import EPISODES, MOST_EPISODES, STARTS, STEPS

TOO_LARGE = "Raise eval_every, or use fewer seeds or a lower n_episodes."
_BLOCK_FLOATS = 100_000  # of θ, that a run records before it turns them into J


@dataclass
class Training:
    """Runs are numbered cell by cell. evaluator() makes a function from (meter, θs) to their J."""

    learner: Learner
    mdp: Any
    evaluator: Callable[[], Callable[[Ints, Floats], Floats]]
    theta0: Floats
    w0: Floats
    cells: list[dict[str, Any]]
    seeds: list[int]
    n_episodes: int
    eval_every: int
    history: bool
    most_episodes: int = 0  # in one update: by default, far more than the whole run is given
    returned: set[str] = field(default_factory=set)  # the tables that the learner gave back anew

    def __post_init__(self) -> None:
        self.most_episodes = self.most_episodes or 10 * self.n_episodes + 10_000
        theta0, w0, self.n_runs = self.theta0, self.w0, len(self.cells) * len(self.seeds)
        fewest = min(map(_nominal_batch, self.cells)) if is_ours(self.learner) else 1
        n = -(-self.n_episodes // (self.eval_every * fewest))
        kept = self.n_runs, n if self.history else 1
        checks.require_room(
            self.n_runs * (n + kept[1] * (theta0.size + w0.size)) + 2 * n, TOO_LARGE
        )
        self.J, self.episodes = np.zeros((self.n_runs, n)), np.zeros((self.n_runs, n), np.int32)
        self.thetas, self.ws = np.zeros(kept + theta0.shape), np.zeros(kept + w0.shape)
        self._block = min(n, 1 + _BLOCK_FLOATS // theta0.size)

    def run(self, runs: Iterable[int], machine_code: Any, report: Callable[[int], None]) -> None:
        """Train these runs, in plain Python if there is no machine code or it fails."""
        if machine_code:
            train = compiled_loop(machine_code, self.mdp.n_actions)
            runs = self._run_compiled(deque(runs), train, report)
        if runs:
            with setting(as_python, isinstance(self.learner, Compiled)):
                self._run_plain(sorted(runs), report)

    def start(self, run: int) -> tuple[Floats, Floats, int, dict[str, Any]]:
        """A run's own θ, w, seed and settings."""
        cell, k = divmod(run, len(self.seeds))
        settings = {
            name: x if isinstance(x, int | float) else copy.deepcopy(x)
            for name, x in self.cells[cell].items()
        }
        return self.theta0.copy(), self.w0.copy(), self.seeds[k], settings

    def _run_one(self, run: int, train: Any, args: tuple[Any, ...], evaluate: Any) -> None:
        (mdp, theta, w), episodes = args[:3], self.episodes[run]
        thetas, ws = np.empty((self._block, *theta.shape)), np.empty((self._block, *w.shape))
        nominal = _nominal_batch(self.cells[run // len(self.seeds)])
        plan = self.n_episodes, min(self.eval_every, self.n_episodes), nominal
        mdp.meter[STEPS:EPISODES] = episodes[:] = done = played = 0
        mdp.meter[MOST_EPISODES] = self.most_episodes + nominal
        while played < self.n_episodes:
            k = train(*args, (*plan, played), (episodes[done:], thetas, ws))
            new = np.s_[run, done : done + k]
            self.J[new] = evaluate(mdp.meter, thetas[:k])
            if self.history:
                self.thetas[new], self.ws[new] = thetas[:k], ws[:k]
            done, played = done + k, int(episodes[done + k - 1])
        self.thetas[run, -1], self.ws[run, -1] = theta, w

    def _run_compiled(self, runs: deque[int], train: Any, report: Any) -> list[int]:
        """Train in threads, and give back the runs in which a student's machine code failed."""
        failed: list[int] = []

        def job(meter: Ints) -> None:
            mdp, evaluate, rng = self.mdp.metered(meter), self.evaluator(), default_rng(0)
            while not failed:  # Python will raise the same error, most likely
                try:
                    run = runs.popleft()  # atomic, with or without the GIL
                except IndexError:
                    return
                theta, w, seed, settings = self.start(run)
                rng.bit_generator.state = _state_of(seed)  # far quicker than a new generator
                try:
                    self._run_one(run, train, (mdp, theta, w, rng, positional(settings)), evaluate)
                except Exception:
                    if is_ours(self.learner):
                        raise
                    failed.append(run)

        workers.in_threads(job, min(numba.config.NUMBA_NUM_THREADS, len(runs)), report)
        return [*failed, *runs]

    def _run_plain(self, runs: list[int], report: Callable[[int], None]) -> None:
        """Plain Python gains nothing from threads, and its prints would be interleaved."""
        mdp, evaluate = self.mdp.metered(workers.new_meters(1)[0]), self.evaluator()
        overflows: list[str] = []
        diverged, batch = False, 0  # a diverged run goes on counting its last update's episodes

        def update(mdp: Any, theta: Floats, w: Floats, rng: Any) -> None:
            nonlocal diverged, batch
            overflows.clear()
            try:
                result = None if diverged else self.learner(mdp, theta, w, rng, **settings)
                if result is not None:
                    self.returned.add(new_table(result, theta=theta, w=w))
            except (ValueError, ArithmeticError, RuntimeWarning) as error:
                # Machine code goes on with NaN where Python raises, and the run counts as failed.
                finite = (theta < np.inf).all() and np.isfinite(w).all() and not overflows
                if finite and not isinstance(error, checks.NotFinite | OverflowError):
                    raise
                theta[:], diverged = np.nan, True
            mdp.meter[STARTS] = batch = batch if diverged else mdp.meter[STARTS]
            report(int(mdp.meter[EPISODES]))

        for run in runs:
            theta, w, seed, settings = self.start(run)
            diverged, batch = False, 0
            own = {"mdp": mdp, "theta": theta, "w": w, "rng": default_rng(seed)}
            noted = np.errstate(over="call", call=lambda kind, _: overflows.append(kind))
            with setting(in_training, own), noted:
                self._run_one(run, loop(update, mdp.n_actions), (*own.values(), ()), evaluate)

    def results(self) -> Iterator[tuple[Any, ...]]:
        """Each cell's settings, seeds and episodes at each evaluation, and its runs' J, θ and w."""
        n, floats_each = len(self.seeds), 1 + self.history * (self.theta0.size + self.w0.size)
        for i, settings in enumerate(self.cells):
            cell = slice(i * n, (i + 1) * n)
            grid, at = _common_grid(self.episodes[cell], floats_each)
            kept = at if self.history else np.s_[:, 0]
            tables = self.thetas[cell][kept], self.ws[cell][kept]
            yield settings, self.seeds, grid, self.J[cell][at], *tables


def positional(settings: dict[str, Any]) -> tuple[Any, ...]:
    """The settings as compiled code takes them."""
    return tuple([as_array("", x) if type(x) is list else x for x in settings.values()])


@functools.lru_cache(maxsize=1024)
def _state_of(seed: int) -> Any:
    return default_rng(seed).bit_generator.state


def _nominal_batch(settings: dict[str, Any]) -> int:
    return settings.get("batch_size", 1)


def _common_grid(episodes: Any, floats_each: int) -> tuple[Ints, Any]:
    """The episode counts of the evaluations, and the index that picks each run's at those counts.

    If runs play different numbers of episodes in an update, each shows its latest evaluation.
    """
    if (episodes == episodes[0]).all():
        n = np.count_nonzero(episodes[0])
        return episodes[0, :n].astype(int), np.s_[:, :n]
    grid = np.unique(episodes[episodes >= episodes[:, 0].max()])
    checks.require_room(len(episodes) * len(grid) * floats_each, TOO_LARGE)
    latest = [np.searchsorted(x[x > 0], grid, side="right") - 1 for x in episodes]
    return grid.astype(int), (np.arange(len(episodes))[:, None], np.array(latest))
