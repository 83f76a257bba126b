"""How often a track takes in another person, and how often one person's track is split. Real walks, staged.

Each trial films two people with one camera. They are moved in the picture: to walk on the spot, as for a camera
that pans, or to cross it at 0.8 body sizes a second. The second person is given the first one's size, which is
the hardest case. The thresholds were set on these same data sets, so other people may fare a little worse.
"""

import click
import numpy as np

from streamstyle import Engine
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip

from .datasets import examples_of, folder_option
from .tables import print_table

SETS = ("kinect_gait", "koa_openpose", "koa_mediapipe")
SIZE, SPEED = 300, 240  # pixels, and pixels a second
EVENT = 3.5  # seconds at which the first person vanishes, or the two cross
SECONDS = 5.5


def centred(clip, view):
    """A walk on the spot at the origin, at one size."""
    clip = film(clip, view)
    times = clip.times - clip.times[0]
    joints = clip.joints - np.nanmean(clip.joints[:, [1, 2, 7, 8]], axis=1, keepdims=True)
    size = 3.3 * np.sqrt(np.nanmean(np.nanvar(joints, axis=1).sum(axis=1)))
    return Clip(times[times < SECONDS], (joints * SIZE / size)[times < SECONDS])


def placed(clip, speed, shift=(0, 0)):
    """Moving at this speed, and at the picture's centre plus `shift` at the time EVENT."""
    path = np.outer((clip.times - EVENT) * speed, [1, 0]) + shift + 2000
    return Clip(clip.times, (clip.joints + path[:, None]).astype("f4"))


def merged(parts):
    """One clip of (clip, which rows, id or ids)."""
    times = np.concatenate([clip.times[rows] for clip, rows, _ in parts])
    joints = np.concatenate([clip.joints[rows] for clip, rows, _ in parts])
    ids = np.concatenate([np.broadcast_to(ids, len(clip.times))[rows] for clip, rows, ids in parts])
    order = np.argsort(times, kind="stable")
    return Clip(times[order], joints[order], ids=tuple(ids[order].tolist()))


def carries_on(engine, clip, after, keyed):
    """Whether a track that had evidence at the time EVENT is still there after this time."""
    engine.push_clip("staged", clip if keyed else Clip(clip.times, clip.joints))
    estimates = engine.close()
    earned = {each.track for each in estimates if each.probability and each.t <= EVENT}
    return any(each.track in earned and each.t > after for each in estimates) if earned else np.nan


def trial(engine, first, second, rng):
    gap, keyed = rng.uniform(0.5, 1.5), rng.random() < 0.5

    def after_gap(returning, speed, shift):
        before, later = placed(first, speed), placed(returning, speed, shift)
        parts = [(before, before.times < EVENT, "1"), (later, later.times > EVENT + gap, "1")]
        return carries_on(engine, merged(parts), EVENT + gap, keyed)

    def crossing(swap_at):
        rightward, leftward = placed(first, SPEED), placed(other, -SPEED, (0, rng.uniform(-15, 15)))
        is_swapped, everything = rightward.times > swap_at, slice(None)
        ids = np.where(is_swapped, "2", "1"), np.where(is_swapped, "1", "2")
        parts = [(rightward, everything, ids[0]), (leftward, everything, ids[1])]
        return carries_on(engine, merged(parts), EVENT + 1, True)

    # Both must be in the same frames.
    other = Clip(
        first.times, second.joints[np.searchsorted(second.times, first.times).clip(max=len(second.times) - 1)]
    )
    near = rng.uniform(-30, 30, 2)
    return {
        "Another person, on the spot": after_gap(second, 0, near),
        "Another person, where the first was last seen walking": after_gap(
            second, SPEED, near - (SPEED * gap, 0)
        ),
        "Another person, just where the first would have come to": after_gap(second, SPEED, near),
        "Ids swap at a crossing": crossing(EVENT + rng.uniform(-0.1, 0.1)),
        "The same person, on the spot": after_gap(first, 0, near),
        "The same person, walking on": after_gap(first, SPEED, near),
        "Ids stay right at a crossing": crossing(np.inf),
    }


@click.command(help=__doc__)
@folder_option("data")
@click.option("--trials", default=500)
def main(data, trials):
    engine, rng, columns = Engine("walk-resection"), np.random.default_rng(0), []
    for name in SETS:
        examples = [each for each in examples_of(data, name) if np.ptp(each.clip.times) >= SECONDS]
        people = sorted({each.person for each in examples})
        clips = [[each.clip for each in examples if each.person == person] for person in people]
        found = []
        for _ in range(trials):
            view, pair = View.random(rng), rng.choice(len(people), 2, replace=False)
            walks = (centred(clips[index][rng.integers(len(clips[index]))], view) for index in pair)
            found.append(trial(engine, *walks, rng))
        columns.append({case: f"{np.nanmean([each[case] for each in found]):.0%}" for case in found[0]})
    rows = [(case, *(column[case] for column in columns)) for case in columns[0]]
    print_table(("Tracks that carry on", *SETS), rows)


if __name__ == "__main__":
    main()
