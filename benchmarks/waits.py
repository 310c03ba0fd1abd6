"""The other things that people wait for: Run All, the public functions, and large jobs."""

import argparse
import gc
import os
import tempfile
import timeit
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nbformat
import numpy as np
import psutil
from nbclient import NotebookClient

import course_utils as cu
from benchmarks.timing import seconds
from course_utils.cli.editions import lessons, solved
from course_utils.lessons.actor_critic import labs

ROOT = Path(__file__).parents[1]
ROUNDS = 3  # of which the quickest counts, since other work only adds time
STEPS: dict[str, Any] = {"alpha_theta": 0.1, "alpha_w": 0.1}

# Appended to a lesson: the first move of each lab must compile nothing.
FIRST_DRAG = """
from numba.core import event
from course_utils.display import Lab

with event.install_recorder("numba:compile") as compiles:
    for lab in [x for x in Out.values() if type(x) is Lab]:
        for control in lab.controls.values():
            if hasattr(control, "options"):
                control.index = 0 if control.index else 1
            else:
                control.value = getattr(control, "max", not control.value)
print(len(compiles.buffer) // 2, end="")
"""


def execute(checkout: Path, path: Path, cache: str, *more: str) -> tuple[float, Any]:
    """Run All in a new kernel, on the package of that checkout: the seconds, and the notebook."""
    notebook = nbformat.read(path, as_version=4)
    if "homework" in path.name:  # as a student who has finished it runs it
        notebook = nbformat.from_dict(solved(notebook))
    notebook.cells += map(nbformat.v4.new_code_cell, more)
    env = os.environ | {"PYTHONPATH": str(checkout.resolve()), "NUMBA_CACHE_DIR": cache}
    return seconds(NotebookClient(notebook).execute, cwd=cache, env=env), notebook


def run_all(checkouts: list[Path], only: list[str]) -> None:
    """Several checkouts all run the last one's notebooks, and a cell has their times in order."""
    print("| lesson | first time, s | second time, s | drag compiles |\n|---|---:|---:|---:|")
    for name in [name for name in lessons() if name.startswith(tuple(only))]:
        path = checkouts[-1] / "notebooks" / name
        seconds_taken = np.empty((ROUNDS, 2, len(checkouts)))  # [round, first or second time, …]
        for each_round in seconds_taken:
            with tempfile.TemporaryDirectory() as cache:
                for time in range(2):
                    each_round[time] = [execute(x, path, cache)[0] for x in checkouts]
                compiles = execute(ROOT, path, cache, FIRST_DRAG)[1].cells[-1].outputs[-1].text
        times = " | ".join(", ".join(f"{x:.1f}" for x in row) for row in seconds_taken.min(axis=0))
        print(f"| {name[:-6]} | {times} | {compiles} |", flush=True)


def dense_J(mdp: cu.TabularMDP) -> Callable[[np.ndarray], float]:
    """J as a NumPy script would find it, with the dense tables made beforehand."""
    P = np.zeros((mdp.n_states, mdp.n_actions, mdp.n_states + 1))
    s, a, _ = np.indices(mdp.prob.shape)
    np.add.at(P, (s, a, mdp.next_state), mdp.prob)
    P, R = P[..., :-1].copy(), (mdp.prob * mdp.reward).sum(axis=-1)

    def J(theta: np.ndarray) -> float:
        pi = np.exp(theta - theta.max(axis=1, keepdims=True))
        pi /= pi.sum(axis=1, keepdims=True)
        system = np.eye(len(P)) - mdp.gamma * np.einsum("sa,sat->st", pi, P)
        return float(mdp.start @ np.linalg.solve(system, (pi * R).sum(axis=1)))

    return J


def calls(mdp: cu.TabularMDP) -> dict[str, Callable[[], Any]]:
    rng = np.random.default_rng(0)
    theta = rng.normal(size=mdp.theta_shape)
    pi, by_numpy = cu.policy_probs(theta), dense_J(mdp)
    return {
        "J by np.linalg.solve": lambda: by_numpy(theta),
        "J": lambda: cu.J(mdp, theta),
        "exact": lambda: cu.exact(mdp, pi),
        "policy_gradient": lambda: cu.policy_gradient(mdp, theta),
        "optimal_value": lambda: cu.optimal_value(mdp),
        "gradient_moments": lambda: cu.gradient_moments(mdp, theta, lam=0.9),
        "sample_episode": lambda: cu.sample_episode(mdp, theta, rng),
        "grad_log_pi": lambda: cu.grad_log_pi(theta, 0, 0),
        "run_seeds, 30 × 300": lambda: cu.run_seeds(cu.one_step_actor_critic, mdp, **STEPS),
    }


def functions() -> None:
    mdps = {
        "chain": cu.chain_mdp(),
        "101-state chain": cu.chain_mdp(101),
        "FrozenLake 8×8": cu.from_gymnasium("FrozenLake8x8-v1", 0.99),
        "Taxi": cu.from_gymnasium("Taxi-v4", 0.99),
    }
    print(f"\n| ms | {' | '.join(mdps)} |\n|---|---:|---:|---:|---:|")
    tables = [calls(mdp) for mdp in mdps.values()]
    for name in tables[0]:
        cells = []
        for table in tables:
            table[name]()  # compile
            n, taken = timeit.Timer(table[name]).autorange()
            cells.append(f"{float(f'{1e3 * taken / n:.2g}'):g}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def large_jobs() -> None:
    print("\n| seeds × episodes | ms | peak MB |\n|---|---:|---:|")
    for n_seeds, n_episodes in [(30, 300), (300, 300), (30, 3000), (10_000, 300)]:
        job = cu.one_step_actor_critic, cu.chain_mdp(), range(n_seeds), n_episodes
        taken = min(seconds(cu.run_seeds, *job, **STEPS) for _ in range(5))
        tracemalloc.start()
        cu.run_seeds(*job, **STEPS)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"| {n_seeds:,} × {n_episodes:,} | {1e3 * taken:.0f} | {peak / 1e6:.1f} |")

    lab, sizes = labs.step_sizes(), []
    slider = lab.controls["alpha_theta"]
    for moves in (200, 1000):
        for i in range(moves):
            slider.index = i % len(slider.options)
        gc.collect()
        sizes.append(psutil.Process().memory_info().rss / 1e6)
    print(f"\nMemory before and after 1,000 moves: {sizes[0]:.0f} MB and {sizes[1]:.0f} MB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="how lessons' names begin, to time only those")
    parser.add_argument("--beside", type=Path, nargs="*", default=[], help="other checkouts")
    args = parser.parse_args()
    run_all([ROOT, *args.beside], args.only or [""])
    if not args.only:
        functions()
        large_jobs()


if __name__ == "__main__":
    main()
