"""Follows everyone in a run of pictures, with any back end.

Each track predicts where its person is now, and the pose model runs on that region alone. `Search` says where
else to look. All of a picture's regions run side by side on threads, and their results are taken in a fixed
order, so a video gives the same tracks on every run.

A new track is *tentative*, and is confirmed once the model has seen a clear body a few times. A track that
misses its person is *hidden*: it moves on at its last speed, and ends unless they turn up on its way. When two
tracks land on one body, as happens when people cross, the one that expected it less is hidden.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import combinations, count
from typing import Self

import numpy as np

from streamstyle.limits import MAX_PEOPLE
from streamstyle.pose.joints import SHOULDER, Floats
from streamstyle.pose.skeletons import locate_joints
from streamstyle.video.backend import MARGIN, Backend, Pose, Region, thread_count
from streamstyle.video.capture import Picture
from streamstyle.video.motion import Box, Motion
from streamstyle.video.search import Look, Search

# A pose's clarity must reach these to keep a track, to start or resume one, and on average to confirm it.
KEEP, START, CONFIRM, CONFIRM_STILL = 0.2, 0.35, 0.45, 0.55
CONFIRM_SIGHTINGS = 3
TENTATIVE_SECONDS = 1.0
HIDDEN_SECONDS = 1.6  # under the 2 s after which the engine closes a track
HIDDEN_WALKER_SECONDS = 1.0  # a walker who is gone for longer has left by a door, or round a corner
RETRY_SECONDS = 0.2  # a track that has been hidden for longer is tried only where something moves

# Distances are in the person's height.
SAME_BODY = 0.09
MAX_SURPRISE = 0.35  # from the predicted place
MAX_SURPRISE_RATE = 0.4  # more for each second hidden
MAX_GROWTH = 1.5
STILL_SPEED, WALKING_SPEED = 0.15, 0.25  # a second
MOVING_SHARE, STILL_SHARE = 0.05, 0.002  # of a person's box that changed
REST_SECONDS = 0.5  # between poses of someone who is still

# Time constants. A region that jumps shakes the joints.
VELOCITY_SECONDS, SPEED_SECONDS, SIDE_SECONDS, ANGLE_SECONDS = 0.25, 1.0, 0.4, 1.0


@dataclass(frozen=True)
class Body:
    """A track's joints in one picture: (joints, 3) of x and y in pixels, and confidence."""

    track: int
    joints: Floats
    is_confirmed: bool


