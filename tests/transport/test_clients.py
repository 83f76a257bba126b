"""The Python clients against plain ZeroMQ peers."""

import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import msgpack
import msgspec
import numpy as np
import pytest
import wire
import zmq
from streamstyle.services import replay as pacing

from streamstyle import Estimate, Frame, InputError, Publisher, Subscriber
from streamstyle.messages import END

ANY_PORT = "tcp://127.0.0.1:*"
PERSON = np.ones((17, 2))


@pytest.fixture
def listen():
    context = zmq.Context()

    def listen(kind, endpoint=ANY_PORT, **options):
        socket = wire.Peer(context, kind, **options).socket
        if kind == zmq.SUB:
            socket.subscribe(b"pose/")
        socket.bind(endpoint)
        return socket, socket.last_endpoint.decode()

    yield listen
    context.destroy(linger=0)


def test_the_first_frame_arrives_and_is_as_the_protocol_says(listen, monkeypatch):
    monkeypatch.setattr("streamstyle.transport.publisher.GRACE_SECONDS", wire.TIMEOUT)  # for a loaded machine
    service, endpoint = listen(zmq.SUB)

    def publish():
        with Publisher("tür", endpoint, size=(640, 480), tracker="metrabs") as publisher:
            publisher.send(PERSON, np.float64(1.7e9 + 0.04), ids=np.array([3.0]))
            publisher.send([], 1.7e9 + 0.08)

    with ThreadPoolExecutor() as pool:
        sending = pool.submit(publish)
        topics, bodies = zip(*(service.recv_multipart() for _ in range(3)), strict=True)
        sending.result()
    first, empty, end = map(msgpack.unpackb, bodies)
    assert set(topics) == {"pose/tür/".encode()}
    assert first == {
        "v": 1,
        "t": 1.7e9 + 0.04,
        "skeleton": "coco17",
        "joints": np.ones((17, 3), "<f4").tobytes(),
        "ids": [3],
        "seq": 0,
        "tracker": "metrabs",
        "size": [640, 480],
    }
    assert (empty["joints"], empty["seq"], end["end"]) == (b"", 1, True)


@pytest.mark.parametrize("transport", ["tcp", "ipc"])
def test_a_recorded_stream_loses_nothing_when_it_closes_on_a_busy_service(
    listen, tmp_path_factory, transport
):
    service, endpoint = listen(
        zmq.SUB, f"ipc://{tmp_path_factory.mktemp('i')}/f" if transport == "ipc" else ANY_PORT
    )

    def publish():
        with Publisher("door", endpoint, recorded=True) as publisher:
            for index in range(1100):  # a little more than the service's queue holds
                publisher.send(PERSON, index / 30)

    with ThreadPoolExecutor() as pool:
        sending = pool.submit(publish)
        service.poll(wire.TIMEOUT * 1000)
        time.sleep(0.4)
        assert [msgpack.unpackb(service.recv_multipart()[1])["seq"] for _ in range(1101)] == list(range(1101))
        sending.result()


def test_without_a_service_a_live_stream_goes_on_and_a_recorded_one_times_out():
    with Publisher("door", wire.free_endpoint(), timeout=0.01) as publisher:
        for _ in range(5000):
            publisher.send(PERSON)
        with pytest.raises(InputError, match="17 joints, not 34"):
            publisher.send(np.ones((34, 2)))
    with pytest.raises(TimeoutError, match="no service"):
        Publisher("door", wire.free_endpoint(), recorded=True, timeout=0.05)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"source": "a/b"}, "a/b"), ({"skeleton": "coco"}, "coco"), ({"size": (1, 1)}, "size")],
)
def test_a_publisher_refuses_what_the_service_would(options, cause):
    with pytest.raises(InputError, match=cause):
        Publisher(endpoint=wire.free_endpoint(), **options)


def test_a_subscriber_drops_repeats_and_rubbish_and_counts_gaps(listen):
    service, endpoint = listen(zmq.XPUB)
    with Subscriber(endpoint) as subscriber:
        while not service.poll(10):
            subscriber.receive(0)
        sent = [(0, False), (1, False), (1, False), (4, False), (5, True), (0, False)]
        for seq, final in sent:
            estimate = Estimate(
                1, "a", "1", 0.0, seq, (0, 0, 1, 1), "warming_up", *[None] * 6, 0, {}, "m", final
            )
            service.send_multipart([b"estimate/a/1/", b"\xc1"])
            service.send_multipart(
                [b"estimate/a/1/", msgpack.packb({**msgspec.to_builtins(estimate), "new": 1})]
            )
        assert [each.seq for each in islice(subscriber.estimates(wire.TIMEOUT), 5)] == [0, 1, 4, 5, 0]
        assert subscriber.missed == 2


