"""Live cameras beyond the service's capacity. Eight people to a frame, so that one sender can outrun it."""

import msgpack
import numpy as np

from .live import Cameras
from .rig import capacity, served
from .tables import print_table
from .traffic import FPS, Shape, interleaved

PEOPLE, SECONDS = 8, 8


def overloaded(most, factor):
    cameras = Cameras(Shape(people=PEOPLE, recorded=False), int(most * factor / FPS), SECONDS)
    with served() as rig:
        rig.tracker.sndhwm = 0  # the sender neither drops nor waits, so any backlog shows as lag
        sent, received = cameras.play(rig)
        frames = rig.status_after(len(cameras.messages))["frames"]
    arrived, waits = cameras.latencies(sent, received)
    messages = [pair for _, parts in received for pair in zip(parts[::2], parts[1::2], strict=True)]
    statuses = [msgpack.unpackb(body) for topic, body in messages if topic == b"status/"]
    estimates = (msgpack.unpackb(body) for topic, body in messages if topic.startswith(b"estimate/"))
    labelled = {estimate["source"] for estimate in estimates if estimate["label"]}
    return (
        f"{factor}x: {cameras.count:,}",
        f"{len(labelled):,}",
        f"{waits.max():.2f}",
        f"{np.percentile(waits[arrived > SECONDS / 2], 99):.2f}",
        f"{max(status['lag'] for status in statuses):.2f}",
        f"{statuses[-1]['thinned']:,}",
        f"{statuses[-1]['set_aside']:,}",
        f"{frames['skipped'] / len(cameras.messages):.0%}",
        frames["lost"],
        f"{cameras.worst_delay:.2f}",
    )


def main():
    most = capacity(interleaved(Shape(people=PEOPLE), 600, 120))
    header = (
        "Load: cameras",
        "Cameras with a label",
        "Worst wait, s",
        "p99 once settled",
        "Worst `lag`",
        "Thinned",
        "Shed",
        "Skipped",
        "Lost",
        "Sender's own delay",
    )
    print_table(header, [overloaded(most, factor) for factor in (0.5, 1, 2, 3)])


if __name__ == "__main__":
    main()
