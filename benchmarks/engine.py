"""The engine alone: homology against its NumPy oracle, and cost and memory against tracks and stream length."""

import gc
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from streamstyle import Engine, Frame
from streamstyle.measures.homology import HOMOLOGY
from streamstyle.measures.measure import cost_matrix
from streamstyle.model.file import load_model
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.cameras import View, film
from streamstyle.pose.joints import JOINT_NAMES
from streamstyle.reference import flatten
from tests import oracles

from .tables import print_table
from .timing import best_times, elapsed
from .traffic import FPS, walkers

BATCH = 128  # as in the service


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def homology_table():
    model = load_model("walk-homology")
    measure, references = HOMOLOGY.bind(model.reference), flatten(model.reference.transitions(32, 2 / 15))
    joints = film(simulate_walker(model, "male"), View(130, 20)).joints
    pairs = oracles.normalised(np.stack([joints[:200], joints[4:204]], axis=1))
    compiled, oracle = best_times(
        lambda: cost_matrix(measure, joints[:404:2]),
        lambda: [oracles.homology_costs(pair, references) for pair in pairs[:10]],
        rounds=5,
    ) / (len(pairs), 10)
    row = (f"{oracle * 1e6:,.0f}", f"{compiled * 1e6:.1f}", f"{oracle / compiled:.0f}x")
    print_table(("NumPy oracle, µs a `homology` row", "Compiled", "Ratio"), [row])


def cost_and_memory(models, tracks, frames):
    """Microseconds a frame, and bytes a track."""
    engine, names, spent = Engine(models), [f"cam{source}" for source in range(tracks)], 0.0
    before = resident_bytes()

    def feed(index, made):
        for count, (name, frame) in enumerate(zip(names, cycle(made)), index * tracks + 1):
            engine.push(name, frame)
            if count % BATCH == 0:
                engine.flush()

    for index in range(frames):
        made = [Frame.of(index / FPS, walker[index], "coco17", ids=[1]) for walker in walkers()]
        spent += elapsed(partial(feed, index, made)) * (index > 0)  # the first frame allocates
    return spent / (tracks * (frames - 1)) * 1e6, (resident_bytes() - before) / tracks


def scaling_table():
    rows = []
    for label, models in (("walking", ["walk-resection"]), ("all five", None)):
        found = [
            cost_and_memory(models, tracks, 150 if tracks > 100 else 1200)
            for tracks in (10, 100, 1000, 10_000)
        ]
        rows.append((label, *(f"{cost:.2f}" for cost, _ in found), f"{found[-1][1] / 1024:.0f} KB"))
    print_table(("Models", "10 tracks, µs a frame", "100", "1,000", "10,000", "Memory a track"), rows)


def endurance_table():
    model = load_model("walk-resection")
    period = model.reference.seconds
    times = np.arange(round(period * FPS)) / round(period * FPS)
    poses = flatten(model.reference.at(times)) * 300 + 500
    engine, stream, done, rows = Engine([model]), enumerate(cycle(poses)), 0, []
    for label, minutes in (("1 minute", 1), ("1 hour", 60), ("10 hours", 600)):
        for index, pose in islice(stream, minutes * 60 * FPS - done):
            engine.push("cam", Frame.of(index / FPS, pose, JOINT_NAMES))
            if index % BATCH == 0:
                engine.flush()
        done = minutes * 60 * FPS
        rows.append((label, f"{engine.current()[0].repetitions:,}", f"{resident_bytes() / 2**20:.1f} MB"))
    print_table(("One walk, after", "Cycles", "Resident memory"), rows)


def main():
    for table in (homology_table, endurance_table, scaling_table):
        table()
        print()


if __name__ == "__main__":
    main()
