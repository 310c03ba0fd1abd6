"""Compile the course's own loops, through numba's documented interfaces alone.

NUMBA_DISABLE_JIT=1 runs them as plain Python.
"""

import functools
import inspect
import pickle
import signal
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload

from course_utils._engine import cache
from course_utils._engine.arguments import checked_in_place
from course_utils._engine.workers import in_threads

F = TypeVar("F", bound=Callable[..., Any])

# The same instructions, but tuned for no one processor. Tuned for some, loops over two or four
# actions are unrolled as if they were long, which is slower to compile and to run.
numba.config.CPU_NAME = numba.config.CPU_NAME or "generic"

# A wrong index must raise, where it would otherwise corrupt memory.
FULL = {"error_model": "numpy", "boundscheck": True, "forceinline": True}
# For small functions that guard their own indices: faster to compile and to run.
LEAN = {"error_model": "numpy", "boundscheck": False, "forceinline": True}


def machine(function: F) -> F:
    """Machine code for every caller. Python ones have their arguments checked."""
    return _link(checked_in_place(function, kernel(function, FULL)), function, FULL)


def compilable(function: F) -> F:
    """Machine code for compiled callers, and plain Python for others."""
    return _link(function, function, FULL)


def primitive(function: F) -> F:
    """A small, lean step: inlined by compiled callers, checked and run as it is for Python ones."""
    return _link(checked_in_place(function, function), function, LEAN)


def helper(function: F) -> F:
    """Lean machine code, inlined by compiled callers. Its arguments have been checked."""
    return _link(kernel(function), function, LEAN)


def _link(public: Any, function: F, options: dict[str, Any]) -> F:
    """Make compiled code that calls `public` run `function`."""
    overload(public, jit_options=options, strict=False)(lambda *args, **kwargs: function)
    public.plain = function
    return public


def view(x: Any) -> Any:
    """x itself. In machine code it has no reference count, which every call would have to update.
    So the caller must keep x alive."""
    return x


@overload(view, jit_options=LEAN | {"locals": {"address": numba.types.voidptr}})
def _view(x: Any) -> Any:
    def uncounted(x: Any) -> Any:
        address = x.ctypes.data
        same = numba.carray(address, x.shape, x.dtype)
        return same if len(x.shape) else x  # never x, but this keeps a read-only array's type

    return uncounted if x.layout == "C" else view


def kernel(function: F, options: dict[str, Any] = LEAN) -> F:
    """Machine code that Python calls with clean arguments. It lets other threads run meanwhile."""
    if numba.config.DISABLE_JIT:
        return function
    jit = functools.partial(numba.njit, nogil=True, **options)
    takes_rng = "rng" in inspect.signature(function).parameters
    machine_code, lock = None, threading.Lock()

    def load(args: tuple[Any, ...]) -> Any:
        dispatcher = cache.cached(jit, function)
        dispatcher.compile(tuple(map(numba.typeof, args)))
        return dispatcher

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        nonlocal machine_code
        try:
            if machine_code is None:
                with lock:  # in another thread, out of the way of interrupts and of the profiler
                    machine_code = machine_code or in_threads(lambda _: load(args))
            return uninterrupted(machine_code, args) if takes_rng else machine_code(*args)
        except (pickle.UnpicklingError, EOFError, OSError):  # a damaged file, or a full disk
            cache.forget(function)
            machine_code = jit(function)
            return uninterrupted(machine_code, args)

    return cast(F, call)


def uninterrupted(machine_code: Any, args: tuple[Any, ...]) -> Any:
    """Hold an interrupt until the call ends. One that lands as numba unpacks rng is a crash."""
    if threading.current_thread() is not threading.main_thread():
        return machine_code(*args)  # only the main thread receives interrupts
    held = []
    usual = signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    try:
        return machine_code(*args)
    finally:
        signal.signal(signal.SIGINT, usual)
        if held:
            signal.raise_signal(signal.SIGINT)
