"""How long commands take to start, with warm kernels, against importing what they cannot do without."""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from streamstyle.services.children import service_child

from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.joints import JOINT_NAMES

from .tables import print_table
from .timing import best_times
from .traffic import walking_model

ROUNDS = 7
COMMAND = Path(sys.executable).with_name("streamstyle")


def run(*command):
    # With a timeout, `run` would poll for the end at intervals of up to 50 ms unless it has a pipe to wait on.
    subprocess.run(command, check=True, capture_output=True, timeout=600)


def best(work, *arguments):
    return best_times(lambda: work(*arguments), clock=time.perf_counter, rounds=ROUNDS)[0]


def serve_ready():
    """Stopping is not timed, so the services stay until the end."""
    with ExitStack() as services:
        return best(lambda: services.enter_context(service_child()))


def main():
    imports = {name: best(run, sys.executable, "-c", f"import {name}") for name in ("numpy", "numba")}
    with tempfile.TemporaryDirectory() as folder:
        model, clip = walking_model(), Path(folder) / "walk.npz"
        np.savez(clip, joints=simulate_walker(model, model.classes[0], 5).joints, names=JOINT_NAMES, fps=30.0)
        timings = [
            ("`--help`", best(run, COMMAND, "--help"), "numpy"),
            ("`serve` ready", serve_ready(), "numba"),
            ("`classify` of 5 s of walking", best(run, COMMAND, "classify", clip, "--json"), "numba"),
        ]
    rows = [
        (name, f"{seconds:.3f}", f"`import {base}`: {imports[base]:.3f}", f"{seconds / imports[base]:.1f}x")
        for name, seconds, base in timings
    ]
    print_table(("Command", "Seconds", "Against", "Ratio"), rows)


if __name__ == "__main__":
    main()