@pytest.mark.parametrize("speed", [1, 4])
def test_pacing_follows_each_sources_own_clock(monkeypatch, speed):
    clock = [100.0]
    monkeypatch.setattr(pacing, "monotonic", lambda: clock[0])
    monkeypatch.setattr(pacing, "sleep", lambda seconds: clock.__setitem__(0, clock[0] + seconds))
    script = [
        ("a", 50.0, 0),
        ("a", 51.0, 1),
        ("b", 1.7e9, 1),  # another origin
        ("a", 52.0, 2),
        ("b", 1.7e9 + 1.5, 2.5),
        ("a", 0.0, 2.5),  # a clock that restarts
        ("a", math.nan, 2.5),
        ("a", 1e6, 7.5),  # a long pause is cut short
        ("a", None, 7.5),
        ("a", 1e6 + 3, 7.5),  # a new stream
    ]
    frames = [(source, END if t is None else Frame(1, t)) for source, t, _ in script]
    times = [(clock[0] - 100) * speed for _ in pacing.paced(frames, speed)]
    assert times == pytest.approx([due for *_, due in script])


def test_a_recorded_stream_that_ends_between_two_services_reaches_the_second(listen):
    first, endpoint = listen(zmq.SUB)
    with ThreadPoolExecutor() as pool:
        opening = pool.submit(Publisher, "door", endpoint, recorded=True, timeout=wire.TIMEOUT)
        wire.eventually(lambda: not first.poll(10) and opening.done())
        publisher = opening.result()
        first.close()
        wire.eventually(lambda: not publisher.wait(0))
        for index in range(500):
            publisher.send(PERSON, index / 30)
        closing = pool.submit(publisher.close)
        second = wire.Peer(first.context, zmq.SUB, rcvhwm=10).socket
        second.bind(endpoint)
        time.sleep(0.4)  # connected, but not yet subscribed
        second.subscribe(b"pose/")
        assert [msgpack.unpackb(second.recv_multipart()[1])["seq"] for _ in range(501)] == list(range(501))
        closing.result()


@pytest.mark.parametrize(
    ("joints", "fields", "cause"),
    [
        (PERSON, {"t": 1.8e12}, "in seconds"),
        (PERSON, {"t": math.nan}, "in seconds"),
        (PERSON, {"ids": [1, 2]}, "2 ids for 1 people"),
        ([], {"ids": [1]}, "1 ids for 0 people"),
        (PERSON, {"ids": ["a/b"]}, "a/b"),
        ([PERSON] * 2, {"ids": [1, "1"]}, "same id"),
        ([PERSON] * 300, {}, "300 people"),
    ],
)
def test_a_publisher_refuses_a_frame_that_the_service_would(joints, fields, cause):
    with Publisher("door", ANY_PORT, bind=True) as publisher, pytest.raises(InputError, match=cause):
        publisher.send(joints, **fields)


@pytest.mark.parametrize("skeleton", ["coco17", [f"joint{index}" for index in range(17)]])
def test_a_frame_of_too_many_joints_is_not_taken_for_several_people(skeleton):
    with pytest.raises(InputError, match="17 joints, not 136"):
        Frame.of(0, np.ones((136, 2)), skeleton)


def test_a_subscriber_refuses_a_topic_that_nothing_is_published_on():
    with pytest.raises(InputError, match="estimate/<source>/"):
        Subscriber(wire.free_endpoint(), "door")
    Subscriber(wire.free_endpoint(), ["", "est", "estimate/door/", "frame/"]).close()


def test_a_senders_failure_costs_none_of_the_frames_before_it(listen, monkeypatch):
    monkeypatch.setattr("streamstyle.transport.publisher.GRACE_SECONDS", 0.05)
    service, endpoint = listen(zmq.SUB, rcvhwm=1, rcvbuf=4096)
    sent = threading.Event()

    def publish():
        with Publisher("door", endpoint, recorded=True) as publisher:
            for index in range(400):  # 16 MB, which is more than TCP's buffers hold
                publisher.send(np.ones((200, 17, 2)), index / 30)
            sent.set()
            raise InputError("the next file is bad")

    with ThreadPoolExecutor() as pool:
        sending = pool.submit(publish)
        service.poll(wire.TIMEOUT * 1000)
        assert sent.wait(wire.TIMEOUT)
        time.sleep(0.3)
        assert [msgpack.unpackb(service.recv_multipart()[1])["seq"] for _ in range(401)] == list(range(401))
        assert "next file" in str(sending.exception())