class _Track:
    """`body` is the index in a pose of each of the joints that the engine uses."""

    def __init__(self, number: int, pose: Pose, t: float, body: list[int]) -> None:
        self.number, self._body = number, body
        self.pose, self.region, self._origin = pose, pose.region, pose.region
        self.started_at = self.seen_at = self.tried_at = t
        self.velocity = np.zeros(2)
        self.usual_speed = 0.0
        self.clarities = [pose.clarity]  # while it is tentative
        self.is_confirmed = self.is_still = self.is_hidden = False

    @property
    def height(self) -> float:
        return self.region.side / MARGIN

    def expected(self, t: float) -> Region:
        x, y = (self.region.x, self.region.y) + self.velocity * (t - self.seen_at)
        return replace(self.region, x=float(x), y=float(y))

    def box(self, t: float) -> Box:
        """Around the body where it is expected, and where it has just been."""
        joints = self.pose.joints[:, :2]
        points = np.vstack([joints + self.velocity * (t - self.seen_at - back) for back in (0, 0.2)])
        return Box(*points.min(axis=0).tolist(), *points.max(axis=0).tolist()).grown(0.1 * self.height)

    def surprise(self, pose: Pose, t: float) -> float:
        """How far a pose is from the one expected; from 1 on it is someone else's."""
        expected, found = self.expected(t), pose.region
        distance = math.hypot(found.x - expected.x, found.y - expected.y) / self.height
        growth = abs(math.log(found.side / expected.side, MAX_GROWTH))
        return math.hypot(distance / (MAX_SURPRISE + MAX_SURPRISE_RATE * (t - self.seen_at)), growth)

    def take(self, pose: Pose, t: float, *, is_crowded: bool) -> None:
        elapsed, old, new = max(t - self.seen_at, 1e-3), self.region, pose.region
        # Beside someone else the model may slip to them, and the old course is the way back.
        if not is_crowded or not self.is_confirmed:
            velocity = np.array([new.x - old.x, new.y - old.y]) / elapsed
            memory = min(VELOCITY_SECONDS, self.seen_at - self.started_at)
            self.velocity += (velocity - self.velocity) * elapsed / (elapsed + memory)
        speed = math.hypot(*self.velocity) / self.height
        self.usual_speed += (speed - self.usual_speed) * elapsed / (elapsed + SPEED_SECONDS)
        side = old.side + (new.side - old.side) * elapsed / (elapsed + SIDE_SECONDS)
        turn = math.remainder(new.angle - old.angle, math.tau)
        angle = old.angle + turn * elapsed / (elapsed + ANGLE_SECONDS)
        steps = np.linalg.norm((pose.joints - self.pose.joints)[self._body, :2], axis=1)
        self.is_still = bool(np.median(steps) < STILL_SPEED * self.height * elapsed)
        self.pose, self.region = pose, Region(new.x, new.y, side, angle)
        self.seen_at = t
        self.is_hidden = False
        if not self.is_confirmed:
            self.clarities.append(pose.clarity)

    def is_active(self, t: float) -> bool:
        """Whether the model should run for this track, whatever the picture shows."""
        if self.is_hidden:
            return t - self.seen_at <= RETRY_SECONDS
        return not (self.is_still and self.is_confirmed)

    def is_due(self, t: float, changed: float) -> bool:
        """Whether it should run for a still or hidden person, given the share of their box that changed."""
        return (
            changed > (MOVING_SHARE if self.is_hidden else STILL_SHARE) or t - self.tried_at >= REST_SECONDS
        )

    def rest(self, t: float) -> None:
        """Keep the last pose, for someone who has not moved."""
        self.seen_at, self.velocity = t, np.zeros(2)

    def is_convincing(self, changed: float) -> bool:
        """Furniture can look a little like a body, so what is not on the move must look more so."""
        latest = self.clarities[-CONFIRM_SIGHTINGS:]
        is_moving = changed > MOVING_SHARE and not _is_same_place(self.region, self._origin)
        needed = CONFIRM if is_moving else CONFIRM_STILL
        return len(latest) == CONFIRM_SIGHTINGS and sum(latest) / len(latest) >= needed


