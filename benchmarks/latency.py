"""From a frame being sent to its estimate arriving, against a bare relay under the same load; and idling."""

import gc
import time

import numpy as np

from .live import Cameras
from .rig import bare, bare_relay, capacity, served
from .tables import print_table
from .timing import elapsed
from .traffic import FPS, Shape, interleaved

SECONDS, SETTLING, ROUNDS = 6, 1.0, 3
IDLE_SECONDS = 5
FRAMES_AN_ESTIMATE = 6


def percentiles(cameras, process):
    """The 50th and 99th, in milliseconds."""
    with process as rig:
        arrived, waits = cameras.latencies(*cameras.play(rig))
    return np.percentile(waits[arrived > SETTLING], [50, 99]) * 1000


def main():
    gc.disable()  # a collection in this process would stop the cameras and the consumer, for relay and service alike
    most = capacity(interleaved(Shape(), 2000, 120))
    rows = []
    for name, count in (("half of capacity", int(most / 2 / FPS)), ("100 cameras", 100)):
        cameras = Cameras(Shape(recorded=False), count, SECONDS)
        rounds = [
            (percentiles(cameras, bare(bare_relay, FRAMES_AN_ESTIMATE)), percentiles(cameras, served()))
            for _ in range(ROUNDS)
        ]
        relay, service = np.median(rounds, axis=0)
        cells = (
            f"{ours:.2f} against {theirs:.2f} ({ours / theirs:.1f}x)"
            for ours, theirs in zip(service, relay, strict=True)
        )
        rows.append((f"{name}: {count * FPS:,} frames/s", *cells))
    print_table(("Load", "p50, ms: `serve` against a bare relay", "p99"), rows)
    with served() as rig:
        time.sleep(1)
        idle = elapsed(lambda: time.sleep(IDLE_SECONDS), rig.cpu)[1] / IDLE_SECONDS
    print(f"\nIdle, with a tracker and a consumer connected: {idle:.3%} of a core.")


if __name__ == "__main__":
    main()
