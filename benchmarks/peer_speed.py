"""The engine against MiniRocket and C DTW on a sliding window, for one core. Needs the bench extra.

The engine takes every frame as a message and returns finished estimates. The peers are handed windows that are
already cut, resampled and normalised, MiniRocket in one batch; DTW only aligns, and only to one view.
"""

import numpy as np
from dtaidistance import dtw_ndim
from numpy.lib.stride_tricks import sliding_window_view

from streamstyle.alignment import PHASES
from streamstyle.engine.engine import Engine
from streamstyle.evaluation.conditions import show
from streamstyle.formats.reading import clip_frames
from streamstyle.model.file import load_model
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.sampling import SAMPLE_RATE
from streamstyle.reference import flatten

from .peer_methods import KERNELS, WINDOW, new_rocket, normalised
from .tables import print_table
from .timing import best_times

PEOPLE, SECONDS, RATE = 64, 12.0, 5


def main():
    model = load_model("walk-resection")
    walkers = [simulate_walker(model, model.classes[i % 2], SECONDS, seed=i) for i in range(PEOPLE)]
    clips = [next(show(walker, index, 0))[0] for index, walker in enumerate(walkers)]
    engine, sources = Engine([model], RATE), [f"camera{index}" for index in range(PEOPLE)]
    moments = list(zip(*map(clip_frames, clips), strict=True))

    def serve():
        for frames in moments:
            for source, frame in zip(sources, frames, strict=True):
                engine.push(source, frame)
            engine.flush()
        engine.close()

    walks = [normalised(clip).reshape(-1, 26) for clip in clips[:16]]
    windows = np.concatenate([sliding_window_view(walk, WINDOW, axis=0)[::3] for walk in walks])
    by_channel, by_time = windows.astype(np.float32), np.ascontiguousarray(windows.swapaxes(1, 2))
    rocket = new_rocket(by_channel)
    weights = np.ones(rocket.transform(by_channel[:1]).shape[1], np.float32)
    reference = flatten(model.reference.at(model.reference.phases(PHASES))).reshape(PHASES, -1).astype(float)

    def align():
        return [dtw_ndim.distance_fast(window, reference, psi=(WINDOW - 1, 0, 0, 0)) for window in by_time]

    times = best_times(serve, lambda: rocket.transform(by_channel) @ weights, align, rounds=4)
    own, each_rocket, each_alignment = times / (PEOPLE * SECONDS, len(windows), len(windows))
    costs = {
        f"streamstyle: 30 frames and {RATE} estimates a second": own,
        f"MiniRocket, {KERNELS:,} kernels, {RATE} windows a second": each_rocket * RATE,
        f"dtaidistance, redone {RATE} times a second": each_alignment * RATE,
        f"dtaidistance, redone {SAMPLE_RATE:.0f} times a second, as often as the engine aligns": each_alignment
        * SAMPLE_RATE,
    }
    rows = [[name, f"{cost * 1e6:,.0f}", f"{cost / own:.1f}x"] for name, cost in costs.items()]
    print_table(("Method", "CPU µs for a second of one person", "Ratio"), rows)


if __name__ == "__main__":
    main()
