"""What each hop of `serve --workers` costs, and a site of 10,000 cameras sized from that. Linux only.

One worker is measured, since the costs are CPU times and add up. Frames come in bursts, which fill batches as
a loaded site would. The router's cost is that of frames with nobody in view, which bring no estimates; what the
front spends beyond it on walkers is the merge's. "Loop" is the thread that runs Python, which cannot be shared
among cores; "process" adds ZeroMQ's threads, where encryption is done. It runs in a network namespace of its own.
"""

import math
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgpack
import numpy as np
import zmq
from streamstyle.services.children import service_child

from streamstyle.transport.keys import ClientKeys, write_keys

from .rig import TIMEOUT_MS, Rig
from .tables import print_table
from .timing import elapsed
from .traffic import END, FPS, Shape, interleaved, stream

SOURCES, FRAMES, BURST, ROUNDS, PINGS = 192, 300, 1500, 3, 300
CAMERAS, RATE, LOAD = (
    10_000,
    5,
    0.6,
)  # the site: one person in view of each camera; the share of a core to use


class Costs(NamedTuple):
    """Microseconds of (loop, process)."""

    worker: np.ndarray  # for each frame
    router: np.ndarray  # for each frame
    merge: np.ndarray  # for each estimate
    flat_out: float  # frames a second
    latency: float  # milliseconds
    megabytes: tuple[float, float]
    estimate_bytes: float
    restart: float
    stop: float


