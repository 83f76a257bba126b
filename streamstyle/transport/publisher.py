"""Sends a tracker's frames to the service."""

import logging
import math
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Self

import msgspec
import zmq
from msgspec.structs import replace
from numpy.typing import ArrayLike

from streamstyle.errors import InputError
from streamstyle.frames import MAX_TIME, checked_ids, checked_size, count_people
from streamstyle.limits import MAX_MESSAGE_BYTES
from streamstyle.messages import END, Frame
from streamstyle.pose.skeletons import locate_joints
from streamstyle.transport import sockets
from streamstyle.transport.endpoints import FRAMES_ENDPOINT, check_exposure
from streamstyle.transport.keys import ClientKeys
from streamstyle.transport.sockets import MORE, Connection
from streamstyle.transport.topics import POSE, source_topic

log = logging.getLogger(__name__)

GRACE_SECONDS = 1.0  # seconds that a live stream waits for the service, and a recorded one before it says so
CHECK_INTERVAL = 0.25
RECORDED_TIMEOUT = 300.0  # outlasts a first start of the service, which compiles its kernels


class Publisher:
    """Publishes the people that a tracker sees, as the source that it is named after.

        with Publisher("door", skeleton="coco17") as publisher:
            for people in tracker:      # people x joints x (x, y[, confidence]), in pixels
                publisher.send(people)

    Without a name it takes a random one, such as camera-5f3a09c1, so that no two trackers share it.
    A live stream never blocks: while no service listens, its frames are dropped. A `recorded` stream loses
    nothing: it waits for the service, and raises TimeoutError after `timeout` seconds without progress.
    With `bind`, the tracker listens and the service is given `--connect`. Use it from one thread.
    """

    def __init__(
        self,
        source: str | None = None,
        endpoint: str = FRAMES_ENDPOINT,
        *,
        skeleton: str | Sequence[str] = "coco17",
        size: tuple[float, float] | None = None,
        tracker: str | None = None,
        recorded: bool = False,
        keys: ClientKeys | None = None,
        timeout: float = RECORDED_TIMEOUT,
        bind: bool = False,
        insecure: bool = False,
    ) -> None:
        source = f"camera-{secrets.token_hex(4)}" if source is None else source
        source_topic(POSE, source)
        if bind and recorded:
            raise InputError("a recorded stream must connect to the service, so that it can wait for it")
        if bind:
            check_exposure(endpoint, protected=keys is not None or insecure)
        self.source = source
        self._skeleton = skeleton if isinstance(skeleton, str) else tuple(map(str, skeleton))
        self._joint_count = locate_joints(self._skeleton)[0]
        self._size = None if size is None else checked_size(size)
        self._tracker = tracker
        self._recorded, self._timeout, self._binds = recorded or None, timeout, bind
        self._streams: dict[str, _Stream] = {}
        self._encode = msgspec.msgpack.Encoder().encode
        self._is_heard = False
        self._next_check = 0.0
        self._breaks = 0
        self._connection = Connection(zmq.XPUB, endpoint, keys)
        self._send = sockets.fast_send(self._connection.socket)
        try:
            self.endpoint = self._open(endpoint)
        except BaseException:
            self._connection.close()
            raise

    def _open(self, endpoint: str) -> str:
        socket = self._connection.socket
        socket.sndtimeo = round(CHECK_INTERVAL * 1000)
        socket.setsockopt(zmq.XPUB_VERBOSE, 1)  # to hear from each service that follows the first
        socket.setsockopt(zmq.XPUB_NODROP, bool(self._recorded))
        # While the service is down a recorded stream keeps its queue, and a live one must not.
        socket.immediate = not self._recorded
        if self._binds:
            return sockets.bind(socket, endpoint)
        sockets.connect(socket, endpoint)
        if not self.wait(min(GRACE_SECONDS, self._timeout)):
            log.warning("waiting: %s", self._connection.silence())
            if self._recorded and not self.wait(self._timeout - GRACE_SECONDS):
                raise TimeoutError(self._connection.silence())
        return endpoint

    def wait(self, timeout: float) -> bool:
        """Whether a service is listening, after waiting at most this many seconds for one."""
        deadline = monotonic() + timeout
        self._check()
        while not self._is_heard and (left := deadline - monotonic()) > 0:
            self._connection.socket.poll(math.ceil(min(left, CHECK_INTERVAL) * 1000))
            self._check()
        return self._is_heard

    def send(
        self, joints: ArrayLike, t: float | None = None, ids: Iterable[object] | None = None, missed: int = 0
    ) -> None:
        """Send one frame: (people, joints, 2 or 3), or empty for nobody. `t` is its capture time, else now.

        `missed` counts the pictures since the last frame that the tracker was too slow for.
        A frame that the service would reject raises InputError, since the service cannot answer a tracker.
        """
        if t is None and self._recorded:
            raise InputError("each frame of a recorded stream needs its time, t", "t")
        t = monotonic() if t is None else t
        frame = Frame.of(t, joints, self._skeleton, ids=ids, size=self._size, tracker=self._tracker)
        if not abs(float(t)) < MAX_TIME:
            raise InputError(f"t must be the capture time in seconds, not {t}", "time")
        people = count_people(len(frame.joints or b""), self._joint_count)
        if frame.ids is not None and len(checked_ids(frame.ids)) != people:
            raise InputError(f"{len(frame.ids)} ids for {people} people", "ids")
        self.send_frame(replace(frame, missed=int(missed)) if missed > 0 else frame)

    def send_frame(self, frame: Frame, source: str | None = None) -> None:
        """Send a ready-made frame, of any source. Its `seq` and `recorded` are set here."""
        self.send_frames(((self.source if source is None else source, frame),))

    def send_frames(self, frames: Iterable[tuple[str, Frame]]) -> None:
        """Send many (source, frame) pairs, at less cost for each than `send_frame`."""
        streams, encode, send, recorded = self._streams, self._encode, self._send, self._recorded
        for source, frame in frames:
            stream = streams.get(source)
            if stream is None:
                stream = streams[source] = _Stream(source_topic(POSE, source))
            body = encode(replace(frame, seq=stream.seq, recorded=recorded))
            if len(body) > MAX_MESSAGE_BYTES:
                raise InputError(f"a frame of {len(body)} bytes is over {MAX_MESSAGE_BYTES}", "too_large")
            if monotonic() > self._next_check:
                self._check()
            try:
                send(stream.topic, MORE)
            except zmq.Again:
                self._send_when_possible(stream.topic)
            send(body)
            stream.seq += 1
            if frame.end:
                del streams[source]

    def end(self) -> None:
        """Close the tracks of every source sent so far. A later frame starts a new stream."""
        self.send_frames([(source, END) for source in self._streams])

    def close(self) -> None:
        """End the streams, and wait until what is queued has left."""
        self._close(self._timeout if self._recorded else GRACE_SECONDS, must_deliver=bool(self._recorded))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            return self.close()
        with suppress(TimeoutError, InputError):
            # The sender's own failure, such as a bad file, must not cost the frames that came before it.
            if self._is_heard and issubclass(kind, Exception) and not issubclass(kind, TimeoutError):
                return self.close()
            return self._close(GRACE_SECONDS, must_deliver=False)

    def _close(self, linger: float, *, must_deliver: bool) -> None:
        if self._connection.socket.closed:
            return
        self._timeout = linger
        try:
            self.end()
            # Closing on a new service before its subscription is read would reset the connection.
            if not self.wait(linger if must_deliver else 0) and must_deliver:
                raise TimeoutError(self._connection.silence())
        except BaseException:
            self._connection.close()
            raise
        started = monotonic()
        self._connection.close(linger)
        if must_deliver and monotonic() - started >= linger * 0.99:
            raise TimeoutError(f"the last frames did not reach {self.endpoint} within {linger:g} s")

    def _check(self) -> None:
        self._next_check = monotonic() + CHECK_INTERVAL
        try:
            self._connection.check()
        except InputError:
            if not self._binds:  # a stranger at our own port is no reason to stop
                raise
        if self._connection.breaks > self._breaks and not self._binds:
            self._breaks, self._is_heard = self._connection.breaks, False
            log.warning("the service at %s went away; frames that it had not read are lost", self.endpoint)
        while self._connection.socket.poll(0):
            self._is_heard = self._connection.socket.recv().startswith(b"\x01")

    def _send_when_possible(self, topic: bytes) -> None:
        deadline = monotonic() + self._timeout
        while monotonic() < deadline:
            self._check()
            with suppress(zmq.Again):
                self._send(topic, MORE)
                return
        raise TimeoutError(self._connection.silence())


@dataclass(slots=True)
class _Stream:
    topic: bytes
    seq: int = 0
