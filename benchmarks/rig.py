"""Runs the service, or a bare ZeroMQ loop in its place, as a process that can be fed and timed. Linux only."""

import multiprocessing
import resource
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgpack
import zmq
from streamstyle.services.children import ANY_PORT, service_child

from streamstyle.transport.sockets import MORE, NO_WAIT, fast_send

from .timing import elapsed
from .traffic import walking_model

TIMEOUT_MS = 60_000


def bare_loop(ports, count):
    """The cheapest way to receive and decode: `recv_multipart` costs about three times as much."""
    frames, estimates = _bare_sockets(ports)
    recv, decode = frames.recv, msgpack.unpackb
    while True:
        for _ in range(count):
            recv()
            decode(recv())
        estimates.send_multipart([b"done/", b""])


def multipart_loop(ports, count):
    frames, estimates = _bare_sockets(ports)
    while True:
        for _ in range(count):
            msgpack.unpackb(frames.recv_multipart()[1])
        estimates.send_multipart([b"done/", b""])


def bare_relay(ports, every):
    """Passes on one frame in `every`, as the service publishes one estimate for that many."""
    frames, estimates = _bare_sockets(ports)
    recv, send, decode = frames.recv, fast_send(estimates), msgpack.unpackb
    while True:
        topic, body = recv(), recv()
        if (decode(body)["seq"] + topic[-2]) % every == 0:
            send(b"estimate" + topic[4:], MORE)
            send(body)


def _bare_sockets(ports):
    context = zmq.Context.instance()
    frames, estimates = context.socket(zmq.SUB), context.socket(zmq.XPUB)
    estimates.sndhwm = 0
    frames.bind(ANY_PORT)
    estimates.bind(ANY_PORT)
    ports.put((frames.last_endpoint, estimates.last_endpoint))
    estimates.recv()
    frames.subscribe(b"pose/")
    return frames, estimates


@dataclass
class Rig:
    """A lossless tracker and a consumer, joined to a running process."""

    pid: int
    frames: str
    tracker: zmq.Socket
    consumer: zmq.Socket

    def send(self, messages):
        send = fast_send(self.tracker)
        for topic, body in messages:
            send(topic, MORE)
            send(body)

    def drain(self):
        """The parts of every message that has come."""
        parts, recv = [], self.consumer.recv
        try:
            while True:
                parts.append(recv(NO_WAIT))
        except zmq.Again:
            return parts

    def until(self, prefix):
        recv = self.consumer.recv
        while not recv().startswith(prefix):
            recv()
        return recv()

    def status_after(self, messages):
        """The first status that accounts for this many messages."""
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        while time.monotonic() < deadline:
            self.consumer.subscribe(b"status/")
            status = msgpack.unpackb(self.until(b"status/"))
            if accounted(status) >= messages:
                return status
            time.sleep(0.005)
        raise TimeoutError(f"{messages} messages were sent, but the last status is {status}")

    def cpu(self):
        """Seconds so far: of the main thread, and of all threads, ZeroMQ's among them."""
        tasks = Path(f"/proc/{self.pid}/task").iterdir()
        seconds = {int(task.name): int((task / "schedstat").read_text().split()[0]) / 1e9 for task in tasks}
        return seconds[self.pid], sum(seconds.values())

    def megabytes(self):
        return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def accounted(status):
    frames = status["frames"]
    return frames["taken"] + frames["skipped"] + frames["ends"] + sum(frames["rejected"].values())


@contextmanager
def _joined(pid, frames, estimates, prefix):
    context = zmq.Context()
    try:
        tracker, consumer = context.socket(zmq.XPUB), context.socket(zmq.SUB)
        tracker.xpub_nodrop, consumer.rcvhwm = 1, 0
        tracker.sndtimeo = tracker.rcvtimeo = consumer.rcvtimeo = TIMEOUT_MS
        consumer.subscribe(prefix)
        consumer.connect(estimates)
        tracker.connect(frames)
        tracker.recv()
        yield Rig(pid, frames, tracker, consumer)
    finally:
        context.destroy(linger=0)


@contextmanager
def served(*options, all_models=False, prefix=b""):
    """`streamstyle serve`, with the walking model unless all the default ones are asked for."""
    models = () if all_models else ("--model", walking_model().name)
    with (
        service_child(*models, *options) as service,
        _joined(service.process.pid, service.frames, service.estimates, prefix) as rig,
    ):
        rig.status_after(0)
        yield rig


@contextmanager
def bare(loop, argument):
    spawn = multiprocessing.get_context("spawn")
    ports = spawn.Queue()
    process = spawn.Process(target=loop, args=(ports, argument), daemon=True)
    process.start()
    try:
        frames, estimates = ports.get(timeout=TIMEOUT_MS / 1000)
        with _joined(process.pid, frames.decode(), estimates.decode(), b"") as rig:
            yield rig
    finally:
        process.kill()
        process.join(10)


def capacity(messages):
    """Messages a second, flat out, with a consumer."""
    with served() as rig:
        seconds = elapsed(lambda: (rig.send(messages), rig.status_after(len(messages))), time.perf_counter)
    return len(messages) / seconds
