"""Virtual cameras that film 3D clips."""

from dataclasses import dataclass, replace

import numpy as np

from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import HIP, SHOULDER, Floats

IMAGE_SIZE = (1920, 1080)
FOCAL_LENGTH = 1400.0  # pixels
FOLLOW_SECONDS = 2.0  # the camera follows the position averaged over this long, so it keeps the gait's sway


@dataclass(frozen=True)
class View:
    """Degrees from the person's front (90 is their left side), degrees above level, and metres away."""

    azimuth: float = 60.0
    elevation: float = 15.0
    distance: float = 6.0

    @classmethod
    def random(cls, rng: np.random.Generator) -> "View":
        """A camera of the walking benchmark."""
        return cls(rng.uniform(0, 360), rng.uniform(0, 35), rng.uniform(4, 9))

    def __str__(self) -> str:
        return f"{self.azimuth:g}° round from the front and {self.elevation:g}° up"

    def axes(self, heading: float = 0.0) -> Floats:
        """Rows: image right, image down, and depth, for a person turned `heading` radians from facing +z."""
        azimuth, elevation = np.radians(self.azimuth) + heading, np.radians(self.elevation)
        right = np.array([np.cos(azimuth), 0, -np.sin(azimuth)])
        level = np.cos(elevation)
        depth = -np.array([np.sin(azimuth) * level, np.sin(elevation), np.cos(azimuth) * level])
        return np.stack([right, np.cross(depth, right), depth])


def leftward(joints: Floats) -> Floats:
    """(frames, 3): from the right of the trunk to its left, level; zero where it is not seen."""
    across = np.nansum(joints[:, [SHOULDER, HIP]] - joints[:, [SHOULDER + 1, HIP + 1]], axis=1)
    return np.asarray(across * [1, 0, 1])


def main_heading(joints: Floats) -> float:
    """The way that the person mostly faces. Of a walk there and back, the way out."""
    left = leftward(joints)
    direction = left[:, 0] - 1j * left[:, 2]
    axis = np.angle(np.sum(direction**2)) / 2
    outward = np.sum(direction[: len(direction) // 2 + 1] * np.exp(-1j * axis)).real >= 0
    return float(axis if outward else axis + np.pi)


def followed_position(clip: Clip) -> Floats:
    """(rows, 3): the mean of all joints seen around each row's time."""
    seen = np.isfinite(clip.joints[..., 0])
    order = np.argsort(clip.times, kind="stable")
    sums = np.column_stack(
        [np.einsum("fjd->fd", np.where(seen[..., None], clip.joints, 0)), seen.sum(axis=1)]
    )
    running = np.vstack([np.zeros(4), np.cumsum(sums[order], axis=0)])
    # A hair over, so that rounding of the times does not decide which frames are in the window.
    reach = FOLLOW_SECONDS / 2 + 1e-3
    start, stop = np.searchsorted(clip.times[order], [clip.times - reach, clip.times + reach])
    window = running[stop] - running[start]
    return np.asarray(window[:, :3] / np.maximum(window[:, 3:], 1))


def film(clip: Clip, view: View | None = None) -> Clip:
    """A 3D clip as a perspective camera sees it while travelling with the person. 2D clips pass through."""
    if not clip.is_3d:
        return clip
    view = view or View()
    centred = clip.joints - followed_position(clip)[:, None]
    seen = (centred.reshape(-1, 3) @ view.axes(main_heading(clip.joints)).T).reshape(centred.shape)
    depth = seen[..., 2:] + view.distance
    pixels = seen[..., :2] * (FOCAL_LENGTH / np.where(depth > 0.1, depth, np.nan)) + np.divide(IMAGE_SIZE, 2)
    return replace(clip, joints=pixels.astype(np.float32))
