"""A tracker and a consumer written from docs/protocol.md alone: pyzmq, msgpack, and nothing of ours."""

import socket
import time

import msgpack
import zmq

NAMES = ["head"] + [
    f"{side}_{part}"
    for part in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
    for side in ("left", "right")
]
TIMEOUT = 30.0


def free_endpoint():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def eventually(condition, timeout=TIMEOUT):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


def message(t, people, **fields):
    """`people` is (people, 13, 2), sent as nested lists."""
    return {"v": 1, "t": float(t), "skeleton": NAMES, "joints": people.tolist(), **fields}


class Peer:
    def __init__(self, context, kind, **options):
        self.socket = context.socket(kind)
        self.socket.linger = 0
        self.socket.rcvtimeo = self.socket.sndtimeo = int(TIMEOUT * 1000)
        for name, value in options.items():
            setattr(self.socket, name, value)


class Tracker(Peer):
    """Loses nothing once `wait` has returned."""

    def __init__(self, context, endpoint, bind=False, **options):
        super().__init__(context, zmq.XPUB, **{"xpub_nodrop": 1, **options})
        (self.socket.bind if bind else self.socket.connect)(endpoint)

    def wait(self):
        while self.socket.recv() != b"\x01pose/":
            pass
        return self

    def send(self, source, fields):
        self.socket.send_multipart([f"pose/{source}/".encode(), msgpack.packb(fields)])

    def walk(self, source, clip, start=0, stop=None, end=True, **fields):
        for seq in range(len(clip.times))[start:stop]:
            self.send(source, message(clip.times[seq], clip.joints[seq : seq + 1], seq=seq, **fields))
        if end:
            self.send(source, {"v": 1, "end": True})


class Consumer(Peer):
    def __init__(self, context, endpoint, topics=("estimate/",), **options):
        super().__init__(context, zmq.SUB, **options)
        self.seen = []
        for topic in (*topics, "status/"):
            self.socket.subscribe(topic)
        self.socket.connect(endpoint)

    def until(self, prefix, condition=lambda body: True):
        deadline = time.monotonic() + TIMEOUT
        while time.monotonic() < deadline:
            topic, body = self.socket.recv_multipart()
            self.seen.append((topic.decode(), msgpack.unpackb(body)))
            if self.seen[-1][0].startswith(prefix) and condition(self.seen[-1][1]):
                return self.seen[-1][1]
        raise AssertionError(f"no such message on {prefix}; the last was {self.seen[-1]}")

    def status(self, condition=lambda status: True):
        return self.until("status/", condition)

    def counts(self, messages):
        """The counts of frames, once this many messages have been read. Subscribing again is answered at once."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            self.socket.subscribe("status/")
            frames = self.status()["frames"]
            if (
                frames["taken"] + frames["skipped"] + frames["ends"] + sum(frames["rejected"].values())
                >= messages
            ):
                return frames
            assert time.monotonic() < deadline, frames
            time.sleep(0.01)

    def final(self, source):
        return self.until(f"estimate/{source}/", lambda estimate: estimate["final"])

    def bodies(self, prefix):
        return [body for topic, body in self.seen if topic.startswith(prefix)]
