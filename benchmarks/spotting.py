"""How well each action is spotted: on a data set that its reference has not seen, in long streams, and in video.

The gates' limits were searched on every second person of each set (on one of utd_mhad's three, and on nobody of
cmu), and the tables are of the other people. But the rules and limits were revised once more with everybody in
view, so the figures are optimistic.
"""

from collections import Counter

import click
import numpy as np

from streamstyle.engine.engine import Engine
from streamstyle.formats.manifest import read_manifest
from streamstyle.learning.actions import ACTIONS, action_reference, adults_clips
from streamstyle.learning.augmentation import with_noise
from streamstyle.learning.observations import on_engines
from streamstyle.learning.references import in_body_frame, poses_at
from streamstyle.measures import MEASURES
from streamstyle.model.file import load_model
from streamstyle.model.model import Model
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.pose.joints import ANKLE
from streamstyle.pose.sampling import SAMPLE_RATE
from streamstyle.repetitions.repetition import each

from .datasets import folder_option
from .tables import print_table

FPS = 30
METRES = 1.3  # from shoulder to ankle
BLEND_SECONDS = 0.7
PIECES = 24  # in a stream
SLACK_SECONDS = 0.5
OTHER_ACTIONS = ("wave", "bow", "jump")
SINGLE = [name for name, action in ACTIONS.items() if action.find]
# Every clip of a set is searched, but for those that show something very like a throw or are of other seats.
SEARCHED = {
    "kinder_gator": ".*",
    "ui_prmd": ".*",
    "utd_mhad": "(?!other (bowling|baseball_swing|tennis_|pick_up_and_throw|basketball_shot)).*",
    "cmu": f"{ACTIONS['kick'].sets['cmu']}|{ACTIONS['sit_down'].sets['cmu']}",
}
VIDEO_SETS = ("koa_openpose", "koa_mediapipe", "visionmd_2d")


def unseen(data, name, pattern):
    """A set's clips that match, by person, for the people who were kept out of the search."""
    rows = read_manifest(data / name / "manifest.csv")
    everyone = sorted({row.columns["subject"] for row in rows if row.columns.get("group") != "child"})
    tuned = {"cmu": [], "utd_mhad": everyone[:1]}.get(name, everyone[::2])
    people = adults_clips(data, {name: pattern})
    return {person: clips for person, clips in people.items() if person.partition("/")[2] not in tuned}


def models_from(people, measure):
    """people: {action: {person: clips}}. The walking model is the bundled one."""
    singles = [Model(action, measure, action_reference(action, people[action])) for action in SINGLE]
    return [load_model(f"walk-{measure}"), *singles]


def clips_with_truth(data, name, views, rng):
    """Each clip through several cameras, with the (action, start, stop) of whatever happens in it."""
    labelled = {}
    for action in SINGLE:
        for clips in unseen(data, name, ACTIONS[action].sets.get(name, "")).values():
            for clip in clips:
                events = [(action, event.start, event.stop) for event in ACTIONS[action].find(clip)]
                labelled.setdefault(clip.joints.tobytes(), set()).update(events)  # cmu holds one clip twice
    return [
        (with_noise(film(clip, View.random(rng)), rng), sorted(labelled.get(clip.joints.tobytes(), ())))
        for clips in unseen(data, name, SEARCHED[name]).values()
        for clip in clips
        for _ in range(views)
    ]


def placed(clip, action):
    """At 30 fps and one height, facing +z, with the feet on the ground."""
    joints = in_body_frame(clip, turning=action == "walk") * METRES
    joints = poses_at(clip.times, joints, np.arange(clip.times[0], clip.times[-1], 1 / FPS))
    joints[..., 1] -= joints[:, ANKLE : ANKLE + 2, 1].min(axis=1, keepdims=True)
    return joints


def make_stream(people, rng):
    """A 3D clip, and the (action, start, stop) of each clip in it. Whoever sits down stands up next."""
    standing = placed(next(iter(people["sit_down"].values()))[0], "")[0]
    frames, truth = [standing] * FPS, []

    def blend_to(pose):
        shares = (1 - np.cos(np.linspace(0, np.pi, int(BLEND_SECONDS * FPS)))) / 2
        start = frames[-1]
        frames.extend(start + share * (pose - start) for share in shares)

    def hold():
        frames.extend([frames[-1]] * int(rng.uniform(0.5, 2) * FPS))

    for kind in rng.choice(["walk", "kick", "throw", "sit_down", "other"], PIECES):
        first = str(rng.choice(OTHER_ACTIONS)) if kind == "other" else str(kind)
        person = rng.choice(sorted(people[first]))
        for action in ("sit_down", "stand_up") if first == "sit_down" else (first,):
            clips = people[action][person]
            joints = placed(clips[rng.integers(len(clips))], action)
            blend_to(joints[0])
            truth.append((action, len(frames) / FPS, (len(frames) + len(joints)) / FPS))
            frames.extend(joints)
            if action == "sit_down":
                hold()
        blend_to(standing)
        hold()
    return Clip(np.arange(len(frames)) / FPS, np.array(frames)), truth