def thread_seconds(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return {task.name: int((task / "schedstat").read_text().split()[0]) / 1e9 for task in tasks}


def spent(before, after):
    """The loop is the main thread, or in a Ray actor the busiest one."""
    seconds = [after[thread] - before.get(thread, 0) for thread in after]
    return seconds[0], max(seconds), sum(seconds)


@contextmanager
def served(workers, encrypted):
    with ExitStack() as stack:
        options, context = ["--workers", 1] if workers else [], zmq.Context()
        stack.callback(context.destroy, 0)
        tracker, consumer = context.socket(zmq.XPUB), context.socket(zmq.SUB)
        if encrypted:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            (public, secret), (allowed, client) = (
                write_keys(folder / "service"),
                write_keys(folder / "client"),
            )
            options += ["--key", secret, "--allow", allowed]
            for each in (tracker, consumer):
                ClientKeys.load(client, public).apply(each)
        service = stack.enter_context(service_child(*options))
        tracker.xpub_nodrop, consumer.rcvhwm = 1, 0
        tracker.sndtimeo = tracker.rcvtimeo = consumer.rcvtimeo = TIMEOUT_MS
        consumer.subscribe(b"")
        consumer.connect(service.estimates)
        tracker.connect(service.frames)
        tracker.recv()
        yield Rig(service.process.pid, service.frames, tracker, consumer), service.process


def round_trip(rig, messages, marker):
    """Returns once they have all been answered, which a last track's only estimate shows."""
    rig.send([*messages, (b"pose/marker/", marker)])
    while not msgpack.unpackb(rig.until(b"estimate/marker/"))["final"]:
        pass


def in_bursts(rig, pids, messages, marker):
    """The least that each process spent, in microseconds, and the estimates that one round gives."""
    rounds, estimates = [], rig.status_after(0)["estimates"]
    for _ in range(ROUNDS):
        before = list(map(thread_seconds, pids))
        for start in range(0, len(messages), BURST):
            round_trip(rig, messages[start : start + BURST], marker)
        rounds.append(
            [spent(earlier, thread_seconds(pid)) for earlier, pid in zip(before, pids, strict=True)]
        )
    rig.drain()
    return np.min(rounds, axis=0) * 1e6, (rig.status_after(0)["estimates"] - estimates) / ROUNDS


def measure(workers, encrypted, walking, empty):
    marker = msgpack.packb({**msgpack.unpackb(stream(Shape(), 0, 1)[0]), "end": True})
    with served(workers, encrypted) as (rig, process):
        worker = rig.status_after(0)["workers"][0]["pid"] if workers else rig.pid
        (front, engine), estimates = in_bursts(rig, [rig.pid, worker], walking, marker)
        router = in_bursts(rig, [rig.pid], empty, marker)[0][0][[0, 2]] / len(empty)
        merge = (front[[0, 2]] - router * len(walking)) / estimates
        flat_out = ROUNDS * len(walking) / wall_time(round_trip, rig, walking * ROUNDS, marker)
        rig.send(walking[: SOURCES * 200])
        rig.until(b"estimate/cam0/")
        time.sleep(1)
        size = len(b"".join(rig.drain()[-200:])) / 100
        pings = [wall_time(round_trip, rig, [], marker) for _ in range(PINGS)]
        megabytes = rig.megabytes(), Rig(worker, "", None, None).megabytes()
        restart = wall_time(restart_worker, rig, worker, marker) if workers else math.nan
        process.terminate()
        stop = wall_time(process.wait, 60)
    latency = statistics.median(pings) * 1e3
    return Costs(engine[1:] / len(walking), router, merge, flat_out, latency, megabytes, size, restart, stop)


def wall_time(work, *arguments):
    return elapsed(lambda: work(*arguments), time.perf_counter)


def restart_worker(rig, worker, marker):
    os.kill(worker, signal.SIGKILL)
    while not rig.status_after(0)["problems"]:
        time.sleep(0.05)
    round_trip(rig, [], marker)


def pair(times):
    return f"{times[0]:.2f} / {times[1]:.2f}"


def print_hops(runs):
    rows = {
        "service loop, µs a frame (loop / process)": lambda run, _: pair(run.worker),
        "router, µs a frame": lambda run, sharded: pair(run.router) if sharded else "",
        "merge, µs an estimate": lambda run, sharded: pair(run.merge) if sharded else "",
        "flat out on this machine, frames a second": lambda run, _: f"{run.flat_out:,.0f}",
        "frame to estimate when idle, median ms": lambda run, _: f"{run.latency:.2f}",
        "memory, MB (front + worker)": lambda run, sharded: " + ".join(
            f"{each:.0f}" for each in run.megabytes[: 1 + sharded]
        ),
        "killed worker to its next estimate, s": lambda run, sharded: f"{run.restart:.1f}" if sharded else "",
        "SIGTERM to exit, s": lambda run, _: f"{run.stop:.2f}",
    }
    header = [
        ("One worker" if sharded else "One process") + (", CURVE" if keys else "") for sharded, keys in runs
    ]
    cells = [
        (name, *(cell(run, sharded) for (sharded, _), run in runs.items())) for name, cell in rows.items()
    ]
    print_table(("", *header), cells)


def print_site(run, frame_bytes):
    frames, estimates = CAMERAS * FPS / 1e6, CAMERAS * RATE / 1e6
    worker, router, merge = run.worker * frames, run.router * frames, run.merge * estimates
    rows = [
        (f"workers, with loops {LOAD:.0%} busy", math.ceil(worker[0] / LOAD)),
        ("cores for all workers (loop / process)", pair(worker)),
        ("cores for the front, trackers through the router", pair(router + merge)),
        ("cores for the front, trackers by `--connect`", pair(merge)),
        (
            f"cameras that one router takes, {LOAD:.0%} busy",
            f"{round(CAMERAS * LOAD / (router + merge)[0], -2):,.0f}",
        ),
        ("frames in, Mbit/s", f"{frames * frame_bytes * 8:,.0f}"),
        ("estimates out, Mbit/s for each consumer of all", f"{estimates * run.estimate_bytes * 8:,.0f}"),
    ]
    print_table((f"{CAMERAS:,} cameras at {FPS} fps, a person in each, CURVE", "On paper"), rows)


def isolate():
    """Ray is kept away from every network."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        if os.environ.get("BENCHMARK_ISOLATED"):
            sys.exit("a new network namespace has more than loopback here")
        os.environ["BENCHMARK_ISOLATED"] = "1"
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, "-m", __spec__.name])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True, timeout=30)


def main():
    isolate()
    walking = interleaved(Shape(), SOURCES, FRAMES)
    ends = [(topic, END) for topic, _ in walking[:SOURCES]]
    empty = []
    for topic, body in walking:
        fields = msgpack.unpackb(body)
        empty.append((topic, msgpack.packb({**fields, "joints": b"", "ids": [], "pad": fields["joints"]})))
    kinds = [(sharded, encrypted) for sharded in (False, True) for encrypted in (False, True)]
    runs = {kind: measure(*kind, walking + ends, empty + ends) for kind in kinds}
    print_hops(runs)
    print()
    print_site(runs[True, True], len(b"".join(walking[0])))


if __name__ == "__main__":
    main()
