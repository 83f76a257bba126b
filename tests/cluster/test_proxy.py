"""The front's sockets, with plain ZeroMQ sockets or threads for workers. No Ray runs here."""

import threading
import time

import msgpack
import pytest
import wire
import zmq
from cluster.nodes import slot_of
from streamstyle.services.children import ANY_PORT
from streamstyle.services.classifier.settings import Settings
from streamstyle.services.cluster import router
from streamstyle.services.cluster.plan import Address, Models, WorkerSettings
from streamstyle.services.cluster.proxy import Proxy
from streamstyle.services.cluster.worker import Shard

from streamstyle.engine.naming import TrackNames
from streamstyle.model.file import load_models

FIRST, SECOND = (
    next(f"cam{n}" for n in range(9) if slot_of(b"pose/cam%d/" % n, 2) == slot) for slot in (0, 1)
)


class Rig:
    """A proxy that turns only inside `until`, and two workers that read only when told to."""

    def __init__(self, context, stack):
        self.proxy = Proxy(Settings(ANY_PORT, ANY_PORT), 2)
        stack.enter_context(self.proxy.resources)
        self.context, self.workers, self.received = context, {}, {0: [], 1: []}
        self.trackers = []
        for slot in (0, 1):
            self.start_worker(slot)
        self.proxy.start()

    def start_worker(self, slot):
        worker = self.workers[slot] = wire.Peer(self.context, zmq.SUB, rcvbuf=1 << 16).socket
        worker.subscribe(b"pose/")
        worker.bind(ANY_PORT)
        self.proxy.attach(slot, Address(worker.last_endpoint.decode(), wire.free_endpoint(), None, "here", 0))
        self.until(lambda: self.proxy.router.queues[slot].is_open, reading=[slot])

    def tracker(self):
        tracker = wire.Tracker(self.context, self.proxy.receiver.endpoint, sndbuf=1 << 16)
        self.trackers.append(tracker)  # or its queue would be dropped with it
        self.until(lambda: tracker.socket.poll(0))
        return tracker.wait()

    def until(self, condition, reading=()):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            self.proxy.turn(0.005)
            for slot in reading:
                while self.workers[slot].poll(0):
                    topic, body = self.workers[slot].recv_multipart()
                    self.received[slot].append((topic, msgpack.unpackb(body).get("seq")))

    def skipped(self):
        return sum(queue.skipped for queue in self.proxy.router.queues)


def flood(tracker, source, count, **fields):
    def send():
        for seq in range(count):
            tracker.send(source, {"v": 1, "seq": seq, "joints": bytes(2000), **fields})
        tracker.send(source, {"v": 1, "end": True})

    thread = threading.Thread(target=send, daemon=True)
    thread.start()
    return thread


def numbers(messages):
    return [seq for _, seq in messages]


@pytest.fixture
def rig(context, stack):
    return Rig(context, stack)


def test_a_stalled_worker_slows_a_recorded_stream_but_no_live_one_and_nothing_is_lost(rig, monkeypatch):
    monkeypatch.setattr(router, "FREE_BYTES", 1 << 20)
    live, sender = rig.tracker(), flood(rig.tracker(), FIRST, 30_000, recorded=True)
    rig.until(lambda: rig.proxy.router.queues[0].waiting_bytes > router.FREE_BYTES)
    for seq in range(50):
        live.send(SECOND, {"v": 1, "seq": seq})
        rig.until(lambda: len(rig.received[1]) > seq, reading=[1])  # noqa: B023
    assert sender.is_alive() and rig.proxy.router.queues[0].waiting_bytes < 20 << 20
    rig.until(lambda: len(rig.received[0]) == 30_001, reading=[0])
    assert numbers(rig.received[0]) == [*range(30_000), None] and rig.skipped() == 0
    assert rig.proxy.router.queues[0].waiting_bytes == 0


def test_live_frames_for_a_stalled_worker_are_skipped_and_counted_but_their_end_arrives(rig):
    sender = flood(rig.tracker(), FIRST, 10_000)
    queue = rig.proxy.router.queues[0]
    rig.until(lambda: not sender.is_alive() and queue.sent + queue.skipped == 10_000)
    rig.until(lambda: len(rig.received[0]) + rig.skipped() == 10_001, reading=[0])
    *frames, end = numbers(rig.received[0])
    assert rig.skipped() > 5000 and frames == sorted(frames) and end is None


def test_frames_wait_for_a_restarted_worker_in_their_sources_order(rig):
    rig.proxy.detach(0)
    tracker = rig.tracker()
    for seq, recorded in enumerate([False, True, False, True, True]):
        tracker.send(FIRST, {"v": 1, "seq": seq, "recorded": recorded})
    tracker.send(FIRST, {"v": 1, "end": True})
    rig.until(lambda: len(rig.proxy.router.queues[0].recorded) >= 5)
    rig.start_worker(0)
    rig.until(lambda: len(rig.received[0]) + rig.skipped() == 6, reading=[0])
    *frames, end = numbers(rig.received[0])
    assert {1, 3, 4} <= set(frames) and frames == sorted(frames) and end is None


def test_what_is_held_is_bounded_and_going_past_that_is_a_problem(rig, monkeypatch):
    monkeypatch.setattr(router, "MAX_BYTES", 1 << 20)
    rig.proxy.detach(0)
    flood(rig.tracker(), FIRST, 2000, recorded=True)
    queue = rig.proxy.router.queues[0]
    rig.until(lambda: len(queue.recorded) + queue.skipped == 2001)
    assert queue.waiting_bytes < 1.2 * router.MAX_BYTES
    rig.until(lambda: "recorded frames were skipped while a worker was stalled" in rig.proxy.status.problems)


def test_a_workers_hops_admit_only_the_front(context, stack):
    proxy = Proxy(Settings(ANY_PORT, ANY_PORT), 1)
    stack.enter_context(proxy.resources)
    orders = WorkerSettings(0.5, 5.0, 10.0, 0, proxy.public_key, (), None, frozenset())
    shard = Shard(orders, Models(0, load_models(["walk-resection"])), "127.0.0.1", TrackNames())
    thread = threading.Thread(target=shard.run, daemon=True)
    thread.start()
    stack.callback(thread.join, wire.TIMEOUT)
    stack.callback(shard.stop)
    public, secret = zmq.curve_keypair()
    unlisted = {"curve_publickey": public, "curve_secretkey": secret, "curve_serverkey": shard.address.key}
    for options in ({}, unlisted):
        for kind, endpoint in ((zmq.XPUB, shard.address.frames), (zmq.SUB, shard.address.estimates)):
            stranger = wire.Peer(context, kind, **options).socket
            outcomes = [event for event in zmq.Event if event.name.startswith("HANDSHAKE")]
            events = stranger.get_monitor_socket(sum(outcomes))
            stranger.connect(endpoint)
            assert events.poll(wire.TIMEOUT * 1000)
            assert zmq.utils.monitor.recv_monitor_message(events)["event"] != zmq.EVENT_HANDSHAKE_SUCCEEDED
            stranger.disable_monitor()
            events.close()
            stranger.close()
    proxy.attach(0, shard.address)
    wire.eventually(lambda: proxy.turn(0.01) or proxy.is_attached(0))
