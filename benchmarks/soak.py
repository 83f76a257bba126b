"""Ten million frames with tracks and sources coming and going, and one bad message in a hundred.

Every source has a new name. A third of them fall silent without an `end`; in another third the person's id
changes half way. Fails unless every message is accounted for, and every track and source has closed.
"""

import time

import click
import msgpack
import numpy as np

from .rig import served
from .tables import print_table
from .traffic import END, Shape, stream, topic

SOURCES, FRAMES = 200, 200  # at once, and for each
BAD_EVERY = 100
REPORTS = 10


def spoiled(body, kind):
    frame = msgpack.unpackb(body)
    changes = ({"t": float("nan")}, {"joints": b"short"}, {"skeleton": "unknown"}, {"ids": ["a/b"]}, {"v": 2})
    return body[:-9] if kind % 6 == 5 else msgpack.packb({**frame, **changes[kind % 6]})


def generation():
    """(source, body) for one set of sources from start to finish, and how many of them are bad and ends."""
    streams = [stream(Shape(ids=source % 3 != 2), source, FRAMES) for source in range(SOURCES)]
    for bodies in streams[1::3]:
        bodies[FRAMES // 2 :] = [
            msgpack.packb({**msgpack.unpackb(body), "ids": [1]}) for body in bodies[FRAMES // 2 :]
        ]
    messages = [(source, streams[source][frame]) for frame in range(FRAMES) for source in range(SOURCES)]
    bad = np.random.default_rng(0).choice(len(messages), len(messages) // BAD_EVERY, replace=False)
    for kind, index in enumerate(bad):
        messages[index] = messages[index][0], spoiled(messages[index][1], kind)
    ends = [(source, END) for source in range(SOURCES) if source % 3]
    return messages + ends, len(bad), len(ends)


@click.command()
@click.option("--frames", default=10_000_000)
def main(frames):
    messages, bad, ends = generation()
    generations = max(REPORTS, frames // (SOURCES * FRAMES))
    rows = []
    # Under load a recorded source's silence counts thirty times less, so this closes them in about 6 s.
    with served("--silence", 0.2) as rig:
        began = time.perf_counter()
        for done in range(1, generations + 1):
            topics = [topic(done * SOURCES + source) for source in range(SOURCES)]
            rig.send((topics[source], body) for source, body in messages)
            rig.drain()
            if done % (generations // REPORTS) == 0:
                status = rig.status_after(done * len(messages))
                seconds = f"{time.perf_counter() - began:.0f}"
                rows.append(
                    (
                        f"{done * SOURCES * FRAMES:,}",
                        seconds,
                        status["sources"],
                        status["tracks"],
                        f"{rig.megabytes():.0f}",
                    )
                )
        deadline = time.monotonic() + 30
        while (status := rig.status_after(generations * len(messages)))[
            "sources"
        ] and time.monotonic() < deadline:
            time.sleep(0.2)
    print_table(("Frames sent", "Seconds", "Open sources", "Open tracks", "Resident MB"), rows)
    counts = status["frames"]
    found = (
        counts["taken"],
        sum(counts["rejected"].values()),
        counts["skipped"],
        counts["lost"],
        counts["ends"],
    )
    print("\nTaken {:,}, rejected {:,}, skipped {:,}, lost {:,}, ends {:,}.".format(*found))
    expected = tuple(generations * count for count in (SOURCES * FRAMES - bad, bad, 0, 0, ends))
    if found != expected or status["sources"] or status["tracks"]:
        raise SystemExit(f"expected {expected}, and nothing open; the last status is {status}")


if __name__ == "__main__":
    main()