class Tracker:
    """Gives the people in each picture of one source. `people` is the most that it follows at once."""

    def __init__(self, backend: Backend, people: int | None = None) -> None:
        self._backend = backend
        self._cap = people or MAX_PEOPLE
        self._body = list(locate_joints(backend.skeleton)[1])
        self._pool = ThreadPoolExecutor(thread_count(), "pose")
        self._numbers = count(1)
        self._tracks: list[_Track] = []
        self._shape: tuple[int, ...] = ()

    def track(self, t: float, picture: Picture) -> list[Body]:
        if picture.shape[:2] != self._shape:  # the first picture, or a camera that came back changed
            height, width = self._shape = picture.shape[:2]
            self._motion = Motion(height, width)
            self._search = Search(height, width, self._motion, self._backend.reach)
            self._tracks = []
        self._tracks = [track for track in self._tracks if not self._is_over(track, t)]

        # Those who are on the move go first, so that the model works while the motion is measured.
        estimate, submit = self._backend.estimate, self._pool.submit
        jobs = {
            track: submit(estimate, picture, track.expected(t))
            for track in self._tracks
            if track.is_active(t)
        }
        self._motion.update(picture)
        for track in self._tracks:
            if track not in jobs and track.is_due(t, self._motion.share(track.box(t))):
                jobs[track] = submit(estimate, picture, track.expected(t))
        in_view = [track for track in self._tracks if not track.is_hidden]
        looks = self._search.looks(t, [track.box(t) for track in in_view]) if len(in_view) < self._cap else []
        taken = [track.expected(t) for track in in_view]
        searches = [submit(self._find, picture, look, taken) for look in looks]

        self._follow({track: job.result() for track, job in jobs.items()}, t)
        for search in searches:
            for pose in search.result():
                self._admit(pose, t)
        in_view = [track for track in self._tracks if not track.is_hidden][: self._cap]
        for track in in_view:
            track.is_confirmed = track.is_confirmed or track.is_convincing(self._motion.share(track.box(t)))
        return [Body(track.number, self._within_picture(track.pose), track.is_confirmed) for track in in_view]

    def _is_over(self, track: _Track, t: float) -> bool:
        if t - track.seen_at > HIDDEN_SECONDS:
            return True
        if not track.is_confirmed:
            is_stale = t - track.started_at > TENTATIVE_SECONDS and len(track.clarities) >= CONFIRM_SIGHTINGS
            return track.is_hidden or is_stale
        expected, (height, width) = track.expected(t), self._shape
        has_left = track.is_hidden and not (0 < expected.x < width and 0 < expected.y < height + track.height)
        patience = HIDDEN_WALKER_SECONDS if track.usual_speed > WALKING_SPEED else HIDDEN_SECONDS
        return has_left or (track.is_hidden and t - track.seen_at > patience)

    def _find(self, picture: Picture, look: Look, taken: list[Region]) -> list[Pose]:
        """The clear poses that a look gives, leaving out those who are followed already."""
        poses = []
        for region in [look.region] if look.fits else self._backend.detect(picture, look.region):
            if any(_is_same_place(region, other) for other in taken):
                continue
            pose = self._backend.estimate(picture, region)
            if pose and KEEP <= pose.clarity < START:  # a better fit may make it clear
                pose = self._backend.estimate(picture, pose.region)
            if pose and pose.clarity >= START:
                poses.append(pose)
        return poses

    def _follow(self, results: dict[_Track, Pose | None], t: float) -> None:
        """Give each track its pose, or hide it."""
        found = {
            track: pose
            for track, pose in results.items()
            if pose and pose.clarity >= (START if track.is_hidden else KEEP) and track.surprise(pose, t) < 1
        }
        resting = {track: track.pose for track in self._tracks if not (track in results or track.is_hidden)}
        claims = found | resting
        for first, second in combinations(list(claims), 2):
            if first in claims and second in claims and self._is_same_body(claims[first], claims[second]):
                doubt = {
                    track: (not track.is_confirmed, track.surprise(claims[track], t))
                    for track in (first, second)
                }
                del claims[first if doubt[first] >= doubt[second] else second]
        places = {track: track.expected(t) for track in self._tracks if track.is_confirmed}
        for track in self._tracks:
            if track in results:
                track.tried_at = t
            if track not in claims:
                track.is_hidden = True
            elif track in resting:
                track.rest(t)
            else:
                others = (place for other, place in places.items() if other is not track)
                is_crowded = any(_is_same_place(found[track].region, place, 0.4) for place in others)
                track.take(found[track], t, is_crowded=is_crowded)

    def _is_same_body(self, first: Pose, second: Pose) -> bool:
        """By the middles of pairs of joints, since two poses may disagree on left and right."""
        if not _is_same_place(first.region, second.region, 0.5):
            return False
        gaps = (first.joints - second.joints)[self._body[SHOULDER:], :2].reshape(-1, 2, 2).mean(axis=1)
        height = max(first.region.side, second.region.side) / MARGIN
        return bool(np.median(np.linalg.norm(gaps, axis=1)) < SAME_BODY * height)

    def _admit(self, pose: Pose, t: float) -> None:
        """Give a pose that a look found to the hidden track that expects it, or else to a new one."""
        in_view = [track for track in self._tracks if not track.is_hidden]
        if len(in_view) >= self._cap or any(self._is_same_body(pose, track.pose) for track in in_view):
            return
        hidden = [track for track in self._tracks if track.is_hidden and track.is_confirmed]
        nearest = min(hidden, key=lambda track: track.surprise(pose, t), default=None)
        if nearest and nearest.surprise(pose, t) < 1:
            nearest.take(pose, t, is_crowded=False)
        else:
            self._tracks.append(_Track(next(self._numbers), pose, t, self._body))

    def _within_picture(self, pose: Pose) -> Floats:
        """The model guesses at joints beyond the picture's edge, often with confidence. They get none."""
        joints = pose.joints.astype(np.float32)
        joints[:, 2] *= np.all((joints[:, :2] >= 0) & (joints[:, :2] <= self._shape[::-1]), axis=1)
        return joints

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)


def _is_same_place(first: Region, second: Region, heights: float = 0.15) -> bool:
    smaller, larger = sorted((first.side, second.side))
    is_near = math.hypot(first.x - second.x, first.y - second.y) < heights * larger / MARGIN
    return is_near and larger < 2 * smaller
