"""The benchmarks' timer.

A clock is any function that returns seconds, or a tuple of them, such as CPU time and wall time together.
"""

from time import perf_counter, process_time

import numpy as np


def elapsed(work, clock=process_time):
    """How far the clock advances during one call of `work`."""
    before = clock()
    work()
    return np.subtract(clock(), before)


def best_times(*works, clock=process_time, rounds=3, seconds=0.0):
    """The least time of each. They run in turns, for at least this many rounds and this many seconds."""
    times, deadline = [], perf_counter() + seconds
    while len(times) < rounds or perf_counter() < deadline:
        times.append([elapsed(work, clock) for work in works])
    return np.min(times, axis=0)
