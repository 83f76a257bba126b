"""How long commands take to start, with warm kernels, against importing what they cannot do without."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from streamstyle.services.children import service_child

from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.joints import JOINT_NAMES

from .rig import print_table
from .traffic import walking_model

ROUNDS = 7
COMMAND = Path(sys.executable).with_name("streamstyle")


def finished(*command):
    began = time.perf_counter()
    # With a timeout, `run` would poll for the end at intervals of up to 50 ms unless it has a pipe to wait on.
    subprocess.run(command, check=True, capture_output=True, timeout=600)
    return time.perf_counter() - began


def serve_ready():
    began = time.perf_counter()
    with service_child():
        return time.perf_counter() - began


def best(measure, *arguments):
    return min(measure(*arguments) for _ in range(ROUNDS))


def main():
    imports = {name: best(finished, sys.executable, "-c", f"import {name}") for name in ("numpy", "numba")}
    with tempfile.TemporaryDirectory() as folder:
        model, clip = walking_model(), Path(folder) / "walk.npz"
        np.savez(clip, joints=simulate_walker(model, model.classes[0], 5).joints, names=JOINT_NAMES, fps=30.0)
        timings = [
            ("`--help`", best(finished, COMMAND, "--help"), "numpy"),
            ("`serve` ready", best(serve_ready), "numba"),
            ("`classify` of 5 s of walking", best(finished, COMMAND, "classify", clip, "--json"), "numba"),
        ]
    rows = [
        (name, f"{seconds:.3f}", f"`import {base}`: {imports[base]:.3f}", f"{seconds / imports[base]:.1f}x")
        for name, seconds, base in timings
    ]
    print_table(("Command", "Seconds", "Against", "Ratio"), rows)


if __name__ == "__main__":
    main()
