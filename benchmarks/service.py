"""`serve` against a bare receive-and-decode loop, flat out, with a consumer taking every estimate.

Times are the best of a few rounds. "Loop" is the CPU time of the thread that runs Python; "process" adds
ZeroMQ's I/O thread; "wall" also depends on the sender and the consumer, which share the machine.
"""

import tempfile
import time
from itertools import count
from pathlib import Path

from .rig import accounted, bare, bare_loop, multipart_loop, served
from .tables import print_table
from .timing import best_times
from .traffic import END, Shape, interleaved

PEOPLE, FRAMES = 192, 900


def microseconds(rig, messages, wait):
    """Loop, process and wall time for each person in each frame."""
    totals = count(len(messages), len(messages))
    (times,) = best_times(
        lambda: (rig.send(messages), wait(next(totals))), clock=lambda: (*rig.cpu(), time.perf_counter())
    )
    return times / (PEOPLE * FRAMES) * 1e6


def traffic(shape):
    messages = interleaved(shape, PEOPLE // shape.people, FRAMES)
    return messages + [(topic, END) for topic, _ in messages[: PEOPLE // shape.people]]


def time_bare(loop, messages):
    with bare(loop, len(messages)) as rig:
        return microseconds(rig, messages, lambda _: rig.until(b"done/"))


def time_service(messages, *options, all_models=False):
    with served(*options, all_models=all_models) as rig:
        times = microseconds(rig, messages, rig.status_after)
        status = rig.status_after(0)
    if status["frames"]["taken"] + status["frames"]["ends"] != accounted(status):
        raise RuntimeError(f"frames were not taken: {status['frames']}")
    return times


def main():
    plain = traffic(Shape())
    floor, first = time_bare(bare_loop, plain), time_service(plain)

    def row(name, times, base, against):
        cells = (f"{time:.2f} ({time / other:.2f}x)" for time, other in zip(times, base, strict=True))
        return name, *cells, f"{1e6 / times[2]:,.0f}", against

    rows = [
        row("bare loop: `recv`, `recv`, `unpackb`", floor, floor, "itself"),
        row("bare loop with `recv_multipart`", time_bare(multipart_loop, plain), floor, "bare loop"),
        row("`serve`: walking, one person a message", first, floor, "bare loop"),
        row("all default models", time_service(plain, all_models=True), first, "`serve`"),
    ]
    for name, shape in {
        "16 people a message": Shape(people=16),
        "nested lists": Shape(nested=True),
        "no ids": Shape(ids=False),
        "16 people, no ids": Shape(people=16, ids=False),
        "10% of joints missing": Shape(missing=0.1),
    }.items():
        rows.append(row(name, time_service(traffic(shape)), first, "`serve`"))
    with tempfile.TemporaryDirectory() as folder:
        rows.append(
            row("`--record`", time_service(plain, "--record", Path(folder) / "all.rec"), first, "`serve`")
        )
    print_table(("Path", "Loop, µs a person", "Process", "Wall", "People a second", "Ratios are to"), rows)


if __name__ == "__main__":
    main()