def filmed_streams(people, count, seed):
    rng = np.random.default_rng(seed)
    streams = [make_stream(people, rng) for _ in range(count)]
    return [(with_noise(film(clip, View.random(rng)), rng), truth) for clip, truth in streams]


def count_stream(engine, stream):
    """A second find in one performance is false, except for walking, where each cycle is one."""
    clip, truth = stream
    engine.push_clip("stream", clip)
    estimates = engine.close()
    counts, hit = Counter((action, "clips") for action, _, _ in truth), set()
    for repetition in (one for found in engine.take_repetitions().values() for one in each(found)):
        action = engine.models[repetition.model].action
        middle = repetition.origin + (repetition.stretch.first + repetition.stretch.count / 2) / SAMPLE_RATE
        inside = [
            p for p in truth if p[0] == action and p[1] - SLACK_SECONDS <= middle <= p[2] + SLACK_SECONDS
        ]
        counts[action, "finds"] += 1
        counts[action, "true"] += bool(inside and (action == "walk" or inside[0] not in hit))
        hit.update(inside[:1])
    for action, start, stop in truth:
        counts[action, "early"] += any(
            e.action == action and e.phase < 1 and start < e.t < stop for e in estimates
        )
    return counts + Counter((action, "hit") for action, _, _ in hit)


def figures(models, streams):
    """For each action that occurs: performances, precision, recall, and the share reported while under way."""
    counts = sum(on_engines(lambda: Engine(models, keep_repetitions=True), count_stream, streams), Counter())
    for name in ACTIONS:
        if clips := counts[name, "clips"]:
            precision = counts[name, "true"] / max(counts[name, "finds"], 1)
            shares = precision, counts[name, "hit"] / clips, counts[name, "early"] / clips
            yield name, clips, *(f"{share:.2f}" for share in shares)


def left_out_rows(data, everyone, views):
    for name in SEARCHED:
        clips = clips_with_truth(data, name, views * (1 if name != "cmu" else 4), np.random.default_rng(1))
        others = {
            action: {person: own for person, own in people.items() if not person.startswith(f"{name}/")}
            for action, people in everyone.items()
        }
        for measure in MEASURES:
            yield from ((name, measure, *row) for row in figures(models_from(others, measure), clips))


def stream_rows(data, everyone, count):
    sources = {"walk": "cmu", "sit_down": "ui_prmd", "stand_up": "ui_prmd"}
    people = {
        action: unseen(data, sources.get(action, "kinder_gator"), f"{action} .*")
        for action in (*ACTIONS, *OTHER_ACTIONS)
    }
    known = {
        action: {p: own for p, own in everyone[action].items() if p not in people[action]}
        for action in SINGLE
    }
    streams = filmed_streams(people, count, seed=1)
    for measure in MEASURES:
        yield from ((measure, *row) for row in figures(models_from(known, measure), streams))


def video_rows(data):
    def strays(engine, clip):
        """For each track: whether it counted a kick or throw, a sit or stand, and ever reported any of them."""
        engine.push_clip("video", clip)
        estimates = engine.close()
        reported = {estimate.track for estimate in estimates if estimate.action in SINGLE}
        kinds = ({"kick", "throw"}, {"sit_down", "stand_up"})
        return [
            [*(bool(e.actions.keys() & kind) for kind in kinds), e.track in reported]
            for e in estimates
            if e.final
        ]

    for name in VIDEO_SETS:
        clips = [clip for own in unseen(data, name, "walk .*").values() for clip in own]
        tracks = [track for found in on_engines(Engine, strays, clips) for track in found]
        yield name, len(tracks), *np.sum(tracks, axis=0)


@click.command(help=__doc__)
@folder_option("data")
@click.option("--views", default=5, help="Random cameras for each clip.")
@click.option("--streams", default=32)
def main(data, views, streams):
    everyone = {action: adults_clips(data, ACTIONS[action].sets) for action in SINGLE}
    columns = ("Measure", "Action", "Performances", "Precision", "Recall", "Reported under way")
    print_table(
        ("Set", *columns), left_out_rows(data, everyone, views), "Each set left out of the references"
    )
    print_table(
        columns, stream_rows(data, everyone, streams), "Streams of people who are not in the references"
    )
    print_table(
        ("Set", "Tracks", "Counted a kick or throw", "A sit or stand", "Reported any"),
        video_rows(data),
        "Walking video",
    )


if __name__ == "__main__":
    main()
