"""From pictures to the people in them: the tracker's results, reviewed with a little hindsight.

Each picture's bodies are held back for a moment. By then a new track has been confirmed or dropped, so a person
is reported from their first picture and furniture never, and enough steps have been seen to tell the legs apart.
Joints are smoothed last, because smoothing legs that were mixed up would hide the mistake for good.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from streamstyle.pose.joints import Floats, Integers
from streamstyle.pose.skeletons import locate_joints
from streamstyle.video.backend import Backend
from streamstyle.video.capture import Shot
from streamstyle.video.legs import are_exchanged
from streamstyle.video.tracker import Body, Tracker

FILE_DELAY, LIVE_DELAY = 1.1, 0.4  # seconds of hindsight
MEMORY_SECONDS = 2.0  # of a track's past, for telling its legs apart
SMOOTHING_SECONDS = 0.055  # a Gaussian's deviation; it keeps 95% of a walk's swing


class People(NamedTuple):
    """Who is in a picture. Ids count from 1 in the order of arrival.

    joints: (people, joints, 3) of x and y in pixels, and confidence, in the order of the back end's skeleton.
    """

    ids: list[int]
    joints: Floats


def find_people(
    shots: Iterable[Shot], backend: Backend, most: int | None = None, delay: float = FILE_DELAY
) -> Iterator[tuple[Shot, People]]:
    """Each shot with its people, once the shots of `delay` more seconds have been seen."""
    review = Review(backend.skeleton, backend.legs)
    held: deque[Shot] = deque()
    with Tracker(backend, most) as tracker:
        for shot in shots:
            review.add(shot.t, tracker.track(shot.t, shot.picture))
            held.append(shot)
            while held and held[0].t <= shot.t - delay:
                yield held.popleft(), review.release()
    for shot in held:
        yield shot, review.release()


class _History:
    """A track's recent poses, of which the first `settled` have had their legs put right."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self.poses: list[Floats] = []
        self.settled = 0
        self.is_confirmed = False
        self.id: int | None = None

    def settle(self, until: float, body: list[int], legs: Integers) -> None:
        while self.settled < len(self.times) and self.times[self.settled] <= until:
            if are_exchanged(np.array(self.times), np.array(self.poses)[:, body, :2], self.settled):
                pose = self.poses[self.settled]
                pose[legs] = pose[legs[:, ::-1]]
            self.settled += 1

    def smoothed(self, t: float) -> Floats:
        """The pose at one of the times, averaged with as many poses before it as after, so that it does not lag."""
        now = self.times.index(t)
        reach = min(now, self.settled - 1 - now)
        near = slice(now - reach, now + reach + 1)
        offsets = np.array(self.times[near]) - t
        distances = np.maximum(np.abs(offsets), np.abs(offsets[::-1]))
        weights = np.exp(-0.5 * (distances / SMOOTHING_SECONDS) ** 2)
        pose = self.poses[now].copy()
        pose[:, :2] = np.average(self.poses[near], axis=0, weights=weights)[:, :2]
        return pose

    def forget(self, before: float) -> None:
        old = bisect_left(self.times, before)
        del self.times[:old], self.poses[:old]
        self.settled = max(self.settled - old, 0)


class Review:
    """Takes each picture's bodies with `add`, and gives them back in the same order with `release`."""

    def __init__(self, skeleton: str, legs: tuple[tuple[int, int], ...]) -> None:
        self._joint_count, body = locate_joints(skeleton)
        self._body, self._legs = list(body), np.array(legs)
        self._held: deque[tuple[float, list[int]]] = deque()
        self._histories: dict[int, _History] = {}
        self._ids = count(1)

    def add(self, t: float, bodies: list[Body]) -> None:
        self._held.append((t, [body.track for body in bodies]))
        for body in bodies:
            history = self._histories.setdefault(body.track, _History())
            history.times.append(t)
            history.poses.append(body.joints)
            history.is_confirmed = body.is_confirmed

    def release(self) -> People:
        t, tracks = self._held.popleft()
        ids, poses = [], []
        for history in (self._histories[track] for track in tracks):
            if history.is_confirmed:
                history.id = history.id or next(self._ids)
                history.settle(t + 2.5 * SMOOTHING_SECONDS, self._body, self._legs)
                ids.append(history.id)
                poses.append(history.smoothed(t))
        for history in self._histories.values():
            history.forget(t - MEMORY_SECONDS)
        self._histories = {track: history for track, history in self._histories.items() if history.times}
        return People(ids, np.array(poses, np.float32).reshape(-1, self._joint_count, 3))
